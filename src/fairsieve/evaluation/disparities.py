"""Who gets what: each rate by protected value, with the direction of its gap."""

from collections.abc import Iterator, Sequence
from itertools import compress

import numpy as np
from scipy import special

from fairsieve.arrays import Array, Floats, Mask
from fairsieve.evaluation.fairness import by_level, compared_values, gap_among
from fairsieve.evaluation.predictions import Predictions
from fairsieve.groups.bands import Bands, levels_of
from fairsieve.groups.means import GroupMeans
from fairsieve.groups.rules import Rule
from fairsieve.io.spelling import as_text
from fairsieve.results import Disparity
from fairsieve.stats.intervals import CONFIDENCE, range_interval

_FEWEST_FOR_A_MEAN = 10


def disparities(
    predictions: Predictions, protected: Sequence[str], bands: Bands
) -> list[Disparity]:
    """Each rate or mean by protected value. Those that need no outcomes are taken on all rows.

    Where no class is the positive one, each figure is that of the class with the widest gap.
    """
    known, records = (
        None if predictions.is_selective else predictions.with_outcomes(),
        list[Disparity](),
    )
    for column in protected:
        found = _by_figure(known, known.outcomes, column, bands) if known else {}
        if known is not predictions:
            found |= _by_figure(predictions, None, column, bands)
        records += [each.model_copy(update={"column": column}) for each in found.values()]
    return records


def _by_figure(
    predictions: Predictions, truth: Array | None, protected: str, bands: Bands
) -> dict[str, Disparity]:
    target, predicted = predictions.target, predictions.decisions
    values, level = levels_of(predictions.rows.features[protected], bands)
    levels = by_level(level, predictions.rows.sampling)
    if not target.classes:
        amounts = {"mean_prediction": predicted}
        amounts |= {} if truth is None else {"mean_error": predicted - truth, "mean_outcome": truth}
        return {
            key: d for key, each in amounts.items() for d in _of_means(key, each, values, levels)
        }

    found: dict[str, Disparity] = {}
    for code in range(len(target.classes)) if target.positive is None else [target.positive]:
        for figure, (events, among) in _rates(predicted, truth, code).items():
            gap = gap_among(among, events, levels, 1 - CONFIDENCE)
            if gap.gap >= 0 and (figure not in found or gap.gap > found[figure].gap):
                rates, ends = levels.estimate(events, among).mean, (gap.low, gap.high)
                label = as_text(target.classes[code])
                found[figure] = _record(figure, label, rates, ends, values, levels, among)
    return found


def _rates(predicted: Array, truth: Array | None, code: int) -> dict[str, tuple[Mask, Mask]]:
    """The rates of one class, each as its events and the rows among which they are counted."""
    selected, everyone = predicted == code, np.ones(len(predicted), bool)
    if truth is None:
        return {"selection_rate": (selected, everyone)}
    return {
        "selection_rate": (selected, everyone),
        "true_positive_rate": (selected, truth == code),
        "false_positive_rate": (selected, truth != code),
        "positive_rate": (truth == code, everyone),
    }


def _of_means(
    figure: str, amounts: Floats, values: Sequence[Rule], levels: GroupMeans
) -> Iterator[Disparity]:
    """The disparity in a mean, by Student's intervals that hold for all values at once."""
    everyone = np.ones(len(amounts), bool)
    compared, people = compared_values(levels, everyone), levels.people()
    if len(compared) >= 2 and people[compared].min() >= _FEWEST_FOR_A_MEAN:
        deviate = -special.stdtrit(people.clip(2) - 1, (1 - CONFIDENCE) / 2 / len(compared))
        means, reach = levels.mean(amounts), deviate * np.sqrt(levels.variance(amounts))
        ends = range_interval((means - reach)[compared], (means + reach)[compared])
        yield _record(figure, None, means, ends, values, levels, everyone)


def _record(
    figure: str,
    label: str | None,
    by_value: Floats,
    interval: tuple[float, float],
    values: Sequence[Rule],
    levels: GroupMeans,
    among: Mask,
) -> Disparity:
    compared = sorted(compared_values(levels, among), key=lambda place: -levels.rows[place])
    shown = {str(values[place]): float(by_value[place]) for place in compared}
    lowest, *_, highest = sorted(shown, key=shown.__getitem__)
    present = list(compress(values, levels.rows))
    return Disparity(
        figure=figure,
        label=label,
        by_value=shown,
        highest=highest,
        lowest=lowest,
        gap=round(shown[highest] - shown[lowest], 12),
        low=interval[0],
        high=interval[1],
        values={
            str(rule): as_text(rule.conditions[0].value)
            for rule in present
            if [each.operator for each in rule.conditions] == ["="]
        },
        left_out=[str(rule) for rule in present if str(rule) not in shown],
    )
