"""One pass over the new files, a batch at a time. It keeps tallies of all rows, and a bounded
sample for the figures that do not add up."""

import time
from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import chain
from typing import Any, Literal

import numpy as np
import pandas as pd

from fairsieve.arrays import Floats, Indices, Mask
from fairsieve.checks.findings import Finding
from fairsieve.checks.tally import Tally
from fairsieve.errors import InputError, counted, errors_in, listing
from fairsieve.evaluation.predictions import Predictions
from fairsieve.groups.cells import Cells
from fairsieve.groups.rules import Rule
from fairsieve.io.locations import file_name
from fairsieve.io.spelling import distinct, find_column, name_key
from fairsieve.model import Model
from fairsieve.model.summary import PREDICTION, SCORE, Names, outputs_of
from fairsieve.monitoring.batch import BatchPreparer, Prepared
from fairsieve.monitoring.late_outcomes import with_late_outcomes
from fairsieve.monitoring.periods import Periods, Stretch
from fairsieve.monitoring.settings import CheckSettings
from fairsieve.results import FileRecord, SampleRecord, SourceRecord
from fairsieve.table.examples import Examples
from fairsieve.table.rare import common_values, pool_rare
from fairsieve.table.reading.entries import SourceFile
from fairsieve.table.reading.reader import open_reader
from fairsieve.table.reading.sources import files_by_source, require_few, sha256_of_all
from fairsieve.table.roles import listed_columns
from fairsieve.table.rows import Rows
from fairsieve.table.sentinels import (
    describe_places,
    describe_sentinels,
    find_sentinels,
    value_tally,
)

Subject = Literal["columns", "outputs"]

_MOST_CELLS, _FEWEST_SAMPLED, _TEXT = 15_000_000, 20_000, 50
"""The most numbers that the sample may hold. A text counts as so many."""
_NOBODY_LEFT_OUT = np.uint64(2**64 - 1)
_DAY = 86_400


