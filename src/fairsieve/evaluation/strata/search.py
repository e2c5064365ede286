"""A beam search for the conjunction of conditions whose loss stands out most."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cached_property
from itertools import combinations

import numpy as np

from fairsieve.arrays import Floats, Indices
from fairsieve.groups.conditions import Conditions, Conjunction
from fairsieve.groups.rules import Rule
from fairsieve.table.weights import Sampling

_BEAM = 120
_POLISHED = 4
_LARGEST_SHARE = 0.6
_LEAST_DEVIATE = 2.5

Scored = tuple[float, Conjunction]


@dataclass(frozen=True)
class _Search:
    conditions: Conditions
    rows: Indices
    excess: Floats
    """Each row's loss above the mean, in standard deviations, times its weight."""
    weights: Floats | None
    """The rows' weights, which sum to their effective number, or None if all are equal."""
    min_rows: int
    _rows_of_one: dict[int, Indices] = field(default_factory=dict)
    _deviates: dict[frozenset[int], Floats] = field(default_factory=dict)

    def size_of(self, rows: Indices) -> float:
        return float(len(rows) if self.weights is None else self.weights[rows].sum())

    @cached_property
    def size(self) -> float:
        return self.size_of(self.rows)

    def rows_of(self, conjunction: Conjunction) -> Indices:
        if not conjunction:
            return self.rows
        first, *others = conjunction
        if first not in self._rows_of_one:
            self._rows_of_one[first] = self.conditions.select(self.rows, [first])
        return self.conditions.select(self._rows_of_one[first], others)

    def deviates(self, parent: Conjunction) -> Floats:
        """How far the loss stands out, for the parent with each further condition."""
        if (key := frozenset(parent)) not in self._deviates:
            self._deviates[key] = self._deviates_within(self.rows_of(parent))
        return self._deviates[key]

    def _deviates_within(self, rows: Indices) -> Floats:
        """z = Σ excess / √(n (1 − n / N)) for a slice of n rows among N: (conditions,)."""
        counts, sums = self.conditions.sums(rows, self.excess, self.weights)
        # Most of the table is no slice, however much better the rest of it does.
        usable = (
            (counts >= self.min_rows)
            & (counts < self.size_of(rows) - 1e-6)
            & (counts < _LARGEST_SHARE * self.size)
        )
        spread = np.sqrt(np.maximum(counts * (1 - counts / self.size), 1))
        return np.where(usable, sums / spread, 0)

    def worth(self, found: Scored) -> float:
        """z², less a price for each condition: what the best of all would explain by chance."""
        deviate, conjunction = found
        return float(deviate**2 - len(conjunction) * 2 * np.log(len(self.conditions.all)))

    def best(self, depth: int) -> Scored:
        beam: list[Scored] = [(0.0, ())]
        finalists = []
        for _ in range(depth):
            beam = self._extended([conjunction for _, conjunction in beam])
            finalists += beam[:_POLISHED]
        found = max(map(self._polished, finalists), key=self.worth, default=(0.0, ()))
        return found[0], self._centred(found[1])

    def oversized_parent(self, found: Scored) -> Conjunction | None:
        """The slice that is too large to be a stratum, if `found` is just that one cut to fit."""
        wider = [found]
        for count in range(1, len(found[1])):
            for rest in combinations(found[1], count):
                size = self.size_of(rows := self.rows_of(rest))
                if _LARGEST_SHARE <= (share := size / self.size) < 1:
                    deviate = self.excess[rows].sum() / np.sqrt(size * (1 - share))
                    wider.append((max(deviate, 0.0), rest))
        best = max(wider, key=self.worth)
        return None if best is found or not best[0] else best[1]

    def _centred(self, conjunction: Conjunction) -> Conjunction:
        """Move each threshold to the median of its likelihood, which is steadier than its peak."""
        everything = self.conditions.all
        for _ in range(2 * len(conjunction)):
            chosen, *others = conjunction
            if (own := everything[chosen]).operator in (">=", "<"):
                rivals = [
                    n
                    for n, c in enumerate(everything)
                    if (c.column, c.operator) == (own.column, own.operator)
                ]
                squares = np.maximum(self.deviates(tuple(others))[rivals], 0) ** 2
                mass = np.cumsum(np.exp((squares - squares.max()) / 2))
                chosen = rivals[np.searchsorted(mass, mass[-1] / 2)]
            conjunction = (*others, chosen)
        return conjunction

    def _extended(self, parents: list[Conjunction]) -> list[Scored]:
        """The best children, with one of each kind so that near thresholds do not fill the beam."""
        table = np.array([self.deviates(parent) for parent in parents]).ravel()
        leading = np.flatnonzero(table > 0)
        children: dict[tuple[int, ...], Scored] = {}
        for place in leading[np.argsort(-table[leading], kind="stable")].tolist():
            parent, condition = divmod(place, len(self.conditions.all))
            child = (*parents[parent], condition)
            kinds = tuple(sorted(self.conditions.kinds[list(child)]))
            children.setdefault(kinds, (table[place], child))
            if len(children) == _BEAM:
                break
        return list(children.values())

    def _polished(self, found: Scored) -> Scored:
        """Choose each condition again, now that the others are known."""
        for _ in range(2 * len(found[1])):
            others = found[1][1:]
            deviates = self.deviates(others)
            found = (float(deviates.max()), (*others, int(deviates.argmax())))
        return found


def propose(
    conditions: Conditions,
    rows: Indices,
    loss: Floats,
    sampling: Sampling,
    depth: int,
    min_rows: int,
) -> Iterator[tuple[Rule | None, Conjunction]]:
    """Candidates among `rows`, best first. Each one's excess is then removed, so that
    near-duplicates of it no longer stand out, while a worse slice inside it still does.

    A slice that is too large to be a stratum is removed likewise, and comes without a rule.
    """
    remaining, weights = loss.astype(float), sampling.scaled(sampling.effective_size).weights
    search_weights = None if sampling.is_simple else weights
    while conditions.all:
        centred = remaining - np.average(remaining[rows], weights=weights[rows])
        scale = np.sqrt(np.average(centred[rows] ** 2, weights=weights[rows]))
        if not scale > 1e-9 * np.abs(loss).max():
            return
        search = _Search(conditions, rows, weights * centred / scale, search_weights, min_rows)
        deviate, conjunction = search.best(depth)
        if deviate < _LEAST_DEVIATE:
            return
        if (too_many := search.oversized_parent((deviate, conjunction))) is not None:
            yield None, too_many
            level_out(remaining, weights, search.rows_of(too_many), rows)
            continue
        yield conditions.rule(conjunction), conjunction
        level_out(remaining, weights, search.rows_of(conjunction), rows)


def level_out(loss: Floats, weights: Floats, inside: Indices, rows: Indices) -> None:
    """Lower the mean loss of the rows `inside` to that of the other `rows`, in place."""
    if 0 < len(inside) < len(rows):
        lost, weight = loss[inside] @ weights[inside], weights[inside].sum()
        outside = (loss[rows] @ weights[rows] - lost) / (weights[rows].sum() - weight)
        loss[inside] -= max(lost / weight - outside, 0)
