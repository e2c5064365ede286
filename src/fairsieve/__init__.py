"""Screen untrusted data sources, and train a model that works for every subgroup.

The names exported here are the whole public interface. They load on first use, which keeps the
command line quick to start.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from fairsieve.errors import InputError as InputError
    from fairsieve.learners.fair.classifier import FairClassifier as FairClassifier
    from fairsieve.learners.prepend import PrependClassifier as PrependClassifier
    from fairsieve.metrics.report import group_report as group_report
    from fairsieve.sources.attacks import simulate_attack as simulate_attack
    from fairsieve.sources.screening import screen_sources as screen_sources

__version__ = "0.1.0"

_HOMES = {
    "FairClassifier": "learners.fair.classifier",
    "InputError": "errors",
    "PrependClassifier": "learners.prepend",
    "group_report": "metrics.report",
    "screen_sources": "sources.screening",
    "simulate_attack": "sources.attacks",
}
__all__ = list(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return [*__all__, "__version__"]
