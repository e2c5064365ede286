"""Predictions that were made elsewhere, for which some or all of the outcomes may be unknown."""

import numpy as np
import pandas as pd

from fairsieve.arrays import Floats
from fairsieve.evaluation.evaluate import Metric, evaluate
from fairsieve.evaluation.fairness import MIN_PEOPLE
from fairsieve.evaluation.metrics import Columns, rate_columns
from fairsieve.evaluation.predictions import Predictions, Scopes
from fairsieve.groups.rules import Rule
from fairsieve.io.spelling import as_text
from fairsieve.stats.intervals import ratio
from fairsieve.table.weights import quantiles

_PERCENTILES = {"score_p10": 0.1, "score_median": 0.5, "score_p90": 0.9}


def _selection(predictions: Predictions, scopes: Scopes, alpha: float) -> Columns:
    """The share selected, and its ratio to the highest share among the sizeable scopes on the
    same columns. Everyone, the first scope, has no ratio, and nor has a small one. The same
    follows for the share that gets the favourable decision, or else for the share not selected."""
    target = predictions.target
    if target.positive is None:
        return {}
    selected = scopes.means.estimate(predictions.decisions == target.positive)
    columns = [tuple(each.columns) if isinstance(each, Rule) else () for each in scopes.names]
    families = pd.factorize(pd.Series(columns))[0]

    def ratios(shares: Floats) -> Floats:
        sizeable = pd.Series(shares).where(scopes.means.people() >= MIN_PEOPLE)
        highest = sizeable.groupby(families).transform("max").to_numpy(float)
        return np.where(families > 0, ratio(sizeable.to_numpy(), highest), np.nan)

    found = rate_columns("selection_rate", selected, alpha)
    found["selection_ratio"] = ratios(selected.mean)
    if target.favourable is None:
        return found | {"rest_ratio": ratios(1 - selected.mean)}
    is_favoured = predictions.decisions == target.classes.index(target.favourable)
    return found | {"favourable_ratio": ratios(scopes.means.mean(is_favoured))}


def _class_shares(predictions: Predictions, scopes: Scopes, alpha: float) -> Columns:
    """Of more than two classes, the share of the rows for which each is predicted."""
    if len(classes := predictions.target.classes) <= 2:
        return {}
    return {
        f"share_{as_text(label)}": scopes.means.mean(predictions.decisions == code)
        for code, label in enumerate(classes)
    }


def _score_distribution(predictions: Predictions, scopes: Scopes, alpha: float) -> Columns:
    """The mean score, and three of its percentiles."""
    if (scores := predictions.score) is None:
        return {}
    means, shares = scopes.means, np.array([*_PERCENTILES.values()])
    found = np.full((len(shares), len(scopes.names)), np.nan)
    for scope in np.flatnonzero(means.total_weights).tolist():
        rows = means.cells.rows_in(scope)
        found[:, scope] = quantiles(scores[rows], shares, means.weights[rows])
    return {"mean_score": means.mean(scores)} | dict(zip(_PERCENTILES, found, strict=True))


_OF_BOTH_DECISIONS = "^(true_positive_rate|false_positive_rate|recall_)"
_WITHOUT_OUTCOMES = [Metric(_selection), Metric(_class_shares), Metric(_score_distribution)]


def evaluate_outputs(
    predictions: Predictions, scopes: Scopes, together: bool = True
) -> pd.DataFrame:
    """`evaluate` on the rows that have an outcome, beside the figures that need none, on all rows.

    The first scope is everyone. If only some rows have an outcome, then any other scope with too
    few of them gets no figure that needs one.
    """
    outputs = evaluate(predictions, scopes, _WITHOUT_OUTCOMES, together=together)
    if not (known := predictions.with_outcomes()):
        return outputs.assign(risk=np.nan)
    if predictions.has_outcome is None or known is predictions:
        table = evaluate(known, scopes, together=together)
    else:
        table = evaluate(known, scopes.among(predictions.has_outcome), together=together)
        is_enough = (table["rows"] >= MIN_PEOPLE) | (table.index == 0)
        table = table[is_enough].reindex(table.index).assign(rows_with_outcome=table["rows"])
    if predictions.is_selective:
        table = table.drop(columns=table.filter(regex=_OF_BOTH_DECISIONS).columns)
    return table.assign(**{str(key): values for key, values in outputs.items()})
