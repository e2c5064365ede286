"""A model's folder. `fairsieve.json` says which format the rest of it has."""

import json
from pathlib import Path
from typing import Any

from fairsieve.errors import InputError, ServiceError, require_known_format
from fairsieve.io.conventions import Convention, Formats
from fairsieve.io.options import ReadOptions
from fairsieve.legacy import read_format_1
from fairsieve.legacy.formats import read_formats
from fairsieve.model import document
from fairsieve.model.model import Model

FORMAT = 3
_INDEX = "fairsieve.json"
_LOCAL_TIME = "local_time"
"""A model without this key learned from times that were converted to UTC."""


def save_model(model: Model, folder: Path) -> None:
    folder.mkdir(parents=True)
    index = {"format": FORMAT, "read": model.reading.model_dump(mode="json"), _LOCAL_TIME: True}
    index |= document.write(model, folder) | {"conventions": dict(model.formats)}
    index["read_by_source"] = {
        n: r.model_dump(mode="json") for n, r in model.source_reading.items()
    }
    text = json.dumps(index, ensure_ascii=False, allow_nan=False)
    (folder / _INDEX).write_text(text, encoding="utf-8")


def load_model(folder: Path) -> Model:
    index = _index(folder)
    try:
        parts = read_format_1(folder) if index["format"] == 1 else document.read(index, folder)
        parts["formats"] = _formats(index, parts["schema"].names)
        by_source = index.get("read_by_source", {}).items()
        parts["source_reading"] = {name: ReadOptions.model_validate(r) for name, r in by_source}
        zone = {} if index.get(_LOCAL_TIME) else {"timezone": "UTC"}
        return Model(**parts, reading=ReadOptions.model_validate(zone | index["read"]))
    except (InputError, ServiceError):
        raise
    except Exception as error:  # Any part of any file may be missing or wrong.
        raise InputError(f"the model in {folder} is damaged ({error!r}). Copy it again.") from None


def _formats(index: dict[str, Any], columns: list[str]) -> Formats:
    if index["format"] < 3:
        return read_formats(index.get("formats", {}), columns)
    stored = index["conventions"].items()
    return {column: tuple(Convention(*each) for each in found) for column, found in stored}


def stored_format(folder: Path) -> int:
    return int(_index(folder)["format"])


def _index(folder: Path) -> dict[str, Any]:
    try:
        index: dict[str, Any] = json.loads((folder / _INDEX).read_text(encoding="utf-8"))
        found = int(index["format"])
    except (OSError, ValueError, KeyError, TypeError):
        raise InputError(
            f"{folder} holds no fairsieve model. Give a run's `model` folder."
        ) from None
    require_known_format(f"the model in {folder}", found, FORMAT)
    return index
