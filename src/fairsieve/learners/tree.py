"""The multi-group tree, of Deng and Hsu (ICML 2024)."""

from collections.abc import Sequence
from functools import partial
from typing import Any

import pandas as pd

from fairsieve.evaluation.losses import LossName
from fairsieve.groups.bands import Bands
from fairsieve.groups.declared import declare_groups
from fairsieve.groups.rules import Rule
from fairsieve.learners.crossfit import MIN_GROUP_ROWS
from fairsieve.learners.decision_list import DecisionList, Step
from fairsieve.learners.estimator import GroupClassifier, GroupEstimator, GroupRegressor
from fairsieve.learners.pool import OutOfSample
from fairsieve.learners.risks import Risks, Slack, choose_slack


def tree(nodes: Sequence[int], risks: Risks, slack: float) -> DecisionList:
    """Go down the groups in `nodes`, parents first. Each keeps what it inherits, unless another
    member is better there by more than its margin."""
    start = int(risks.of_members[:, 0].argmin())
    losses, steps, margins = risks.losses[:, start].copy(), [], risks.margins(slack)
    for group in nodes:
        member, inside = int(risks.of_members[:, group].argmin()), risks.cells.membership[:, group]
        gain = (losses - risks.losses[:, member])[inside].sum()
        if gain > margins[group] * risks.weights[group]:
            steps.append(Step(group, member))
            losses[inside] = risks.losses[inside, member]
    return DecisionList(start, tuple(steps))


def hierarchy(groups: Sequence[Rule], columns: Sequence[str]) -> list[int]:
    """The groups that nest in the order of `columns`, outermost first."""
    nested = [
        n for n, group in enumerate(groups) if group.columns == list(columns[: len(group.columns)])
    ]
    return sorted(nested[1:], key=lambda place: len(groups[place].columns))


class _Tree(GroupEstimator):
    def __init__(
        self,
        estimator: Any = None,
        groups: Any = None,
        *,
        pool: Any = None,
        text: Any = None,
        slack: Slack = "auto",
        loss: LossName = "log",
        min_group_rows: int = MIN_GROUP_ROWS,
        random_state: Any = 0,
    ) -> None:
        super().__init__(
            estimator,
            groups,
            pool=pool,
            text=text,
            loss=loss,
            min_group_rows=min_group_rows,
            random_state=random_state,
        )
        self.slack = slack

    def _declare(self, frame: pd.DataFrame, names: list[str], bands: Bands) -> list[Rule]:
        return declare_groups(frame, names, nested=True, bands=bands)

    def _combine(self, held_out: OutOfSample, seed: int) -> DecisionList:
        learn = partial(tree, range(1, len(held_out.pool.groups)))
        self.slack_ = choose_slack(self.slack, held_out, self.loss, learn)
        return learn(Risks.of(held_out, self.loss), self.slack_)


class MultiGroupTreeClassifier(GroupClassifier, _Tree):
    """For nested groups: each keeps its parent's model unless its own is clearly better.

    `groups` is a hierarchy of columns, outermost first; rules come after them, in their order.
    On the training rows, judged out of sample, every group of the hierarchy ends within
    `slack / sqrt(rows)` of its best model (Deng and Hsu, 2024). The other parameters are those of
    `PrependClassifier`, without `depth`.

    Examples
    --------
    >>> import numpy as np, pandas as pd
    >>> x = np.random.default_rng(0).normal(size=600)
    >>> X = pd.DataFrame({"x": x, "site": ["a", "a", "b"] * 200})
    >>> y = (x > 0) == (X["site"] == "a")  # Site b follows the opposite rule.
    >>> model = MultiGroupTreeClassifier(groups=["site"]).fit(X, y)
    >>> bool(model.score(X, y) > 0.9)
    True
    """


class MultiGroupTreeRegressor(GroupRegressor, _Tree):
    """`MultiGroupTreeClassifier` for quantities, under the bounded squared loss.

    Examples
    --------
    >>> import numpy as np, pandas as pd
    >>> x = np.random.default_rng(0).normal(size=600)
    >>> X = pd.DataFrame({"x": x, "site": ["a", "a", "b"] * 200})
    >>> y = x * np.where(X["site"] == "a", 1, -1)  # Site b follows the opposite rule.
    >>> model = MultiGroupTreeRegressor(groups=["site"]).fit(X, y)
    >>> bool(model.score(X, y) > 0.9)
    True
    """
