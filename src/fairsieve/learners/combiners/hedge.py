"""The weights of MLC-Hedge (Blum and Mansour, 2007; Tosh and Hsu, 2022), many rounds at a time.

An expert (h, g) that is awake is updated by exp(η(e^−η ℓ̂ − ℓ_h)). The first term, the group's
*credit*, is the same for all of its experts, and the second does not depend on the mixture. So
each group first acts as one expert, and only the credits tie a round to the rounds before it.
"""

from collections.abc import Iterable, Sequence
from itertools import pairwise

import numpy as np
from scipy import sparse

from fairsieve.arrays import Floats, Indices

_LANE = 32
_STRETCH = 512


def hedge(
    awake: Sequence[Indices],
    losses: Iterable[Floats],
    rates: Floats,
    importance: Floats,
    snapshots: Indices,
) -> tuple[Floats, Floats]:
    """The mixture's loss in each round, and the log weights as each round of `snapshots` begins.

    With T rounds, the results are (T,) and (snapshots, experts).

    Each group has the rounds in which it is awake, in order, its experts' losses (across) in
    those rounds, and a learning rate. `importance`, at most 1, scales each round's losses.
    Single-precision losses are twice as fast, and leave the weights good to about five digits.
    """
    by_group = (
        _as_one_expert(own, rate * importance[rounds], np.searchsorted(rounds, snapshots))
        for rounds, own, rate in zip(awake, losses, rates, strict=True)
    )
    log_masses, mean_losses, log_weights = zip(*by_group, strict=True)
    log_mass, mean_loss, round_of = map(np.concatenate, (log_masses, mean_losses, awake))
    gains, log_priors = rates * np.exp(-rates), np.log(-np.expm1(-rates))

    cuts = np.union1d(np.arange(0, len(importance), _STRETCH), [*snapshots, len(importance)])
    offsets = np.cumsum([0, *map(len, awake)])[:-1]
    bounds = np.column_stack([np.searchsorted(rounds, cuts) for rounds in awake]) + offsets
    mixed, credits = np.empty(len(importance)), np.zeros(bounds.shape)
    for place, (first, last) in enumerate(pairwise(cuts.tolist())):
        counts = bounds[place + 1] - bounds[place]
        starts = np.cumsum(counts) - counts
        entries = np.arange(counts.sum()) + np.repeat(bounds[place] - starts, counts)
        mixed[first:last], earned = _settled(
            round_of[entries] - first,
            counts,
            log_mass[entries] + np.repeat(credits[place] + log_priors, counts),
            mean_loss[entries],
            gains,
            importance[first:last],
        )
        credits[place + 1] = credits[place] + earned

    credited = zip(log_weights, credits[np.searchsorted(cuts, snapshots)].T, strict=True)
    return mixed, np.hstack([own + credit[:, None] for own, credit in credited])


def _as_one_expert(losses: Floats, steps: Floats, marks: Indices) -> tuple[Floats, Floats, Floats]:
    """The log of a group's total weight and its mean loss in each of its rounds, and its experts'
    log weights at the marked rounds, all without the credit. The rounds are cut into short lanes,
    which all advance side by side."""
    rounds = len(losses)
    steps = steps.astype(losses.dtype)
    lanes = np.arange(0, rounds, _LANE)
    cuts = np.union1d(lanes, [*marks, rounds])
    between_cuts = sparse.csr_array((steps, np.arange(rounds), np.r_[0, cuts]), (len(cuts), rounds))
    at_cuts = -np.cumsum(between_cuts @ losses, axis=0, dtype=float)

    at_lanes = at_cuts[np.searchsorted(cuts, lanes)]
    tops = at_lanes.max(axis=1)
    # Far smaller weights would be denormal numbers, which are slow, and add nothing to a sum.
    weights = np.exp(np.maximum(at_lanes - tops[:, None], -50), dtype=losses.dtype)
    mass, lost = _along_lanes(weights, losses, steps)
    log_mass = np.repeat(tops, _LANE)[:rounds] + np.log(mass)
    return log_mass, lost / mass, at_cuts[np.searchsorted(cuts, marks)]


def _along_lanes(weights: Floats, losses: Floats, steps: Floats) -> tuple[Floats, Floats]:
    """Each round's total weight and weighted loss, from the weights with which each lane begins."""
    mass, lost = np.empty((2, len(losses)), losses.dtype)
    ones, penalties = np.ones(losses.shape[1], losses.dtype), np.expm1(-steps)
    is_zero_or_one = np.array_equal(losses == 1, losses != 0)
    for offset in range(min(_LANE, len(losses))):
        now = slice(offset, None, _LANE)
        weights = weights[: len(losses[now])]
        weighted = weights * losses[now]
        mass[now], lost[now] = weights @ ones, weighted @ ones
        if is_zero_or_one:  # One exponential then serves all experts.
            weighted *= penalties[now, None]
            weights += weighted
        else:
            weights *= np.exp(-steps[now, None] * losses[now])
    return mass, lost


def _settled(
    rounds: Indices,
    counts: Indices,
    log_masses: Floats,
    losses: Floats,
    gains: Floats,
    importance: Floats,
) -> tuple[Floats, Floats]:
    """The mixture's losses over a stretch, and the credit that each group earns in it.

    There is an entry for each round of each group in turn, `counts` of them. A guess at the
    losses gives the credits, and they give a better guess. Each pass makes at least one more
    round exact, and in practice a few passes settle them all.
    """
    size, ends, gain = len(importance), np.cumsum(counts), np.repeat(gains, counts)
    mixed = np.bincount(rounds, losses, size) / np.maximum(np.bincount(rounds, minlength=size), 1)
    earned, tolerance = np.zeros(len(rounds) + 1), np.finfo(losses.dtype).eps ** (2 / 3)
    np.cumsum(gain * (importance * mixed)[rounds], out=earned[1:])
    for _ in range(size):
        masses = np.exp(log_masses + earned[:-1] - np.repeat(earned[ends - counts], counts))
        total = np.bincount(rounds, masses, size) + 1e-300
        guess, mixed = mixed, np.bincount(rounds, masses * losses, size) / total
        np.cumsum(gain * (importance * mixed)[rounds], out=earned[1:])
        if np.abs(mixed - guess).max() <= tolerance:
            break
    return mixed, earned[ends] - earned[ends - counts]
