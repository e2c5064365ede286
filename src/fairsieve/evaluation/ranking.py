"""How well scores rank one group's rows, on whatever scale they are."""

import numpy as np

from fairsieve.arrays import Floats, Mask, sums_by


def auc(scores: Floats, actual: Mask, weights: Floats) -> tuple[float, Floats]:
    """P(a positive row scores above a negative one), with ties as halves, for rows in rising order
    of score. Also each row's weighted influence on it (DeLong et al., 1988): (n,)."""
    tie = np.cumsum(np.r_[False, scores[1:] != scores[:-1]])
    positive, negative = sums_by(tie, weights * actual), sums_by(tie, weights * ~actual)
    positives, negatives = positive.sum(), negative.sum()
    if not positives or not negatives:
        return np.nan, np.zeros(len(scores))
    outranked = (np.cumsum(negative) - negative / 2) / negatives
    outranking = 1 - (np.cumsum(positive) - positive / 2) / positives
    area = float(positive @ outranked / positives)
    influence = np.where(
        actual, ((outranked - area) / positives)[tie], ((outranking - area) / negatives)[tie]
    )
    return area, weights * influence


def auc_size(area: Floats, variance: Floats, rarer: Floats) -> Floats:
    """The number of trials of which the AUC is as precise a rate: A (1 − A) / variance.

    `rarer` is the effective size of the rarer class. Useless scores have 3 trials for each of
    those rows, and no estimate may claim more; a perfect ranking is given 1.
    """
    varies = variance > 1e-15
    trials = np.nan_to_num(area * (1 - area)) / np.where(varies, variance, 1)
    return np.where(varies, np.minimum(trials, 3 * rarer), rarer)
