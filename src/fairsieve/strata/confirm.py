"""Search on half of the rows, and believe only what the other half confirms."""

from dataclasses import dataclass
from itertools import islice
from typing import Any

import numpy as np
import pandas as pd
from scipy import special, stats

from fairsieve.arrays import Floats, Indices
from fairsieve.data.dates import expand_dates
from fairsieve.data.frames import numbers_of
from fairsieve.errors import InputError, require_choice
from fairsieve.groups.rules import Rule
from fairsieve.metrics.intervals import mean_interval
from fairsieve.metrics.report import CONFIDENCE
from fairsieve.strata.conditions import Conditions
from fairsieve.strata.search import level_out, propose

MAX_STRATA = 8
FALSE_DISCOVERY_RATE = 0.05
_MIN_ROWS = 30


@dataclass(frozen=True)
class Stratum:
    rule: Rule
    confirming: Indices
    """Its rows that the search did not see."""
    p_value: float


def confirmed_strata(
    conditions: Conditions,
    loss: Floats,
    seed: int,
    most: int = MAX_STRATA,
    rate: float = FALSE_DISCOVERY_RATE,
    depth: int = 3,
    min_rows: int = _MIN_ROWS,
) -> list[Stratum]:
    if len(loss) < 2 * min_rows:
        return []
    searching, confirming = map(
        np.sort, np.array_split(np.random.default_rng(seed).permutation(len(loss)), 2)
    )
    candidates, remaining = [], loss.astype(float)
    for rule, conjunction in islice(
        propose(conditions, searching, loss, depth, (min_rows + 1) // 2), most
    ):
        inside = conditions.select(confirming, conjunction)
        # It must stand out by itself, and also beyond the strata before it.
        p_value = max(
            _p_value(loss, inside, confirming), _normal_p_value(remaining, inside, confirming)
        )
        candidates.append(Stratum(rule, inside, p_value))
        level_out(remaining, inside, confirming)
    if not candidates:
        return []
    adjusted = stats.false_discovery_control([each.p_value for each in candidates])
    return [each for each, p_value in zip(candidates, adjusted, strict=True) if p_value <= rate]


def _normal_p_value(loss: Floats, inside: Indices, rows: Indices) -> float:
    variance = loss[rows].var() * len(inside) * (1 - len(inside) / len(rows))
    excess = loss[inside].sum() - len(inside) * loss[rows].mean()
    return float(special.ndtr(-excess / np.sqrt(variance))) if variance > 0 else 1.0


def _p_value(loss: Floats, inside: Indices, rows: Indices) -> float:
    """The chance that as many rows, drawn at random, lose as much. Exact for errors; otherwise
    Chernoff's bound, which holds however heavy the tail."""
    values, total = loss[rows], loss[inside].sum()
    if not len(inside) or not values.std():
        return 1.0
    if _are_errors(values):
        return float(stats.hypergeom.sf(total - 1, len(rows), values.sum(), len(inside)))
    tilts = np.geomspace(1e-3, 30, 30) / values.std()
    logs = (
        len(inside) * (special.logsumexp(t * values) - np.log(len(rows))) - t * total for t in tilts
    )
    return float(np.exp(min(0, *logs)))


def _are_errors(loss: Floats) -> bool:
    return bool(((loss == 0) | (loss == 1)).all())


def find_strata(
    X: Any,
    loss: Any,
    *,
    false_discovery_rate: float = FALSE_DISCOVERY_RATE,
    max_conditions: int = 3,
    max_strata: int = MAX_STRATA,
    min_rows: int = _MIN_ROWS,
    random_state: int = 0,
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

    Returns
    -------
    DataFrame
        `rule`, `rows`, `risk`, `low`, `high` and `p_value`, worst first. `rows` counts all rows;
        the rest comes from the confirming half, which the search could not flatter. A rule can
        be given to any learner as a group.
    """
    require_choice("max_conditions", max_conditions, [1, 2, 3])
    if not 0 < false_discovery_rate < 1:
        raise InputError(
            f"false_discovery_rate must lie between 0 and 1, not {false_discovery_rate}."
        )
    frame = pd.DataFrame(X).rename(
        columns=lambda name: name if isinstance(name, str) else f"x{name}"
    )
    frame = expand_dates(frame.infer_objects())
    if np.shape(loss) != (len(frame),) or not frame.shape[1]:
        raise InputError(
            f"loss needs one value for each row of X, not {np.shape(loss)} for {frame.shape}."
        )
    losses = numbers_of(pd.Series(np.asarray(loss), name="loss"))
    if np.isnan(losses).any():
        raise InputError(
            f"loss is missing in {np.isnan(losses).sum():,} rows. Leave those rows out."
        )
    settings = (max_strata, false_discovery_rate, max_conditions, min_rows)
    strata = confirmed_strata(Conditions.of(frame), losses, random_state, *settings)

    rows = np.array([len(each.confirming) for each in strata], dtype=float)
    totals = np.array([losses[each.confirming].sum() for each in strata])
    # Losses outside 0 to 1 are taken to be bounded by the range that was seen.
    least, span = losses.min(initial=0), losses.max(initial=1) - losses.min(initial=0)
    alpha = (1 - CONFIDENCE) / max(1, max_strata)
    low, high = mean_interval((totals - least * rows) / span, rows, alpha, _are_errors(losses))
    table = {
        "rule": pd.array([str(each.rule) for each in strata], dtype="str"),
        "rows": np.array([each.rule.holds(frame).sum() for each in strata], dtype=int),
        "risk": totals / rows,
        "low": least + span * low,
        "high": least + span * high,
        "p_value": np.array([each.p_value for each in strata]),
    }
    return pd.DataFrame(table).sort_values("risk", ascending=False, ignore_index=True)
