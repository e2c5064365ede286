import numpy as np
import pandas as pd
import pytest
from scipy.special import expit
from sklearn.metrics import log_loss

import fairsieve
from fairsieve import group_report
from fairsieve.evaluation.losses import BrierLoss, LogLoss

LEARNERS = [
    getattr(fairsieve, f"{name}Classifier")
    for name in ("MultiGroup", "Prepend", "MultiGroupTree", "SleepingExperts", "GroupVote")
]


def rare(rows, seed):
    """No chance comes near one half, so errors cannot show that one team has the opposite rule."""
    random = np.random.default_rng(seed)
    X = pd.DataFrame({"u": random.uniform(-1, 1, rows), "team": random.choice([*"abcd"], rows)})
    chances = expit(np.where(X["team"] == "d", -1.8, 1.8) * X["u"] - 3)
    return X, random.random(rows) < chances, chances


@pytest.mark.parametrize("loss", [LogLoss(), BrierLoss()])
def test_a_proper_loss_is_bounded_and_least_at_the_truth(loss):
    chances, *others = np.random.default_rng(0).dirichlet(np.ones(3), 200)

    def mean(scores):
        return chances @ loss(np.arange(3), np.tile(scores, (3, 1)))

    signs = loss.signs(np.tile(np.arange(3), 2), np.repeat([chances, others[0]], 3, axis=0))
    assert np.array(signs)[:, :3] @ chances == pytest.approx(0)
    assert mean(chances) < min(map(mean, others))
    assert loss(np.array([0]), np.array([[0.0, 1, 0]])) == pytest.approx(loss.bound)


@pytest.mark.parametrize("loss", ["log", "brier"])
@pytest.mark.parametrize("learner", LEARNERS)
def test_every_learner_gives_calibrated_risks_for_a_rare_outcome(learner, loss):
    (X, y, _), (X_new, y_new, chances) = rare(20_000, 0), rare(40_000, 1)
    scores = learner("linear", groups=["team"], loss=loss).fit(X, y).predict_proba(X_new)[:, 1]
    everyone, *_, odd = group_report(
        y_new, scores > 0.5, X_new["team"], y_score=scores
    ).itertuples()
    assert everyone.calibration_ratio == pytest.approx(1, abs=0.1)
    assert everyone.calibration_slope == pytest.approx(1, abs=0.15)
    assert odd.auc > 0.7
    assert everyone.log_loss < 1.03 * log_loss(y_new, chances)
