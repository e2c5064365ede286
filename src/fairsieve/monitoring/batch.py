"""From a batch of a new file to the rows that can be checked, and what kept any from that."""

from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from fairsieve.arrays import Floats, Keys
from fairsieve.checks.findings import Finding
from fairsieve.errors import InputError, counted, listing, such_as, suggestion
from fairsieve.groups.parsing import binarised, column_of
from fairsieve.groups.rules import Rule
from fairsieve.io.cleaning import Columns, clean
from fairsieve.io.locations import file_name
from fairsieve.io.numbers import numbers_of
from fairsieve.io.raw import place_of
from fairsieve.io.recoding import for_columns
from fairsieve.io.spelling import (
    as_text,
    distinct,
    find_column,
    is_date_column,
    is_number_column,
    name_key,
    repeated,
    value_key,
)
from fairsieve.model import Model
from fairsieve.model.sources import given_columns
from fairsieve.model.summary import Names
from fairsieve.monitoring.settings import CheckSettings
from fairsieve.table.frames import expand_dates
from fairsieve.table.hashing import person_keys, row_hashes, salt
from fairsieve.table.parsing.base import Batch
from fairsieve.table.parsing.known import SchemaParser
from fairsieve.table.rare import common_values, quotable
from fairsieve.table.reading.reader import Reader
from fairsieve.table.reading.sources import source_names
from fairsieve.table.reconcile import weight_fault
from fairsieve.table.roles import listed_columns
from fairsieve.table.rows import Rows
from fairsieve.table.schema import Column, Conformed, Schema

_EXAMPLES, _LARGEST_INCIDENT = 3, 50


@dataclass(frozen=True)
class Prepared:
    """The rows of a batch that can be checked, and what kept any from that."""

    sources: pd.Series
    """The source of every row, whether or not it can be checked."""
    rows: Rows | None
    """The features, and each row's `source`, `person`, `weight` and encoded `outcome`, and its
    place: the `file`, and the `line` in that file's `unit`, such as lines or rows."""
    alerts: Sequence[Finding] = ()
    notes: Sequence[str] = ()


def _names_by_key(batch: Batch) -> dict[str, str]:
    """The names that a batch's columns have in the file, or get by `rename`."""
    return {name_key(n): n for n in (*batch.raw.frame.columns, *batch.options.rename.values())}


def _with_others(
    batch: Batch, others: Mapping[str, Column], protected: Sequence[str], decimal: str | None
) -> pd.DataFrame:
    """Add the source, ID, weight, target and further protected columns, typed as in a run."""
    raw, options = batch.raw, batch.options
    names = [*(each.name for each in others.values()), *protected]
    update = {
        "rename": for_columns(options.rename, raw.frame.columns),
        "values": for_columns(options.values, names),
        "scale": for_columns(options.scale, names),
        "decimal": decimal or options.decimal,
    }
    own = options.model_copy(update=update)
    present = (*raw.frame.columns, *own.rename.values())
    columns = Columns(
        verbatim=[each.name for role, each in others.items() if role in ("source", "id")],
        skip=[name for name in present if name_key(name) not in map(name_key, names)],
        codes=[each.name for each in others.values() if each.kind == "text"],
    )
    return batch.frame.assign(**{str(n): v for n, v in clean(raw, own, columns).frame.items()})


def _by_incident(keys: Keys, sources: pd.Series, days: Floats) -> Keys:
    """The rows' keys, shared by a few rows of one source that have the same time to the second.
    Those are of one incident, while many such rows have the time of an export."""
    seconds = np.round(np.nan_to_num(days) * 86_400)
    if not (is_exact := seconds % 60 != 0).any():
        return keys
    moments = row_hashes(pd.DataFrame({"source": sources.to_numpy(), "time": seconds.astype(int)}))
    _, places, counts = np.unique(moments, return_inverse=True, return_counts=True)
    return np.where(is_exact & (counts[places] <= _LARGEST_INCIDENT), moments, keys)


