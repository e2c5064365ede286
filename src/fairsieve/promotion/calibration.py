"""Where a tested fit's scores are furthest from the outcomes."""

from collections.abc import Iterator, Sequence
from typing import Literal, NamedTuple

import numpy as np

from fairsieve.arrays import Floats
from fairsieve.evaluation.comparison import ZERO, Measurement, compare
from fairsieve.evaluation.predictions import Predictions, Scopes
from fairsieve.groups.means import GroupMeans
from fairsieve.groups.rules import Rule
from fairsieve.io.spelling import as_text
from fairsieve.stats.intervals import ratio
from fairsieve.training.evaluate import Trained

ScopeKind = Literal["everyone", "group", "source"]


class Miscalibration(NamedTuple):
    kind: ScopeKind
    scope: str
    label: str | None
    """The class that is counted, or None for a quantity."""
    size: float
    """The class's observed over its expected rows, or a quantity's mean error in standard
    deviations."""
    is_beyond: bool
    """Whether it is surely beyond the margin, allowing for the number of scopes."""


def worst_calibration(
    tested: Trained, groups: Sequence[Rule], margin: float, least_rows: int
) -> Miscalibration | None:
    """The largest scope that is surely beyond the margin, or else everyone.

    The scopes are everyone, and the groups and sources with so many test rows. A group of a column
    that the model may not read is none. Rows of a source that the fit never saw do not count, since
    the model that ships knows that source's level.
    """
    predictions, model = tested.as_it_stood, tested.model
    if model.own:
        predictions = predictions[model.own.sources.places(predictions.rows.source_names) >= 0]
    if not len(rows := predictions.rows):
        return None
    readable = {each.name for each in model.ensemble.pool.encoder.features}
    by_group = Scopes.of_groups(rows, [each for each in groups if {*each.columns} <= readable])
    by_source = Scopes.of_sources(rows, rows.source_names, sorted(rows.source_names.unique()))
    kinds: list[ScopeKind] = ["group" for _ in by_group.names]
    kinds += ["source" for _ in by_source.names]
    kinds[0] = "everyone"
    names = [*by_group.names, *by_source.names]
    sizes = np.r_[by_group.means.rows, by_source.means.rows]
    is_judged = sizes >= least_rows
    is_judged[0] = True

    both = zip(
        *(_gaps(predictions, each.means, margin) for each in (by_group, by_source)), strict=True
    )
    found = [(first[0], np.hstack([first[1], second[1]])) for first, second in both]
    tests, ranked = 2 * len(found) * int(is_judged.sum()), []
    for label, (size, beyond, error) in found:
        is_beyond = compare(Measurement.of(beyond, error), ZERO).is_higher(tests)
        for n in np.flatnonzero(is_judged):
            own = Miscalibration(kinds[n], str(names[n]), label, float(size[n]), bool(is_beyond[n]))
            ranked.append(((own.is_beyond, sizes[n]), own))
    return max(ranked, key=lambda each: each[0])[1]


def _gaps(
    predictions: Predictions, means: GroupMeans, margin: float
) -> Iterator[tuple[str | None, Floats]]:
    """For each class but the commonest, or for the quantity, three figures in each of G scopes: the
    miscalibration's size, how far the mean outcome lies beyond the margin, and the standard error
    of that: (3, G)."""
    target = predictions.target
    outcomes = predictions.outcomes
    scores = np.asarray(predictions.scores)
    if not target.classes:
        residuals, spread = outcomes - scores[:, 0], float(outcomes.std()) or 1.0
        bias, error = means.mean(residuals), np.sqrt(means.variance(residuals))
        yield None, np.array([bias / spread, np.abs(bias) - margin * spread, error])
        return
    for code in np.argsort(scores.mean(axis=0), kind="stable")[:-1].tolist():
        has, chances = outcomes == code, scores[:, code]
        observed, expected = means.mean(has), means.mean(chances)
        nearest = observed.clip(expected / (1 + margin), expected * (1 + margin))
        # A scope without one such row must not look certain, so the scores set a floor.
        implied = ratio(
            means.mean(chances * (1 - chances)) * ratio(nearest, expected), means.kish_sizes()
        )
        error = np.sqrt(np.fmax(means.variance(has - chances), implied))
        figures = ratio(observed, expected), np.abs(observed - nearest), error
        yield as_text(target.classes[code]), np.array(figures)
