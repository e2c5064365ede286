"""The selected model beside the champion, on rows that neither was trained or selected on."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import compress

import numpy as np
import pandas as pd

from fairsieve.arrays import Floats
from fairsieve.errors import InputError
from fairsieve.evaluation.comparison import RowLosses
from fairsieve.evaluation.losses import Loss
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
from fairsieve.training.evaluate import Trained
from fairsieve.training.refit import Shipped
from fairsieve.training.split import Split

_ROWS_AT_A_TIME = 2_000_000
_MOST_FOR_A_TEST_ROW = 8
"""Fingerprints of other rows that may be held beside each test row that is sampled."""


@dataclass(frozen=True)
class PairedLosses:
    """The candidate's and the champion's losses on the same rows, and the groups of those rows."""

    groups: Sequence[Rule]
    candidate: RowLosses
    champion: RowLosses


@dataclass(frozen=True)
class Candidate:
    """A run's selected learner, with the rows on which it can be compared with the champion."""

    selected: Trained
    """Its tested fit, which is what the gates judge."""
    shipped: Shipped | None
    """Its fit on all rows, if that is what ships."""
    groups: Sequence[Rule]
    roles: Roles
    table: RowTable
    """Every row that the run had: the sources', the reference's and the test file's."""
    tested: Sequence[str]
    """The sources among those whose test rows may compare two models."""
    allows_known_people: bool
    """Whether a person's later rows count as new, as they do under a split by time."""

    @classmethod
    def of(
        cls,
        selected: Trained,
        shipped: Shipped | None,
        groups: Sequence[Rule],
        split: Split,
        trusted: TrustedRows,
        agreement: Agreement,
    ) -> "Candidate":
        given = [trusted.reference, agreement.test.table if agreement.test else None]
        table = sum(filter(None, given), split.table).as_given()
        # With a reference, most sources may be bad, and the reference has trained the model.
        tested = [] if split.test is trusted.reference else split.test.sources
        is_by_time = split.record.kind == "time"
        return cls(selected, shipped, groups, agreement.roles, table, tested, is_by_time)

    @property
    def model(self) -> Model:
        return self.selected.model

    def fingerprints(self, schema: Schema) -> Iterator[pd.DataFrame]:
        """The hashes of every row in use, in this schema's columns, a few sources at a time."""
        names, work = self.table.sources, partial(_fingerprints, roles=self.roles, schema=schema)
        ends = np.cumsum([self.table.by_source[name].count() for name in names])
        for batch in np.unique(batches := ends // _ROWS_AT_A_TIME):
            sources = self.table.of_sources({*compress(names, batches == batch)})
            yield from sources.each_source(work).values()

    def _unseen_rows(self, schema: Schema, seen: Iterable[pd.DataFrame], most: int) -> Rows:
        """Test rows that the champion did not see, among about `most` of them."""
        tested = self.table.of_sources(self.tested).count(Part.TEST)
        share = most / max(tested, self.table.count() / _MOST_FOR_A_TEST_ROW)
        roles, names = self.roles, set(self.tested)

        def sampled(source: RowTable) -> tuple[pd.DataFrame, Rows]:
            prints = _fingerprints(source, roles, schema)
            is_chosen = is_sampled(prints, share)
            prints["is_compared"] = is_chosen & ~prints["seen"] & (source.sources[0] in names)
            ends = np.cumsum([each.counts.sum() for each in source.partitions])[:-1]
            by_partition = np.split(prints["is_compared"].to_numpy(), ends)
            pairs = zip(source.partitions, by_partition, strict=True)
            rows = [each.rows(np.flatnonzero(each.used())[chosen]) for each, chosen in pairs]
            return prints[is_chosen], Rows.concatenate(rows)

        in_use = self.table.of_sources(set(self.table.sources))
        prints, rows = zip(*in_use.each_source(sampled).values(), strict=True)
        ours = stack(prints)
        is_unseen = never_seen(bearing_on(ours, seen, share), ours, not self.allows_known_people)
        return Rows.concatenate(rows)[is_unseen[ours["is_compared"]]]

    def paired_losses(
        self,
        champion: Model,
        its_fingerprints: Iterable[pd.DataFrame],
        loss: Loss,
        most: int = SAMPLE_ROWS,
    ) -> PairedLosses:
        """Both models' losses on the test rows that the champion has not seen."""
        if not self.tested:
            raise InputError("under the weights filter, that takes a test file.")
        rows = self._unseen_rows(champion.schema, its_fingerprints, most)
        means = GroupMeans(Cells.of(self.roles.features(rows.frame), self.groups), rows.sampling)
        ours, theirs = (self._losses(model, rows, loss) for model in (self.model, champion))
        return PairedLosses(self.groups, RowLosses(ours, means), RowLosses(theirs, means))

    def _losses(self, model: Model, rows: Rows, loss: Loss) -> Floats:
        """The loss of a model's scores on each row, with its classes matched to the candidate's."""
        target = self.model.target
        ours, theirs = (list(map(value_key, each.classes)) for each in (target, model.target))
        is_same_class = np.array([[its == own for own in ours] for its in theirs])
        if model.target.task != target.task or (target.classes and not is_same_class.any()):
            raise InputError("it predicts another target.")
        if not rows:
            return np.empty(0)
        scores = model.scores(rows.frame, rows.meta["source"])
        truth = target.encode(rows.frame[self.roles.target_column])
        return loss(truth, scores @ is_same_class if target.classes else scores)


def _fingerprints(source: RowTable, roles: Roles, schema: Schema) -> pd.DataFrame:
    def of_used(rows: Partition) -> pd.DataFrame:
        frame = rows.frame[used := rows.used()]
        about = frame[roles.target_column], frame.get(roles.id_column)
        return hashes(schema.require(frame), *about).assign(seen=~rows.used(Part.TEST)[used])

    return fingerprints(source.partitions[0].source, list(map(of_used, source.partitions)))
