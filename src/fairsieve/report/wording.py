"""Figures and outcomes in the words that every output shares."""

from fairsieve.errors import counted, listing
from fairsieve.results import Promotion, Result, SplitRecord


def percent(share: float | None) -> str:
    return "undefined" if share is None or share != share else f"{share:.1%}"


def points(difference: float | None) -> str:
    if difference is None:
        return ""
    return f"{100 * difference:+.1f}".replace("-0.0", "+0.0") + " pts"


def risk_name(result: Result) -> str:
    return "error" if result.task == "classification" else "bounded loss"


def split_in_words(split: SplitRecord) -> str:
    def part(rows: int, name: str, start: str | None) -> str:
        return counted(rows, f"{name} row") + (f" from {start}" if start else "")

    test = part(split.test, "test", split.test_from)
    if split.test_sources:
        test += f" from {listing(split.test_sources, limit=3)}"
    validation = part(split.validation, "validation", split.validation_from)
    return (
        f"Split by {split.kind}: {counted(split.train, 'training row')}, {validation}, and {test}"
    )


def promotion_outcome(promotion: Promotion) -> str:
    subject = f"Version {promotion.version} of {promotion.model}"
    before = promotion.previous_champion
    if promotion.promoted:
        return f"{subject} is the champion" + (f", after version {before}" if before else "")
    return f"{subject} is not promoted" + (f", and version {before} stays" if before else "")
