"""The output folder. It appears whole, or not at all."""

import hashlib
import os
import re
import shutil
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from datetime import UTC, datetime
from pathlib import Path
from secrets import token_hex

import pandas as pd

from fairsieve.environment import home
from fairsieve.errors import InputError, ServiceError
from fairsieve.io.export import write_csv
from fairsieve.io.locations import is_remote
from fairsieve.report.page import render, render_for_partner
from fairsieve.results import CARD, REPORT, RESULT, Result
from fairsieve.scratch import scratch_folder
from fairsieve.screening.trusted import FINDINGS, OUTVOTED

_LEAST_FREE_BYTES = 20_000_000
_LONGEST_NAME = 60
MODEL, TESTED_MODEL, PARTNERS = "model", "tested_model", "partners"

Listings = Mapping[str, Mapping[str, pd.DataFrame]]
"""Lists of rows by file and line, by their folder and then by their source."""


def new_folder_name() -> str:
    return f"{datetime.now(UTC):%Y%m%d-%H%M%S}-{token_hex(3)}"


def choose_folder(out: str | None) -> Path:
    """Where a run will write. A folder that holds an earlier run is refused."""
    if out and is_remote(out):
        raise InputError("out: results are written to a folder, and not to an address. Name one.")
    folder = home() / "runs" / new_folder_name() if out is None else Path(out)
    _require_vacant(folder)
    nearest = next(path for path in (folder, *folder.parents) if path.exists())
    if not nearest.is_dir() or not os.access(nearest, os.W_OK):
        raise InputError(f"out: {nearest} is not a folder that can be written to. Choose another.")
    for place in (nearest, home()):
        if shutil.disk_usage(place).free < _LEAST_FREE_BYTES:
            raise ServiceError(f"The disk that holds {place} is full. Free some space.")
    return folder


def _require_vacant(folder: Path) -> None:
    # A folder of partners may well hold the sources themselves.
    ours = RESULT, REPORT, CARD, MODEL, TESTED_MODEL, FINDINGS, OUTVOTED, f"{PARTNERS}/*.html"
    if any(any(folder.glob(pattern)) for pattern in ours):
        raise InputError(
            f"out: {folder} holds an earlier run. Choose another folder, or remove it."
        )


@contextmanager
def staged(folder: Path) -> Iterator[Path]:
    """A hidden folder to write in, whose contents become `folder` if all goes well."""
    try:
        with scratch_folder(folder if folder.exists() else folder.parent) as draft:
            _require_vacant(folder)
            yield draft
            _require_vacant(folder)
            if folder.exists():
                # The record goes last, so that its presence vouches for the rest.
                for entry in sorted(draft.iterdir(), key=lambda entry: entry.name == RESULT):
                    if entry.name == PARTNERS:
                        shutil.copytree(entry, folder / PARTNERS, dirs_exist_ok=True)
                    else:
                        shutil.move(entry, folder)
            else:
                draft.rename(folder)
    except OSError as error:
        # A copy that fails lists every file, and the first one says it all.
        cause = error.args[0][0][2] if isinstance(error, shutil.Error) else error
        raise ServiceError(f"Cannot write the results to {folder}: {cause}.") from error


def save_result(result: Result, folder: Path, listings: Listings | None = None) -> Result:
    """The whole output of a command that trains no model."""
    result = result.model_copy(update={"out": str(folder)})
    with staged(folder) as draft:
        write_result(result, draft)
        write_for_partners(result, listings or {}, draft)
    return result


def write_result(result: Result, folder: Path) -> None:
    (folder / RESULT).write_text(result.model_dump_json(indent=2), encoding="utf-8")
    (folder / REPORT).write_text(render(result), encoding="utf-8")


def write_for_partners(result: Result, listings: Listings, folder: Path) -> None:
    """Each source's lists of rows and, where sources were judged, its page."""
    names = file_names([each.name for each in result.sources])
    for source in result.sources:
        name = names[source.name]
        own = {kind: each[source.name] for kind, each in listings.items() if source.name in each}
        for kind, rows in own.items():
            (folder / kind).mkdir(exist_ok=True)
            write_csv(rows, folder / kind / f"{name}.csv")
        if result.command in ("run", "screen"):
            (folder / PARTNERS).mkdir(exist_ok=True)
            page = render_for_partner(result, source, name, own)
            (folder / PARTNERS / f"{name}.html").write_text(page, encoding="utf-8")


def file_names(sources: Sequence[str]) -> dict[str, str]:
    """A file's name for each source. One that a file cannot have is made plain, and gets a hash."""
    spellings = Counter(name.casefold() for name in sources)

    def plain(name: str) -> str:
        safe = re.sub(r'[/\\:*?"<>|\x00-\x1f]|^[. -]|[. ]$', "_", name)[:_LONGEST_NAME]
        if safe == name and spellings[name.casefold()] == 1:
            return name
        return f"{safe}-{hashlib.sha256(name.encode()).hexdigest()[:8]}"

    return {name: plain(name) for name in sources}
