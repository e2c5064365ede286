"""What the parts of a stored model share."""

import hashlib
import io
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from fairsieve.arrays import Array
from fairsieve.errors import InputError
from fairsieve.groups.rules import Condition, Rule
from fairsieve.table.schema import Column

Json = dict[str, Any]


@dataclass(frozen=True)
class Files:
    """The files beside the JSON, which refers to each by its name and holds its SHA-256."""

    folder: Path
    hashes: dict[str, str] = field(default_factory=dict)

    def put(self, content: bytes, name: str) -> str:
        name = name.format(len(self.hashes))
        (self.folder / name).write_bytes(content)
        self.hashes[name] = hashlib.sha256(content).hexdigest()
        return name

    def get(self, name: str) -> bytes:
        content = (self.folder / Path(name).name).read_bytes()
        if hashlib.sha256(content).hexdigest() != self.hashes[name]:
            raise ValueError(f"{name} is not the file that was saved")
        return content

    def put_array(self, array: Array) -> str:
        np.save(buffer := io.BytesIO(), array, allow_pickle=False)
        return self.put(buffer.getvalue(), "array-{}.npy")

    def put_arrays(self, **arrays: Array) -> dict[str, str]:
        return {key: self.put_array(array) for key, array in arrays.items()}

    def get_array(self, name: str) -> Array:
        return np.asarray(np.load(io.BytesIO(self.get(name)), allow_pickle=False))


class Inline:
    """Stands in for `Files` in a pickle, which holds each content in the place of a file's name."""

    def put(self, content: Any, name: str = "") -> Any:
        return content

    get = put_array = get_array = put

    def put_arrays(self, **arrays: Array) -> dict[str, Any]:
        return arrays


Store = Files | Inline


def of_kind(stored: Json, **readers: Callable[[], Any]) -> Any:
    """What the reader for the stored part's `kind` returns."""
    if stored["kind"] not in readers:
        raise InputError(
            f"the model holds a {stored['kind']!r}, which is newer. Upgrade fairsieve."
        )
    return readers[stored["kind"]]()


def write_rule(rule: Rule) -> list[list[Any]]:
    def write(condition: Condition) -> list[Any]:
        parts = [condition.column, condition.operator, condition.value]
        return parts if condition.common is None else [*parts, condition.common]

    return list(map(write, rule.conditions))


def read_rule(stored: list[list[Any]]) -> Rule:
    conditions = (
        Condition(column, operator, value, *map(tuple, common))
        for column, operator, value, *common in stored
    )
    return Rule(tuple(conditions))


def write_column(column: Column) -> Json:
    length = {"length": column.length} if column.length else {}
    return {"name": column.name, "kind": column.kind, "spellings": column.spellings} | length


def read_column(stored: Json) -> Column:
    return Column(stored["name"], stored["kind"], stored["spellings"], stored.get("length", 0))
