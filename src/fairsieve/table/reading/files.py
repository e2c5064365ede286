"""Read one file into typed pieces, a batch at a time, unless an earlier run has."""

import hashlib
import io
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass, field, replace
from functools import partial
from typing import IO, Any

import pandas as pd

from fairsieve.errors import InputError
from fairsieve.groups.parsing import binarised
from fairsieve.io.archives import peek
from fairsieve.io.batches import batches_of
from fairsieve.io.cleaning import Columns, clean, require_one_date_order
from fairsieve.io.conventions import Convention, Formats, combined_formats
from fairsieve.io.locations import CHANGED, file_name, opened
from fairsieve.io.merging import applicable, merge_options
from fairsieve.io.options import ReadOptions
from fairsieve.io.queries import fetch_query
from fairsieve.io.raw import RawTable
from fairsieve.io.spelling import find_column, name_key
from fairsieve.table.frames import joined
from fairsieve.table.reading.entries import SourceFile
from fairsieve.table.settings import TableSettings
from fairsieve.table.storage.cache import Cache
from fairsieve.table.storage.frames import Held, hold, load

READ_BYTES = 1 << 25
"""Of a file, at a time."""
MAX_SOURCES = 5000
_NO_PARTITION = "__HIVE_DEFAULT_PARTITION__"
_UNNAMED = "(no source)"


@dataclass(frozen=True)
class Piece:
    """Rows that were read together, and are of one source."""

    held: Held
    rows: int
    source: str = ""
    """As a source column names it."""


@dataclass(frozen=True)
class Content:
    pieces: list[Piece] = field(default_factory=list)
    fault: str = ""
    """Why the file could not be read, if it could not."""
    quoted: list[str] = field(default_factory=list)
    """The cells that the fault quotes."""
    encoding: str | None = None
    formats: dict[str, tuple[Convention, ...]] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)
    dropped: list[str] = field(default_factory=list)
    scaled: list[str] = field(default_factory=list)

    def failing(self, error: InputError) -> "Content":
        """With this fault, unless it has one already. Only the formats are of any further use."""
        if self.fault:
            return self
        return Content(fault=str(error), quoted=list(map(str, error.cells)), formats=self.formats)


@dataclass(frozen=True)
class File:
    entry: SourceFile
    content: Content
    sha256: str = ""
    conflicts: Sequence[str] = ()
    """Where its own settings overrule those for all files."""

    @property
    def name(self) -> str:
        return file_name(self.entry.path)

    @property
    def fault(self) -> InputError | None:
        fault = self.content.fault
        return InputError(f"{self.name}: {fault}", self.content.quoted) if fault else None

    @property
    def rows(self) -> int:
        return sum(piece.rows for piece in self.content.pieces)

    def frames(self) -> Iterator[pd.DataFrame]:
        return (load(piece.held) for piece in self.content.pieces)

    def whole(self) -> pd.DataFrame:
        return joined(list(self.frames()))


def require_few(sources: int, subject: str) -> None:
    if sources > MAX_SOURCES:
        raise InputError(f"{subject} {sources:,} sources, and the limit is {MAX_SOURCES:,}.")


def read_file(
    entry: SourceFile,
    usual: Formats,
    config: TableSettings,
    cache: Cache,
    by: str | None,
    verbatim: Sequence[str] = (),
) -> File:
    """A file that cannot be read has a fault, since the run goes on without its source. The
    `verbatim` columns stay text, whatever they hold."""
    merged, conflicts = merge_options(config.read, entry.options)
    labels = [config.target, *filter(None, [config.prediction])]
    columns = Columns(
        verbatim=[*filter(None, [config.id_column, config.source_column]), *verbatim],
        skip=config.drop,
        prose=config.text,
        codes=[*config.categorical, *(labels if config.task == "classification" else ())],
        instants=[*filter(None, [config.time_column])],
    )
    reading = _Reading(merged, entry.options, columns, entry.partition, config.target, usual, by)
    try:
        with stream_of(entry) as stream:
            # A small file is read once, and so cannot change between its hash and its rows.
            if stream.seek(0, io.SEEK_END) < 2 * READ_BYTES:
                stream = io.BytesIO(peek(stream, -1))
            build = partial(reading.read, stream, sha256 := sha256_of(stream))
            try:
                content = cache.remembered(Content, (sha256, reading), build)
            except _Unreadable as unreadable:  # It is not remembered, since its cause may pass.
                content = unreadable.content
    except InputError as fault:
        return File(entry, Content().failing(fault))
    return File(entry, content, sha256, conflicts)


