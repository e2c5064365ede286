"""Finding the sets of sources that agree among themselves."""

from collections.abc import Callable, Sequence

import numpy as np
from scipy.spatial.distance import cdist

from fairsieve.arrays import Floats, Indices
from fairsieve.screening.auto.relations import Relation

Severity = Callable[[Indices], Floats]
"""Each source's severity against a core. Above 1 it fails."""

_MAX_ROUNDS = 25
_MAX_CAMPS = 6
# Tampering mostly scales the pattern that the sources share, so that direction counts extra.
_AXIS_WEIGHT = 3.0


def coefficient_vectors(relations: Sequence[Relation]) -> Floats:
    """Each source as a point: its least-squares coefficients on whitened features."""
    return np.hstack([_coefficients(relation) for relation in relations])


def _coefficients(relation: Relation) -> Floats:
    """Lᵀ Σ_s⁻¹ cov_s(x, y) / sd(y) for each source s, where L Lᵀ is the mean of the covariances
    Σ_s of x, and last its projection on their common direction: (sources, width + 1)."""
    grams, crosses, rates = [], [], []
    for block, rows in zip(relation.blocks, relation.rows, strict=True):
        centred = block.design - (block.counts @ block.design / rows).astype(np.float32)
        grams.append((centred.T * (block.counts / rows).astype(np.float32)) @ centred)
        crosses.append(block.yes @ centred / rows)
        rates.append(block.yes.sum() / rows)
    width, rate = len(relation.features), np.median(rates)
    typical = sum(each.astype(float) for each in grams) / len(grams) + 1e-3 * np.eye(width)
    # Where a source has too few rows to say, it borrows the typical spread of the features.
    coefficients = [
        np.linalg.solve((1 - borrowed) * gram + borrowed * typical, cross)
        for borrowed, gram, cross in zip(
            width / (width + relation.rows), grams, crosses, strict=True
        )
    ]
    points = coefficients @ np.linalg.cholesky(typical) / np.sqrt(max(rate * (1 - rate), 0.01))
    bounded = points / np.maximum(np.linalg.norm(points, axis=1, keepdims=True), 0.05)
    axis = np.linalg.svd(bounded, full_matrices=False)[2][0]
    return np.column_stack([points, _AXIS_WEIGHT * points @ axis])


def tightest_half(points: Floats, among: Indices) -> Indices:
    """Of the neighbourhoods that hold at least half of these sources, the least scattered.

    More than half would mix two even camps, whose patterns cancel so that nobody stands out.
    """
    squares = cdist(points[among], points[among], "sqeuclidean")
    nearest = np.argsort(squares, axis=1, kind="stable")[:, : max(2, -(-len(among) // 2))]
    inside = np.zeros_like(squares)
    np.put_along_axis(inside, nearest, 1, axis=1)
    return np.sort(among[nearest[np.vecdot(inside @ squares, inside).argmin()]])


def grow(core: Indices, candidates: Indices, severity_against: Severity) -> Indices:
    """Shed members that the others contradict, admit all that pass, and repeat."""
    shed_before = np.zeros(candidates.max() + 1, int)
    for _ in range(_MAX_ROUNDS):
        severity = severity_against(core)
        failing = core[severity[core] > 1] if len(core) > 1 else core[:0]
        if len(failing):
            # Only the worst go at once, because they may be why the others look wrong.
            worst = failing[np.argsort(-severity[failing], kind="stable")][
                : max(1, len(failing) // 2)
            ]
            shed_before[worst] += 1
            core = np.setdiff1d(core, worst)
            continue
        passing = candidates[(severity[candidates] <= 1) & (shed_before[candidates] < 2)]
        if not len(np.setdiff1d(passing, core)):
            break
        core = np.union1d(core, passing)
    return core


def find_camps(points: Floats, voters: Indices, severity_against: Severity) -> list[Indices]:
    """Sets that agree within themselves, the largest first. A source too small to take sides
    may be in more than one."""
    camps: list[Indices] = []
    rest = voters
    while (
        len(rest) and len(camps) < _MAX_CAMPS and 2 * max(map(len, camps), default=0) <= len(voters)
    ):
        camp = grow(tightest_half(points, rest), rest, severity_against)
        rest = np.setdiff1d(rest, camp)
        if camps:
            # An earlier camp may have claimed sources that agree with this one too.
            camp = max(camp, grow(camp, voters, severity_against), key=len)
        if not any(np.isin(camp, other).all() for other in camps):
            camps = [*(other for other in camps if not np.isin(other, camp).all()), camp]
    return sorted(camps, key=len, reverse=True)


def is_majority(camps: Sequence[Indices], voters: Indices) -> bool:
    """Whether the largest camp has at least half of the voters, and more than any other."""
    largest, runner_up = len(camps[0]), max(map(len, camps[1:]), default=0)
    return 2 * largest >= len(voters) and largest > runner_up
