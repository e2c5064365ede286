"""The papers' algorithms as one would first write them, to check ours against and to time."""

import numpy as np

from fairsieve.arrays import Floats, Mask


def plain_hedge(awake: Mask, losses: Floats, rates: Floats) -> Floats:
    """The final weights, by group and member: a loop over rows, with NumPy over the experts."""
    weights = np.ones((awake.shape[1], losses.shape[1]))
    for groups, loss in zip(awake, losses, strict=True):
        chances = (groups * (1 - np.exp(-rates)))[:, None] * weights
        mixed = np.sum(chances * loss) / chances.sum()
        weights *= np.exp((rates * groups)[:, None] * (np.exp(-rates)[:, None] * mixed - loss))
    return weights
