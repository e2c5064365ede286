"""Which of today's rows an earlier model never saw, however the files have changed since.

Equal rows are ordinary in a table of categories, so values alone cannot tell. A row is known by
its source, its values and its number among the equal rows of that source.
"""

from collections.abc import Iterable, Mapping, Sequence

import numpy as np
import pandas as pd
from pandas.util import hash_array
from scipy.optimize import linear_sum_assignment

from fairsieve.arrays import Array, Mask
from fairsieve.io.spelling import repeated
from fairsieve.table.frames import stack, tally
from fairsieve.table.hashing import numbered, row_hashes

_NO_ID = np.uint64(0)
# Where this share of the rows have features of their own, equal features mean the same row.
_DISTINCTIVE = 0.9


def hashes(features: pd.DataFrame, outcomes: pd.Series, ids: pd.Series | None) -> pd.DataFrame:
    of_features = row_hashes(features)
    of_rows = hash_array(of_features) + row_hashes(outcomes.to_frame())
    of_ids = _NO_ID if ids is None else np.where(ids.notna(), row_hashes(ids.to_frame()), _NO_ID)
    return pd.DataFrame({"features": of_features, "row": of_rows, "id": of_ids})


def fingerprints(source: str, parts: Sequence[pd.DataFrame]) -> pd.DataFrame:
    """Make one source's fingerprints from the `hashes` of all of its rows."""
    prints = pd.concat(parts, ignore_index=True)
    prints.insert(0, "source", pd.Series(repeated(source, len(prints))))
    return prints.assign(row=numbered(prints["row"].to_numpy()))


def is_sampled(prints: pd.DataFrame, share: float) -> Mask:
    """Choose a share of the rows. Equal features go together, so `never_seen` holds within it."""
    return np.asarray(hash_array(prints["features"].to_numpy()) / 2.0**64 <= share)


def bearing_on(now: pd.DataFrame, then: Iterable[pd.DataFrame], share: float) -> pd.DataFrame:
    """Keep the earlier fingerprints that are in the same sample as `now`, or of its people."""
    ids = now["id"][now["id"] != _NO_ID].unique()
    return stack([each[is_sampled(each, share) | each["id"].isin(ids)] for each in then])


def never_seen(then: pd.DataFrame, now: pd.DataFrame, by_person: bool = True) -> Mask:
    """Mark the rows of `now` that the model with the fingerprints `then` did not see.

    `then` has the column `seen`, which is false for the rows that were held out. With
    `by_person`, a new row of a person whom it saw counts as seen.
    """
    seen = then["seen"].to_numpy()
    old, new = _keys(then, {}), _keys(now, _former_names(then, now))
    # A seen row that is no longer in its place may have moved, or have had its label corrected.
    is_distinctive = then["features"].nunique() >= _DISTINCTIVE * len(then)
    suspects = then.loc[seen & (is_distinctive | ~old.isin(new)), "features"]
    is_new = ~new.isin(old) & ~now["features"].isin(suspects).to_numpy()
    is_known_id = now["id"].isin(then.loc[seen, "id"]) & (now["id"] != _NO_ID) & by_person
    return np.asarray((new.isin(old[~seen]) | is_new) & ~is_known_id.to_numpy())


def _keys(prints: pd.DataFrame, renamed: Mapping[str, str]) -> pd.Index:
    codes, names = pd.factorize(prints["source"])
    salts: Array = hash_array(np.array([renamed.get(name, name) for name in names], dtype=object))
    return pd.Index(prints["row"].to_numpy() ^ salts[codes])


def _former_names(then: pd.DataFrame, now: pd.DataFrame) -> dict[str, str]:
    """Pair the sources that are new with those that are gone, by the rows that they share."""
    gone = then[~then["source"].isin(now["source"].unique())]
    come = now[~now["source"].isin(then["source"].unique())]
    if gone.empty or come.empty:
        return {}
    both = stack([gone, come])
    codes, names = pd.factorize(both["source"])
    counts, split = tally(codes, both["row"].to_numpy(), len(names)), gone["source"].nunique()
    shared, sizes = (counts[:split] @ counts[split:].T).toarray(), np.bincount(codes)
    likeness = shared / (np.add.outer(sizes[:split], sizes[split:]) - shared)
    pairs = zip(*linear_sum_assignment(likeness, maximize=True), strict=True)
    return {names[split + new]: names[old] for old, new in pairs}
