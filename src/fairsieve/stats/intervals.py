"""Intervals for means. With no rows, they are NaN."""

import numpy as np
from scipy import special

from fairsieve.arrays import Floats

CONFIDENCE = 0.95
FEWEST_RARE_ROWS = 10
"""With fewer rows outside the commonest class, the standard error of a loss or an AUC says
nothing."""


def ratio(numerator: Floats, denominator: Floats) -> Floats:
    """The quotient, which is NaN where the denominator is not above zero."""
    undefined = np.full(np.broadcast_shapes(np.shape(numerator), np.shape(denominator)), np.nan)
    return np.asarray(np.divide(numerator, denominator, out=undefined, where=denominator > 0))


def rate_interval(events: Floats, rows: Floats, alpha: float) -> tuple[Floats, Floats]:
    """Clopper and Pearson's interval for a rate of x events in n rows, which need not be whole:
    from the α/2 quantile of Beta(x, n − x + 1) to the 1 − α/2 quantile of Beta(x + 1, n − x)."""
    others = rows - events
    low = np.where(events > 0, special.betaincinv(events, others + 1, alpha / 2), 0.0)
    high = np.where(others > 0, special.betaincinv(events + 1, others, 1 - alpha / 2), 1.0)
    return np.where(rows > 0, low, np.nan), np.where(rows > 0, high, np.nan)


def bounded_interval(total: Floats, rows: Floats, alpha: float) -> tuple[Floats, Floats]:
    """The interval of the mean of any values between 0 and 1, by Hoeffding's bound in its entropy
    form. It keeps every μ with n KL(mean ‖ μ) ≤ ln(2 / α)."""
    mean = np.clip(ratio(total, rows), 0, 1)
    allowed = ratio(np.full_like(mean, np.log(2 / alpha)), rows)

    def bisect(limit: float) -> Floats:
        inside, outside = mean, np.full_like(mean, limit)
        for _ in range(40):
            middle = (inside + outside) / 2
            entropy = special.rel_entr(mean, middle) + special.rel_entr(1 - mean, 1 - middle)
            fits = entropy <= allowed
            inside, outside = np.where(fits, middle, inside), np.where(fits, outside, middle)
        return outside

    return bisect(0.0), bisect(1.0)


def mean_interval(mean: Floats, size: Floats, alpha: float, is_rate: bool) -> tuple[Floats, Floats]:
    """The interval of a mean of values between 0 and 1, from its effective sample size."""
    total = np.clip(np.nan_to_num(mean), 0, 1) * size
    return (rate_interval if is_rate else bounded_interval)(total, size, alpha)


def positive_interval(
    mean: Floats, variance: Floats, size: Floats, alpha: float
) -> tuple[Floats, Floats]:
    """An approximate interval of the mean of positive values without a bound: Student's, on the
    scale of logarithms, m exp(± t √variance / m). A single row has none."""
    reach = special.stdtrit(np.where(size > 1, size - 1, np.nan), 1 - alpha / 2)
    factor = np.exp(np.minimum(reach * np.nan_to_num(ratio(np.sqrt(variance), mean)), 50))
    return mean / factor, mean * factor


def paired_interval(
    worse: tuple[Floats, Floats], better: tuple[Floats, Floats], alpha: float, is_rate: bool
) -> tuple[Floats, Floats]:
    """The interval of a mean difference in loss on the same rows, from the mean and the effective
    size of its positive part and of its negative part.

    Rows on which both models agree add no width, which is the point of pairing.
    """
    worse_low, worse_high = mean_interval(*worse, alpha / 2, is_rate)
    better_low, better_high = mean_interval(*better, alpha / 2, is_rate)
    return worse_low - better_high, worse_high - better_low


def range_interval(low: Floats, high: Floats) -> tuple[float, float]:
    """The interval of the largest of several figures minus the smallest, from their own."""
    others = ~np.eye(len(low), dtype=bool)
    widest = np.subtract.outer(high, low)[others].max()
    return float(max(0, low.max() - high.min())), float(widest)
