"""What is worked out once about each row, when it is admitted."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
from pandas.util import hash_array

from fairsieve.arrays import Floats
from fairsieve.io.numbers import numbers_of
from fairsieve.table.hashing import numbered, row_hashes, salt
from fairsieve.table.roles import Roles
from fairsieve.table.rows import PART_BOUNDS, Use


def row_keys(frame: pd.DataFrame, roles: Roles, seed: int) -> pd.DataFrame:
    """Compute the keys that each conformed row has without the other rows of its source."""

    def numbers(column: str | None, otherwise: float) -> Floats:
        return numbers_of(frame[column]) if column in frame else np.full(len(frame), otherwise)

    weights, contents = numbers(roles.weight_column, 1.0), row_hashes(roles.content(frame))
    has_id, identity = np.zeros(len(frame), bool), contents
    if (ids := frame.get(roles.id_column)) is not None:
        has_id, identity = ids.notna().to_numpy(), row_hashes(ids.to_frame()) ^ salt(seed)
        if not has_id.all():
            unweighted = frame.drop(columns=roles.weight_column or [], errors="ignore")
            identity = np.where(has_id, identity, row_hashes(unweighted))
    lacks = [frame[roles.target_column].isna().to_numpy(), ~(weights > 0)]
    keys = {
        "identity": identity,
        "has_id": has_id,
        "content": contents,
        "time": numbers(roles.time_column, np.nan),
        "weight": weights,
        "use": np.select(lacks, [Use.NO_TARGET.value, Use.NO_WEIGHT.value]).astype(np.int8),
    }
    return pd.DataFrame(keys, copy=False)


def with_people(source: str, keys: Sequence[pd.DataFrame], seed: int) -> list[pd.DataFrame]:
    """Complete the `row_keys` of a whole source with each row's `person`, and its random `part`.
    The `content`, `time`, `weight` and `use` stay.

    A row without an ID is known by its source, its values and its number among the equal rows of
    that source. So rows keep their part when files grow, or are cut into more files.
    """
    identity, has_id = (np.concatenate([k[name] for k in keys]) for name in ("identity", "has_id"))
    identity[~has_id] = numbered(identity[~has_id]) ^ salt(seed, source)
    by_frame = np.split(hash_array(identity), np.cumsum(list(map(len, keys)))[:-1])
    return [
        own.drop(columns=["identity", "has_id"]).assign(
            person=people, part=np.searchsorted(PART_BOUNDS, people / 2.0**64).astype(np.int8)
        )
        for own, people in zip(keys, by_frame, strict=True)
    ]
