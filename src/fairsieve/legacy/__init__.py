"""All that knows how format 1 stored things, which was by the names of our classes.

Estimators that were pickled then name the same classes. Those that have moved since are still
found under their old modules. One that is moved or renamed later needs a line here.
"""

import sys
from collections.abc import Sequence
from importlib import import_module
from importlib.machinery import ModuleSpec
from pathlib import Path
from types import ModuleType
from typing import Any

from fairsieve.errors import InputError, listing

_MOVED = {
    "fairsieve.data": "fairsieve.table",
    "fairsieve.data.encoding": "fairsieve.table.encoding",
    "fairsieve.data.schema": "fairsieve.table.schema",
    "fairsieve.data.target": "fairsieve.table.target",
    "fairsieve.learners.fair.thresholds": "fairsieve.legacy.thresholds",
    "fairsieve.sources": "fairsieve.screening",
    "fairsieve.sources.screening": "fairsieve.screening.api",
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


class _MovedModules:
    """An importer that serves an old module's name with the classes of its successor."""

    def find_spec(
        self, name: str, path: Sequence[str] | None, target: ModuleType | None = None
    ) -> ModuleSpec | None:
        loader: Any = self
        return ModuleSpec(name, loader, is_package=True) if name in _MOVED else None

    def create_module(self, spec: ModuleSpec) -> None:
        return None

    def exec_module(self, module: ModuleType) -> None:
        successor = vars(import_module(_MOVED[module.__name__]))
        vars(module).update({n: each for n, each in successor.items() if isinstance(each, type)})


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
