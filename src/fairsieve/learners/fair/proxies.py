"""What the features say of the protected columns."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
from sklearn.metrics import roc_auc_score

from fairsieve.arrays import Floats, Mask
from fairsieve.evaluation.fairness import MIN_PEOPLE, by_level
from fairsieve.groups.bands import Bands, levels_of
from fairsieve.groups.rules import Rule
from fairsieve.learners.boosting import BoostedTrees, fit_trees
from fairsieve.learners.views import EncodedFrame
from fairsieve.table.weights import Sampling
from fairsieve.threads import parallel_map

_FOLDS, _MOST_VALUES, _MOST_ROWS = 3, 8, 40_000


@dataclass(frozen=True)
class Membership:
    """Trees that tell the rows with one protected value from the rest."""

    value: Rule
    holds: Mask
    people: float
    trees: Sequence[BoostedTrees]
    """One for each fold."""
    chances: Floats
    """Each row's chance of having the value, from the trees that did not learn from it."""
    auc: float

    @property
    def column(self) -> str:
        return self.value.columns[0]

    @property
    def gains(self) -> Floats:
        """Each input's share of what the trees' splits gained."""
        gains = np.sum([each.booster.feature_importance("gain") for each in self.trees], axis=0)
        return np.asarray(gains / max(gains.sum(), 1e-12))


def fit_memberships(
    table: EncodedFrame, protected: pd.DataFrame, bands: Bands, sampling: Sampling, seed: int
) -> list[Membership]:
    """Those of each column's largest values that have enough people."""
    encoder, folds = replace(table.encoder, directions=()), sampling.folds(_FOLDS, "proxies")
    by_person = np.argsort(sampling.people, kind="stable")

    def fit(value: tuple[Rule, Mask, float]) -> Membership | None:
        _, holds, _ = value
        trees, chances = [], np.empty(len(holds))
        for fold in range(_FOLDS):
            rows, is_left_out = (
                np.sort(by_person[folds[by_person] != fold][:_MOST_ROWS]),
                folds == fold,
            )
            if not 0 < holds[rows].mean() < 1 or not is_left_out.any():
                return None
            labels = holds[rows].astype(int)
            trees.append(fit_trees(table.codes[rows], encoder, labels, sampling[rows], 2, seed))
            chances[is_left_out] = trees[-1].predict(table.codes[is_left_out])
        auc = roc_auc_score(holds, chances, sample_weight=sampling.weights)
        return Membership(*value, trees, chances, float(auc))

    values = []
    for _, column in protected.items():
        rules, of_row = levels_of(column, bands)
        people = by_level(of_row, sampling).people()
        largest = np.argsort(-people, kind="stable")[:_MOST_VALUES]
        values += [(rules[n], of_row == n, people[n]) for n in largest if people[n] >= MIN_PEOPLE]
    return [each for each in parallel_map(fit, values) if each] if table.codes.shape[1] else []
