"""The group vote, of Tosh and Hsu (ICML 2022)."""

from dataclasses import dataclass

import numpy as np

from fairsieve.arrays import Floats, Mask
from fairsieve.evaluation.losses import LossName
from fairsieve.learners.combiners.risks import Risks
from fairsieve.learners.pool import OutOfSample, Pool


@dataclass(frozen=True)
class Vote:
    """A vote among the best members of the groups that hold a row."""

    chosen: tuple[int, ...]
    risks: tuple[float, ...]
    """Each group's best member, and its error rate there."""
    by_vote: bool = True

    @property
    def members(self) -> set[int]:
        return set(self.chosen)

    def shares(self, membership: Mask, pool: Pool) -> Floats:
        # Too small to outweigh a vote, this gives ties to the more accurate side.
        votes = membership * (1 - np.array(self.risks) * 1e-3 / len(self.risks))
        votes[:, 0] = ~membership[:, 1:].any(axis=1)
        shares = votes @ np.eye(len(pool.members))[list(self.chosen)]
        return np.asarray(shares / shares.sum(axis=1, keepdims=True))

    def rules(self, pool: Pool) -> list[str]:
        risks = self.risks[1:] or self.risks
        imperfect = sum(risk > 0 for risk in risks)
        return [
            f"{imperfect} of {len(risks)} groups lack a perfect predictor: no guarantee holds"
            if imperfect
            else "every group has a perfect predictor, so the vote's guarantee holds",
            *(self._ballot(group, pool) for group in range(1, len(self.chosen))),
            self._ballot(0, pool),
        ]

    def reason(self, groups: Mask, pool: Pool) -> str:
        voting = (np.flatnonzero(groups[1:]) + 1).tolist() or [0]
        return "; ".join(self._ballot(group, pool) for group in voting)

    def _ballot(self, group: int, pool: Pool) -> str:
        name = pool.members[self.chosen[group]].name
        if not group:
            return f"otherwise: use the {name}"
        return f"if {pool.groups[group]}: a vote for the {name}"


def group_vote(held_out: OutOfSample, loss: LossName) -> Vote:
    best, errors = Risks.of(held_out, loss).of_members.argmin(axis=0), Risks.of(held_out, "error")
    return Vote(tuple(best.tolist()), tuple(errors.of_members[best, range(len(best))].tolist()))
