"""The selected model against the champion, on rows that neither was trained or selected on."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from fairsieve.arrays import Floats
from fairsieve.errors import InputError
from fairsieve.groups.cells import Cells
from fairsieve.groups.rules import Rule
from fairsieve.io.spelling import value_key
from fairsieve.metrics.losses import prediction_losses
from fairsieve.metrics.means import GroupMeans
from fairsieve.model import Model
from fairsieve.steps.agree import Agreement
from fairsieve.steps.screen import TrustedRows
from fairsieve.steps.split import Split
from fairsieve.table.fingerprints import fingerprints, never_seen
from fairsieve.table.roles import Roles
from fairsieve.table.rows import Part, Rows, RowTable
from fairsieve.table.schema import Schema


@dataclass(frozen=True)
class PairedLosses:
    """Each model's loss on the same rows."""

    groups: Sequence[Rule]
    means: GroupMeans
    candidate: Floats
    champion: Floats


@dataclass(frozen=True)
class Candidate:
    model: Model
    groups: Sequence[Rule]
    roles: Roles
    table: RowTable
    """Every row that the run had: the sources', the reference's and the test file's."""
    tested: Sequence[str]
    """The sources among those whose test rows may compare two models."""
    allows_known_people: bool
    """Under a split by time, a person's later rows are new rows, as they are in use."""

    @classmethod
    def of(
        cls,
        model: Model,
        groups: Sequence[Rule],
        split: Split,
        trusted: TrustedRows,
        agreement: Agreement,
    ) -> "Candidate":
        given = [trusted.reference, agreement.test.table if agreement.test else None]
        table = sum(filter(None, given), split.table)
        # With a reference, most sources may be bad, and the reference has trained the model.
        tested = [] if split.test is trusted.reference else split.test.sources
        return cls(model, groups, agreement.roles, table, tested, split.record.kind == "time")

    def _by_source(self) -> dict[str, Rows]:
        return {name: self.table.by_source[name].gather() for name in self.table.sources}

    def fingerprints(self, schema: Schema) -> pd.DataFrame:
        """Of every row in use, in the columns of this schema."""
        parts = [
            fingerprints(
                name,
                schema.require(rows.frame),
                rows.frame[self.roles.target_column],
                rows.frame.get(self.roles.id_column),
            ).assign(seen=~rows.used(Part.TEST))
            for name, rows in self._by_source().items()
        ]
        return pd.concat(parts, ignore_index=True)

    def compare(self, champion: Model, its_fingerprints: pd.DataFrame) -> PairedLosses:
        if not self.tested:
            raise InputError("under the weights filter, that takes a test file.")
        sources, ours = self._by_source(), self.fingerprints(champion.schema)
        is_fair = never_seen(its_fingerprints, ours, by_person=not self.allows_known_people)
        is_fair &= np.concatenate(
            [rows.used(Part.TEST) & (name in self.tested) for name, rows in sources.items()]
        )
        rows = Rows.concatenate(list(sources.values()))[is_fair]
        means = GroupMeans(Cells.of(self.roles.features(rows.frame), self.groups), rows.sampling)
        losses = (self._losses(model, rows.frame) for model in (self.model, champion))
        return PairedLosses(self.groups, means, *losses)

    def _losses(self, model: Model, rows: pd.DataFrame) -> Floats:
        target = self.model.target
        place = {value_key(label): code for code, label in enumerate(target.classes)}
        codes = np.array([place.get(value_key(label), -1) for label in model.target.classes])
        if model.target.task != target.task or (target.classes and codes.max() < 0):
            raise InputError("it predicts another target.")
        if rows.empty:
            return np.empty(0)
        predicted = model.target.decide(model.scores(rows))
        truth = target.encode(rows[self.roles.target_column])
        return prediction_losses(target, truth, codes[predicted] if target.classes else predicted)
