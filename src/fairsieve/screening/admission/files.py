"""Read one file into typed pieces, a batch at a time, unless an earlier run has."""

import io
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from functools import partial

import pandas as pd

from fairsieve.errors import InputError
from fairsieve.groups.parsing import binarised
from fairsieve.io.archives import peek
from fairsieve.io.cleaning import Columns
from fairsieve.io.conventions import Convention, Formats
from fairsieve.io.locations import CHANGED, file_name
from fairsieve.io.merging import merge_options
from fairsieve.io.spelling import find_column, name_key
from fairsieve.table.frames import joined
from fairsieve.table.parsing.inferring import InferringParser
from fairsieve.table.reading.entries import SourceFile
from fairsieve.table.reading.reader import Reader, open_reader
from fairsieve.table.reading.sources import require_few, source_names
from fairsieve.table.settings import TableSettings
from fairsieve.table.storage.cache import Cache
from fairsieve.table.storage.frames import Held, hold, load

READ_BYTES = 1 << 25
"""The size of a run's batches."""


@dataclass(frozen=True)
class Piece:
    """Rows that were read together, and are of one source."""

    held: Held
    rows: int
    source: str = ""
    """The source's name in the source column, if there is one."""


@dataclass(frozen=True)
class Content:
    """The rows of a file and what reading it showed, in the form that the cache keeps."""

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

    @classmethod
    def of_fault(cls, error: InputError, formats: Formats) -> "Content":
        return cls(fault=str(error), quoted=list(map(str, error.cells)), formats=dict(formats))


@dataclass(frozen=True)
class File:
    """One file of a source, as it was read."""

    entry: SourceFile
    content: Content
    sha256: str = ""
    conflicts: Sequence[str] = ()
    """Notes on where its own settings overrule those for all files."""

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


def read_file(
    entry: SourceFile,
    usual: Formats,
    config: TableSettings,
    cache: Cache,
    source_column: str | None,
    verbatim: Sequence[str] = (),
) -> File:
    """Read a file. One that cannot be read gets a fault, since the run goes on without its source.
    The `verbatim` columns stay text, whatever they hold."""
    labels = [config.target, *filter(None, [config.prediction])]
    columns = Columns(
        verbatim=[*filter(None, [config.id_column, config.source_column]), *verbatim],
        skip=config.drop,
        prose=config.text,
        codes=[*config.categorical, *(labels if config.task == "classification" else ())],
        instants=[*filter(None, [config.time_column])],
    )
    try:
        with open_reader(entry, InferringParser(config.read, columns, usual)) as reader:
            # A small file is read once, and so cannot change between its hash and its rows.
            if reader.stream.seek(0, io.SEEK_END) < 2 * READ_BYTES:
                reader.stream = io.BytesIO(peek(reader.stream, -1))
            sha256 = reader.sha256()
            inputs = sha256, reader.parser, entry.partition, config.target, source_column
            build = partial(_content, reader, sha256, config.target, source_column)
            try:
                content = cache.remembered(Content, inputs, build)
            except _Unreadable as unreadable:  # It is not remembered, since its cause may pass.
                content = unreadable.content
    except InputError as fault:
        return File(entry, Content.of_fault(fault, {}))
    return File(entry, content, sha256, merge_options(config.read, entry.options)[1])


class _Unreadable(Exception):
    def __init__(self, fault: InputError, formats: Formats) -> None:
        super().__init__(fault)
        self.content = Content.of_fault(fault, formats)


def _content(
    reader: Reader[InferringParser],
    sha256: str,
    target: str,
    source_column: str | None,
    folder: str | None,
) -> Content:
    """Read every batch, and store its rows in the folder."""
    content, faults = Content(), list[InputError]()
    skipped = set(map(name_key, reader.parser.columns.skip))
    try:
        # After a fault, the batches that follow can still show the formats for a second try.
        for raw, frame, options in reader.batches(READ_BYTES, on_fault=faults.append):
            try:
                frame = binarised(frame, target)
            except InputError as fault:
                faults.append(fault)
                continue
            names = [*raw.frame.columns, *options.rename.values()]
            content = Content(
                pieces=[] if faults else [*content.pieces, *_pieces(frame, source_column, folder)],
                encoding=raw.encoding,
                formats=dict(reader.parser.shown),
                notes=[*content.notes, *raw.notes],
                warnings=[*content.warnings, *raw.warnings],
                dropped=[name for name in names if name_key(name) in skipped],
                scaled=list(options.scale),
            )
    except InputError as fault:
        raise _Unreadable(faults[0] if faults else fault, {}) from None
    if faults:
        raise _Unreadable(faults[0], content.formats)
    if not isinstance(reader.stream, io.BytesIO) and reader.sha256() != sha256:
        raise InputError(CHANGED)
    return content


def _pieces(frame: pd.DataFrame, source_column: str | None, folder: str | None) -> list[Piece]:
    if not source_column:
        return [Piece(hold(frame, folder), len(frame))]
    column = find_column(source_column, frame.columns, "source_column")
    names = source_names(frame[column])
    require_few(names.nunique(), f"source_column {column!r} names")
    return [
        Piece(hold(_trimmed(rows), folder), len(rows), str(name))
        for name, rows in frame.drop(columns=column).groupby(names)
    ]


def _trimmed(frame: pd.DataFrame) -> pd.DataFrame:
    texts = frame.select_dtypes("category").columns
    return frame.assign(**{name: frame[name].cat.remove_unused_categories() for name in texts})
