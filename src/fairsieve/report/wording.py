"""Figures and outcomes in the words that every output shares."""

from collections.abc import Callable
from math import ceil, isfinite
from pathlib import PurePath
from typing import TypeVar

import pandas as pd

from fairsieve.checks.bins import number_in_words
from fairsieve.errors import counted, listing, named
from fairsieve.groups.parsing import is_rule
from fairsieve.groups.rules import EVERYONE
from fairsieve.io.locations import short_names
from fairsieve.results import (
    GateRecord,
    LearnerRecord,
    Promotion,
    Result,
    SplitRecord,
    StratumRecord,
    UnripeRecord,
)
from fairsieve.table.target import SELECTED

_Value = TypeVar("_Value")

CRITERIA = {
    "demographic_parity": "share selected (demographic parity)",
    "equal_opportunity": "recall (equal opportunity)",
    "equalized_odds": "recall or false positives (equalized odds)",
}
_OWN_WORDS = {
    "a",
    "agrees",
    "column",
    "it",
    "its",
    "left",
    "no",
    "not",
    "set",
    "the",
    "too",
    "where",
}


def percent(share: float | None) -> str:
    return "undefined" if pd.isna(share) else f"{share:.1%}"


def decimal(value: float | None, digits: int = 3) -> str:
    return "undefined" if pd.isna(value) else f"{value:,.{digits}f}"


def two_places(value: float | None) -> str:
    return decimal(value, 2)


def four_places(value: float | None) -> str:
    return decimal(value, 4)


def quantity(value: float | None) -> str:
    """An amount in the target's own units, to four significant digits."""
    return "undefined" if pd.isna(value) else number_in_words(value)


def span(write: Callable[[_Value], str], low: _Value, high: _Value) -> str:
    """An interval, with each end written in the given way."""
    return f"{write(low)} to {write(high)}"


def cutoff(score: float) -> str:
    """A cut-off as it was typed, or to three digits if it was fitted."""
    exact = f"{score:.7g}"
    return exact if float(exact) == score or abs(score) >= 100 else f"{score:.3g}"


def cutoffs_in_force(result: Result) -> dict[str, list[float]]:
    """The tested fit's cut-offs, by the rule of the rows that get them."""
    model = result.chosen
    has_none = model.threshold is None or result.cutoffs_by
    common = {str(EVERYONE): [] if has_none else [model.threshold or 0]}
    finite = ((k, list(filter(isfinite, own))) for k, own in (model.cutoffs or common).items())
    return {rule: own for rule, own in finite if own}


def distinct_cutoffs(result: Result) -> list[str]:
    """Every cut-off that is in force for some rows, from the lowest on."""
    scores = {each for own in cutoffs_in_force(result).values() for each in own}
    return list(map(cutoff, sorted(scores)))


def cutoffs_in_words(result: Result) -> list[str]:
    in_force = cutoffs_in_force(result)
    scores = [
        " or ".join(map(cutoff, own)) + (f" where {rule}" if result.chosen.cutoffs else "")
        for rule, own in in_force.items()
    ]
    told = f"A row is selected as {outcome_name(result)} from a score of {named(scores)}."
    return [told] if scores else []


def points(difference: float | None) -> str:
    if difference is None:
        return ""
    return f"{100 * difference:+z.1f} pts"


def risk_name(result: Result) -> str:
    return "error" if result.task == "classification" else "bounded loss"


def outcome_name(result: Result, label: str | None = None) -> str:
    """A class, by default the positive one, such as `died = yes`."""
    target, label = str(result.settings.get("target") or ""), label or result.positive
    if not target and label == SELECTED and result.threshold is not None:
        return f"{result.selected} >= {cutoff(result.threshold)}"
    if not target:
        return f"{result.selected} = {label}"
    return target if is_rule(target) and label == "yes" else f"{target} = {label}"


def model_name(location: str) -> str:
    """The name of a model: its URI, or for a folder the name of its run."""
    path = PurePath(location)
    return location if ":/" in location else (path.parent if path.name == "model" else path).name


def as_sentence(phrase: str) -> str:
    """The phrase with a full stop. It may begin with a column's name, which keeps its case."""
    first, _, rest = phrase.partition(" ")
    is_own_word = first in _OWN_WORDS
    return f"{first.capitalize() if is_own_word else first} {rest}".rstrip(". ") + "."


