"""The model that ships. It takes raw rows, and reads them as its training files were read."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd

from fairsieve.arrays import Array, Floats, Mask
from fairsieve.errors import require_choice
from fairsieve.groups.bands import Bands
from fairsieve.io.cleaning import Columns, Formats, Typed, clean
from fairsieve.io.dtypes import as_pandas
from fairsieve.io.options import ReadOptions
from fairsieve.io.raw import RawTable
from fairsieve.io.spelling import as_text, name_key
from fairsieve.learners.decision.rule import DecisionRule
from fairsieve.learners.ensemble import Ensemble
from fairsieve.learners.fair.penalty import Adjustment, adjusted
from fairsieve.learners.guard import Guard
from fairsieve.table.frames import expand_dates
from fairsieve.table.schema import Schema
from fairsieve.table.target import Target

OUTPUTS = ("labels", "scores")


@dataclass(frozen=True)
class Model:
    schema: Schema
    ensemble: Ensemble
    adjustment: Adjustment | None = None
    reading: ReadOptions = field(default_factory=ReadOptions)
    formats: Formats = field(default_factory=dict)
    """The decimal marks and date orders that the training files showed."""
    bands: Bands = field(default_factory=dict)
    decision: DecisionRule | None = None
    """Without one, the prediction is the likeliest class."""
    guard: Guard | None = None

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
        prose, codes = (
            [c.name for c in self.schema.columns if c.kind == k] for k in ("prose", "text")
        )
        return clean(raw, own, Columns(skip=unused, prose=prose, codes=codes), self.formats)

    def features(self, typed: pd.DataFrame) -> pd.DataFrame:
        return expand_dates(self.schema.require(typed))

    def scores(self, typed: pd.DataFrame) -> Floats:
        """For rows that have been read: each class's probability, or the predicted value."""
        return self._scores(self.features(typed))

    def _scores(self, features: pd.DataFrame) -> Floats:
        scores = self.ensemble.scores(features)
        if self.guard:
            scores = self.guard.clipped(scores, self.guard.opinions(features))
        return self.adjusted(scores, features)

    def adjusted(self, scores: Floats, features: pd.DataFrame) -> Floats:
        return adjusted(scores, features, self.adjustment, self.target.positive)

    def decide(self, scores: Floats, features: pd.DataFrame) -> Array:
        """Encoded predictions, from the scores that ship."""
        if self.decision is None:
            return self.target.decide(scores)
        selected = self.decision.select(scores[:, self.target.positive], features)
        return self.target.of_selected(selected)

    def certified(self, opinions: Floats, features: pd.DataFrame) -> Mask:
        """Which rows' decisions no K sources could change. They could move a score to that of any
        bag, and no further, so those are the rows on which all bags agree by a margin."""
        low, high = opinions[0], opinions[-1]
        if len(self.target.classes) == 2:
            positive = np.arange(2) == self.target.positive
            least, most = np.where(positive, low, high), np.where(positive, high, low)
            return np.asarray(self.decide(least, features) == self.decide(most, features))
        is_best = np.arange(low.shape[1]) == low.argmax(axis=1)[:, None]
        return np.asarray(low.max(axis=1) > np.where(is_best, 0, high).max(axis=1))

    def rules(self) -> list[str]:
        steps = (self.ensemble, self.guard, self.adjustment, self.decision)
        return [rule for step in steps if step for rule in step.rules()]

    def score_table(self, typed: pd.DataFrame) -> pd.DataFrame:
        """Each row's prediction, and the probability of each class."""
        scores = self._scores(features := self.features(typed))
        table = {"prediction": self.target.decode(self.decide(scores, features))}
        for place, label in enumerate(self.target.classes):
            table[f"probability_{as_text(label)}"] = scores[:, place]
        return pd.DataFrame(table, index=typed.index)

    def predict(self, rows: pd.DataFrame, params: dict[str, Any] | None = None) -> Any:
        """MLflow calls this on raw rows. It gives one label or value for each, or with
        `{"output": "scores"}` the whole `score_table`."""
        output = (params or {}).get("output", OUTPUTS[0])
        require_choice("output", output, OUTPUTS)
        table = self.score_table(self.read(RawTable(as_pandas(rows).rename(columns=str))).frame)
        return table if output == "scores" else table["prediction"].to_numpy()

    def example(self) -> pd.DataFrame:
        """A typical row. It is made up, so that no partner's row is published with the model."""
        encoder = self.ensemble.pool.encoder
        typical: dict[str, object] = {each.name: each.typical for each in encoder.features}
        typical |= {each.name: each.typical for each in encoder.blocks}
        row = {
            column.name: "2020-01-01" if column.kind == "date" else typical[column.name]
            for column in self.schema.columns
        }
        return pd.DataFrame([row])
