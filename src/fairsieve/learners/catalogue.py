"""The pipeline's learners by name. They all combine one pool, which is fitted once."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from typing import Literal

from fairsieve.evaluation.losses import LossName
from fairsieve.learners.decision_list import DecisionList
from fairsieve.learners.ensemble import Combiner, Ensemble
from fairsieve.learners.group_vote import group_vote
from fairsieve.learners.multigroup import corrections
from fairsieve.learners.pool import OutOfSample
from fairsieve.learners.prepend import prepend
from fairsieve.learners.risks import Risks, Slack, choose_slack
from fairsieve.learners.sleeping_experts import sleeping_experts
from fairsieve.learners.tree import hierarchy, tree

LearnerName = Literal["global", "multigroup", "prepend", "tree", "sleeping_experts", "group_vote"]


@dataclass(frozen=True)
class LearnerSettings:
    slack: Slack = "auto"
    loss: LossName = "log"
    seed: int = 0
    nesting: Sequence[str] = ()
    """The tree's columns, outermost first."""

    def learn(self, name: LearnerName, held_out: OutOfSample) -> Ensemble:
        ensemble = Ensemble.of(held_out, self._combiner(name, held_out), self.loss)
        return ensemble.multicalibrated(held_out) if name == "multigroup" else ensemble

    def _combiner(self, name: LearnerName, held_out: OutOfSample) -> Combiner:
        match name:
            case "global":
                return DecisionList()
            case "multigroup":
                return corrections(held_out, self.loss)
            case "sleeping_experts":
                return sleeping_experts(held_out, self.loss, self.seed)
            case "group_vote":
                return group_vote(held_out, self.loss)
            case "prepend" | "tree":
                nested = partial(tree, hierarchy(held_out.pool.groups, self.nesting))
                learn = prepend if name == "prepend" else nested
                slack = choose_slack(self.slack, held_out, self.loss, learn)
                return learn(Risks.of(held_out, self.loss), slack)
