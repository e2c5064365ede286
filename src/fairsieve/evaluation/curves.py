"""The points of the report's curves."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from fairsieve.arrays import Floats, Mask, sums_by
from fairsieve.evaluation.fairness import MIN_PEOPLE
from fairsieve.evaluation.predictions import Predictions, Scopes
from fairsieve.groups.rules import Rule
from fairsieve.io.numbers import day_as_text
from fairsieve.results import Curves, Timeline
from fairsieve.stats.intervals import ratio
from fairsieve.table.partitions import Partition, RowTable
from fairsieve.table.roles import Roles
from fairsieve.table.weights import quantiles

_MAX_GROUPS, _MAX_SOURCES = 5, 24
_CUTOFFS, _PERIODS = 50, 24
_MAX_BINS, _EVENTS_IN_A_BIN = 10, 15
_ROWS_IN_A_PERIOD = 50


def curves(predictions: Predictions, groups: Sequence[Rule]) -> list[Curves]:
    """The ROC, precision and calibration curves of the positive class, for everyone and for the
    largest values of the first declared column, which is the protected one if there is one."""
    positive, scores = predictions.target.positive, predictions.score
    if positive is None or scores is None:
        return []
    first = next((each.columns for each in groups if len(each.columns) == 1), None)
    groups = [groups[0], *(each for each in groups if each.columns == first)]
    means = Scopes.of_groups(predictions.rows, groups).means
    actual = predictions.outcomes == positive
    has_both = np.minimum(means.people(actual), means.people(~actual)) >= MIN_PEOPLE / 3
    if not has_both[0]:
        return []
    largest = sorted(np.flatnonzero(has_both).tolist(), key=lambda n: -means.rows[n])
    by_group = ((str(groups[n]), means.cells.rows_in(n)) for n in largest[: 1 + _MAX_GROUPS])
    return [_of_group(name, actual[own], scores[own], means.weights[own]) for name, own in by_group]


def _weight_selected(cutoffs: Floats, scores: Floats, weights: Floats) -> Floats:
    """For each of the rising cut-offs, the weight of the rows that score at least that much."""
    cutoffs_reached = np.searchsorted(cutoffs, scores, "right")
    between_cutoffs = sums_by(cutoffs_reached, weights, len(cutoffs) + 1)[1:]
    return np.flip(np.cumsum(np.flip(between_cutoffs)))


def _of_group(name: str, actual: Mask, scores: Floats, weights: Floats) -> Curves:
    # Evenly among all rows and among the positive ones, which a rare outcome keeps at the top.
    shares = np.linspace(0, 0.98, _CUTOFFS // 2)
    spread = [quantiles(scores[rows], shares, weights[rows]) for rows in (actual, weights > 0)]
    cutoffs = np.unique(spread)
    hits = _weight_selected(cutoffs, scores, weights * actual)
    alarms = _weight_selected(cutoffs, scores, weights * ~actual)
    count = int(np.clip(min(actual.sum(), (~actual).sum()) // _EVENTS_IN_A_BIN, 2, _MAX_BINS))
    bins = np.searchsorted(quantiles(scores, np.arange(1, count) / count, weights), scores)
    totals = sums_by(bins, weights)
    predicted, observed = (ratio(sums_by(bins, weights * x), totals) for x in (scores, actual))
    return Curves(
        group=name,
        cutoffs=cutoffs.tolist(),
        recall=_rounded(hits / hits[0]),
        false_positive_rate=_rounded(alarms / alarms[0]),
        precision=_rounded(hits / (hits + alarms)),
        predicted=predicted[totals > 0].tolist(),
        observed=_rounded(observed[totals > 0]),
    )


def _rounded(shares: Floats) -> list[float]:
    return [round(each, 4) for each in shares.tolist()]


def timelines(
    table: RowTable, roles: Roles, are_dates: bool, first: Sequence[str]
) -> list[Timeline]:
    """The outcome in periods of about equally many rows, for the `first` sources and the largest.
    Of more than two classes, it is the positive or else the first."""

    def sums_by_time(rows: Partition) -> Floats:
        """A line for each time: that time, and its rows, weight and weighted outcomes."""
        times, target = rows.key("time"), roles.target
        known = rows.used() & np.isfinite(times)
        outcomes = target.encode(rows.frame[roles.target_column][known])
        outcomes = outcomes == (target.positive or 0) if target.classes else outcomes
        weights, order = rows.key("weight")[known], np.argsort(times[known], kind="stable")
        sums = np.column_stack([np.ones(len(weights)), weights, weights * outcomes])[order]
        moments, starts = np.unique(times[known][order], return_index=True)
        return np.column_stack([moments, np.add.reduceat(sums, starts) if len(sums) else sums])

    def timeline(source: RowTable) -> Timeline:
        sums = pd.DataFrame(np.vstack([sums_by_time(each) for each in source.partitions]))
        sums = sums.groupby(0, as_index=False).sum()
        times, rows, weights, outcomes = sums.to_numpy().T
        count = np.clip(rows.sum() // _ROWS_IN_A_PERIOD, 1, _PERIODS)
        period = pd.factorize((rows.cumsum() - rows / 2) * count // max(rows.sum(), 1))[0]
        middles = sums_by(period, rows * times) / sums_by(period, rows)
        return Timeline(
            source=source.partitions[0].source,
            times=[day_as_text(t) if are_dates else t for t in middles],
            outcomes=(sums_by(period, outcomes) / sums_by(period, weights)).tolist(),
        )

    names = sorted(table.sources, key=lambda n: (n not in first, -table.by_source[n].count(), n))
    found = table.of_sources(names[:_MAX_SOURCES]).each_source(timeline)
    return [found[name] for name in names[:_MAX_SOURCES] if len(found[name].times) > 1]