@dataclass
class BatchPreparer:
    """Prepares every batch of one check, and counts what its closing notes report."""

    model: Model
    names: Names
    given_target: str | None
    required: Mapping[str, str]
    """The columns that the user named, by their setting. The model's own may be absent."""
    settings: CheckSettings
    _time: Column | None = None
    """A time column that only the user named, as the first batch showed it."""
    _bad_cells: dict[tuple[str, str], Finding] = field(default_factory=dict)
    _added: dict[str, Column] = field(default_factory=dict)
    """The protected columns that only the user named, as the first batch showed them."""
    _rows_read: int = 0
    _weightless: int = 0
    _has_target: bool = False
    _columns_seen: dict[str, None] = field(default_factory=dict)
    _unknown: dict[str, Counter[str]] = field(default_factory=lambda: defaultdict(Counter))
    _unknown_rows: Counter[str] = field(default_factory=Counter)

    @property
    def groups(self) -> tuple[Rule, ...]:
        return (self.model.summary or self.model.ensemble.pool).groups

    @cached_property
    def target(self) -> str | None:
        """The target to check. Its column's name is enough if the model's was a rule on it."""
        given, own = self.given_target, self.names.target
        return (
            own if given and own and name_key(column_of(own, [given])) == name_key(given) else given
        )

    @property
    def protected(self) -> list[Column]:
        return [*self.names.protected, *self._added.values()]

    @property
    def time(self) -> Column | None:
        given, own = self.settings.time_column, self.names.time
        return own if not given or (own and name_key(own.name) == name_key(given)) else self._time

    def inputs(self, features: pd.DataFrame) -> pd.DataFrame:
        """Return the features without the protected columns that the model does not read."""
        hidden = {each.name for each in self.protected} - {*self.model.schema.names}
        return features.drop(columns=list(hidden), errors="ignore")

    @cached_property
    def parser(self) -> SchemaParser:
        """The model's parser, which here also reads the time and the protected columns."""
        columns = (*self.model.schema.columns, *self.names.protected, *filter(None, [self.time]))
        return replace(self.model.parser, schema=Schema(columns))

    def prepare(self, batch: Batch, reader: Reader[SchemaParser]) -> Prepared:
        raw, options, entry = batch.raw, batch.options, reader.file
        file, names, model = file_name(entry.path), self.names, self.model
        keys = _names_by_key(batch)
        self._columns_seen |= dict.fromkeys(keys.values())
        for setting, name in self.required.items():
            if name_key(name) not in keys:
                hint = suggestion(name, keys.values())
                raise InputError(f"{setting}: there is no column {name!r}. {hint}")
        others = self._other_columns(keys)
        added = self._more_protected(keys)
        batch = self._without_bad_cells(batch, reader, others)
        typed, times = self._typed(batch, reader, others, added, keys)
        for name in (each for each in added if each not in self._added):
            self._added[name] = Column(name, "number" if is_number_column(typed[name]) else "text")
        protected = Schema(tuple(each for each in self.protected if name_key(each.name) in keys))

        def column(role: str) -> pd.Series | None:
            own = Schema((others[role],)) if role in others else None
            return own.require(typed).iloc[:, 0] if own else None

        sources = column("source")
        if sources is None:
            sources = pd.Series(repeated(entry.name, len(raw.frame)), raw.frame.index)
        sources = source_names(sources).astype("category")
        read = *model.schema.columns, *protected.columns, *others.values(), self.time
        used = [*(each.name for each in read if each), column_of(names.target, keys)]
        dropped = listed_columns(self.settings.drop, keys.values())
        known = set(map(name_key, [*used, *options.rename, *dropped]))
        extra = [name for key, name in keys.items() if key not in known]
        notes = [f"The model does not use {listing(extra)}."] if extra else []
        conformed = model.schema.conform(typed)
        if not model.schema.fits(conformed):
            misfits = self._misfits(conformed, column("id"), file, extra)
            return Prepared(sources, None, misfits, notes)

        features = expand_dates(conformed.frame)
        features = features.assign(**{str(n): v for n, v in protected.require(typed).items()})
        weights = column("weight")
        if weights is not None and (fault := weight_fault(weights)):
            raise InputError(f"{fault}.")
        places = np.arange(self._rows_read, self._rows_read + len(features), dtype=np.uint64)
        self._rows_read += len(features)
        places ^= salt("position")
        if np.ndim(times) and self.time and self.time.kind == "date":
            places = _by_incident(places, sources, np.asarray(times))
        meta = {
            "source": sources,
            "file": repeated(file, len(features)),
            "unit": repeated(str(features.index.name or "row"), len(features)),
            "line": features.index,
            "person": person_keys(column("id"), places, 0),
            "time": times,
            "weight": 1.0 if weights is None else weights,
            "outcome": self._outcomes(typed) if "target" in others else np.nan,
        }
        rows = Rows(features, pd.DataFrame(meta, features.index))
        self._count_unknown(conformed.frame, rows.people)
        counts = rows.sampling.weights > 0
        self._weightless += int(np.sum(~counts))
        return Prepared(
            sources, rows[counts], notes=[*notes, *self._about_absent(others, keys, file)]
        )

    def outcomes_of(self, batch: Batch, reader: Reader[SchemaParser]) -> pd.DataFrame:
        """Return the `person`, `time` and `outcome` of each row of a file of outcomes."""
        keys = _names_by_key(batch)
        others = self._other_columns(keys)
        for role, name in (("id", self.names.id_column), ("target", self.target)):
            if role not in others:
                raise InputError(f"it has no column {name!r}. {suggestion(name, keys.values())}")
        typed, times = self._typed(batch, reader, others, [], keys, needs_time=False)
        ids = Schema((others["id"],)).require(typed).iloc[:, 0]
        people = person_keys(ids, np.zeros(len(ids), np.uint64), 0)
        return pd.DataFrame({"person": people, "time": times, "outcome": self._outcomes(typed)})

    def _typed(
        self,
        batch: Batch,
        reader: Reader[SchemaParser],
        others: Mapping[str, Column],
        added: Sequence[str],
        present: Mapping[str, str],
        needs_time: bool = True,
    ) -> tuple[pd.DataFrame, Floats | float]:
        """Return the batch with the other columns typed too, and its rows' times."""
        name = self.settings.time_column or (self.time.name if self.time else "")
        if self.settings.time_column and needs_time:
            find_column(name, present.values(), "time_column")
        is_parsed = name_key(name) in map(name_key, reader.parser.schema.names)
        own = present.get(name_key(name)) if name else None
        added = [*added, own] if own and not is_parsed else added
        typed = _with_others(batch, others, added, reader.parser.evidence.only_shown("", "."))
        if not own:
            return typed, np.nan
        values = typed[find_column(own, typed.columns, "time_column")]
        if not self.time and values.notna().any():
            self._time = Column(own, "date" if is_date_column(values) else "number")
        return typed, numbers_of(self.time.conform(values)) if self.time else np.nan

    def _without_bad_cells(
        self, batch: Batch, reader: Reader[SchemaParser], others: Mapping[str, Column]
    ) -> Batch:
        """Return the batch with its unreadable cells missing, in the columns where most can be
        read. The cells are counted."""
        file, blanked = file_name(reader.file.path), {}
        ids = given_columns(batch).get(name_key(others["id"].name)) if "id" in others else None
        columns = {each.name: each for each in reader.parser.schema.columns}
        for given, column in for_columns(columns, batch.frame.columns).items():
            values, name = batch.frame[given], column.name
            if column.kind not in ("number", "date") or values.dtype != "str":
                continue
            readable, is_bad = column.readable(values)
            if 0 < is_bad.sum() < values.count() / 2:
                blanked[given], shown = readable, quotable(values, ids)
                examples = [each for each in values[is_bad].unique()[:_EXAMPLES] if each in shown]
                facts: dict[str, Any] = {
                    "file": file,
                    "place": place_of(values[is_bad]),
                    "examples": examples,
                    "is_input": name in self.model.schema.names,
                    "count": 0,
                }
                if earlier := self._bad_cells.get((file, name)):
                    facts = dict(earlier.facts)
                facts["count"] += int(is_bad.sum())
                self._bad_cells[file, name] = Finding("unreadable", name, facts, test="cells")
        return batch._replace(frame=batch.frame.assign(**blanked))

    def bad_cells(self) -> list[Finding]:
        return list(self._bad_cells.values())

    def _other_columns(self, present: Mapping[str, str]) -> dict[str, Column]:
        """Return the columns that the file has and the model does not read, by their role."""
        names, target = self.names, self.target and column_of(self.target, present.values())
        are_codes = target == self.target and any(
            isinstance(c, str) for c in self.model.target.classes
        )
        roles = {
            "source": names.source_column and Column(names.source_column, "text"),
            "id": names.id_column and Column(names.id_column, "text"),
            "weight": names.weight_column and Column(names.weight_column, "number"),
            "target": target and Column(target, "text" if are_codes else "number"),
        }
        return {role: c for role, c in roles.items() if c and name_key(c.name) in present}

    def _more_protected(self, present: Mapping[str, str]) -> list[str]:
        """Return the protected columns that the user named and the model does not read already."""
        known = {name_key(each.name): each for each in self.model.schema.columns}
        names = [
            find_column(name, present.values(), "protected")
            for name in listed_columns(self.settings.protected, present.values())
            if name_key(name) not in map(name_key, self.model.protected)
        ]
        self._added |= {c.name: c for name in names if (c := known.get(name_key(name)))}
        spelled = {name_key(name): name for name in self._added}
        return [spelled.get(name_key(n), n) for n in names if name_key(n) not in known]

    def _about_absent(
        self, others: Mapping[str, Column], present: Mapping[str, str], file: str
    ) -> list[str]:
        absent = [
            (n, "no fairness figures") for n in self.model.protected if name_key(n) not in present
        ]
        if self.time and name_key(self.time.name) not in present:
            absent.append((self.time.name, "no periods"))
        if (weights := self.names.weight_column) and "weight" not in others:
            absent.append((weights, "rows of equal weight, unlike the training rows"))
        if self.target and not self.settings.outcomes and "target" not in others:
            absent.append((self.target, "no outcomes"))
        return [f"{file} lacks {name!r}, and so gives {result}." for name, result in absent]

    def _misfits(
        self, conformed: Conformed, ids: pd.Series | None, file: str, extra: Sequence[str]
    ) -> list[Finding]:
        names = self.model.schema.names
        if conformed.frame.columns.empty:
            raise InputError(
                f"it has none of the model's columns, {listing(names)}. Check the file."
            )
        found = [
            Finding("missing column", name, {"file": file, "extra": extra})
            for name in names
            if name not in conformed.frame
        ]
        for name, fault in conformed.faults.items():
            error = fault.redacted(quotable(conformed.frame[name], ids))
            found.append(Finding("unreadable", name, {"file": file, "error": error}))
        return found

    def _outcomes(self, typed: pd.DataFrame) -> Floats:
        """Return each row's encoded outcome, or NaN where it has none."""
        self._has_target, text, classes = True, str(self.target), self.model.target.classes
        name = column_of(text, typed.columns)
        column = Column(name, "number")
        if any(isinstance(each, str) for each in classes):
            column = Column(name, "text", {value_key(each): as_text(each) for each in classes})
        has_any = Schema((Column(name, "text"),)).require(typed)[name].notna().any()
        values = Schema((column,)).require(binarised(typed, text) if has_any else typed)[name]
        if not classes:
            return values.to_numpy(float)
        codes = self.model.target.encode(values.astype(object))
        if (is_odd := (codes < 0) & values.notna().to_numpy()).any():
            raise InputError(
                f"{name!r} has {listing(map(as_text, values[is_odd].unique()), 4)}, where the "
                f"model knows {listing(map(as_text, classes))}. Map them with `values`, or give a "
                "rule as the target, such as `stage > 0`.",
                cells=map(as_text, values[is_odd].unique()[:4]),
            )
        return np.where(codes < 0, np.nan, codes)

    def _count_unknown(self, frame: pd.DataFrame, people: Keys) -> None:
        for column in self.model.schema.columns:
            if column.kind == "text":
                codes, found = distinct(frame[column.name])
                counts, known = np.bincount(codes + 1)[1:], {*column.spellings.values()}
                new = {v: int(n) for v, n in zip(found, counts, strict=False) if v not in known}
                self._unknown_rows[column.name] += sum(new.values())
                shown = common_values(frame[column.name], people) if new else []
                quoted = Counter({value: new[value] for value in shown if value in new})
                commonest = (self._unknown[column.name] + quoted).most_common(_EXAMPLES)
                self._unknown[column.name] = Counter(dict(commonest))

    def closing_notes(self) -> list[str]:
        if self.target and self._rows_read and not self._has_target:
            name = column_of(self.target, self._columns_seen)
            hint = suggestion(name, self._columns_seen)
            raise InputError(f"target: no file has a column {name!r}. {hint}")
        notes = [
            f"In {counted(rows, 'row')}, {name!r} has a value that the model does not know"
            f"{such_as(list(self._unknown[name]))}. It treats those as rare values."
            for name, rows in (+self._unknown_rows).items()
        ]
        if self._weightless:
            notes.append(f"Set aside {counted(self._weightless, 'row')} without a weight above 0.")
        return notes
