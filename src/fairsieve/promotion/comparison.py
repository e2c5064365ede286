"""The selected model against the champion, on rows that neither was trained or selected on."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import compress

import numpy as np
import pandas as pd

from fairsieve.arrays import Floats
from fairsieve.errors import InputError
from fairsieve.evaluation.losses import Loss, LossName, loss_for, prediction_losses
from fairsieve.groups.cells import Cells
from fairsieve.groups.means import GroupMeans
from fairsieve.groups.rules import Rule
from fairsieve.io.spelling import value_key
from fairsieve.model import Model
from fairsieve.screening.admission.agree import Agreement
from fairsieve.screening.trusted import TrustedRows
from fairsieve.table.fingerprints import bearing_on, fingerprints, hashes, is_sampled, never_seen
from fairsieve.table.frames import stack
from fairsieve.table.partitions import Partition, RowTable
from fairsieve.table.roles import Roles
from fairsieve.table.rows import Part, Rows
from fairsieve.table.samples import SAMPLE_ROWS
from fairsieve.table.schema import Schema
from fairsieve.training.split import Split

_ROWS_AT_A_TIME = 2_000_000
_MOST_FOR_A_TEST_ROW = 8
"""Fingerprints of other rows that may be held beside each test row that is sampled."""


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
        table = sum(filter(None, given), split.table).as_given()
        # With a reference, most sources may be bad, and the reference has trained the model.
        tested = [] if split.test is trusted.reference else split.test.sources
        return cls(model, groups, agreement.roles, table, tested, split.record.kind == "time")

    def fingerprints(self, schema: Schema) -> Iterator[pd.DataFrame]:
        """Of every row in use, in the columns of this schema, a few sources at a time."""
        names, work = self.table.sources, partial(_fingerprints, roles=self.roles, schema=schema)
        ends = np.cumsum([self.table.by_source[name].count() for name in names])
        for lot in np.unique(lots := ends // _ROWS_AT_A_TIME):
            sources = self.table.of_sources({*compress(names, lots == lot)})
            yield from sources.each_source(work).values()

    def _fair_rows(self, schema: Schema, seen: Iterable[pd.DataFrame], most: int) -> Rows:
        """Test rows that the champion did not see, among about `most` of them."""
        tested = self.table.of_sources(self.tested).count(Part.TEST)
        share = most / max(tested, self.table.count() / _MOST_FOR_A_TEST_ROW)
        roles, names = self.roles, set(self.tested)

        def sampled(source: RowTable) -> tuple[pd.DataFrame, Rows]:
            prints = _fingerprints(source, roles, schema)
            is_chosen = is_sampled(prints, share)
            prints["judges"] = is_chosen & ~prints["seen"] & (source.sources[0] in names)
            ends = np.cumsum([each.counts.sum() for each in source.partitions])[:-1]
            pairs = zip(source.partitions, np.split(prints["judges"].to_numpy(), ends), strict=True)
            rows = [each.rows(np.flatnonzero(each.used())[judges]) for each, judges in pairs]
            return prints[is_chosen], Rows.concatenate(rows)

        in_use = self.table.of_sources(set(self.table.sources))
        prints, rows = zip(*in_use.each_source(sampled).values(), strict=True)
        ours = stack(prints)
        is_fair = never_seen(bearing_on(ours, seen, share), ours, not self.allows_known_people)
        return Rows.concatenate(rows)[is_fair[ours["judges"]]]

    def compare(
        self,
        champion: Model,
        its_fingerprints: Iterable[pd.DataFrame],
        loss: LossName,
        most: int = SAMPLE_ROWS,
    ) -> Comparison:
        if not self.tested:
            raise InputError("under the weights filter, that takes a test file.")
        rows = self._fair_rows(champion.schema, its_fingerprints, most)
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


def _fingerprints(source: RowTable, roles: Roles, schema: Schema) -> pd.DataFrame:
    def of_used(rows: Partition) -> pd.DataFrame:
        frame = rows.frame[used := rows.used()]
        about = frame[roles.target_column], frame.get(roles.id_column)
        return hashes(schema.require(frame), *about).assign(seen=~rows.used(Part.TEST)[used])

    return fingerprints(source.partitions[0].source, list(map(of_used, source.partitions)))
