"""Screen untrusted data sources, and train a model that works for every subgroup.

The names exported here are the whole public interface. They load on first use, which keeps the
command line quick to start.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from fairsieve.legacy import find_moved_modules as _find_moved_modules
from fairsieve.version import __version__ as __version__

if TYPE_CHECKING:
    from fairsieve.errors import InputError as InputError
    from fairsieve.estimators.decision import DecisionClassifier as DecisionClassifier
    from fairsieve.estimators.fair import FairClassifier as FairClassifier
    from fairsieve.estimators.multigroup import GroupVoteClassifier as GroupVoteClassifier
    from fairsieve.estimators.multigroup import MultiGroupClassifier as MultiGroupClassifier
    from fairsieve.estimators.multigroup import MultiGroupRegressor as MultiGroupRegressor
    from fairsieve.estimators.multigroup import MultiGroupTreeClassifier as MultiGroupTreeClassifier
    from fairsieve.estimators.multigroup import MultiGroupTreeRegressor as MultiGroupTreeRegressor
    from fairsieve.estimators.multigroup import PrependClassifier as PrependClassifier
    from fairsieve.estimators.multigroup import PrependRegressor as PrependRegressor
    from fairsieve.estimators.multigroup import (
        SleepingExpertsClassifier as SleepingExpertsClassifier,
    )
    from fairsieve.estimators.multigroup import (
        SleepingExpertsRegressor as SleepingExpertsRegressor,
    )
    from fairsieve.evaluation.api import adverse_impact as adverse_impact
    from fairsieve.evaluation.api import group_report as group_report
    from fairsieve.evaluation.strata.api import find_strata as find_strata
    from fairsieve.runtime.screen_sources import Screening as Screening
    from fairsieve.runtime.screen_sources import screen_sources as screen_sources
    from fairsieve.stress.attacks import simulate_attack as simulate_attack

_HOMES = {
    "DecisionClassifier": "estimators.decision",
    "FairClassifier": "estimators.fair",
    "GroupVoteClassifier": "estimators.multigroup",
    "InputError": "errors",
    "MultiGroupClassifier": "estimators.multigroup",
    "MultiGroupRegressor": "estimators.multigroup",
    "MultiGroupTreeClassifier": "estimators.multigroup",
    "MultiGroupTreeRegressor": "estimators.multigroup",
    "PrependClassifier": "estimators.multigroup",
    "PrependRegressor": "estimators.multigroup",
    "Screening": "runtime.screen_sources",
    "SleepingExpertsClassifier": "estimators.multigroup",
    "SleepingExpertsRegressor": "estimators.multigroup",
    "adverse_impact": "evaluation.api",
    "find_strata": "evaluation.strata.api",
    "group_report": "evaluation.api",
    "screen_sources": "runtime.screen_sources",
    "simulate_attack": "stress.attacks",
}
__all__ = list(_HOMES)

_find_moved_modules()


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return [*__all__, "__version__"]
