"""Find the files, and read them into sources."""

import hashlib
import re
from collections import Counter, defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

import pandas as pd

from fairsieve.config import Config, SourceFile
from fairsieve.errors import InputError, listing
from fairsieve.groups.parsing import binarised
from fairsieve.io.cleaning import Formats, clean, common_formats
from fairsieve.io.files import read_raw
from fairsieve.io.locations import expand, fetch, fetch_query
from fairsieve.io.merging import applicable, merge_options
from fairsieve.io.spelling import find_column, name_key
from fairsieve.results import FileRecord, SourceRecord, Standing

MAX_SOURCES = 5000
_UNNAMED = "(no source)"
_EXTENSIONS = re.compile(r"(?<=.)(\.[a-z][a-z0-9]*)?(\.(gz|bz2|xz|zip))?$", re.IGNORECASE)


@dataclass(frozen=True)
class File:
    entry: SourceFile
    sha256: str = ""
    frame: pd.DataFrame = field(default_factory=pd.DataFrame)
    fault: str = ""
    """Why the file could not be read, if it could not."""
    encoding: str | None = None
    formats: Formats = field(default_factory=dict)
    notes: Sequence[str] = ()
    conflicts: Sequence[str] = ()
    """Where its own settings overrule those for all files."""
    dropped: Sequence[str] = ()
    scaled: Sequence[str] = ()

    @property
    def name(self) -> str:
        return Path(self.entry.path).name


@dataclass(frozen=True)
class Source:
    name: str
    files: Sequence[File]

    @property
    def fault(self) -> str:
        return next((file.fault for file in self.files if file.fault), "")

    @property
    def sha256(self) -> str:
        hashes = [file.sha256 for file in self.files]
        return (
            hashes[0] if len(hashes) == 1 else hashlib.sha256(" ".join(hashes).encode()).hexdigest()
        )

    def record(self, verdict: Standing, reason: str) -> SourceRecord:
        files = [
            FileRecord(path=f.entry.path, rows=len(f.frame), sha256=f.sha256) for f in self.files
        ]
        paths = [file.path for file in files]
        conflicts = list(dict.fromkeys(note for file in self.files for note in file.conflicts))
        return SourceRecord(
            name=self.name,
            path=paths[0] if len(paths) == 1 else f"{paths[0]} and {len(paths) - 1} more",
            files=files,
            rows=sum(file.rows for file in files),
            sha256=self.sha256,
            encoding=self.files[0].encoding,
            verdict=verdict,
            reason=reason,
            notes=[*self.about_files([file.notes for file in self.files]), *conflicts],
            highlights=conflicts,
        )

    def about_files(self, remarks: Sequence[Sequence[str]]) -> list[str]:
        """From the remarks on each file. One that is not about all of them names its files."""
        files: dict[str, list[str]] = defaultdict(list)
        for file, own in zip(self.files, remarks, strict=True):
            for remark in own:
                files[remark].append(file.name)
        return [
            remark if len(names) == len(self.files) else f"{remark} ({listing(names, limit=3)})"
            for remark, names in files.items()
        ]


def find_files(config: Config) -> list[list[SourceFile]]:
    """The files of each source, with folders and patterns expanded and every entry named."""
    by_name, unnamed = defaultdict(list), set()
    for entry in config.sources:
        for path in _files_of(entry):
            name = entry.name or source_name(path)
            by_name[name].append(entry.model_copy(update={"path": path, "name": name}))
            if not entry.name:
                unnamed.add(name)
    for name, files in by_name.items():
        paths = [file.path for file in files]
        if len(files) > 1 and name in unnamed:
            raise InputError(
                f"{listing(paths)} would all be the source {name!r}. Rename a file, or give each "
                "a `name` in the configuration: the same one, if they are one source."
            )
        if twice := [path for path, count in Counter(paths).items() if count > 1]:
            raise InputError(f"the source {name!r} lists {twice[0]} twice. Keep one.")
    if config.source_column and len(by_name) > 1:
        raise InputError(
            f"source_column is for one table, and there are {len(by_name)} files. Leave it out to "
            "make each file a source, or give them one `name` to make them one table."
        )
    _require_few(len(by_name), "there are")
    return [sorted(by_name[name], key=lambda file: file.path) for name in sorted(by_name)]


