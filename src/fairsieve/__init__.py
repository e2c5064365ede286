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
    from fairsieve.evaluation.api import group_report as group_report
    from fairsieve.evaluation.strata.api import find_strata as find_strata
    from fairsieve.learners.decision.classifier import DecisionClassifier as DecisionClassifier
    from fairsieve.learners.fair.classifier import FairClassifier as FairClassifier
    from fairsieve.learners.group_vote import GroupVoteClassifier as GroupVoteClassifier
    from fairsieve.learners.multigroup import MultiGroupClassifier as MultiGroupClassifier
    from fairsieve.learners.multigroup import MultiGroupRegressor as MultiGroupRegressor
    from fairsieve.learners.prepend import PrependClassifier as PrependClassifier
    from fairsieve.learners.prepend import PrependRegressor as PrependRegressor
    from fairsieve.learners.sleeping_experts import (
        SleepingExpertsClassifier as SleepingExpertsClassifier,
    )
    from fairsieve.learners.sleeping_experts import (
        SleepingExpertsRegressor as SleepingExpertsRegressor,
    )
    from fairsieve.learners.tree import MultiGroupTreeClassifier as MultiGroupTreeClassifier
    from fairsieve.learners.tree import MultiGroupTreeRegressor as MultiGroupTreeRegressor
    from fairsieve.screening.api import screen_sources as screen_sources
    from fairsieve.stress.attacks import simulate_attack as simulate_attack

_HOMES = {
    "DecisionClassifier": "learners.decision.classifier",
    "FairClassifier": "learners.fair.classifier",
    "GroupVoteClassifier": "learners.group_vote",
    "InputError": "errors",
    "MultiGroupClassifier": "learners.multigroup",
    "MultiGroupRegressor": "learners.multigroup",
    "MultiGroupTreeClassifier": "learners.tree",
    "MultiGroupTreeRegressor": "learners.tree",
    "PrependClassifier": "learners.prepend",
    "PrependRegressor": "learners.prepend",
    "SleepingExpertsClassifier": "learners.sleeping_experts",
    "SleepingExpertsRegressor": "learners.sleeping_experts",
    "find_strata": "evaluation.strata.api",
    "group_report": "evaluation.api",
    "screen_sources": "screening.api",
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
