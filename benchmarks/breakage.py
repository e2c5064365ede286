"""The faults that exports and joins put into a column, for trying the filters on."""

from typing import Literal

import numpy as np
import pandas as pd

from fairsieve.arrays import Mask

ColumnFault = Literal["units", "shuffled", "constant", "zeros", "swapped", "remapped", "missing"]


def with_fault(
    rows: pd.DataFrame,
    fault: ColumnFault,
    columns: list[str],
    where: Mask,
    random: np.random.Generator,
) -> pd.DataFrame:
    """The fault is in the first of the columns, or for a swap in the first two."""
    values = rows[columns[0]][where]
    match fault:
        case "units":
            changed = [values * random.choice([2.2, 12, 100, 1 / 2.54, 1 / 12])]
        case "shuffled":
            changed = [values.sample(frac=1, random_state=random).set_axis(values.index)]
        case "constant":
            changed = [pd.Series(values.mode().iloc[0], values.index)]
        case "zeros":
            changed = [values * 0]
        case "swapped":
            changed = [rows[columns[1]][where], values]
        case "remapped":
            codes = rows[columns[0]].value_counts().index.to_numpy()
            codes = codes[:2] if random.random() < 0.5 else random.permutation(codes)
            changed = [values.replace(dict(zip(codes, np.roll(codes, 1), strict=True)))]
        case "missing":
            changed = [values.mask(random.random(len(values)) < 0.3)]
    rows = rows.astype(dict.fromkeys(rows[columns].select_dtypes("number"), float))
    return rows.assign(
        **{name: rows[name].mask(where, new) for name, new in zip(columns, changed, strict=False)}
    )