def source_name(path: str) -> str:
    return _EXTENSIONS.sub("", Path(path).name, count=1)


def _files_of(entry: SourceFile) -> list[str]:
    return [entry.path] if entry.query else expand(entry.path)


def _require_few(sources: int, subject: str) -> None:
    if sources > MAX_SOURCES:
        raise InputError(f"{subject} {sources:,} sources, and the limit is {MAX_SOURCES:,}.")


def read_files(entries: Sequence[SourceFile], config: Config) -> list[File]:
    """One source's files. One that does not show its formats takes those of the others.

    A file that cannot be read has a fault, since the run goes on without its source.
    """
    files, second_tries = [], {}
    for place, entry in enumerate(entries):
        typed = _parsed(entry, config)
        files.append(typed({}))
        if files[-1].fault:
            second_tries[place] = typed
    if shown := common_formats(file.formats for file in files):
        for place, typed in second_tries.items():
            files[place] = typed(shown)
    return files


def _parsed(entry: SourceFile, config: Config) -> Callable[[Formats], File]:
    """Read a file's cells once. They can then be typed under any formats."""
    file = File(entry)
    merged, conflicts = merge_options(config.read, entry.options)
    verbatim = [*filter(None, [config.id_column, config.source_column])]
    as_written = set(map(name_key, [*verbatim, *config.text, *merged.rename]))
    try:
        content = fetch_query(entry.query, entry.url_variable) if entry.query else fetch(entry.path)
        file = replace(file, sha256=hashlib.sha256(content).hexdigest(), conflicts=conflicts)
        raw = read_raw(content, merged, lambda name: name_key(name) not in as_written)
    except InputError as fault:
        unread = replace(file, fault=f"{file.name}: {fault}")
        return lambda _: unread

    def typed(usual: Formats) -> File:
        options = applicable(merged, entry.options, list(raw.frame.columns))
        try:
            frame, formats = clean(raw, options, verbatim, config.drop, usual, config.text)
            frame = binarised(frame, config.target)
        except InputError as fault:
            return replace(file, fault=f"{file.name}: {fault}")
        names = [*raw.frame.columns, *options.rename.values()]
        return replace(
            file,
            frame=frame,
            encoding=raw.encoding,
            formats=formats,
            notes=raw.notes,
            dropped=[name for name in names if name_key(name) in map(name_key, config.drop)],
            scaled=list(options.scale),
        )

    return typed


def read_required_file(entry: SourceFile, config: Config, usual: Formats | None = None) -> File:
    """A file that the run cannot do without, such as the test file."""
    path, *others = _files_of(entry)
    if others:
        raise InputError(f"{entry.path} must be one file, and it is {len(others) + 1}.")
    file = _parsed(entry.model_copy(update={"path": path}), config)(usual or {})
    if file.fault:
        raise InputError(file.fault)
    return file


def ingest(entries: Sequence[SourceFile], config: Config) -> list[Source]:
    """One source from its files or, with a source column, all sources from one table's files."""
    table = Source(entries[0].name or "", read_files(entries, config))
    if not config.source_column:
        return [table]
    if table.fault:
        raise InputError(table.fault)
    by_name: dict[str, list[File]] = defaultdict(list)
    for file in table.files:
        column = find_column(
            config.source_column, file.frame.columns, "source_column", f" in {file.name}"
        )
        names = source_names(file.frame[column])
        _require_few(len({*by_name, *names.unique()}), f"source_column {column!r} names")
        for name, rows in file.frame.drop(columns=column).groupby(names):
            by_name[str(name)].append(replace(file, frame=_trimmed(rows)))
    if not by_name:
        raise InputError(f"{table.files[0].name} has no rows. Ask for it again.")
    return [Source(name, by_name[name]) for name in sorted(by_name)]


def source_names(column: pd.Series) -> pd.Series:
    return column.astype("str").fillna(_UNNAMED)


def _trimmed(frame: pd.DataFrame) -> pd.DataFrame:
    texts = frame.select_dtypes("category").columns
    return frame.assign(**{name: frame[name].cat.remove_unused_categories() for name in texts})
