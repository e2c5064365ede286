"""The one reader, by which `run`, `predict`, `monitor` and `audit` get their rows."""

import hashlib
import io
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass, replace
from typing import IO, Any, Generic, TypeVar

import pandas as pd

from fairsieve.errors import InputError
from fairsieve.io.batches import batches_of
from fairsieve.io.locations import opened
from fairsieve.io.queries import fetch_query
from fairsieve.io.raw import RawTable
from fairsieve.io.spelling import name_key
from fairsieve.table.parsing.base import Batch, Parser
from fairsieve.table.reading.entries import SourceFile

BATCH_BYTES = 1 << 23
_NO_PARTITION = "__HIVE_DEFAULT_PARTITION__"

_Parser = TypeVar("_Parser", bound=Parser)


@dataclass
class Reader(Generic[_Parser]):
    """An open file, or the result of a query, with the parser that types its cells."""

    file: SourceFile
    stream: IO[bytes]
    parser: _Parser

    def batches(
        self, size: int | None = None, on_fault: Callable[[InputError], None] | None = None
    ) -> Iterator[Batch]:
        """Yield the rows in order, in batches of about `size` bytes. If `on_fault` is given, it
        gets the error of each batch that the parser refuses, and reading goes on."""
        parser, size = self.parser, size or BATCH_BYTES
        tables = batches_of(self.stream, parser.options, size, parser.may_type, parser.holds_totals)
        with closing(tables):  # Otherwise a traceback would keep it open after its stream.
            for raw in tables:
                try:
                    yield parser.parse(self._with_partition(raw))
                except InputError as fault:
                    if not on_fault:
                        raise
                    on_fault(fault)

    def sha256(self) -> str:
        stream: Any = self.stream
        if isinstance(stream, io.BytesIO):  # `file_digest` would make it copy its bytes.
            return hashlib.sha256(stream.getvalue()).hexdigest()
        stream.seek(0)
        return hashlib.file_digest(stream, "sha256").hexdigest()

    def _with_partition(self, raw: RawTable) -> RawTable:
        """Add the columns that the file's folders stand for, as in `year=2024/`."""
        held = set(map(name_key, raw.frame.columns))
        added = {
            name: pd.Series(None if value == _NO_PARTITION else value, raw.frame.index, "str")
            for name, value in self.file.partition.items()
            if name_key(name) not in held
        }
        return replace(raw, frame=raw.frame.assign(**added))


@contextmanager
def open_reader(file: SourceFile, parser: _Parser) -> Iterator[Reader[_Parser]]:
    """Open a file or run a query. Its own settings are added to those of the parser."""
    parser = parser.for_file(file.options)
    if file.query:
        yield Reader(file, io.BytesIO(fetch_query(file.query, file.url_variable)), parser)
    else:
        with opened(file.path) as stream:
            yield Reader(file, stream, parser)
