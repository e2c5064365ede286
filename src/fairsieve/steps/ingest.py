"""Step 1: find the files, and read each into one or more sources."""

import glob
import re
from collections import defaultdict
from dataclasses import dataclass, field, replace
from pathlib import Path

import pandas as pd

from fairsieve.config import Config, SourceFile
from fairsieve.data.cleaning import clean
from fairsieve.data.files import fetch, read_cells
from fairsieve.data.spelling import find_column, name_key
from fairsieve.errors import InputError, listing, suggestion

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


def find_files(config: Config) -> list[SourceFile]:
    """One named entry for each file, with folders and patterns expanded."""
    files = [
        entry.model_copy(update={"path": path, "name": entry.name or source_name(path)})
        for entry in config.sources
        for path in _expand(entry.path)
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


def _expand(pattern: str) -> list[str]:
    path = Path(pattern)
    if path.exists() and not path.is_dir():
        return [pattern]
    matches = path.iterdir() if path.is_dir() else map(Path, glob.glob(pattern, recursive=True))  # noqa: PTH207
    # Hidden files and Excel's lock files are never meant as sources.
    if found := [str(each) for each in matches if each.is_file() and each.name[0] not in ".~"]:
        return sorted(found)
    if path.is_dir() or glob.has_magic(pattern):
        raise InputError(f"{pattern} holds or matches no file. Check the path.")
    neighbours = [each.name for each in path.parent.glob("*")]
    hint = suggestion(path.name, neighbours) if neighbours else "Check the path."
    raise InputError(f"{pattern}: there is no such file. {hint}")


def _require_few(sources: int, subject: str) -> None:
    if sources > MAX_SOURCES:
        raise InputError(f"{subject} {sources:,} sources, and the limit is {MAX_SOURCES:,}.")


def read_file(file: SourceFile, config: Config) -> Source:
    """A file that cannot be read is a source with a fault, since the run goes on without it."""
    source = Source(file.name or source_name(file.path), file.path)
    try:
        content, sha256 = fetch(file.path)
        source = replace(source, sha256=sha256)
        options = config.read_options(file)
        cells = read_cells(content, options)
        verbatim = [*filter(None, [config.id_column, config.source_column])]
        frame = clean(cells, options, verbatim, skip=config.drop)
    except InputError as fault:
        return replace(source, fault=f"{Path(file.path).name}: {fault}")
    names = {*cells.frame.columns, *options.rename.values()}
    dropped = tuple(name for name in names if name_key(name) in map(name_key, config.drop))
    return replace(
        source, frame=frame, encoding=cells.encoding, notes=tuple(cells.notes), dropped=dropped
    )


def read_trusted_file(file: SourceFile, config: Config) -> Source:
    """A file that the run cannot do without, such as the test file."""
    path, *others = _expand(file.path)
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
