"""Step 1: find the files, and read each into one or more sources."""

import hashlib
import re
from collections import defaultdict
from dataclasses import dataclass, field, replace
from pathlib import Path

import pandas as pd

from fairsieve.config import Config, SourceFile
from fairsieve.data.cleaning import clean
from fairsieve.data.files import read_cells
from fairsieve.data.locations import expand, fetch, fetch_query
from fairsieve.data.spelling import find_column, name_key
from fairsieve.errors import InputError, listing
from fairsieve.groups.parsing import answered
from fairsieve.results import SourceRecord, Standing

MAX_SOURCES = 5000
_UNNAMED = "(no source)"
_EXTENSIONS = re.compile(r"(?<=.)(\.[a-z][a-z0-9]*)?(\.(gz|bz2|xz|zip))?$", re.IGNORECASE)


@dataclass(frozen=True)
class Source:
    name: str
    path: str
    sha256: str = ""
    frame: pd.DataFrame = field(default_factory=pd.DataFrame)
    fault: str = ""
    """Why the source could not be read, if it could not."""
    encoding: str | None = None
    notes: tuple[str, ...] = ()
    dropped: tuple[str, ...] = ()
    scaled: tuple[str, ...] = ()

    def record(self, verdict: Standing, reason: str) -> SourceRecord:
        return SourceRecord(
            name=self.name,
            path=self.path,
            rows=len(self.frame),
            sha256=self.sha256,
            encoding=self.encoding,
            verdict=verdict,
            reason=reason,
            notes=list(self.notes),
        )


def find_files(config: Config) -> list[SourceFile]:
    """One named entry for each file, with folders and patterns expanded."""
    files = [
        entry.model_copy(update={"path": path, "name": entry.name or source_name(path)})
        for entry in config.sources
        for path in _files_of(entry)
    ]
    paths = defaultdict(list)
    for file in files:
        paths[file.name].append(file.path)
    for name, named in paths.items():
        if len(named) > 1:
            raise InputError(
                f"{listing(named)} would all be the source {name!r}. Rename a file, or give each "
                "its own `name` in the configuration."
            )
    if config.source_column and len(files) > 1:
        raise InputError(
            f"source_column is for one table, and there are {len(files)} files. Leave it out to "
            "make each file a source."
        )
    _require_few(len(files), "there are")
    return sorted(files, key=lambda file: file.name or "")


def source_name(path: str) -> str:
    return _EXTENSIONS.sub("", Path(path).name, count=1)


def _files_of(entry: SourceFile) -> list[str]:
    return [entry.path] if entry.query else expand(entry.path)


def _require_few(sources: int, subject: str) -> None:
    if sources > MAX_SOURCES:
        raise InputError(f"{subject} {sources:,} sources, and the limit is {MAX_SOURCES:,}.")


def read_file(file: SourceFile, config: Config) -> Source:
    """A file that cannot be read is a source with a fault, since the run goes on without it."""
    source = Source(file.name or source_name(file.path), file.path)
    try:
        content = fetch_query(file.query, file.url_variable) if file.query else fetch(file.path)
        source = replace(source, sha256=hashlib.sha256(content).hexdigest())
        options = config.read_options(file)
        verbatim = [*filter(None, [config.id_column, config.source_column])]
        as_written = {*map(name_key, verbatim), *map(name_key, options.rename)}
        cells = read_cells(content, options, lambda name: name_key(name) not in as_written)
        del content  # Before the typed columns need the room.
        frame = answered(clean(cells, options, verbatim, skip=config.drop), config.target)
    except InputError as fault:
        return replace(source, fault=f"{Path(file.path).name}: {fault}")
    names = {*cells.frame.columns, *options.rename.values()}
    dropped = tuple(name for name in names if name_key(name) in map(name_key, config.drop))
    return replace(
        source,
        frame=frame,
        encoding=cells.encoding,
        notes=tuple(cells.notes),
        dropped=dropped,
        scaled=tuple(options.scale),
    )


def read_trusted_file(file: SourceFile, config: Config) -> Source:
    """A file that the run cannot do without, such as the test file."""
    path, *others = _files_of(file)
    if others:
        raise InputError(f"{file.path} must be one file, and it is {len(others) + 1}.")
    source = read_file(file.model_copy(update={"path": path}), config)
    if source.fault:
        raise InputError(source.fault)
    return source


def ingest(file: SourceFile, config: Config) -> list[Source]:
    if not config.source_column:
        return [read_file(file, config)]
    table = read_trusted_file(file, config)
    where = f" in {Path(file.path).name}"
    column = find_column(config.source_column, table.frame.columns, "source_column", where)
    names = table.frame[column].astype("str").fillna(_UNNAMED)
    _require_few(names.nunique(), f"source_column {column!r} names")
    parts = table.frame.drop(columns=column).groupby(names)
    if not len(names):
        raise InputError(f"{Path(file.path).name} has no rows. Ask for it again.")
    return [replace(table, name=str(name), frame=_trimmed(part)) for name, part in parts]


def _trimmed(frame: pd.DataFrame) -> pd.DataFrame:
    texts = frame.select_dtypes("category").columns
    return frame.assign(**{name: frame[name].cat.remove_unused_categories() for name in texts})
