"""Adverse impact: how often a decision goes to the protected value that gets it least, over how
often it goes to the one that gets it most."""

from collections.abc import Sequence

from fairsieve.evaluation.fairness import (
    ProtectedValues,
    compared_values,
    gap_among,
    protected_values,
)
from fairsieve.evaluation.predictions import Predictions
from fairsieve.groups.bands import Bands
from fairsieve.io.spelling import as_text
from fairsieve.results import AdverseImpact
from fairsieve.stats.intervals import CONFIDENCE

FOUR_FIFTHS = 0.8


def adverse_impacts(
    predictions: Predictions, protected: Sequence[str], bands: Bands
) -> list[AdverseImpact]:
    """The ratio of each protected column, and then of each pair of them, the lowest first. It is
    taken on the favourable decision or, where that is not known, on each decision."""
    target = predictions.target
    codes = [n for n, label in enumerate(target.classes) if target.favourable in (None, label)]
    found = [
        (each.is_intersection, impact)
        for each in (protected_values(predictions.rows, protected, bands) if codes else ())
        for code in codes
        if (impact := _impact(predictions, each, code))
    ]
    return [impact for _, impact in sorted(found, key=lambda each: (each[0], each[1].ratio))]


def _impact(predictions: Predictions, among: ProtectedValues, code: int) -> AdverseImpact | None:
    gets, everyone = predictions.decisions == code, among.everyone
    gap = gap_among(everyone, gets, among.levels, 1 - CONFIDENCE)
    if not gap.ratio >= 0:  # Nobody gets the decision, or there is only one value.
        return None
    rates = among.levels.mean(gets)
    lowest, *_, highest = sorted(compared_values(among.levels, everyone), key=rates.__getitem__)
    return AdverseImpact(
        column=among.name,
        is_intersection=among.is_intersection,
        decision=as_text(predictions.target.classes[code]),
        lowest=str(among.values[lowest]),
        highest=str(among.values[highest]),
        lowest_rate=rates[lowest],
        highest_rate=rates[highest],
        ratio=gap.ratio,
        low=gap.ratio_low,
        high=gap.ratio_high,
    )
