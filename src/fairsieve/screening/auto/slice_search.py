"""A beam search for the conjunctions of conditions under which labels depart most."""

from collections.abc import Sequence

import numpy as np

from fairsieve.arrays import Floats, Indices
from fairsieve.groups.conditions import Conditions, Conjunction
from fairsieve.screening.auto.binned import BinnedRows
from fairsieve.screening.auto.constants import BEAM, CANDIDATES, DEPTH, SEARCH_SPREAD
from fairsieve.screening.auto.departures import Departure, evidence, evidence_above

LARGEST_SHARE = 0.7
"""Of the information. More than that is no slice, but the source as a whole."""
_CHILDREN_LOOKED_AT = 30 * BEAM
_ROUNDING = 1e-7


def condition_cost(conditions: Conditions) -> float:
    """The log likelihood that the best of all conditions can gain by chance, about."""
    return float(np.log(len(conditions.all) + 1))


def propose(
    binned: BinnedRows, rows: Indices, departures: Sequence[Departure]
) -> list[list[Conjunction]]:
    """For each departure, a few distinct slices of these rows, the most promising first."""
    own, weights = binned.conditions.on_rows(rows), binned.weights[rows]
    return [
        _searched(own, weights * np.array([each.scores[rows], each.information[rows]]))
        for each in departures
    ]


def _searched(conditions: Conditions, terms: Floats) -> list[Conjunction]:
    """`terms` are each row's weighted score and information: (2, rows)."""
    beam: list[tuple[Conjunction, Indices]] = [((), np.arange(terms.shape[1]))]
    to_beat, finalists = evidence(*terms.sum(axis=1, keepdims=True)), []
    cost, largest = condition_cost(conditions) / 2, LARGEST_SHARE * terms[1].sum()
    for _ in range(DEPTH):
        score, information = conditions.sums_within([inside for _, inside in beam], terms)
        # A child must beat its parent, or the beam fills with conditions that change nothing.
        gains = evidence_above(score, information, to_beat[:, None] + _ROUNDING)
        gains *= information < largest
        children = _best_children(conditions, [conjunction for conjunction, _ in beam], gains)
        beam = [((*beam[p][0], c), conditions.select(beam[p][1], [c])) for p, c in children]
        for (conjunction, inside), child in zip(beam, children, strict=True):
            # An honest source may be a little off in a large slice, and that must not lead.
            worth = gains[child] / (1 + SEARCH_SPREAD**2 * information[child])
            finalists.append((worth - cost * len(conjunction), conjunction, inside))
        to_beat = np.array([gains[child] for child in children])
        if not beam:
            break

    chosen, taken = list[Conjunction](), np.zeros(terms.shape[1], bool)
    for _, conjunction, inside in sorted(finalists, key=lambda each: -each[0]):
        if len(chosen) < CANDIDATES and taken[inside].mean() < 0.5:
            chosen.append(conjunction)
            taken[inside] = True
    return chosen


def _best_children(
    conditions: Conditions, parents: Sequence[Conjunction], gains: Floats
) -> list[tuple[int, int]]:
    """Pairs of a parent and a condition. One of each kind, so that near thresholds do not fill
    the beam."""
    flat = gains.ravel()
    leading = np.flatnonzero(flat > 0)
    if len(leading) > _CHILDREN_LOOKED_AT:
        leading = leading[
            np.argpartition(-flat[leading], _CHILDREN_LOOKED_AT)[:_CHILDREN_LOOKED_AT]
        ]
    leading = leading[np.lexsort((leading, -flat[leading]))]
    children: dict[frozenset[int], tuple[int, int]] = {}
    kinds = [conditions.kinds[list(parent)].tolist() for parent in parents]
    of, added = np.divmod(leading, gains.shape[1])
    for parent, condition, kind in np.column_stack([of, added, conditions.kinds[added]]).tolist():
        children.setdefault(frozenset([*kinds[parent], kind]), (parent, condition))
        if len(children) == BEAM:
            break
    return list(children.values())


def polished(
    conditions: Conditions, gains: Floats, start: Conjunction
) -> tuple[float, Conjunction]:
    """From `start`, add, drop or exchange one condition at a time, while that raises the sum of
    the rows' `gains` by more than the conditions cost. Returns that net sum too."""
    everything, cost = np.arange(len(gains)), condition_cost(conditions)
    best = gains[conditions.select(everything, start)].sum() - cost * len(start), start
    while True:
        now = best[1]
        rests = [now[:place] + now[place + 1 :] for place in range(len(now))]
        rests += [now] * (len(now) <= DEPTH)
        insides = [conditions.select(everything, rest) for rest in rests]
        (sums,) = conditions.sums_within(insides, gains[None])
        moves = [(gains[inside].sum(), rest) for rest, inside in zip(rests, insides, strict=True)]
        moves += [(s.max(), (*rest, int(s.argmax()))) for rest, s in zip(rests, sums, strict=True)]
        found = max((total - cost * len(move), move) for total, move in moves)
        if found[0] <= best[0] + 1e-6:
            return float(best[0]), best[1]
        best = found
