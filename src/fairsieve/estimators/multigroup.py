"""The multi-group learners as estimators."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd

from fairsieve.arrays import Array
from fairsieve.estimators.groups import GroupClassifier, GroupEstimator, GroupRegressor
from fairsieve.estimators.inputs import as_seed
from fairsieve.groups.bands import Bands
from fairsieve.groups.declared import declare_groups
from fairsieve.groups.rules import Rule
from fairsieve.learners.catalogue import Learner
from fairsieve.learners.combiners.group_vote import Vote
from fairsieve.learners.combiners.risks import Slack
from fairsieve.learners.combiners.sleeping_experts import randomised_scores


class _MultiGroup(GroupEstimator):
    _default_base = "stack"

    def _learner(self, seed: int) -> Learner:
        return Learner("multigroup", self.loss)


class MultiGroupClassifier(GroupClassifier, _MultiGroup):
    """The recommended learner: a stack of boosted trees and additive models, corrected and
    recalibrated for a group only where held-out rows support it.

    The parameters are those of `PrependClassifier`, without `slack`: its steps need
    no tuning.

    Examples
    --------
    >>> import numpy as np, pandas as pd
    >>> x = np.random.default_rng(0).normal(size=600)
    >>> X = pd.DataFrame({"x": x, "site": ["a", "a", "b"] * 200})
    >>> y = (x > 0) == (X["site"] == "a")  # Site b follows the opposite rule.
    >>> model = MultiGroupClassifier(groups=["site"]).fit(X, y)
    >>> bool(model.score(X, y) > 0.9)
    True
    """

    __module__ = "fairsieve"


class MultiGroupRegressor(GroupRegressor, _MultiGroup):
    """`MultiGroupClassifier` for quantities.

    Examples
    --------
    >>> import numpy as np, pandas as pd
    >>> x = np.random.default_rng(0).normal(size=600)
    >>> X = pd.DataFrame({"x": x, "site": ["a", "a", "b"] * 200})
    >>> y = x * np.where(X["site"] == "a", 1, -1)  # Site b follows the opposite rule.
    >>> model = MultiGroupRegressor(groups=["site"]).fit(X, y)
    >>> bool(model.score(X, y) > 0.9)
    True
    """

    __module__ = "fairsieve"


@dataclass(eq=False, repr=False, kw_only=True)
class _Prepend(GroupEstimator):
    slack: Slack = "auto"
    search_strata: bool = False

    def _learner(self, seed: int) -> Learner:
        return Learner("prepend", self.loss, self.slack, seed, search_strata=self.search_strata)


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
    protected, use_protected : list, optional
        Columns that reach no score, even through `groups`, and that `predict` does not need; and
        those of them that scores may use after all.
    monotone : dict, optional
        Columns of numbers, each with "up" if the score may never fall as it rises, or "down". Of
        two classes, the score is that of yes, true or the later one.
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

    __module__ = "fairsieve"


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

    __module__ = "fairsieve"


@dataclass(eq=False, repr=False, kw_only=True)
class _Tree(GroupEstimator):
    slack: Slack = "auto"
    depth: int = field(default=2, init=False)  # It is no parameter: the hierarchy sets the depth.

    def _declare(self, frame: pd.DataFrame, names: list[str], bands: Bands) -> list[Rule]:
        return declare_groups(frame, names, nested=True, bands=bands)

    def _learner(self, seed: int) -> Learner:
        return Learner("tree", self.loss, self.slack, seed)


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

    __module__ = "fairsieve"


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

    __module__ = "fairsieve"


class _SleepingExperts(GroupEstimator):
    def _learner(self, seed: int) -> Learner:
        return Learner("sleeping_experts", self.loss, seed=seed)

    def predict_randomized(self, X: Any, random_state: Any = None) -> Array:
        """The paper's predictor, which has the guarantee: each row follows one drawn expert."""
        frame = self._frame(X)
        target = self._ensemble.pool.target
        decided = target.decide(randomised_scores(self._ensemble, frame, as_seed(random_state)))
        return np.asarray(self.classes_[decided] if target.classes else decided)


class SleepingExpertsClassifier(GroupClassifier, _SleepingExperts):
    """A weighted vote of models, each of which predicts only for its group.

    `predict_randomized` has an expected excess risk of order `sqrt(log(experts) / rows)` on
    every group (Tosh and Hsu, 2022). `predict_proba` is the mixture's mean, calibrated. With
    `loss="error"`, `predict` gives that predictor's most likely label, and `predict_proba` blends
    the experts that vote for it. The parameters are those of `PrependClassifier`, without `slack`.

    Examples
    --------
    >>> import numpy as np, pandas as pd
    >>> x = np.random.default_rng(0).normal(size=600)
    >>> X = pd.DataFrame({"x": x, "site": ["a", "a", "b"] * 200})
    >>> y = (x > 0) == (X["site"] == "a")  # Site b follows the opposite rule.
    >>> model = SleepingExpertsClassifier(groups=["site"]).fit(X, y)
    >>> bool(model.score(X, y) > 0.9)
    True
    """

    __module__ = "fairsieve"


class SleepingExpertsRegressor(GroupRegressor, _SleepingExperts):
    """`SleepingExpertsClassifier` for quantities. `predict` gives the mixture's mean.

    Examples
    --------
    >>> import numpy as np, pandas as pd
    >>> x = np.random.default_rng(0).normal(size=600)
    >>> X = pd.DataFrame({"x": x, "site": ["a", "a", "b"] * 200})
    >>> y = x * np.where(X["site"] == "a", 1, -1)  # Site b follows the opposite rule.
    >>> model = SleepingExpertsRegressor(groups=["site"]).fit(X, y)
    >>> bool(model.score(X, y) > SleepingExpertsRegressor().fit(X, y).score(X, y) + 0.5)
    True
    """

    __module__ = "fairsieve"


class GroupVoteClassifier(GroupClassifier):
    """A majority vote among the best models of the groups that hold a row.

    It is optimal when every group has a perfect predictor, and can fail otherwise (Tosh and Hsu,
    2022). That is the vote on labels, `loss="error"`; under a proper loss, the same models'
    probabilities are averaged. The parameters are those of `PrependClassifier`, without `slack`.

    Attributes
    ----------
    perfect_ : dict of str to bool
        For each voting group, whether its predictor made no error out of sample.

    Examples
    --------
    >>> import numpy as np, pandas as pd
    >>> x = np.random.default_rng(0).normal(size=600)
    >>> X = pd.DataFrame({"x": x, "site": ["a", "a", "b"] * 200})
    >>> y = (x > 0) == (X["site"] == "a")  # Site b follows the opposite rule.
    >>> model = GroupVoteClassifier(groups=["site"]).fit(X, y)
    >>> bool(model.score(X, y) > 0.9)
    True
    """

    __module__ = "fairsieve"

    def _learner(self, seed: int) -> Learner:
        return Learner("group_vote", self.loss)

    @property
    def perfect_(self) -> dict[str, bool]:
        vote, groups = self._ensemble.combiner, self._ensemble.pool.groups
        assert isinstance(vote, Vote)
        found = [(str(group), not risk) for group, risk in zip(groups, vote.risks, strict=True)]
        return dict(found[1:] or found)
