"""Read the files of each source, which is the first stage of a run."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from fairsieve.errors import InputError, listing
from fairsieve.io.conventions import PARSED, VERBATIM, Formats, combined_formats
from fairsieve.io.locations import is_remote
from fairsieve.io.spelling import name_key
from fairsieve.results import FileRecord, SourceRecord, Standing
from fairsieve.screening.admission.files import File, Piece, read_file
from fairsieve.table.reading.entries import SourceFile
from fairsieve.table.reading.sources import files_of, require_few, sha256_of_all
from fairsieve.table.settings import TableSettings
from fairsieve.table.storage.cache import Cache


@dataclass(frozen=True)
class Source:
    """One partner's files, as they were read."""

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
        """Merge the remarks on each file. One that is not about all of them names its files."""
        files: dict[str, list[str]] = defaultdict(list)
        for file, own in zip(self.files, remarks, strict=True):
            for remark in own:
                files[remark].append(file.name)
        return [
            remark if len(names) == len(self.files) else f"{remark} ({listing(names, limit=3)})"
            for remark, names in files.items()
        ]


def ingest(
    entries: Sequence[SourceFile], config: TableSettings, cache: Cache, verbatim: Sequence[str] = ()
) -> list[Source]:
    """Read one source from its files or, with a source column, all sources from one table."""

    def read(entry: SourceFile, usual: Formats) -> File:
        return read_file(entry, usual, config, cache, config.source_column, verbatim)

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
    """Return those of the agreed columns of text in which some file has words."""
    shown = combined_formats(file.content.formats for each in sources for file in each.files)
    return [name for name in texts if VERBATIM in shown.get(name_key(name), ())]


def with_words_kept(
    sources: Sequence[Source], columns: Sequence[str], config: TableSettings, cache: Cache
) -> dict[str, Source]:
    """Read sources again where that keeps these columns as written, and return them by name.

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
    """Read into memory a file that a command cannot do without, such as the test file."""
    (found, *others), _ = files_of(entry)
    if others:
        raise InputError(f"{entry.path} must be one file, and it is {len(others) + 1}.")
    entry = entry.model_copy(update={"path": found.address})
    file = read_file(entry, usual or {}, config, Cache(), None, verbatim)
    if file.fault:
        raise file.fault
    return file
