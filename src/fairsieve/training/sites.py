"""What a source gains by taking part, and what a site that was never seen can expect."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from scipy import special

from fairsieve.arrays import Floats
from fairsieve.evaluation import metrics
from fairsieve.evaluation.comparison import RowLosses, compare
from fairsieve.evaluation.losses import LogLoss
from fairsieve.evaluation.predictions import Predictions, Scopes
from fairsieve.learners.crossfit import TrainingSet
from fairsieve.learners.glm import Link
from fairsieve.learners.quick import QuickModel
from fairsieve.results import NewSiteRecord
from fairsieve.stats.intervals import CONFIDENCE, ratio
from fairsieve.stats.random_effects import MIN_STUDIES, prediction_interval
from fairsieve.training.prepare import Prepared
from fairsieve.workers import workers

MIN_ROWS, MAX_SOURCES = 30, 100
"""Only the largest sources are measured, and only those with so many training rows."""
_FOLDS = 4
_MIN_OF_EACH_OUTCOME = 10
_ONE_ERROR = 2 * float(special.ndtr(-1))
"""The `alpha` at which an interval reaches one standard error to each side."""
_Z = float(special.ndtri((1 + CONFIDENCE) / 2))

_Scale = tuple[Callable[[Any], Any], Callable[[Any], Any]]
_LOGIT: _Scale = special.logit, special.expit
_LOG: _Scale = np.log, np.exp
_PLAIN: _Scale = np.array, float
_TWO_CLASSES = {"auc": _LOGIT, "calibration_ratio": _LOG, "calibration_slope": _PLAIN}
"""The figures of a new site, each with the scale on which sites vary, and the way back."""


@dataclass(frozen=True)
class SiteTrials:
    """What quick models show of the sources."""

    alone: Floats
    """Each test row's scores from a model of its own source alone, or NaN if there is none."""
    new_site: list[NewSiteRecord]


def try_sites(prepared: Prepared) -> SiteTrials:
    """The training rows must be of several sources."""
    training, test = prepared.training, prepared.test
    sizes = training.given.source_names.value_counts().sort_index()
    largest = list(sizes[sizes >= MIN_ROWS].nlargest(MAX_SOURCES).index)
    codes, new = (training.table.encoder.codes(each.features) for each in (training.given, test))
    quick = QuickModel(training.table.encoder, Link(len(training.target.classes)), training.seed)

    def alone(name: str) -> Floats:
        own = training.given.are_from([name])
        return quick.scores(training.given[own], codes[own], new[test.are_from([name])])

    scores = np.full((len(test), len(training.target.classes) or 1), np.nan)
    tested = [name for name in largest if test.are_from([name]).any()]
    for name, found in zip(tested, workers().map(alone, tested), strict=True):
        scores[test.are_from([name])] = found
    return SiteTrials(scores, _new_site(training, quick, codes, largest))


def _new_site(
    training: TrainingSet, quick: QuickModel, codes: Floats, names: list[str]
) -> list[NewSiteRecord]:
    """Leave out folds of sources, score their rows by a shared part of the others, and pool each
    source's figures by random effects."""
    if len(names) < MIN_STUDIES:
        return []
    rows, shared, target = training.given, training.examples, training.target
    folds = [names[place::_FOLDS] for place in range(min(_FOLDS, len(names)))]

    def without(fold: list[str]) -> Floats:
        others = ~shared.are_from(fold)
        known = shared[others], training.table.codes[others]
        return quick.scores(*known, codes[rows.are_from(fold)])

    scores = np.zeros((len(rows), len(target.classes) or 1))
    for fold, found in zip(folds, workers().map(without, folds), strict=True):
        scores[rows.are_from(fold)] = found
    left_out = Predictions(rows, target, scores, target.decide(scores))[rows.are_from(names)]
    sites = Scopes.of_sources(left_out.rows, left_out.rows.source_names, names)
    return new_site_records(left_out, sites)


def new_site_records(left_out: Predictions, sites: Scopes) -> list[NewSiteRecord]:
    """The intervals, from predictions of models that never saw their rows' sites."""
    target, is_usable = left_out.target, np.ones(len(sites.names), bool)
    measure, scales = metrics.quantity_errors, {"rmse": _LOG}
    if len(target.classes) == 2:
        measure, scales = metrics.ranking_and_calibration, _TWO_CLASSES
        rarer = np.minimum(*(sites.means.kish_sizes(left_out.outcomes == n) for n in range(2)))
        is_usable = rarer >= _MIN_OF_EACH_OUTCOME
    elif target.classes:
        measure, scales = metrics.log_loss, {"log_loss": _LOG}
    columns, records = measure(left_out, sites, _ONE_ERROR), []
    for figure, (scaled, back) in scales.items():
        with np.errstate(divide="ignore", invalid="ignore"):
            value, low, high = (scaled(columns[figure + end]) for end in ("", "_low", "_high"))
            known = is_usable & np.isfinite(value + low + high) & (high > low)
        if (count := int(known.sum())) >= MIN_STUDIES:
            pooled = prediction_interval(value[known], ((high[known] - low[known]) / 2) ** 2)
            typical, least, most = (float(back(each)) for each in pooled)
            records.append(
                NewSiteRecord(figure=figure, typical=typical, low=least, high=most, sites=count)
            )
    return records


def gains(joint: Predictions, alone: Floats, sources: Scopes) -> pd.DataFrame:
    """For each source, the loss of a model of its own rows alone, and the share of that which the
    joint model saves, with its 95% interval. The loss is the log loss, or the squared error."""
    assert joint.scores is not None

    def losses(scores: Floats) -> RowLosses:
        squares = (joint.outcomes - scores[:, 0]) ** 2
        values = LogLoss()(joint.outcomes, scores) if joint.target.classes else squares
        return RowLosses(values, sources.means)

    compared = compare(losses(alone), losses(joint.scores))
    gain, reach = (ratio(each, compared.new) for each in (compared.excess, _Z * compared.error))
    own = (
        {"log_loss_alone": compared.new}
        if joint.target.classes
        else {"rmse_alone": compared.new**0.5}
    )
    return pd.DataFrame(own | {"gain": gain, "gain_low": gain - reach, "gain_high": gain + reach})
