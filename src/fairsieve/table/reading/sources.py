"""Find the files of each source, and the name of each source."""

import hashlib
import re
from collections import Counter, defaultdict
from collections.abc import Sequence
from pathlib import Path, PurePath
from urllib.parse import unquote

import pandas as pd

from fairsieve.errors import InputError, listing
from fairsieve.io.locations import Found, expand, file_name
from fairsieve.table.reading.entries import SourceFile
from fairsieve.table.roles import NO_SOURCE
from fairsieve.table.settings import TableSettings

MAX_SOURCES = 5000
_EXTENSIONS = re.compile(r"(?<=.)(\.[a-z][a-z0-9]*)?(\.(gz|bz2|xz|zip|zst))?$", re.IGNORECASE)


def require_few(sources: int, subject: str) -> None:
    if sources > MAX_SOURCES:
        raise InputError(f"{subject} {sources:,} sources, and the limit is {MAX_SOURCES:,}.")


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
        found, skipped = files_of(entry)
        for file in found:
            name, place = _named(entry, file, is_one_table)
            by_name[name].append(entry.found(file, name, skipped))
            places[name].add(place and (number, place))
    for name, files in by_name.items():
        paths = [file.path for file in files]
        if len(places[name]) > 1:
            raise InputError(
                f"{listing(paths)} would all be the source {name!r}. Rename a file. If they are "
                "one source, put each source's files in a subfolder of its own, or give them one "
                "`name` in the configuration."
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


def source_names(column: pd.Series) -> pd.Series:
    return column.astype("str").fillna(NO_SOURCE)


def files_of(entry: SourceFile) -> tuple[list[Found], list[str]]:
    return ([Found(entry.path)], []) if entry.query else expand(entry.path)


def files_to_score(given: SourceFile, configured: Sequence[SourceFile]) -> list[SourceFile]:
    """Find the files at a path, or those of the configured source that has this name. Each has the
    settings of the configured entry that covers it, which are those that it had in training."""
    named = [e for e in configured if e.name == given.path and not Path(given.path).is_file()]
    (files,) = files_by_source(named or [given], is_one_table=True)
    if named:
        return files
    files = [file.model_copy(update={"name": None}) for file in files]
    closest_first = sorted(configured, key=lambda entry: -len(entry.path))
    for place, file in enumerate(files):
        if entry := next((each for each in closest_first if each.covers(file.path)), None):
            files[place] = file.model_copy(update={**dict(entry.options), "name": entry.name})
    return files


def likely_sources(file: SourceFile) -> list[str]:
    """What a file to score would have been called in training, the likeliest first: by its entry,
    by the folder that it was found in, by its own name, or by the folder that holds it."""
    folders = [*file.folders[:1], PurePath(file.path).parent.name]
    *found_in, holder = (unquote(each.rpartition("=")[2]) for each in folders)
    return [*filter(None, [file.name]), *found_in, source_name(file.path), holder]
