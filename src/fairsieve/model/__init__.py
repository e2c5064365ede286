"""The model that ships, and its stored form."""

from dataclasses import replace
from pathlib import Path

from fairsieve.io.options import ReadOptions
from fairsieve.model.model import Model
from fairsieve.model.storage import load_model, save_model, stored_format

__all__ = ["Model", "load_model", "save_model"]


def _load_pyfunc(path: str) -> Model:
    """MLflow's entry point for the models of formats 1 and 2, which name it."""
    model = load_model(Path(path))
    # Through MLflow, a format 1 model has always been given rows that were already recoded.
    return replace(model, reading=ReadOptions()) if stored_format(Path(path)) == 1 else model
