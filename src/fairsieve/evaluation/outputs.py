"""What can be said of a model's outputs without knowing any outcome."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from fairsieve.arrays import Array, Floats
from fairsieve.evaluation.fairness import MIN_PEOPLE
from fairsieve.evaluation.figures import Columns, rate_columns
from fairsieve.groups.means import GroupMeans
from fairsieve.groups.rules import Rule
from fairsieve.io.spelling import as_text
from fairsieve.stats.intervals import CONFIDENCE, ratio
from fairsieve.table.target import Target
from fairsieve.table.weights import quantiles

_PERCENTILES = {"score_p10": 0.1, "score_median": 0.5, "score_p90": 0.9}


def measure_outputs(
    groups: Sequence[Rule],
    means: GroupMeans,
    target: Target,
    predicted: Array,
    scores: Floats | None,
) -> pd.DataFrame:
    """One row for each group. `scores` are the positive class's or the quantities: (n,)."""
    alpha = (1 - CONFIDENCE) / max(1, int(np.count_nonzero(means.total_weights)))
    table: Columns = {"rows": means.rows}
    if target.positive is not None:
        table |= rate_columns("selection_rate", means.estimate(predicted == target.positive), alpha)
        table["selection_ratio"] = _impact_ratios(groups, table["selection_rate"], means.people())
    if len(target.classes) > 2:
        labels = enumerate(map(as_text, target.classes))
        table |= {f"share_{label}": means.mean(predicted == code) for code, label in labels}
    if scores is not None:
        found = np.full((len(_PERCENTILES), len(groups)), np.nan)
        for group in np.flatnonzero(means.total_weights):
            rows, shares = means.cells.rows_in(int(group)), np.array([*_PERCENTILES.values()])
            found[:, group] = quantiles(scores[rows], shares, means.weights[rows])
        table |= {"mean_score": means.mean(scores)} | dict(zip(_PERCENTILES, found, strict=True))
    return pd.DataFrame({"group": list(map(str, groups)), **table}).astype({"rows": int})


def _impact_ratios(groups: Sequence[Rule], rates: Floats, people: Floats) -> Floats:
    """Each rate over the highest among the sizeable groups of the same columns."""
    families = pd.factorize(pd.Series([tuple(group.columns) for group in groups]))[0]
    highest = pd.Series(rates).where(people >= MIN_PEOPLE).groupby(families).transform("max")
    return np.where(families > 0, ratio(rates, highest.to_numpy(float)), np.nan)
