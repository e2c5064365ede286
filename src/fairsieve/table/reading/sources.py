"""Find the files, and read them into sources."""

import hashlib
import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from urllib.parse import unquote

from fairsieve.errors import InputError, listing
from fairsieve.io.conventions import PARSED, VERBATIM, Formats, combined_formats
from fairsieve.io.locations import Found, expand, file_name, is_remote
from fairsieve.io.spelling import name_key
from fairsieve.results import FileRecord, SourceRecord, Standing
from fairsieve.table.reading.entries import SourceFile
from fairsieve.table.reading.files import File, Piece, read_file, require_few
from fairsieve.table.settings import TableSettings
from fairsieve.table.storage.cache import Cache

_EXTENSIONS = re.compile(r"(?<=.)(\.[a-z][a-z0-9]*)?(\.(gz|bz2|xz|zip|zst))?$", re.IGNORECASE)


@dataclass(frozen=True)
class Source:
    name: str
    files: Sequence[File]

    @property
    def fault(self) -> InputError | None:
        return next((file.fault for file in self.files if file.fault), None)

    @property
    def sha256(self) -> str:
        return sha256_of_all([file.sha256 for file in self.files])

    def record(self, verdict: Standing, reason: str) -> SourceRecord:
        files = [FileRecord(path=f.entry.path, rows=f.rows, sha256=f.sha256) for f in self.files]
        paths = [file.path for file in files]
        conflicts = list(dict.fromkeys(note for file in self.files for note in file.conflicts))
        if skipped := self.files[0].entry.skipped:
            conflicts.append(
                f"beside it, the subfolders {listing(skipped, 3)} were not read. To read them, "
                "list them as sources"
            )
        return SourceRecord(
            name=self.name,
            path=paths[0] if len(paths) == 1 else f"{paths[0]} and {len(paths) - 1} more",
            files=files,
            rows=sum(file.rows for file in files),
            sha256=self.sha256,
            encoding=self.files[0].content.encoding,
            verdict=verdict,
            reason=reason,
            notes=[*self.about_files([file.content.notes for file in self.files]), *conflicts],
            highlights=conflicts,
            warnings=self.about_files([file.content.warnings for file in self.files]),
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


def sha256_of_all(hashes: Sequence[str]) -> str:
    return hashes[0] if len(hashes) == 1 else hashlib.sha256(" ".join(hashes).encode()).hexdigest()


def find_files(config: TableSettings) -> list[list[SourceFile]]:
    found = files_by_source(config.sources, is_one_table=bool(config.source_column))
    if config.source_column and len(found) > 1:
        raise InputError(
            f"source_column is for one table, and there are {len(found)} files. Leave it out to "
            "make each file a source, or give them one `name` to make them one table."
        )
    return found


def files_by_source(entries: Sequence[SourceFile], is_one_table: bool) -> list[list[SourceFile]]:
    """The files of each source, with folders and patterns expanded and every entry named."""
    by_name, places = defaultdict(list), defaultdict(set)
    for number, entry in enumerate(entries):
        found, skipped = _files_of(entry)
        for file in found:
            name, place = _named(entry, file, is_one_table)
            by_name[name].append(entry.found(file, name, skipped))
            places[name].add(place and (number, place))
    for name, files in by_name.items():
        paths = [file.path for file in files]
        if len(places[name]) > 1:
            raise InputError(
                f"{listing(paths)} would all be the source {name!r}. Rename a file, or give each "
                "a `name` in the configuration: the same one, if they are one source."
            )
        if twice := [path for path, count in Counter(paths).items() if count > 1]:
            raise InputError(f"the source {name!r} lists {twice[0]} twice. Keep one.")
    require_few(len(by_name), "there are")
    return [sorted(by_name[name], key=lambda file: file.path) for name in sorted(by_name)]


def _named(entry: SourceFile, file: Found, is_one_table: bool) -> tuple[str, str | None]:
    """A file's source and, unless the user named it, the file or folder that it is called by."""
    if entry.name:
        return entry.name, None
    if is_one_table and file.address != entry.path:
        return file_name(entry.path), entry.path
    if file.folders:
        return unquote(file.folders[0].rpartition("=")[2]), file.folders[0]
    return source_name(file.address), file.address


def source_name(path: str) -> str:
    return _EXTENSIONS.sub("", file_name(path), count=1)


def _files_of(entry: SourceFile) -> tuple[list[Found], list[str]]:
    return ([Found(entry.path)], []) if entry.query else expand(entry.path)


def ingest(
    entries: Sequence[SourceFile], config: TableSettings, cache: Cache, verbatim: Sequence[str] = ()
) -> list[Source]:
    """One source from its files or, with a source column, all sources from one table's files."""
    read = partial(
        read_file, config=config, cache=cache, by=config.source_column, verbatim=verbatim
    )
    files = [read(entry, {}) for entry in entries]
    # A file, or a batch of one, that does not show its formats takes those of the others.
    if shown := combined_formats(file.content.formats for file in files):
        files = [read(file.entry, shown) if file.fault else file for file in files]
    table = Source(entries[0].name or "", files)
    if not config.source_column:
        return [table]
    if table.fault:
        raise table.fault
    by_name: dict[str, list[File]] = defaultdict(list)
    for file in files:
        pieces: dict[str, list[Piece]] = defaultdict(list)
        for piece in file.content.pieces:
            pieces[piece.source].append(piece)
        for name, own in pieces.items():
            by_name[name].append(replace(file, content=replace(file.content, pieces=own)))
    require_few(len(by_name), f"source_column {config.source_column!r} names")
    if not by_name:
        raise InputError(f"{files[0].name} has no rows. Ask for it again.")
    return [Source(name, by_name[name]) for name in sorted(by_name)]


def columns_of_words(sources: Sequence[Source], texts: Iterable[str]) -> list[str]:
    """Of the columns that the sources agree to be text, those in which some file has words."""
    shown = combined_formats(file.content.formats for each in sources for file in each.files)
    return [name for name in texts if VERBATIM in shown.get(name_key(name), ())]


def with_words_kept(
    sources: Sequence[Source], columns: Sequence[str], config: TableSettings, cache: Cache
) -> dict[str, Source]:
    """The sources that had to be read again to keep these columns as written, by their names.

    A file in which such a column holds only NA, or only codes such as 250.10, was taken to hold
    numbers there. Its cells must mean what they do in the other files.
    """

    def kept(files: Sequence[File]) -> list[Source]:
        shown = combined_formats(file.content.formats for file in files)
        parsed = [name for name in columns if PARSED in shown.get(name_key(name), ())]
        entries = list({file.entry.path: file.entry for file in files}.values())
        # A pipe gives its rows only once.
        if not parsed or any(not is_remote(e.path) and Path(e.path).is_fifo() for e in entries):
            return []
        return ingest(entries, config, cache, parsed)

    tables = [each.files for each in sources]
    if config.source_column:
        tables = [[file for files in tables for file in files]]
    return {source.name: source for files in tables for source in kept(files)}


def read_required_file(
    entry: SourceFile,
    config: TableSettings,
    usual: Formats | None = None,
    verbatim: Sequence[str] = (),
) -> File:
    """A file that the run cannot do without, such as the test file. It stays in memory."""
    (found, *others), _ = _files_of(entry)
    if others:
        raise InputError(f"{entry.path} must be one file, and it is {len(others) + 1}.")
    entry = entry.model_copy(update={"path": found.address})
    file = read_file(entry, usual or {}, config, Cache(), None, verbatim)
    if file.fault:
        raise file.fault
    return file
