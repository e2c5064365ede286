"""The selected model against the champion, on rows that neither was trained or selected on."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from fairsieve.arrays import Floats, Mask
from fairsieve.data.dates import expand_dates
from fairsieve.data.fingerprints import fingerprints, never_seen
from fairsieve.data.frames import stack
from fairsieve.data.schema import Schema
from fairsieve.data.spelling import value_key
from fairsieve.data.splits import Part
from fairsieve.errors import InputError
from fairsieve.groups.cells import Cells
from fairsieve.groups.rules import Rule
from fairsieve.metrics.losses import prediction_losses
from fairsieve.model import Model
from fairsieve.sources.evidence import Roles
from fairsieve.steps.agree import Agreement
from fairsieve.steps.screen import Screened

# No source can have these names.
_TEST, _REFERENCE = "\0test", "\0reference"


@dataclass(frozen=True)
class Table:
    name: str
    rows: pd.DataFrame
    """In the form that a saved model takes."""
    seen: Mask
    may_judge: bool


@dataclass(frozen=True)
class Duel:
    """Each model's loss on the same rows."""

    groups: Sequence[Rule]
    cells: Cells
    candidate: Floats
    champion: Floats


@dataclass(frozen=True)
class Candidate:
    model: Model
    groups: Sequence[Rule]
    roles: Roles
    tables: Sequence[Table]

    @classmethod
    def of(
        cls, model: Model, groups: Sequence[Rule], screened: Screened, agreement: Agreement
    ) -> "Candidate":
        # With a reference, most sources may be bad, and so none of them can judge.
        sources_judge = not agreement.test and screened.reference is None
        tables = [
            Table(
                source.record.name,
                source.frame[agreement.schema.names].assign(**dict(source.dates)),
                source.parts != Part.TEST,
                sources_judge,
            )
            for source in screened.trusted
        ]
        for name, file in ((_TEST, agreement.test), (_REFERENCE, agreement.reference)):
            if file and (name == _TEST or screened.reference):
                rows = agreement.conformed_rows(file)
                tables.append(Table(name, rows, np.full(len(rows), name != _TEST), name == _TEST))
        return cls(model, groups, agreement.roles, tables)

    def fingerprints(self, schema: Schema) -> pd.DataFrame:
        """Of every row, in the columns of this schema."""
        parts = [
            fingerprints(
                table.name,
                schema.require(table.rows),
                table.rows[self.roles.target_column],
                table.rows.get(self.roles.id_column),
            ).assign(seen=table.seen)
            for table in self.tables
        ]
        return pd.concat(parts, ignore_index=True)

    def duel(self, champion: Model, its_fingerprints: pd.DataFrame) -> Duel:
        if not any(table.may_judge for table in self.tables):
            raise InputError("under the weights filter, that takes a test file.")
        is_fair = never_seen(its_fingerprints, self.fingerprints(champion.schema))
        is_fair &= np.concatenate([~table.seen & table.may_judge for table in self.tables])
        rows = stack([self.roles.without_id(table.rows) for table in self.tables])[is_fair]
        cells = Cells.of(expand_dates(rows), self.groups)
        return Duel(
            self.groups, cells, self._losses(self.model, rows), self._losses(champion, rows)
        )

    def _losses(self, model: Model, rows: pd.DataFrame) -> Floats:
        target = self.roles.target
        place = {value_key(label): code for code, label in enumerate(target.classes)}
        codes = np.array([place.get(value_key(label), -1) for label in model.target.classes])
        if model.target.task != target.task or (target.classes and codes.max() < 0):
            raise InputError("it predicts another target.")
        if rows.empty:
            return np.empty(0)
        predicted = model.target.decide(model.scores(rows))
        truth = target.encode(rows[self.roles.target_column])
        return prediction_losses(target, truth, codes[predicted] if target.classes else predicted)
