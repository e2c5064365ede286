"""Columns that would make a model look better than it is."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Literal

import numpy as np
import pandas as pd

from fairsieve.arrays import Indices
from fairsieve.data.frames import looks_like_id, stack
from fairsieve.data.spelling import is_number_column
from fairsieve.errors import counted, listing

_SAMPLE_ROWS = 40_000
_MIN_ROWS = 100
_ADVICE = {
    "id": "looks like an ID. Name it as id_column, or drop it",
    "leak": "gives the target away. Drop it, unless it is known before the outcome",
    "source": "merely names the source, and would be new for every new one. Consider dropping it",
}


@dataclass(frozen=True)
class Hazard:
    column: str
    kind: Literal["id", "leak", "source"]

    def __str__(self) -> str:
        return f"Column {self.column!r} {_ADVICE[self.kind]}."


def find_hazards(
    sources: Mapping[str, pd.DataFrame], target: str, is_quantity: bool
) -> list[Hazard]:
    step = sum(map(len, sources.values())) // _SAMPLE_ROWS + 1
    frames = [frame.iloc[::step] for frame in sources.values()]
    pooled = stack(frames)
    source = np.repeat(np.arange(len(frames)), list(map(len, frames)))
    outcome = _binned(pooled.pop(target), 4 if is_quantity else 100)
    hazards = []
    for name in pooled.columns:
        bins = _binned(pooled[name], 200)
        if _is_id(pooled[name], source):
            hazards.append(Hazard(name, "id"))
        elif _explained(outcome, bins) > 0.95:
            hazards.append(Hazard(name, "leak"))
        elif _explained(source, bins) > 0.85:
            hazards.append(Hazard(name, "source"))
    return hazards


def _is_id(values: pd.Series, source: Indices) -> bool:
    """Unique within the largest source. Whole amounts of money can be unique by chance, so
    numbers must also be dense, or so many that chance would repeat one."""
    own = values[source == np.bincount(source).argmax()].dropna()
    if not looks_like_id(own):
        return False
    return not is_number_column(own) or bool(
        len(own) ** 2 > 20 * (own.max() - own.min()) or own.is_monotonic_increasing
    )


def _binned(values: pd.Series, most: int) -> Indices:
    if is_number_column(values) and values.nunique() > most:
        values = pd.qcut(values, most, labels=False, duplicates="drop")
    return pd.factorize(values, use_na_sentinel=False)[0]


def _explained(labels: Indices, bins: Indices) -> float:
    """The share of a blind guess's errors that knowing the bin avoids, on other rows."""
    known = np.random.default_rng(0).random(len(labels)) < 0.5
    errors = np.sum(labels[~known] != np.bincount(labels).argmax())
    if len(labels) < _MIN_ROWS or errors < 10:
        return 0.0
    pairs, counts = np.unique(bins[known] * (labels.max() + 1) + labels[known], return_counts=True)
    their_bins, their_labels = np.divmod(pairs[np.argsort(counts, kind="stable")], labels.max() + 1)
    guess = np.full(bins.max() + 1, np.bincount(labels).argmax())
    guess[their_bins] = their_labels  # The commonest comes last, and stands.
    return float(1 - np.sum(guess[bins[~known]] != labels[~known]) / errors)


def shared_ids(sources: Mapping[str, pd.DataFrame], id_column: str) -> list[str]:
    """A sentence about IDs that are in several sources, if there are any."""
    ids = pd.concat(
        {
            name: frame[id_column].dropna().drop_duplicates().astype("str")
            for name, frame in sources.items()
        }
    )
    if (shared := ids[ids.duplicated(keep=False)]).empty:
        return []
    holders = shared.index[shared == shared.iloc[0]].get_level_values(0)
    return [
        f"{counted(shared.nunique(), 'ID')} in more than one source, such as {shared.iloc[0]!r} in "
        f"{listing(holders)}. All rows of an ID are in one part of the split."
    ]
