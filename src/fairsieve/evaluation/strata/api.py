"""`find_strata`: the search on any table and any model's losses."""

from typing import Any

import numpy as np
import pandas as pd

from fairsieve.errors import InputError, require_choice
from fairsieve.evaluation.strata.confirm import (
    FALSE_DISCOVERY_RATE,
    MAX_STRATA,
    MIN_ROWS,
    are_errors,
    confirmed_strata,
)
from fairsieve.groups.conditions import Conditions
from fairsieve.io.dtypes import as_pandas, plain_frame
from fairsieve.io.durations import with_seconds
from fairsieve.io.numbers import numbers_of
from fairsieve.io.unstructured import structured, with_vectors
from fairsieve.stats.intervals import CONFIDENCE, mean_interval
from fairsieve.table.examples import Examples
from fairsieve.table.frames import expand_dates
from fairsieve.table.weights import Sampling


def find_strata(
    X: Any,
    loss: Any,
    *,
    false_discovery_rate: float = FALSE_DISCOVERY_RATE,
    max_conditions: int = 3,
    max_strata: int = MAX_STRATA,
    min_rows: int = MIN_ROWS,
    random_state: int = 0,
    sample_weight: Any = None,
    ids: Any = None,
) -> pd.DataFrame:
    """Find slices of a table in which the loss is higher than elsewhere.

    Half of the rows are searched, and the other half test what was found.

    Parameters
    ----------
    X : DataFrame or array
        Conditions are on its category values, numeric thresholds and missing values.
    loss : array-like
        Each row's loss, matched by position, from a model that was not fitted on these rows.
    false_discovery_rate : float, default 0.05
        The expected share of reported strata that are no worse than the rest.
    max_conditions : {1, 2, 3}, default 3
    max_strata : int, default 8
    min_rows : int, default 30
        Smaller slices are not searched for.
    random_state : int, default 0
    sample_weight : array-like, optional
        Each row's weight. Only their ratios matter.
    ids : array-like, optional
        The person of each row. A person's rows stay in one half, and count as one draw.

    Returns
    -------
    DataFrame
        `rule`, `rows`, `risk`, `low`, `high` and `p_value`, worst first. `rows` counts all rows;
        the rest comes from the confirming half, which the search could not flatter. A rule can
        be given to any learner as a group.

    Examples
    --------
    >>> import pandas as pd
    >>> X = pd.DataFrame({"site": ["north", "south", "east", "west"] * 100})
    >>> find_strata(X, loss=X["site"] == "east")[["rule", "rows", "risk"]]
              rule  rows  risk
    0  site = east   100   1.0
    """
    require_choice("max_conditions", max_conditions, [1, 2, 3])
    if not 0 < false_discovery_rate < 1:
        raise InputError(
            f"false_discovery_rate must lie between 0 and 1, not {false_discovery_rate}."
        )
    frame = pd.DataFrame(as_pandas(X)).rename(
        columns=lambda name: name if isinstance(name, str) else f"x{name}"
    )
    frame = structured(with_vectors(expand_dates(with_seconds(plain_frame(frame)))))
    if np.shape(loss) != (len(frame),) or not frame.shape[1]:
        raise InputError(
            f"loss needs one value for each row of X, not {np.shape(loss)} for {frame.shape}."
        )
    losses = numbers_of(pd.Series(np.asarray(loss), name="loss"))
    if missing := np.isnan(losses).sum():
        raise InputError(f"loss is missing in {missing:,} rows. Leave those rows out.")
    sampling = Sampling.of(len(frame), sample_weight, ids, random_state)
    settings = (max_strata, false_discovery_rate, max_conditions, min_rows)
    return strata_table(Examples(frame, losses, sampling), *settings)


def strata_table(
    rows: Examples,
    max_strata: int,
    rate: float = FALSE_DISCOVERY_RATE,
    max_conditions: int = 3,
    min_rows: int = MIN_ROWS,
) -> pd.DataFrame:
    """`find_strata` on rows whose outcomes are their losses."""
    searched, losses = rows[rows.sampling.weights > 0].condensed(), rows.outcomes
    conditions = Conditions.of(searched.features)
    settings = max_strata, rate, max_conditions, min_rows
    strata = confirmed_strata(conditions, searched.outcomes, searched.sampling, *settings)
    risks, sizes = np.array([(each.risk, each.size) for each in strata]).reshape(-1, 2).T
    # Losses outside 0 to 1 are taken to be bounded by the range that was seen.
    least, span = losses.min(initial=0), losses.max(initial=1) - losses.min(initial=0)
    alpha = (1 - CONFIDENCE) / max(1, max_strata)
    low, high = mean_interval((risks - least) / span, sizes, alpha, are_errors(losses))
    table = {
        "rule": pd.array([str(each.rule) for each in strata], dtype="str"),
        "rows": np.array([each.rule.holds(rows.features).sum() for each in strata], dtype=int),
        "risk": risks,
        "low": least + span * low,
        "high": least + span * high,
        "p_value": np.array([each.p_value for each in strata]),
    }
    return pd.DataFrame(table).sort_values("risk", ascending=False, ignore_index=True)
