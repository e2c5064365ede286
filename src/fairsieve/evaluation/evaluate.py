"""The one evaluation of predictions, which runs, audits, monitoring and the Python API share."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd

from fairsieve.evaluation import metrics
from fairsieve.evaluation.predictions import Predictions, Scopes
from fairsieve.stats.intervals import CONFIDENCE


class Metric(NamedTuple):
    """A function that measures figures in every scope, as `metrics.py` describes."""

    measure: Callable[[Predictions, Scopes, float], metrics.Columns]
    headlines: Sequence[str] = ()
    """Its figures that also sum up a whole model, in the learner's record and in MLflow."""


RISK = Metric(metrics.risk, ["risk"])
METRICS = [
    RISK,
    Metric(metrics.quantity_errors, ["rmse", "mae", "r2"]),
    Metric(metrics.decision_rates),
    Metric(metrics.class_recalls),
    Metric(metrics.ranking_and_calibration, ["auc", "brier"]),
    Metric(metrics.log_loss, ["log_loss"]),
]
"""Every metric that needs outcomes. `report/columns.py` gives each figure its heading."""


def headline_figures() -> list[str]:
    return [name for metric in METRICS for name in metric.headlines]


def evaluate(
    predictions: Predictions,
    scopes: Scopes,
    chosen: Sequence[Metric] = METRICS,
    confidence: float = CONFIDENCE,
    together: bool = True,
) -> pd.DataFrame:
    """A table with a row for each scope: its name as `group`, its `rows`, and a column for each
    figure of the chosen metrics. A figure's intervals hold for all scopes at once, if
    `together`."""
    alpha = (1 - confidence) / max(1, together * int(np.count_nonzero(scopes.means.total_weights)))
    figures: metrics.Columns = {}
    for metric in chosen:
        figures |= metric.measure(predictions, scopes, alpha)
    if "effective_rows" in figures:
        figures["effective_rows"] = figures.pop("effective_rows")  # It is the last column.
    names, rows = list(map(str, scopes.names)), scopes.means.rows.astype(int)
    return pd.DataFrame({"group": names, "rows": rows, **figures})
