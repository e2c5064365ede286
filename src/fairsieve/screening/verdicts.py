"""What a filter is asked, and what it answers."""

from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, field, replace
from typing import Literal

import pandas as pd

from fairsieve.checks.findings import Action, Finding, note
from fairsieve.errors import InputError, listing, suggestion
from fairsieve.table.samples import SAMPLE_ROWS

FilterName = Literal["auto", "flea", "discrepancy", "weights", "none"]
DiscrepancyLimit = float | Literal["calibrated", "theory"]

VOTING_FILTERS: tuple[FilterName, ...] = ("discrepancy", "flea", "auto")
MIN_VOTERS = 3
MAX_PAIRWISE_SOURCES = 200
FALSE_ALARM_RATE = 0.05
REFERENCE = "\0reference"
"""The name of the trusted reference among the sources, which none of them can have."""


@dataclass(frozen=True)
class Filter:
    method: FilterName = "auto"
    max_bad: int | None = None
    max_discrepancy: DiscrepancyLimit = "calibrated"
    false_alarm_rate: float = FALSE_ALARM_RATE
    trust: tuple[str, ...] = ()
    exclude: tuple[str, ...] = ()
    salvage: bool = True
    sample_rows: int = SAMPLE_ROWS

    def check(self, names: Collection[str]) -> None:
        """Refuse what cannot work for these sources, before any work is done."""
        sources = len(names)
        if self.max_bad and not 0 <= 2 * self.max_bad < sources:
            raise InputError(
                f"max_bad is {self.max_bad}, but a vote needs the good sources to be the majority: "
                f"with {sources} sources it can be 0 to {(sources - 1) // 2}. If more may be bad, "
                "use the weights filter with a reference."
            )
        if self.method in ("flea", "discrepancy") and sources > MAX_PAIRWISE_SOURCES:
            raise InputError(
                f"{self.method} compares every pair of sources, so it takes at most "
                f"{MAX_PAIRWISE_SOURCES}, and there are {sources:,}. Use the auto filter."
            )
        if not 0 < self.false_alarm_rate < 1:
            raise InputError(
                f"false_alarm_rate must lie between 0 and 1, not {self.false_alarm_rate}."
            )
        for setting, named in (("trust", self.trust), ("exclude", self.exclude)):
            for name in named:
                if name not in names:
                    raise InputError(
                        f"{setting}: there is no source {name!r}. {suggestion(name, names)}"
                    )
        if both := set(self.trust) & set(self.exclude):
            raise InputError(f"trust and exclude both name {listing(sorted(both))}. Keep one.")
        if set(names) <= set(self.exclude):
            raise InputError("exclude names every source. Leave at least one.")


@dataclass(frozen=True)
class Verdict:
    """Whether a source is trusted, and why."""

    trusted: bool
    reasons: Sequence[Finding]
    notes: Sequence[Finding] = ()
    """What is worth knowing about the source, and no ground for rejecting it."""
    factor: float = 1.0
    """What the weights of its rows are multiplied by, in learning."""
    findings: Sequence[Finding] = ()
    """All that the filter found, harmless or not, and even if the user trusts the source."""
    trimmed: bool = False
    """Whether it is used without the cells and rows of its findings, although it is not trusted."""

    @property
    def actions(self) -> set[Action | None]:
        """Those of its findings that do something."""
        return {each.action for each in self.findings} - {"note"}

    @property
    def is_confined(self) -> bool:
        """Whether it has harm to remove, and blanking cells or setting rows aside would do."""
        return bool(self.actions) and "reject" not in self.actions

    def acting(self, action: Action) -> "Verdict":
        """With this one action for all the findings that do something."""
        findings = [f if f.action == "note" else replace(f, action=action) for f in self.findings]
        return replace(self, findings=findings)

    @property
    def is_used(self) -> bool:
        return self.trusted or self.trimmed

    @property
    def standing(self) -> Literal["trusted", "trimmed", "rejected"]:
        return "trusted" if self.trusted else "trimmed" if self.trimmed else "rejected"

    def noting(self, *notes: Finding) -> "Verdict":
        return replace(self, notes=(*self.notes, *notes))


TOO_SMALL = Verdict(True, [note("too small")], [note("too small")])


@dataclass(frozen=True)
class FilterResult:
    verdicts: dict[str, Verdict]
    distances: dict[str, pd.DataFrame] = field(default_factory=dict)
    notes: Sequence[Finding] = ()
    has_majority: bool = True
    sampled: tuple[int, int] | None = None
    """If only some rows were judged: how many, and of how many."""


def unfiltered(names: Iterable[str], voters: int) -> FilterResult:
    facts = {"voters": voters, "needed": MIN_VOTERS}
    verdicts = dict.fromkeys(names, Verdict(True, [note("no vote", **facts)]))
    return FilterResult(verdicts, notes=[note("unfiltered", **facts)])
