"""Small models that are fitted without a flow."""

from fairsieve.groups.declared import declare_groups
from fairsieve.learners.catalogue import Learner
from fairsieve.learners.crossfit import TrainingSet, fit_pool
from fairsieve.learners.foreign import build_estimator
from fairsieve.model import Model
from fairsieve.table.agreement import agree_on_schema
from fairsieve.table.examples import Examples
from fairsieve.table.profiles import Profile
from fairsieve.table.target import Target
from fairsieve.table.weights import Sampling


def model_of(X, y, path, params, weights=None, seed=0):
    """A model around the user's own estimator, with a group for each `team`."""
    labels = X.assign(y=y)["y"]
    target = Target.of(labels).fitted(Target.of(labels).encode(labels))
    rows = Examples(X, target.encode(labels), Sampling.of(len(X), weights))
    training = TrainingSet.of(rows, target, declare_groups(X, ["team"]), seed)
    pool = fit_pool(training, build_estimator(path, params, target))
    return Model(agree_on_schema([[Profile(X)]]), Learner("multigroup").fit(pool))
