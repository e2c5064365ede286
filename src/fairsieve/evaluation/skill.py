"""How much better a model is than predicting the same for everyone."""

import numpy as np

from fairsieve.evaluation.losses import Loss
from fairsieve.evaluation.predictions import Predictions
from fairsieve.groups.means import GroupMeans
from fairsieve.stats.intervals import ratio


def skill(predictions: Predictions, loss: Loss) -> tuple[float, float]:
    """1 − r, where r = mean ℓ / mean ℓ₀ is the model's loss over the baseline's, and its standard
    error by the delta method: that of mean (ℓ − r ℓ₀), over mean ℓ₀."""
    everyone = GroupMeans.of_everyone(predictions.rows.sampling)
    ours, theirs = (
        loss(each.outcomes, np.asarray(each.scores))
        for each in (predictions, predictions.of_baseline())
    )
    share = ratio(everyone.mean(ours), everyone.mean(theirs))
    error = ratio(np.sqrt(everyone.variance(ours - share * theirs)), everyone.mean(theirs))
    return float(1 - share[0]), float(error[0])
