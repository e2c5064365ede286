"""Names for the arrays that pass between modules."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]
Floats = NDArray[np.floating[Any]]
Indices = NDArray[np.integer[Any]]
Mask = NDArray[np.bool_]
Keys = NDArray[np.uint64]


def sums_by(codes: Indices, values: Array | None = None, size: int = 0) -> Floats:
    """The sum of the values for each code, or else the number of times that it occurs."""
    return np.bincount(codes, values, size).astype(float, copy=False)
