"""From a path, an address or a query to bytes. Credentials come from the environment."""

import glob
import io
import os
import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path, PurePosixPath
from typing import IO

import fsspec
import pandas as pd

from fairsieve.errors import InputError, ServiceError, suggestion, without_credentials
from fairsieve.io.header import require_distinct

MAX_BYTES = 4 * 1024**3
CHANGED = "it changed while it was being read. Run again once it is complete."


def is_remote(path: str) -> bool:
    return re.match(r"[a-z][a-z0-9+]+(://|::)", path) is not None


def expand(pattern: str) -> list[str]:
    """The files that a file, a folder or a pattern stands for right now."""
    found = _expand_remote(pattern) if is_remote(pattern) else _expand_local(pattern)
    # Hidden files and Excel's lock files are never meant as sources.
    files = [each for each in found if each == pattern or PurePosixPath(each).name[0] not in ".~"]
    if not files:
        raise InputError(f"{pattern} holds or matches no file. Check the path.")
    return sorted(files)


def _expand_local(pattern: str) -> list[str]:
    path = Path(pattern)
    if path.is_dir():
        return [str(each) for each in path.iterdir() if each.is_file()]
    if path.exists():
        return [pattern]
    if glob.has_magic(pattern):
        return list(filter(os.path.isfile, glob.glob(pattern, recursive=True)))  # noqa: PTH207
    neighbours = [each.name for each in path.parent.glob("*")]
    hint = suggestion(path.name, neighbours) if neighbours else "Check the path."
    raise InputError(f"{pattern}: there is no such file. {hint}")


def _expand_remote(pattern: str) -> list[str]:
    try:
        system, path = fsspec.url_to_fs(pattern, use_listings_cache=False)
        if not glob.has_magic(path) and system.isfile(path):
            return [pattern]
        matches = system.glob(
            path if glob.has_magic(path) else f"{path.rstrip('/')}/*", detail=True
        )
        return [
            system.unstrip_protocol(name)
            for name, each in matches.items()
            if each["type"] == "file"
        ]
    except Exception as error:  # Each storage library raises errors of its own.
        raise InputError(f"{pattern}: {_remote_fault(error)}") from None


def _remote_fault(error: Exception) -> str:
    cause = without_credentials(str(error)).rstrip(".") or type(error).__name__
    return f"it cannot be reached ({cause}). Check the address and the credentials."


@contextmanager
def opened(path: str) -> Iterator[IO[bytes]]:
    """A stream that can be rewound. If the file changes meanwhile, that is an error."""
    if is_remote(path):
        try:
            with fsspec.open(path) as file:
                yield _rewindable(file)
        except (InputError, ServiceError, MemoryError):
            raise
        except Exception as error:
            raise InputError(_remote_fault(error)) from None
        return
    try:
        with Path(path).open("rb") as file:
            before = os.fstat(file.fileno())
            yield _rewindable(file)
            after = os.fstat(file.fileno())
    except OSError as error:
        raise InputError(f"it cannot be read ({error.strerror}).") from None
    has_changed = (before.st_mtime_ns, before.st_size) != (after.st_mtime_ns, after.st_size)
    if has_changed and Path(path).is_file():
        raise InputError(CHANGED)


def _rewindable(stream: IO[bytes]) -> IO[bytes]:
    return stream if stream.seekable() else io.BytesIO(read_whole(stream))


def read_whole(stream: IO[bytes]) -> bytes:
    whole = io.BytesIO()
    while block := stream.read(1 << 22):
        whole.write(block)
        require_within_limit(whole.tell())
    return whole.getvalue()


def require_within_limit(size: int) -> None:
    if size > MAX_BYTES:
        raise InputError(f"it holds more than {MAX_BYTES >> 30} GiB, the limit. Split it.")


def fetch_query(query: str, url_variable: str) -> bytes:
    """A query's rows as Parquet. Nothing is committed."""
    import sqlalchemy

    if not (address := os.environ.get(url_variable)):
        raise InputError(f"the variable {url_variable} is not set. Set it to the database's URL.")
    try:
        url = sqlalchemy.make_url(address)
    except (sqlalchemy.exc.ArgumentError, ValueError):
        raise InputError(f"{url_variable} is not a URL such as postgresql+psycopg://…") from None
    try:
        with sqlalchemy.create_engine(url, poolclass=sqlalchemy.NullPool).connect() as connection:
            result = connection.exec_driver_sql(query, execution_options={"no_parameters": True})
            rows = pd.DataFrame.from_records(
                result.fetchall(), columns=list(result.keys()), coerce_float=True
            )
    except (sqlalchemy.exc.SQLAlchemyError, ImportError) as error:
        cause = " ".join(str(getattr(error, "orig", error)).split())
        for secret in filter(None, (url.password, url.username)):
            cause = cause.replace(secret, "***")
        raise InputError(
            f"its query failed ({cause}). Check the query and {url_variable}."
        ) from None
    require_distinct(list(rows.columns))
    return rows.astype(dict.fromkeys(rows.select_dtypes(object, exclude="str"), "str")).to_parquet()
