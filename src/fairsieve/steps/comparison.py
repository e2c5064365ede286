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
from fairsieve.metrics.losses import Loss, LossName, loss_for, prediction_losses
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
class Comparison:
    errors: PairedLosses
    losses: PairedLosses
    loss: Loss
    as_shipped: bool
    """Whether the errors are those of the models' own decisions, or of a cut-off of one half."""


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

    def compare(
        self, champion: Model, its_fingerprints: pd.DataFrame, loss: LossName
    ) -> Comparison:
        if not self.tested:
            raise InputError("under the weights filter, that takes a test file.")
        sources, ours = self._by_source(), self.fingerprints(champion.schema)
        is_fair = never_seen(its_fingerprints, ours, by_person=not self.allows_known_people)
        is_fair &= np.concatenate(
            [rows.used(Part.TEST) & (name in self.tested) for name, rows in sources.items()]
        )
        rows = Rows.concatenate(list(sources.values()))[is_fair]
        means = GroupMeans(Cells.of(self.roles.features(rows.frame), self.groups), rows.sampling)
        models, by_loss = (self.model, champion), loss_for(self.model.target, loss)
        # Away from one half, the error rate mostly shows where each cut-off happened to fall.
        as_shipped = not any(model.decision and model.decision.policy for model in models)
        errors, losses = zip(
            *(self._losses(m, rows.frame, by_loss, as_shipped) for m in models), strict=True
        )
        return Comparison(
            PairedLosses(self.groups, means, *errors),
            PairedLosses(self.groups, means, *losses),
            by_loss,
            as_shipped,
        )

    def _losses(
        self, model: Model, rows: pd.DataFrame, loss: Loss, as_shipped: bool
    ) -> tuple[Floats, Floats]:
        """The errors of its decisions, and the loss of its risks, in the candidate's classes."""
        target = self.model.target
        place = {value_key(label): code for code, label in enumerate(target.classes)}
        codes = np.array([place.get(value_key(label), -1) for label in model.target.classes])
        if model.target.task != target.task or (target.classes and codes.max() < 0):
            raise InputError("it predicts another target.")
        if rows.empty:
            return np.empty(0), np.empty(0)
        risks = model.ensemble.scores(features := model.features(rows))
        predicted = (
            model.decide(model.adjusted(risks, features), features)
            if as_shipped
            else model.target.decide(risks)
        )
        if target.classes:
            predicted, risks = codes[predicted], risks @ (codes[:, None] == np.arange(len(place)))
        truth = target.encode(rows[self.roles.target_column])
        return prediction_losses(target, truth, predicted), loss(truth, risks)
