"""Libraries that need something of the system, and are loaded on first use."""

from types import ModuleType
from typing import Any

from fairsieve.errors import ServiceError
from fairsieve.threads import native_threads


def load_lightgbm() -> ModuleType:
    try:
        import lightgbm
    except OSError as error:
        raise ServiceError(
            f"LightGBM cannot load ({error}). Install OpenMP: `apt install libgomp1` on Debian, "
            "or `brew install libomp` on macOS."
        ) from None
    return lightgbm


def repeatable(seed: int = 0) -> dict[str, Any]:
    """LightGBM's parameters under which it is silent, and the number of threads changes nothing."""
    return {
        "deterministic": True,
        "force_col_wise": True,
        "verbosity": -1,
        "seed": seed % 2**31,
        "num_threads": native_threads(),
    }
