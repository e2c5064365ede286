"""Tasks whose arguments and results travel as files. Large frames would choke a Dask scheduler."""

from collections.abc import Callable
from pathlib import Path
from typing import Any
from uuid import uuid4

import joblib
from prefect import Task

from fairsieve.tasks.pipeline import as_task


def pack(value: Any, folder: Path) -> Path:
    # A task may run twice, after a worker's death, so no name is ever used again.
    joblib.dump(value, path := folder / uuid4().hex)
    return path


def unpack(path: Path) -> Any:
    return joblib.load(path)


def _on_parcels(step: Callable[..., Any], item: Path, shared: Path) -> Path:
    # What all tasks share is mapped, so the workers of one machine hold a single copy.
    return pack(step(unpack(item), *joblib.load(shared, mmap_mode="c")), item.parent)


def on_parcels(name: str) -> Task[..., Path]:
    return as_task(name, _on_parcels)
