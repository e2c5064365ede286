"""Columns that would make a model look better than it is."""

import numpy as np
import pandas as pd

from fairsieve.arrays import Indices, Mask
from fairsieve.checks.findings import Finding, warning
from fairsieve.checks.leaks import given_away
from fairsieve.io.spelling import as_text, is_number_column
from fairsieve.io.unstructured import looks_like_prose, structured
from fairsieve.table.partitions import RowTable
from fairsieve.table.roles import Roles
from fairsieve.table.rows import Rows
from fairsieve.table.samples import sample

_SAMPLE_ROWS = 40_000
_MIN_ROWS = 100
_MAX_CLASSES = 20


def find_hazards(table: RowTable, roles: Roles) -> list[Finding]:
    """The columns that are free text, give the target away, or only name the source."""
    rows = sample(table, _SAMPLE_ROWS)
    if not len(rows):
        return []
    features, source = roles.features(rows.frame), pd.factorize(rows.meta["source"])[0]
    outcome = _binned(rows.frame[roles.target_column], 100 if roles.target.classes else 4)
    known = rows.sampling.folds(2, "hazards") == 0
    hazards = []
    leaks = _leaks(rows.first_of_each(), roles)
    for name in structured(features).columns:
        bins = _binned(features[name], 200)
        if features[name].dtype == "category" and looks_like_prose(features[name]):
            hazards.append(warning("prose", name))
        elif explained(outcome, bins, known) > 0.95:
            leaks.setdefault(_column_behind(name, rows.frame), None)
        elif explained(source, bins, known) > 0.85:
            hazards.append(warning("source", name))
    return [*(warning("leak", name, given_away=own) for name, own in leaks.items()), *hazards]


def _leaks(rows: Rows, roles: Roles) -> dict[str, tuple[str, float] | None]:
    """Each column that gives a class away, with that class and the share of its rows. Of prose and
    vectors, only their being present counts."""
    features, outcomes = roles.features(rows.frame), rows.frame[roles.target_column]
    plain, codes = structured(features), roles.target.encode(outcomes)
    leaks: dict[str, tuple[str, float] | None] = {}
    for name, values in features.items():
        values = values if name in plain else values.isna()
        for code, label in enumerate(roles.target.classes[:_MAX_CLASSES]):
            if share := given_away(values, codes == code):
                outcome = f"{roles.target_column} = {as_text(label)}"
                leaks.setdefault(_column_behind(str(name), rows.frame), (outcome, share))
    return leaks


def _column_behind(feature: str, frame: pd.DataFrame) -> str:
    """The column that a feature is, or is a part of the date of."""
    return feature if feature in frame else feature.rpartition(".")[0]


def _binned(values: pd.Series, most: int) -> Indices:
    if is_number_column(values) and values.nunique() > most:
        values = pd.qcut(values, most, labels=False, duplicates="drop")
    return pd.factorize(values, use_na_sentinel=False)[0]


def explained(labels: Indices, bins: Indices, known: Mask) -> float:
    """The share of a blind guess's errors that knowing the bin avoids, if the `known`
    rows teach each bin's commonest label and the others are guessed."""
    errors = np.sum(labels[~known] != np.bincount(labels).argmax())
    if len(labels) < _MIN_ROWS or errors < 10:
        return 0.0
    pairs, counts = np.unique(bins[known] * (labels.max() + 1) + labels[known], return_counts=True)
    their_bins, their_labels = np.divmod(pairs[np.argsort(counts, kind="stable")], labels.max() + 1)
    guess = np.full(bins.max() + 1, np.bincount(labels).argmax())
    guess[their_bins] = their_labels  # The commonest comes last, and stands.
    return float(1 - np.sum(guess[bins[~known]] != labels[~known]) / errors)
