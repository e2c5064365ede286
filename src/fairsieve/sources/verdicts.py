"""What a filter is asked, and what it answers."""

from dataclasses import dataclass, field
from typing import Literal

import pandas as pd

from fairsieve.errors import InputError

Method = Literal["flea", "discrepancy", "weights", "none"]
Threshold = float | Literal["calibrated", "theory"]

VOTING_FILTERS: tuple[Method, ...] = ("discrepancy", "flea")
MIN_VOTERS = 3
REFERENCE = "\0reference"
"""The name of the trusted reference among the sources, which none of them can have."""


@dataclass(frozen=True)
class Filter:
    method: Method = "flea"
    max_bad: int | None = None
    threshold: Threshold = "calibrated"
    seed: int = 0

    def check(self, sources: int) -> None:
        """Refuse what cannot work for this many sources, before any work is done."""
        if self.max_bad and not 0 <= 2 * self.max_bad < sources:
            raise InputError(
                f"max_bad is {self.max_bad}, but a vote needs the good sources to be the majority: "
                f"with {sources} sources it can be 0 to {(sources - 1) // 2}. If more may be bad, "
                "use the weights filter with a reference."
            )


@dataclass(frozen=True)
class Verdict:
    trusted: bool
    reason: str
    notes: tuple[str, ...] = ()
    """What is worth knowing about the source, and no ground for rejecting it."""
    row_weight: float = 1.0


TOO_SMALL = Verdict(True, "too small to judge", ("too small to judge",))


@dataclass(frozen=True)
class Ruling:
    verdicts: dict[str, Verdict]
    distances: dict[str, pd.DataFrame] = field(default_factory=dict)
    notes: tuple[str, ...] = ()
    has_majority: bool = True
