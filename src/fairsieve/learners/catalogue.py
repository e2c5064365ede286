"""The learners by name, and the one way in which the flow and the estimators fit them."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, Literal, NamedTuple

from fairsieve.arrays import Floats
from fairsieve.evaluation.losses import LossName
from fairsieve.learners.combiners.decision_list import DecisionList
from fairsieve.learners.combiners.group_vote import group_vote
from fairsieve.learners.combiners.multigroup import corrections
from fairsieve.learners.combiners.prepend import prepend
from fairsieve.learners.combiners.risks import Risks, Slack, choose_slack
from fairsieve.learners.combiners.sleeping_experts import sleeping_experts
from fairsieve.learners.combiners.tree import hierarchy, tree
from fairsieve.learners.crossfit import (
    FittedMember,
    TrainingSet,
    cross_fit_in_turn,
    fit_pool,
    refit,
)
from fairsieve.learners.ensemble import Combiner, Ensemble
from fairsieve.learners.pool import OutOfSample
from fairsieve.learners.repair import hidden_strata

LearnerName = Literal["global", "multigroup", "prepend", "tree", "sleeping_experts", "group_vote"]

_MAX_SEARCHES, _STRATA_IN_A_SEARCH = 6, 2


class Fitted(NamedTuple):
    """A learner that was fitted with a pool of its own."""

    ensemble: Ensemble
    """It keeps only the members that it uses."""
    slack: Slack
    out_of_fold: Floats
    """Its scores of the rows that it learned from."""


@dataclass(frozen=True)
class Learner:
    """A way to combine the members of a pool, with its settings."""

    name: LearnerName
    loss: LossName = "log"
    slack: Slack = "auto"
    seed: int = 0
    nesting: Sequence[str] | None = None
    """The tree's columns, outermost first. Without them, the pool's groups are its hierarchy."""
    search_strata: bool = False
    """Whether `fit_with_pool` adds groups where the combined members do badly."""

    def fit(self, held_out: OutOfSample, combiner: Combiner | None = None) -> Ensemble:
        """Combine a fitted pool by its out-of-sample scores, unless the `combiner` is given, and
        calibrate the result."""
        ensemble = Ensemble.of(held_out, combiner or self._combiner(held_out), self.loss)
        return ensemble.multicalibrated(held_out) if self.name == "multigroup" else ensemble

    def fit_with_pool(
        self, training: TrainingSet, base: Any, given: Sequence[FittedMember] = ()
    ) -> Fitted:
        """Fit a pool for this learner alone, unless its members are `given`, and combine it."""

        def scored(earlier: OutOfSample | None) -> OutOfSample:
            if given:
                return training.assemble(given)
            return fit_pool(training, base, cross_fit_in_turn, earlier)

        held_out = scored(None)
        for _ in range(_MAX_SEARCHES if self.search_strata else 0):
            scores = Ensemble(held_out.pool, self._combiner(held_out)).blend(held_out)
            if not (strata := hidden_strata(held_out, scores, self.loss, _STRATA_IN_A_SEARCH)):
                break
            training = training.with_groups(strata)
            held_out = scored(held_out)
        slack = self._slack(held_out) if self.name in ("prepend", "tree") else self.slack
        ensemble = replace(self, slack=slack).fit(held_out)
        out_of_fold = ensemble.blend(held_out)
        if not given:
            pool = refit(held_out.pool, training, base, ensemble.combiner.members)
            ensemble = replace(ensemble, pool=pool)
        return Fitted(ensemble.pruned(), slack, out_of_fold)

    def _combiner(self, held_out: OutOfSample) -> Combiner:
        match self.name:
            case "global":
                return DecisionList()
            case "multigroup":
                return corrections(held_out, self.loss)
            case "sleeping_experts":
                return sleeping_experts(held_out, self.loss, self.seed)
            case "group_vote":
                return group_vote(held_out, self.loss)
            case "prepend" | "tree":
                return self._list_learner(held_out)(
                    Risks.of(held_out, self.loss), self._slack(held_out)
                )

    def _slack(self, held_out: OutOfSample) -> float:
        return choose_slack(self.slack, held_out, self.loss, self._list_learner(held_out))

    def _list_learner(self, held_out: OutOfSample) -> Callable[[Risks, float], DecisionList]:
        if self.name == "prepend":
            return prepend
        groups = held_out.pool.groups
        if self.nesting is None:
            return partial(tree, range(1, len(groups)))
        return partial(tree, hierarchy(groups, self.nesting))
