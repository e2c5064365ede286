"""All that knows how earlier releases stored things.

Models of format 1, and pickles of formats 1 and 2, name our classes by the modules that held them
then. Those modules are still found here. Today's pickles name only public classes, so the lists
below grow only if a class that the old ones name is moved.
"""

import sys
from collections.abc import Sequence
from importlib import import_module
from importlib.abc import Loader
from importlib.machinery import ModuleSpec
from pathlib import Path
from types import ModuleType
from typing import Any

from fairsieve.errors import InputError, listing

_MOVED = {
    "fairsieve.data": ["table"],
    "fairsieve.data.encoding": ["table.encoding"],
    "fairsieve.data.schema": ["table.schema"],
    "fairsieve.data.target": ["table.target"],
    "fairsieve.learners.decision.classifier": ["estimators.decision"],
    "fairsieve.learners.decision_list": ["learners.combiners.decision_list"],
    "fairsieve.learners.fair.classifier": ["estimators.fair"],
    "fairsieve.learners.fair.thresholds": ["legacy.thresholds"],
    "fairsieve.learners.group_vote": ["estimators.multigroup", "learners.combiners.group_vote"],
    "fairsieve.learners.multigroup": ["estimators.multigroup"],
    "fairsieve.learners.prepend": ["estimators.multigroup"],
    "fairsieve.learners.sleeping_experts": [
        "estimators.multigroup",
        "learners.combiners.sleeping_experts",
    ],
    "fairsieve.learners.tree": ["estimators.multigroup"],
    "fairsieve.screening.api": ["runtime.screen_sources"],
    "fairsieve.sources": ["screening"],
    "fairsieve.sources.screening": ["runtime.screen_sources"],
}
_IN_A_MODEL = {
    "fairsieve.data.encoding.Encoder",
    "fairsieve.data.encoding.NumberFeature",
    "fairsieve.data.encoding.TextFeature",
    "fairsieve.data.schema.Column",
    "fairsieve.data.schema.Schema",
    "fairsieve.data.target.Target",
    "fairsieve.groups.rules.Condition",
    "fairsieve.groups.rules.Rule",
    "fairsieve.learners.decision_list.DecisionList",
    "fairsieve.learners.decision_list.Step",
    "fairsieve.learners.ensemble.Ensemble",
    "fairsieve.learners.fair.penalty.Penalised",
    "fairsieve.learners.fair.thresholds.Thresholds",
    "fairsieve.learners.group_vote.Vote",
    "fairsieve.learners.pool.Member",
    "fairsieve.learners.pool.Pool",
    "fairsieve.learners.predictors.Predictor",
    "fairsieve.learners.sleeping_experts.Mixture",
    "fairsieve.model.Model",
    "functools.partial",
    "numpy.dtype",
    "sklearn.ensemble._hist_gradient_boosting.predictor.TreePredictor",
    "sklearn.utils.validation.check_array",
}


class _MovedModules(Loader):
    """An importer that serves an old module's name with the classes of its successors."""

    def find_spec(
        self, name: str, path: Sequence[str] | None, target: ModuleType | None = None
    ) -> ModuleSpec | None:
        return ModuleSpec(name, self, is_package=True) if name in _MOVED else None

    def exec_module(self, module: ModuleType) -> None:
        for successor in _MOVED[module.__name__]:
            names = vars(import_module(f"fairsieve.{successor}"))
            vars(module).update({n: each for n, each in names.items() if isinstance(each, type)})


def find_moved_modules() -> None:
    sys.meta_path.append(_MovedModules())


def read_format_1(folder: Path) -> dict[str, Any]:
    """The model's `schema`, `ensemble` and `adjustment`, in today's classes."""
    import skops.io

    file = folder / "model.skops"
    if unknown := set(skops.io.get_untrusted_types(file=file)) - _IN_A_MODEL:
        raise InputError(f"{folder} holds {listing(unknown)}, which no fairsieve model does.")
    stored = skops.io.load(file, trusted=list(_IN_A_MODEL))
    return {name: getattr(stored, name) for name in ("schema", "ensemble", "adjustment")}
