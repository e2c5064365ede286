"""A start model, and steps that each hand some or all of a group to another member."""

from dataclasses import dataclass

import numpy as np

from fairsieve.arrays import Floats, Mask
from fairsieve.learners.pool import Pool


@dataclass(frozen=True)
class Step:
    """A step that hands a share of one group's rows to one member."""

    group: int
    member: int
    share: float = 1.0

    def describe(self, pool: Pool) -> str:
        name = pool.members[self.member].name
        action = "use" if self.share == 1 else f"move {self.share:.0%} toward"
        where = f"if {pool.groups[self.group]}" if self.group else "for everyone"
        return f"{where}: {action} the {name}"


@dataclass(frozen=True)
class DecisionList:
    """A start member and its steps. They apply in order, so a later one has the last word."""

    start: int = 0
    steps: tuple[Step, ...] = ()
    by_vote: bool = False

    @property
    def members(self) -> set[int]:
        return {self.start, *(step.member for step in self.steps)}

    def shares(self, membership: Mask, pool: Pool) -> Floats:
        shares = np.zeros((len(membership), len(pool.members)), order="F")
        left = np.ones(len(membership))
        for step in reversed(self.steps):
            taken = step.share * left * membership[:, step.group]
            shares[:, step.member] += taken
            left -= taken
        shares[:, self.start] += left
        return shares

    def rules(self, pool: Pool) -> list[str]:
        described = [step.describe(pool) for step in self.steps]
        if any(step.share < 1 for step in self.steps):
            return [self._opening(pool), *described]
        return [*reversed(described), self._opening(pool)]

    def reason(self, groups: Mask, pool: Pool) -> str:
        applied = [self._opening(pool)]
        for step in self.steps:
            if groups[step.group]:
                applied = [*(applied if step.share < 1 else []), step.describe(pool)]
        return "; ".join(applied)

    def _opening(self, pool: Pool) -> str:
        name = pool.members[self.start].name
        if any(step.share < 1 for step in self.steps):
            return f"start from the {name}"
        return f"{'otherwise' if self.steps else 'for everyone'}: use the {name}"
