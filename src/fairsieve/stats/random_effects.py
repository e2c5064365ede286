"""What to expect of one more study, given some that truly differ."""

import numpy as np
from scipy import special

from fairsieve.arrays import Floats
from fairsieve.stats.intervals import CONFIDENCE

MIN_STUDIES = 3


def prediction_interval(values: Floats, variances: Floats) -> tuple[float, float, float]:
    """The mean of k studies' values y, (k,), and the interval for what a further one measures.

    The variance among their true values is DerSimonian and Laird's, with w = 1 / v:
    τ² = (Σ w (y − ȳ)² − (k − 1))₊ / (Σ w − Σ w² / Σ w). With the weights u = 1 / (v + τ²), the
    interval is μ ± t(k − 2) √(τ² + 1 / Σ u + median v). That is Higgins, Thompson and
    Spiegelhalter's (2009), widened by the noise of a study of the median size.
    """
    weights, studies = 1 / variances, len(values)
    excess = weights @ (values - np.average(values, weights=weights)) ** 2 - (studies - 1)
    between = max(excess, 0) / (weights.sum() - weights @ weights / weights.sum())
    weights = 1 / (variances + between)
    mean = float(np.average(values, weights=weights))
    spread = np.sqrt(between + 1 / weights.sum() + np.median(variances))
    reach = float(special.stdtrit(studies - 2, (1 + CONFIDENCE) / 2) * spread)
    return mean, mean - reach, mean + reach