class _Unreadable(Exception):
    def __init__(self, content: Content) -> None:
        super().__init__(content.fault)
        self.content = content


def sha256_of(stream: Any) -> str:
    if isinstance(stream, io.BytesIO):  # `file_digest` would make it copy its bytes.
        return hashlib.sha256(stream.getvalue()).hexdigest()
    stream.seek(0)
    return hashlib.file_digest(stream, "sha256").hexdigest()


def stream_of(entry: SourceFile) -> AbstractContextManager[IO[bytes]]:
    if entry.query:
        return nullcontext(io.BytesIO(fetch_query(entry.query, entry.url_variable)))
    return opened(entry.path)


@dataclass(frozen=True)
class _Reading:
    """Every setting that bears on how a file is read."""

    options: ReadOptions
    own: ReadOptions
    columns: Columns
    partition: dict[str, str]
    target: str
    usual: Formats
    source_column: str | None

    def read(self, stream: IO[bytes], sha256: str, folder: str | None) -> Content:
        texts = (*self.columns.verbatim, *self.columns.prose, *self.columns.codes)
        as_written = set(map(name_key, [*texts, *self.options.rename]))
        batches = batches_of(
            stream, self.options, READ_BYTES, lambda name: name_key(name) not in as_written
        )
        content = Content()
        try:
            for raw in batches:
                content = self._extended(content, raw, folder)
        except InputError as fault:
            raise _Unreadable(replace(content.failing(fault), formats={})) from None
        if content.fault:
            raise _Unreadable(content)
        if not isinstance(stream, io.BytesIO) and sha256_of(stream) != sha256:
            raise InputError(CHANGED)
        return content

    def _extended(self, content: Content, raw: RawTable, folder: str | None) -> Content:
        """After a fault, the batches that follow can still show the formats for a second try."""
        raw = with_partition(raw, self.partition)
        options = applicable(self.options, self.own, list(raw.frame.columns))
        # Once a column has shown its own mark or order, those of other files no longer count.
        own = {
            column: conventions
            for column, conventions in content.formats.items()
            if any(each.aspect in ("decimal", "order") for each in conventions)
        }
        usual = {**self.usual, **own}
        try:
            typed = clean(raw, options, self.columns, usual)
            require_one_date_order(content.formats, typed)
            frame = binarised(typed.frame, self.target)
        except InputError as fault:
            return content.failing(fault)
        names = [*raw.frame.columns, *options.rename.values()]
        return replace(
            content,
            pieces=[] if content.fault else [*content.pieces, *self._pieces(frame, folder)],
            encoding=raw.encoding,
            formats=combined_formats([content.formats, typed.formats]),
            notes=[*content.notes, *raw.notes],
            warnings=[*content.warnings, *raw.warnings],
            dropped=[name for name in names if name_key(name) in map(name_key, self.columns.skip)],
            scaled=list(options.scale),
        )

    def _pieces(self, frame: pd.DataFrame, folder: str | None) -> list[Piece]:
        if not self.source_column:
            return [Piece(hold(frame, folder), len(frame))]
        column = find_column(self.source_column, frame.columns, "source_column")
        names = source_names(frame[column])
        require_few(names.nunique(), f"source_column {column!r} names")
        return [
            Piece(hold(_trimmed(rows), folder), len(rows), str(name))
            for name, rows in frame.drop(columns=column).groupby(names)
        ]


def with_partition(raw: RawTable, partition: dict[str, str]) -> RawTable:
    """With the columns that the file's folders stand for."""
    held = set(map(name_key, raw.frame.columns))
    added = {
        name: pd.Series(None if value == _NO_PARTITION else value, raw.frame.index, "str")
        for name, value in partition.items()
        if name_key(name) not in held
    }
    return replace(raw, frame=raw.frame.assign(**added))


def source_names(column: pd.Series) -> pd.Series:
    return column.astype("str").fillna(_UNNAMED)


def _trimmed(frame: pd.DataFrame) -> pd.DataFrame:
    texts = frame.select_dtypes("category").columns
    return frame.assign(**{name: frame[name].cat.remove_unused_categories() for name in texts})
