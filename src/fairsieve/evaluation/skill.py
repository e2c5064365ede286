"""How much better a model is than predicting the same for everyone."""

import numpy as np

from fairsieve.arrays import Array, Floats
from fairsieve.evaluation.losses import Loss
from fairsieve.groups.means import GroupMeans
from fairsieve.stats.intervals import ratio
from fairsieve.table.weights import Sampling


def skill(
    loss: Loss, truth: Array, scores: Floats, baseline: Floats, sampling: Sampling
) -> tuple[float, float]:
    """1 − r, where r = mean ℓ / mean ℓ₀ is the model's loss over the baseline's, and its standard
    error by the delta method: that of mean (ℓ − r ℓ₀), over mean ℓ₀."""
    everyone = GroupMeans.of_everyone(sampling)
    ours, theirs = loss(truth, scores), loss(truth, np.tile(baseline, (len(truth), 1)))
    share = ratio(everyone.mean(ours), everyone.mean(theirs))
    error = ratio(np.sqrt(everyone.variance(ours - share * theirs)), everyone.mean(theirs))
    return float(1 - share[0]), float(error[0])
