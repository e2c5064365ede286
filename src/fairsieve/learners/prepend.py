"""Prepend, of Tosh and Hsu (ICML 2022)."""

from typing import Any

import numpy as np

from fairsieve.evaluation.losses import LossName
from fairsieve.groups.rules import Rule
from fairsieve.learners.crossfit import MIN_GROUP_ROWS
from fairsieve.learners.decision_list import DecisionList, Step
from fairsieve.learners.ensemble import Combiner, Ensemble
from fairsieve.learners.estimator import GroupClassifier, GroupEstimator, GroupRegressor
from fairsieve.learners.pool import OutOfSample
from fairsieve.learners.repair import hidden_strata
from fairsieve.learners.risks import Risks, Slack, choose_slack

_STRATA_EACH_ROUND = 2


def prepend_rounds(risks: Risks, slack: float) -> DecisionList:
    """One step for each round, until no group is more than its margin from its best member."""
    start = int(risks.of_members[:, 0].argmin())
    best_member, attainable = risks.of_members.argmin(axis=0), risks.of_members.min(axis=0)
    allowed = attainable + risks.margins(slack)
    losses, steps = risks.losses[:, start].copy(), []
    while (violation := risks.by_group(losses) - allowed).max() > 0:
        group = int(violation.argmax())
        steps.append(Step(group, int(best_member[group])))
        inside = risks.cells.membership[:, group]
        losses[inside] = risks.losses[inside, best_member[group]]
    return DecisionList(start, tuple(steps))


def prepend(risks: Risks, slack: float) -> DecisionList:
    """The list without the rules that later ones shadow."""
    rounds = prepend_rounds(risks, slack)
    decided, kept = np.zeros(len(risks.cells), bool), []
    for step in reversed(rounds.steps):
        if (risks.cells.membership[:, step.group] & ~decided).any():
            kept.append(step)
            decided |= risks.cells.membership[:, step.group]
    return DecisionList(rounds.start, tuple(reversed(kept)))


class _Prepend(GroupEstimator):
    def __init__(
        self,
        estimator: Any = None,
        groups: Any = None,
        *,
        pool: Any = None,
        text: Any = None,
        slack: Slack = "auto",
        loss: LossName = "log",
        search_strata: bool = False,
        depth: int = 2,
        min_group_rows: int = MIN_GROUP_ROWS,
        random_state: Any = 0,
    ) -> None:
        super().__init__(
            estimator,
            groups,
            pool=pool,
            text=text,
            loss=loss,
            depth=depth,
            min_group_rows=min_group_rows,
            random_state=random_state,
        )
        self.slack = slack
        self.search_strata = search_strata

    def _further_groups(self, held_out: OutOfSample, combiner: Combiner) -> list[Rule]:
        if not self.search_strata:
            return []
        scores = Ensemble(held_out.pool, combiner).blend(held_out.predictions)
        return hidden_strata(held_out, scores, self.loss, _STRATA_EACH_ROUND)

    def _combine(self, held_out: OutOfSample, seed: int) -> DecisionList:
        self.slack_ = choose_slack(self.slack, held_out, self.loss, prepend)
        return prepend(Risks.of(held_out, self.loss), self.slack_)


class PrependClassifier(GroupClassifier, _Prepend):
    """A decision list that hands each group to the model that serves it best.

    On the training rows, judged out of sample, every group's risk ends within
    `slack / sqrt(rows)` of the best model in the pool (Tosh and Hsu, 2022).

    Parameters
    ----------
    estimator : estimator or {"stack", "linear", "trees", "mixed"}, optional
        What the pool is made of; linear by default. A bare estimator receives numbers, and a
        `Pipeline` receives the frame as it is.
    groups : list, optional
        Columns of X, by name or position, or rules such as "age >= 60 and sex = F".
    pool : list or dict of fitted models, optional
        Models to combine, in place of fitting any. They receive X as it is, and must not have
        been fitted on these rows.
    text : list, optional
        Columns of free text. Columns that hold a vector in each row need no naming.
    slack : float, "auto" or "theory", default "auto"
        How much better a model must be to take over a group. "auto" cross-validates it.
    loss : {"log", "brier", "error"}, default "log"
        What models are compared by, scaled to lie between 0 and 1. Under the first two, the
        probabilities are then calibrated on out-of-fold scores. A quantity has its own loss.
    search_strata : bool, default False
        Each time the list is complete, search conjunctions of up to three conditions for where
        it still does badly, add them to the groups, and go on.
    depth : int, default 2
        How many columns an intersection may span.
    min_group_rows : int, default 30
        Smaller groups get no model and no rule of their own.
    random_state : int, RandomState or None, default 0

    Attributes
    ----------
    rules_ : list of str
        The model as sentences. The first that applies decides a row.
    slack_ : float
        The slack that was used.

    Examples
    --------
    >>> import numpy as np, pandas as pd
    >>> x = np.random.default_rng(0).normal(size=600)
    >>> X = pd.DataFrame({"x": x, "site": ["a", "a", "b"] * 200})
    >>> y = (x > 0) == (X["site"] == "a")  # Site b follows the opposite rule.
    >>> model = PrependClassifier(groups=["site"]).fit(X, y)
    >>> model.explain(X)[2]
    'if site = b: use the linear model for site = b'
    """


class PrependRegressor(GroupRegressor, _Prepend):
    """`PrependClassifier` for quantities, under the bounded squared loss.

    Examples
    --------
    >>> import numpy as np, pandas as pd
    >>> x = np.random.default_rng(0).normal(size=600)
    >>> X = pd.DataFrame({"x": x, "site": ["a", "a", "b"] * 200})
    >>> y = x * np.where(X["site"] == "a", 1, -1)  # Site b follows the opposite rule.
    >>> model = PrependRegressor(groups=["site"]).fit(X, y)
    >>> bool(model.score(X, y) > 0.9)
    True
    """
