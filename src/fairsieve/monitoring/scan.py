"""One pass over the new files, a batch at a time. It keeps tallies of all rows, and a bounded
sample for the figures that do not add up."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any, Literal

import numpy as np
import pandas as pd

from fairsieve.checks.findings import Finding
from fairsieve.checks.tally import Tally
from fairsieve.errors import InputError, counted, listing
from fairsieve.evaluation.predictions import Predictions
from fairsieve.groups.cells import Cells
from fairsieve.groups.rules import Rule
from fairsieve.io.locations import file_name
from fairsieve.io.spelling import distinct
from fairsieve.model import Model
from fairsieve.model.summary import Names, outputs_of
from fairsieve.monitoring.batch import BatchPreparer, Prepared
from fairsieve.monitoring.settings import CheckSettings
from fairsieve.results import FileRecord, SampleRecord, SourceRecord
from fairsieve.table.examples import Examples
from fairsieve.table.rare import common_values, pool_rare
from fairsieve.table.reading.entries import SourceFile
from fairsieve.table.reading.reader import open_reader
from fairsieve.table.reading.sources import files_by_source, require_few, sha256_of_all
from fairsieve.table.rows import Rows
from fairsieve.table.sentinels import (
    describe_places,
    describe_sentinels,
    find_sentinels,
    value_tally,
)

Subject = Literal["columns", "outputs"]


@dataclass
class Scan:
    """What one pass over the new files has gathered."""

    model: Model
    preparer: BatchPreparer
    most_rows: int
    favourable: str | bool | None
    by_group: dict[Subject, Tally] = field(default_factory=dict)
    by_source: dict[Subject, dict[str, Tally]] = field(default_factory=dict)
    rows: Counter[str] = field(default_factory=Counter)
    """The number of each source's rows, whether or not they could be checked."""
    checked: Counter[str] = field(default_factory=Counter)
    files: dict[str, list[FileRecord]] = field(default_factory=dict)
    alerts: dict[Finding, None] = field(default_factory=dict)
    notes: dict[str, None] = field(default_factory=dict)
    _sample: Rows | None = None

    @property
    def groups(self) -> tuple[Rule, ...]:
        return self.preparer.groups

    @property
    def target(self) -> str:
        return self.preparer.target or self.preparer.names.target or "the target"

    @property
    def protected(self) -> list[str]:
        """The protected columns that some file has."""
        present = self._sample.frame.columns if self._sample else ()
        return [each.name for each in self.preparer.protected if each.name in present]

    def total(self, subject: Subject) -> Tally:
        """Return the tally of the groups, followed by those of the sources in order of name."""
        by_source = self.by_source[subject]
        return self.by_group[subject].followed_by(*(by_source[name] for name in self.sources))

    @property
    def sources(self) -> list[str]:
        return sorted(self.checked)

    def read_file(self, entry: SourceFile) -> None:
        name, rows = file_name(entry.path), Counter[str]()
        with open_reader(entry, self.preparer.parser) as reader:
            for batch in reader.batches():
                self.notes |= dict.fromkeys(f"{name}: {each}." for each in batch.raw.warnings)
                if len(batch.frame):
                    prepared = self.preparer.prepare(batch, reader)
                    rows.update(_counts(prepared.sources))
                    require_few(len(self.rows | rows), "the new rows name")
                    self._add(prepared)
            sha256 = reader.sha256()
        if not rows:
            self.notes[f"{name} has no rows."] = None
        self.rows += rows
        for source, count in rows.items():
            record = FileRecord(path=entry.path, rows=count, sha256=sha256)
            self.files.setdefault(source, []).append(record)

    def _add(self, batch: Prepared) -> None:
        self.alerts |= dict.fromkeys(batch.alerts)
        self.notes |= dict.fromkeys(batch.notes)
        if not (rows := batch.rows):
            return
        model, sources = self.model, rows.meta["source"]
        features = model.sources.without_faults(rows.frame, sources)
        scores = model.scores_of(own := self.preparer.inputs(features), sources)
        predicted = model.decide(scores, own)
        codes, names = distinct(sources)
        self.checked.update(_counts(sources))
        scopes = self._cells(features), Cells.of_levels(codes, len(names))
        watched: dict[Subject, Any] = {"columns": (model.watch.bins, features)}
        if model.summary and model.summary.outputs:
            outputs = outputs_of(model.target, scores, predicted)
            watched["outputs"] = model.summary.outputs.bins, outputs
        for subject, (bins, frame) in watched.items():
            tally, groups = Tally.of(bins, frame, rows.sampling, *scopes), len(self.groups)
            _accumulate(self.by_group, {subject: tally[:groups]})
            each = {name: tally[[groups + place]] for place, name in enumerate(names)}
            _accumulate(self.by_source.setdefault(subject, {}), each)

        wanted = {name for group in self.groups for name in group.columns}
        wanted |= {column.name for column in self.preparer.protected}
        given = {f"score {place}": each for place, each in enumerate(scores.T)}
        kept = Rows(features[sorted(wanted & {*features})], rows.meta)
        both = Rows.concatenate(
            [*filter(None, [self._sample]), kept.with_meta(label=predicted, **given)]
        )
        self._sample = both[np.sort(np.argsort(both.people, kind="stable")[: self.most_rows])]

    def _cells(self, features: pd.DataFrame) -> Cells:
        """Assign the rows to groups. No row is in a group whose columns the file lacks."""
        is_known = np.array([{*group.columns} <= {*features} for group in self.groups])
        rules = [
            group if known else Rule() for group, known in zip(self.groups, is_known, strict=True)
        ]
        cells = Cells.of(features, rules)
        return Cells(cells.of_row, cells.membership & is_known)

    def sample(self) -> Rows:
        assert self._sample is not None
        return self._sample

    def set_aside_sentinels(self) -> None:
        """Blank the outcomes that are sentinels. Those rows' columns and scores are compared."""
        if not (rows := self._sample) or self.model.target.classes:
            return
        outcomes = rows.meta["outcome"]
        is_sentinel = outcomes.isin(find_sentinels(value_tally(outcomes)))
        for (file, unit), own in rows.meta[is_sentinel].groupby(["file", "unit"], observed=True):
            places = describe_places(unit, own["line"].tolist(), str(file))
            phrase = describe_sentinels(own["outcome"].tolist(), self.target, places)
            self.notes[f"Set aside the outcome of {phrase}."] = None
        self._sample = rows.with_meta(outcome=outcomes.mask(is_sentinel))

    def samples(self) -> list[SampleRecord]:
        total = self.checked.total()
        record = SampleRecord(of="monitoring", rows=self.most_rows, total=total)
        return [record] if total > self.most_rows else []

    def usable_groups(self) -> list[Rule]:
        return [group for group in self.groups if {*group.columns} <= {*self.sample().frame}]

    def predicted(self) -> Predictions | None:
        if not (rows := self._sample):
            return None
        outcomes, target = (
            rows.meta["outcome"].to_numpy(),
            self.model.target.favouring(self.favourable),
        )
        known, outcomes = ~np.isnan(outcomes), np.nan_to_num(outcomes)
        examples = Examples(
            self._publishable(rows),
            outcomes.astype(int) if target.classes else outcomes,
            rows.sampling,
        )
        scores = rows.meta.filter(like="score ").to_numpy()
        decisions = rows.meta["label"].to_numpy()
        return Predictions(examples, target, scores, decisions, has_outcome=known)

    def _publishable(self, rows: Rows) -> pd.DataFrame:
        """Pool the protected values that are both new and rare, since the report names each."""
        shown = {
            each.name: [
                *filter(None, each.spellings.values()),
                *common_values(rows.frame[each.name], rows.people),
            ]
            for each in self.preparer.protected
            if each.kind == "text" and each.name in rows.frame
        }
        return pool_rare(rows.frame, shown)

    @property
    def records(self) -> list[SourceRecord]:
        def record(name: str, files: list[FileRecord]) -> SourceRecord:
            unchecked = self.rows[name] - self.checked[name]
            return SourceRecord(
                name=name,
                path=files[0].path,
                files=files,
                sha256=sha256_of_all([file.sha256 for file in files]),
                rows=self.rows[name],
                rows_used=self.checked[name],
                verdict="trusted" if self.checked[name] else "quarantined",
                reason=f"{counted(unchecked, 'row')} could not be checked" if unchecked else "",
            )

        return [record(name, files) for name, files in sorted(self.files.items())]


