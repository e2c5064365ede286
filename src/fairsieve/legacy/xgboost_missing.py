"""Format 2 saved an XGBoost model without its `missing`, the value that it takes for unknown.

The dense design has no unknown cells of its own, so the trees show whether that value occurred.
"""

from typing import Any

import numpy as np

from fairsieve.errors import InputError
from fairsieve.table.encoding import Encoder, NumberFeature


def recover_missing(estimator: Any, encoder: Encoder) -> float:
    """The `missing` that this model was evaluated with. It is NaN if no cell ever had the value."""
    if estimator.booster == "gblinear":
        return np.nan
    splits = estimator.get_booster().trees_to_dataframe().query("Feature != 'Leaf'")
    cuts = splits["Split"][splits["Feature"].isin(_indicators(encoder))]
    # A column of 0 and 1 is cut between the two, unless one of them counted as unknown.
    if (cuts > 1).any():
        return 0.0
    # Without unknown cells, all splits send them the same way.
    if (cuts <= 0).any() or (splits["Missing"] == splits["Yes"]).nunique() > 1:
        raise InputError(
            "the model's XGBoost estimator was trained with `missing`, whose value an earlier "
            "release did not save, so it would not score as it was evaluated. Train it again."
        )
    return np.nan


def _indicators(encoder: Encoder) -> list[str]:
    """XGBoost's names for the design's columns that hold only 0 and 1."""
    is_indicator = [
        place > 0 or not isinstance(feature, NumberFeature)
        for feature in encoder.coded
        for place in range(feature.width)
    ]
    return [f"f{column}" for column in np.flatnonzero(is_indicator)]
