"""The weights of MLC-Hedge (Blum and Mansour, 2007; Tosh and Hsu, 2022), round by round.

An expert (h, g) that is awake is updated by exp(η(e^−η ℓ̂ − ℓ_h)). The first term is the same for
all of a group's experts, and the second does not depend on the mixture. So the losses are summed
for all rounds at once, and only one number for each group has to be carried from round to round.
"""

from collections.abc import Sequence
from itertools import pairwise
from math import exp

import numpy as np

from fairsieve.arrays import Floats, Indices


def hedge(
    awake: Sequence[Indices],
    losses: Sequence[Floats],
    rates: Floats,
    importance: Floats,
    snapshots: Indices,
) -> tuple[Floats, Floats]:
    """The mixture's loss in each round, and the log weights as each round of `snapshots` begins.

    Each group has the rounds in which it is awake, in order, its experts' losses (across) in
    those rounds, and a learning rate. `importance`, at most 1, scales each round's losses.
    """
    log_masses, mean_losses, from_losses = [], [], []
    for rounds, own, rate in zip(awake, losses, rates, strict=True):
        logs = np.zeros((len(rounds) + 1, own.shape[1]))
        np.cumsum(-rate * importance[rounds, None] * own, axis=0, out=logs[1:])
        from_losses.append(logs[np.searchsorted(rounds, snapshots)])
        top = logs[:-1].max(axis=1)
        weights = np.exp(logs[:-1] - top[:, None])
        mass = weights.sum(axis=1)
        log_masses.append(top + np.log(mass) + np.log(-np.expm1(-rate)))
        mean_losses.append(np.vecdot(weights, own) / mass)

    round_of = np.concatenate(awake)
    order = np.argsort(round_of, kind="stable")
    group_of = np.repeat(np.arange(len(awake)), list(map(len, awake)))
    entries = [
        each[order] for each in (group_of, np.concatenate(log_masses), np.concatenate(mean_losses))
    ]
    starts = np.searchsorted(round_of[order], np.arange(len(importance) + 1))

    gains, credits = (rates * np.exp(-rates)).tolist(), [0.0] * len(awake)
    mixed: list[float] = []
    recorded = []
    for first, last in pairwise([0, *snapshots.tolist(), len(importance)]):
        stretch = (each[starts[first] : starts[last]].tolist() for each in entries)
        bounds = (starts[first : last + 1] - starts[first]).tolist()
        mixed += _play(
            list(zip(*stretch, strict=True)), bounds, importance[first:last], gains, credits
        )
        recorded.append(credits.copy())
    from_mixture = np.reshape(recorded[:-1], (len(snapshots), len(awake))).T
    log_weights = [
        own + credit[:, None] for own, credit in zip(from_losses, from_mixture, strict=True)
    ]
    return np.array(mixed), np.hstack(log_weights)


def _play(
    entries: list[tuple[int, float, float]],
    bounds: list[int],
    importance: Floats,
    gains: list[float],
    credits: list[float],
) -> list[float]:
    """The one sequential part. With a handful of groups awake, plain floats beat NumPy."""
    mixed = []
    for (start, end), scale in zip(pairwise(bounds), importance.tolist(), strict=True):
        present, total, lost = entries[start:end], 1e-300, 0.0
        for group, log_mass, mean_loss in present:
            mass = exp(credits[group] + log_mass)
            total += mass
            lost += mass * mean_loss
        mixed.append(lost / total)
        step = scale * lost / total
        for group, _, _ in present:
            credits[group] += gains[group] * step
    return mixed