def _counts(sources: pd.Series) -> dict[str, int]:
    return {str(name): rows for name, rows in sources.value_counts().items() if rows}


def _accumulate(totals: dict[Any, Tally], more: Mapping[Any, Tally]) -> None:
    for key, tally in more.items():
        totals[key] = totals[key] + tally if key in totals else tally


def scan(model: Model, settings: CheckSettings) -> Scan:
    if settings.read:
        model = model.reading_by(settings.read)
    names = model.summary.names if model.summary else Names()
    given = settings.model_dump(include={"source_column", "id_column", "weight_column"})
    given = {key: name for key, name in given.items() if name}
    preparer = BatchPreparer(
        model, replace(names, **given), settings.target, given, settings.protected
    )
    model.target.favouring(settings.favourable)  # Refuses a value that the target lacks.
    found = Scan(model, preparer, settings.sample_rows, settings.favourable)
    entries = [
        each
        for own in files_by_source(settings.sources, bool(settings.source_column))
        for each in own
    ]
    for entry in entries:
        try:
            found.read_file(entry)
        except InputError as error:
            raise InputError(f"{file_name(entry.path)}: {error}") from None
    if not found.rows:
        files = listing([file_name(each.path) for each in entries], 3)
        raise InputError(f"there are no rows in {files}. Ask for them again.")
    found.notes |= dict.fromkeys([*preparer.closing_notes(), *model.sources.doubts(found.sources)])
    if not settings.keep_extremes:
        found.set_aside_sentinels()
    for sample in found.samples():
        note = (
            f"Columns and scores were compared in all {sample.total:,} rows. The other figures "
            f"rest on a random {sample.rows:,}. Raise `sample_rows` to use more."
        )
        found.notes[note] = None
    return found