def finding(stratum: StratumRecord, result: Result) -> str:
    """The word for a stratum. Where nothing can be gained, it is hard only if its risk is high."""
    is_easy = stratum.finding == "hard" and stratum.risk <= result.chosen.risk
    return "no gain" if is_easy else stratum.finding or ""


def tolerance_in_words(learner: LearnerRecord) -> str:
    if learner.tolerance_status == "vacuous":
        return "NOT MET: some value has nobody selected, or everyone is"
    outcome = "met" if learner.tolerance_met else "NOT MET"
    is_sure = learner.tolerance_status != "inconclusive"
    return outcome if is_sure else f"{outcome}, but that cannot be told from noise"


def gate_outcome(gate: GateRecord) -> str:
    return "passed" if gate.passed else "undecided" if gate.rows_needed else "failed"


def split_in_words(split: SplitRecord) -> str:
    def part(rows: int, name: str, start: str | None) -> str:
        return counted(rows, f"{name} row") + (f" from {start}" if start else "")

    test = part(split.test, "test", split.test_from)
    if split.test_sources:
        test += f" from {listing(split.test_sources, limit=3)}"
    validation = part(split.validation, "validation", split.validation_from)
    training = counted(split.train, "training row")
    return f"Split by {split.kind}: {training}, {validation}, and {test}"


def promotion_outcome(promotion: Promotion, is_now: bool = False) -> str:
    """What became of a version. Words that are kept must stay true when later ones come."""
    was, became, stayed = ("is", "is", "stays") if is_now else ("was", "became", "stayed")
    subject = f"Version {promotion.version} of {promotion.model}"
    before = promotion.previous_champion
    if promotion.promoted:
        return f"{subject} {became} the champion" + (f", after version {before}" if before else "")
    return f"{subject} {was} not promoted" + (f", and version {before} {stayed}" if before else "")


def guard_in_words(result: Result) -> list[str]:
    """What the guard bounds, and what it costs."""
    if not (guard := result.guard):
        return []
    sources, model = counted(guard.sources, "source"), result.chosen
    bound = (
        f"Given the verdicts and the split, whatever any {sources} may hold, each score stays "
        "between those of two untouched bags of sources."
    )
    if guard.certified is not None:
        bound += (
            f" For {percent(guard.certified)} of the test rows, no {sources} could change the "
            "decision."
        )
    cost = (
        f"The {risk_name(result)} is {percent(model.risk)} with the guard and "
        f"{percent(guard.risk_without)} without it"
    )
    if guard.log_loss_without is not None:
        cost += (
            f", and the log loss {decimal(model.log_loss)} and {decimal(guard.log_loss_without)}"
        )
    return [bound, f"{cost}."]


WAYS_TO_LEARN = {
    "alike": "all rows alike",
    "level": "the level from recent rows",
    "weights": "more weight for recent rows",
}


def unripe_in_words(fall: UnripeRecord, target: str) -> str:
    return (
        f"from {fall.since} on, {percent(fall.rate)} of the rows have {target} = {fall.label}, "
        f"against {percent(fall.rate_before)} just before, as if recent outcomes were not yet "
        f"recorded. Say when they are final, such as with --outcome-delay {ceil(fall.span) + 1}, "
        "or pass --outcome-delay 0 if the fall is real"
    )


def fits_in_words(result: Result) -> list[str]:
    """Which fit the figures are of, and which one ships."""
    if not result.split:
        return []
    if not result.refit:
        return ["The model that ships is the very fit that was tested."]
    way = f", with {WAYS_TO_LEARN[result.backtest.chosen]}" if result.backtest else ""
    return [
        "The figures are of the tested fit. The model that ships is the same recipe, fitted on all "
        f"{counted(result.refit.rows, 'usable row')}{way}."
    ]


def versions_in_words(result: Result) -> str:
    return ", ".join(f"{name} {version}" for name, version in result.versions.items())


def new_rows(result: Result) -> str:
    return counted(sum(each.rows for each in result.sources), "new row")


def checked_files(result: Result) -> list[str]:
    return list(short_names(each.path for own in result.sources for each in own.files).values())


def checked_in_words(result: Result) -> str:
    """The files of a monitoring check, and the model's version."""
    version = result.settings.get("model_version")
    model = model_name(str(result.settings.get("model"))) + (f", {version}" if version else "")
    return f"{named(checked_files(result), 3)}, against {model}."
