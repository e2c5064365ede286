"""The model that ships: it takes raw rows, and is stored without pickle."""

import json
from dataclasses import dataclass
from pathlib import Path
from typing import Any
from zipfile import ZIP_DEFLATED, BadZipFile

import pandas as pd
import skops.io

from fairsieve.arrays import Array, Floats
from fairsieve.data import encoding, schema
from fairsieve.data.dates import expand_dates
from fairsieve.data.schema import Schema
from fairsieve.data.spelling import as_text
from fairsieve.data.target import Target
from fairsieve.errors import InputError, listing, require_known_format
from fairsieve.groups import rules
from fairsieve.learners import decision_list, pool, predictors
from fairsieve.learners.ensemble import Ensemble
from fairsieve.learners.fair.goal import log_odds, two_class_scores
from fairsieve.learners.fair.penalty import Penalised
from fairsieve.learners.fair.thresholds import Thresholds
from fairsieve.learners.group_vote import Vote
from fairsieve.learners.sleeping_experts import Mixture

FORMAT = 1
_ABOUT, _CONTENT = "fairsieve.json", "model.skops"


@dataclass(frozen=True)
class Model:
    schema: Schema
    ensemble: Ensemble
    adjustment: Thresholds | Penalised | None = None

    @property
    def target(self) -> Target:
        return self.ensemble.pool.target

    def scores(self, rows: pd.DataFrame) -> Floats:
        frame = expand_dates(self.schema.require(rows))
        return self.adjusted(self.ensemble.scores(frame), frame)

    def adjusted(self, scores: Floats, frame: pd.DataFrame) -> Floats:
        if self.adjustment is None or (positive := self.target.positive) is None:
            return scores
        odds = self.adjustment.adjust(log_odds(scores[:, positive]), frame)
        return two_class_scores(odds, positive)

    def rules(self) -> list[str]:
        return self.ensemble.rules() + (self.adjustment.rules() if self.adjustment else [])

    def predict(self, rows: pd.DataFrame, params: dict[str, Any] | None = None) -> Array:
        """One label or value for each row. MLflow calls this."""
        return self.target.decode(self.target.decide(self.scores(rows)))

    def score_table(self, rows: pd.DataFrame) -> pd.DataFrame:
        """Each row's prediction, and the probability of each class."""
        scores = self.scores(rows)
        table = {"prediction": self.target.decode(self.target.decide(scores))}
        for place, label in enumerate(self.target.classes):
            table[f"probability_{as_text(label)}"] = scores[:, place]
        return pd.DataFrame(table, index=rows.index)

    def example(self) -> pd.DataFrame:
        """A typical row. It is made up, so that no partner's row is published with the model."""
        features = {each.name: each for each in self.ensemble.pool.encoder.features}
        row = {
            column.name: "2020-01-01" if column.kind == "date" else features[column.name].typical
            for column in self.schema.columns
        }
        return pd.DataFrame([row])

    def save(self, folder: Path, reading: dict[str, Any]) -> None:
        """`reading` holds the settings with which the training files were read."""
        folder.mkdir(parents=True)
        (folder / _ABOUT).write_text(json.dumps({"format": FORMAT, "read": reading}))
        skops.io.dump(self, folder / _CONTENT, compression=ZIP_DEFLATED)

    @classmethod
    def load(cls, folder: Path) -> "Model":
        describe(folder)
        try:
            if unknown := set(skops.io.get_untrusted_types(file=folder / _CONTENT)) - _TRUSTED:
                raise InputError(
                    f"{folder} holds {listing(unknown)}, which no fairsieve model does."
                )
            model: Model = skops.io.load(folder / _CONTENT, trusted=list(_TRUSTED))
        except (OSError, BadZipFile) as error:
            raise InputError(
                f"the model in {folder} is damaged ({error}). Copy it again."
            ) from None
        return model


def describe(folder: Path) -> dict[str, Any]:
    try:
        about: dict[str, Any] = json.loads((folder / _ABOUT).read_text())
    except (OSError, ValueError):
        raise InputError(
            f"{folder} holds no fairsieve model. Give a run's `model` folder."
        ) from None
    require_known_format(f"the model in {folder}", about["format"], FORMAT)
    return about


def _load_pyfunc(path: str) -> Model:
    """MLflow's entry point, named in every saved model."""
    return Model.load(Path(path))


# Saved models name these classes and their fields, so moving or changing one needs a migration.
_STORED = (
    Model,
    Ensemble,
    Mixture,
    Penalised,
    Target,
    Thresholds,
    Vote,
    schema.Schema,
    schema.Column,
    encoding.Encoder,
    encoding.NumberFeature,
    encoding.TextFeature,
    rules.Rule,
    rules.Condition,
    pool.Pool,
    pool.Member,
    predictors.Predictor,
    decision_list.DecisionList,
    decision_list.Step,
)
_TRUSTED = {f"{each.__module__}.{each.__name__}" for each in _STORED} | {
    "functools.partial",
    "numpy.dtype",
    "sklearn.ensemble._hist_gradient_boosting.predictor.TreePredictor",
    "sklearn.utils.validation.check_array",
}
