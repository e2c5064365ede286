"""Work on rows that a later run need not repeat.

An entry is a folder of Parquet files, and a description in JSON that is written last.
"""

import json
from collections.abc import Callable, Iterator
from dataclasses import dataclass, fields, is_dataclass
from functools import cache
from importlib.metadata import version
from pathlib import Path
from typing import Any, TypeVar

from pydantic import ConfigDict, TypeAdapter

from fairsieve.errors import ServiceError
from fairsieve.table.storage.blobs import Blob, digest, read_bytes, write_bytes

ENTRY = "entry.json"
_LIBRARIES = ("numpy", "pandas", "pyarrow", "python-calamine", "great-expectations")

_Value = TypeVar("_Value")


@dataclass(frozen=True)
class Cache:
    """A store of results, by the hash of their inputs and of this package's code."""

    address: str | None = None
    """The cache's folder. Without one, nothing is kept, and rows stay in memory."""

    def remembered(
        self, kind: Callable[..., _Value], inputs: object, build: Callable[[str | None], _Value]
    ) -> _Value:
        """What `build` gave for these inputs, if that is intact. Otherwise it is called, with the
        folder for its frames. The `repr` of the inputs must show all that it depends on."""
        if self.address is None:
            return build(None)
        key = digest(repr((self.address, kind.__name__, inputs, _code_version())).encode())
        folder, adapter = f"{self.address}/{key}", _adapter(kind)
        found: list[_Value] = _intact(folder, adapter) or [build(folder)]
        # Written anew at each use, so that its date says when that was.
        text = adapter.dump_json(found).decode()
        entry = {"sha256": digest(text.encode()), "value": text}
        write_bytes(f"{folder}/{ENTRY}", json.dumps(entry).encode())
        return found[0]


@cache
def _adapter(kind: Any) -> TypeAdapter[Any]:
    return TypeAdapter(list[kind], config=ConfigDict(arbitrary_types_allowed=True))


def _intact(folder: str, adapter: TypeAdapter[Any]) -> list[Any]:
    try:
        entry = json.loads(read_bytes(f"{folder}/{ENTRY}") or "")
        if digest(entry["value"].encode()) != entry["sha256"]:
            return []
        found: list[Any] = adapter.validate_json(entry["value"])
        for blob in _blobs(found):
            blob.read()
    except (ValueError, KeyError, TypeError, AttributeError, ServiceError):
        # To credentials that may not list a bucket, S3 reports a missing object as forbidden.
        # If the storage is really at fault, writing the entry anew will say so.
        return []
    return found


def _blobs(value: object) -> Iterator[Blob]:
    if isinstance(value, Blob):
        yield value
    elif is_dataclass(value):
        yield from _blobs([getattr(value, each.name) for each in fields(value)])
    elif isinstance(value, list | tuple):
        for each in value:
            yield from _blobs(each)


@cache
def _code_version() -> str:
    """Hash the source itself, since a clone changes between releases while its number stays."""
    modules = sorted(Path(__file__).parents[2].rglob("*.py"))
    versions = repr([*map(version, _LIBRARIES)]).encode()
    return digest(versions + b"".join(map(Path.read_bytes, modules)))
