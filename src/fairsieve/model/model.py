"""The model that ships. It takes raw rows, and reads them as its training files were read."""

from dataclasses import dataclass, field
from typing import Any

import pandas as pd

from fairsieve.arrays import Array, Floats
from fairsieve.groups.bands import Bands
from fairsieve.io.cleaning import Formats, Typed, clean
from fairsieve.io.options import ReadOptions
from fairsieve.io.raw import RawTable
from fairsieve.io.spelling import as_text, name_key
from fairsieve.learners.ensemble import Ensemble
from fairsieve.learners.fair.constraint import log_odds, two_class_scores
from fairsieve.learners.fair.penalty import Penalised
from fairsieve.learners.fair.thresholds import Thresholds
from fairsieve.table.frames import expand_dates
from fairsieve.table.schema import Schema
from fairsieve.table.target import Target


@dataclass(frozen=True)
class Model:
    schema: Schema
    ensemble: Ensemble
    adjustment: Thresholds | Penalised | None = None
    reading: ReadOptions = field(default_factory=ReadOptions)
    formats: Formats = field(default_factory=dict)
    """The decimal marks and date orders that the training files showed."""
    bands: Bands = field(default_factory=dict)

    @property
    def target(self) -> Target:
        return self.ensemble.pool.target

    def read(self, raw: RawTable) -> Typed:
        """The model's columns, typed. Every route to a prediction starts here."""
        # Settings for the target, or for a dropped column, have nothing to apply to here.
        own = self.reading.for_columns(list(raw.frame.columns), self.schema.names)
        wanted = {*map(name_key, self.schema.names)}
        unused = [
            n for n in (*raw.frame.columns, *own.rename.values()) if name_key(n) not in wanted
        ]
        return clean(raw, own, skip=unused, usual=self.formats)

    def scores(self, typed: pd.DataFrame) -> Floats:
        """For rows that have been read: each class's probability, or the predicted value."""
        frame = expand_dates(self.schema.require(typed))
        return self.adjusted(self.ensemble.scores(frame), frame)

    def adjusted(self, scores: Floats, frame: pd.DataFrame) -> Floats:
        if self.adjustment is None or (positive := self.target.positive) is None:
            return scores
        odds = self.adjustment.adjust(log_odds(scores[:, positive]), frame)
        return two_class_scores(odds, positive)

    def rules(self) -> list[str]:
        return self.ensemble.rules() + (self.adjustment.rules() if self.adjustment else [])

    def predict(self, rows: pd.DataFrame, params: dict[str, Any] | None = None) -> Array:
        """One label or value for each raw row. MLflow calls this."""
        typed = self.read(RawTable(rows.rename(columns=str).infer_objects())).frame
        return self.target.decode(self.target.decide(self.scores(typed)))

    def score_table(self, typed: pd.DataFrame) -> pd.DataFrame:
        """Each row's prediction, and the probability of each class."""
        scores = self.scores(typed)
        table = {"prediction": self.target.decode(self.target.decide(scores))}
        for place, label in enumerate(self.target.classes):
            table[f"probability_{as_text(label)}"] = scores[:, place]
        return pd.DataFrame(table, index=typed.index)

    def example(self) -> pd.DataFrame:
        """A typical row. It is made up, so that no partner's row is published with the model."""
        features = {each.name: each for each in self.ensemble.pool.encoder.features}
        row = {
            column.name: "2020-01-01" if column.kind == "date" else features[column.name].typical
            for column in self.schema.columns
        }
        return pd.DataFrame([row])
