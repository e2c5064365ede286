"""The two defences of FLEA's table that do not filter."""

from collections.abc import Callable

import numpy as np
import pandas as pd
from scipy.special import expit

from fairsieve import FairClassifier
from fairsieve.arrays import Array, Floats
from fairsieve.stress.trial import Trial
from fairsieve.table.encoding import Encoder
from fairsieve.table.frames import stack


def ensemble(trial: Trial, learner: Callable[[], FairClassifier]) -> Array:
    """The median probability of one model for each source."""
    probabilities = [
        learner()
        .fit(rows.drop(columns="target"), rows["target"])
        .predict_proba(trial.holdout)[:, 1]
        if rows["target"].nunique() > 1
        else np.full(len(trial.holdout), rows["target"].iloc[0])
        for rows in trial.sources.values()
    ]
    return (np.median(probabilities, axis=0) > 0.5).astype(int)


def dro(trial: Trial) -> Array:
    """Wang et al. (2020): parity must hold under every reweighting of each protected group
    within a total variation of the bad share. The slack doubles while the model is constant."""
    rows = stack(list(trial.sources.values())).value_counts(sort=False).reset_index()
    rows = rows[rows["count"] > 0]
    counts, labels = rows.pop("count").to_numpy(float), rows.pop("target").to_numpy()
    encoder = Encoder.fit(rows, counts)

    def design(frame: pd.DataFrame) -> Floats:
        return np.c_[np.ones(len(frame)), encoder.design(encoder.codes(frame)).toarray()]

    features, radius = design(rows).astype(np.float32), trial.bad / len(trial.sources)
    groups = [counts * (rows["protected"] == value).to_numpy() for value in (0, 1)]
    for slack in 0.01 * 2.0 ** np.arange(8):
        weights = _descend_and_ascend(features, labels, counts, groups, radius, slack)
        if 0.01 < np.average(features @ weights > 0, weights=counts) < 0.99:
            break
    return (design(trial.holdout) @ weights > 0).astype(int)


def _worst_reweighting(group: Floats, order: Array, radius: float) -> Floats:
    """Take `radius` of the group's mass from the first rows in `order`, and give it to the last."""
    mass = group[order] / group.sum()
    worst = np.empty_like(mass)
    worst[order] = np.clip(np.cumsum(mass) - radius, 0, mass)
    worst[order[-1]] += radius
    return worst


def _descend_and_ascend(
    features: Floats,
    labels: Array,
    counts: Floats,
    groups: list[Floats],
    radius: float,
    slack: float,
) -> Floats:
    shares = counts / counts.sum()
    weights, multipliers = np.zeros(features.shape[1], np.float32), np.zeros(2 * len(groups))
    for _ in range(150):
        chances = expit(features @ weights)
        order = np.argsort(chances)
        shifts = np.array(
            [
                sign * (_worst_reweighting(group, order[::sign], radius) - shares)
                for group in groups
                for sign in (1, -1)
            ]
        )
        multipliers = np.maximum(multipliers + 0.5 * (shifts @ chances - slack), 0)
        slope = shares * (chances - labels) + multipliers @ shifts * chances * (1 - chances)
        weights -= 0.5 * slope.astype(np.float32) @ features
    return weights