@dataclass
class Scan:
    """What one pass over the new files has gathered."""

    model: Model
    preparer: BatchPreparer
    settings: CheckSettings
    by_group: dict[Subject, Tally] = field(default_factory=dict)
    by_source: dict[Subject, dict[str, Tally]] = field(default_factory=dict)
    rows: Counter[str] = field(default_factory=Counter)
    """The number of each source's rows, whether or not they could be checked."""
    checked: Counter[str] = field(default_factory=Counter)
    files: dict[str, list[FileRecord]] = field(default_factory=dict)
    alerts: dict[Finding, None] = field(default_factory=dict)
    notes: dict[str, None] = field(default_factory=dict)
    _sample: Rows | None = None
    _parts: list[Rows] = field(default_factory=list)
    _last_person: np.uint64 = _NOBODY_LEFT_OUT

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

    @cached_property
    def most_rows(self) -> int:
        """The size of the sample. It holds every column, so a wide table gets a smaller one."""
        widths = (
            each.length or (_TEXT if each.kind == "prose" else 1)
            for each in self.model.schema.columns
        )
        return min(self.settings.sample_rows, max(_MOST_CELLS // sum(widths), _FEWEST_SAMPLED))

    @cached_property
    def ignored(self) -> list[str]:
        names, settings = self.model.schema.names, self.settings
        choices = [*names, SCORE, PREDICTION]
        given = [find_column(n, choices, "ignore") for n in listed_columns(settings.ignore, names)]
        dropped = set(map(name_key, listed_columns(settings.drop, names)))
        return list(dict.fromkeys([*given, *(n for n in names if name_key(n) in dropped)]))

    def note(self, *notes: str) -> None:
        self.notes |= dict.fromkeys(notes)

    @cached_property
    def source_codes(self) -> Indices:
        """The position of each sampled row's source among the `sources`."""
        codes, names = distinct(self.sample().meta["source"])
        return np.asarray(pd.Index(self.sources).get_indexer(pd.Index(names))[codes])

    @cached_property
    def periods(self) -> Periods:
        times, column = self.sample().times.copy(), self.preparer.time
        if are_dates := bool(column and column.kind == "date"):
            times = np.floor(times)
            if count := int((is_future := times > time.time() / _DAY + 1).sum()):
                note = f"The time of {counted(count, 'row')} lies in the future."
                if count < len(times) / 2:
                    times[is_future], note = np.nan, f"{note} They count as having none."
                self.note(note)
        elif self.settings.period:
            self.note("period was not used: it needs a time column of dates.")
        if 0 < (count := int(np.isnan(self.sample().times).sum())) < len(times):
            self.note(f"{counted(count, 'row')} without a time are checked, and lie in no period.")
        return Periods.of(times, are_dates, self.settings.period)

    def watched(self, subject: Subject) -> pd.DataFrame:
        """The sample's columns, or the model's outputs for it."""
        return self.sample().frame if subject == "columns" else self._outputs

    @cached_property
    def _outputs(self) -> pd.DataFrame:
        rows = self.sample()
        return outputs_of(self.model.target, self.scores_of(rows), rows.meta["label"].to_numpy())

    @staticmethod
    def scores_of(rows: Rows) -> Floats:
        return rows.meta.filter(like="score ").to_numpy()

    def rows_of(self, rule: Rule | None, source: str | None) -> Mask:
        """Which of the sampled rows lie in a group, or in a source."""
        if source:
            return np.asarray(self.source_codes == self.sources.index(source))
        return (rule or Rule()).holds(self.sample().frame)

    @property
    def throughout(self) -> Stretch:
        """The stretch of all sampled rows."""
        return Stretch(np.ones(len(self.sample()), bool))

    def placed(
        self,
        finding: Finding,
        stretch: Stretch,
        source: str | None = None,
        names_the_only_source: bool = True,
    ) -> Finding:
        """The finding with its source, its sampled rows, and when it began and ended."""
        since, until = (t if t is None else self.periods.in_words(t) for t in stretch[1:])
        known = self.model.summary.sources if self.model.summary else ()
        is_only_source = len(self.sources) == 1 < len(known) and self.sources[0] in known
        if names_the_only_source and is_only_source:
            source = self.sources[0]
        facts = {**finding.facts, "rows": stretch.rows, "since": since, "until": until}
        return replace(finding, source=source, facts=facts)

    def total(self, subject: Subject) -> Tally:
        """Return the tally of the groups, followed by those of the sources in order of name."""
        by_source = self.by_source[subject]
        return self.by_group[subject].followed_by(*(by_source[name] for name in self.sources))

    @property
    def sources(self) -> list[str]:
        return sorted(self.checked)

    def read_file(self, entry: SourceFile) -> None:
        name, rows = file_name(entry.path), Counter[str]()
        as_in_training = self.model.as_in_training(entry, entry.name or "")
        with open_reader(as_in_training, self.preparer.parser) as reader:
            for batch in reader.batches():
                self.note(*(f"{name}: {each}." for each in batch.raw.warnings))
                if len(batch.frame):
                    prepared = self.preparer.prepare(batch, reader)
                    rows.update(_counts(prepared.sources))
                    require_few(len(self.rows | rows), "the new rows name")
                    self._add(prepared)
            sha256 = reader.sha256()
        if not rows:
            self.note(f"{name} has no rows.")
        self.rows += rows
        for source, count in rows.items():
            record = FileRecord(path=entry.path, rows=count, sha256=sha256)
            self.files.setdefault(source, []).append(record)

    def _add(self, batch: Prepared) -> None:
        self.alerts |= dict.fromkeys(batch.alerts)
        self.note(*batch.notes)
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

        given = {f"score {place}": each for place, each in enumerate(scores.T)}
        kept = Rows(features, rows.meta).with_meta(label=predicted, **given)
        self._parts.append(kept[kept.people <= self._last_person])
        if sum(map(len, self._parts)) > 1.5 * self.most_rows:
            self.draw_sample()

    def draw_sample(self) -> None:
        """Keep the rows of the people with the lowest keys."""
        if not self._parts:
            return
        rows = Rows.concatenate(self._parts)
        if len(rows) > self.most_rows:
            rows = rows[np.sort(np.argsort(rows.people, kind="stable")[: self.most_rows])]
            self._last_person = rows.people.max()
        self._sample, self._parts = rows, [rows]

    def join_outcomes(self) -> None:
        if self._sample and self.settings.outcomes:
            arguments = self.settings.outcomes, self.preparer, bool(self.samples())
            self._sample, notes = with_late_outcomes(self._sample, *arguments)
            self.note(*notes)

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
            self.note(f"Set aside the outcome of {phrase}.")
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
        outcomes = rows.meta["outcome"].to_numpy()
        target = self.model.target.favouring(self.settings.favourable)
        known, outcomes = ~np.isnan(outcomes), np.nan_to_num(outcomes)
        wanted = {*self.protected, *(name for group in self.groups for name in group.columns)}
        examples = Examples(
            self._publishable(rows)[sorted(wanted & {*rows.frame})],
            outcomes.astype(int) if target.classes else outcomes,
            rows.sampling,
        )
        scores = self.scores_of(rows)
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
    target = settings.target or (names.target if settings.outcomes else None)
    if settings.outcomes and not (target and given.get("id_column", names.id_column)):
        raise InputError("outcomes are joined by an ID. Name --id-column, and the --target.")
    preparer = BatchPreparer(model, replace(names, **given), target, given, settings)
    model.target.favouring(settings.favourable)  # Refuses a value that the target lacks.
    found = Scan(model, preparer, settings)
    if found.ignored:
        found.note(f"These raise no alert, since they are ignored: {listing(found.ignored, 50)}.")
    entries = list(chain(*files_by_source(settings.sources, bool(settings.source_column))))
    for entry in entries:
        with errors_in(file_name(entry.path)):
            found.read_file(entry)
    if not found.rows:
        files = listing([file_name(each.path) for each in entries], 3)
        raise InputError(f"there are no rows in {files}. Ask for them again.")
    found.draw_sample()
    found.join_outcomes()
    found.alerts |= dict.fromkeys(preparer.bad_cells())
    found.note(*preparer.closing_notes(), *model.sources.doubts(found.sources))
    if not settings.keep_extremes:
        found.set_aside_sentinels()
    for sample in found.samples():
        found.note(
            f"Columns and scores were compared in all {sample.total:,} rows. The other figures "
            f"rest on a random {sample.rows:,}. Raise `sample_rows` to use more."
        )
    return found
