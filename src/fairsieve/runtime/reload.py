"""The check that a saved model scores test rows as it did when it was evaluated."""

from pathlib import Path

import numpy as np

from fairsieve.errors import InputError
from fairsieve.evaluation.predictions import Predictions
from fairsieve.model import Model
from fairsieve.model.model import OWN_PART
from fairsieve.tracking.models import loaded_by_mlflow

_TOLERANCE = 1e-6
"""As a share of the largest score. Sums may round otherwise in a batch of another size."""


def require_same_once_loaded(folder: Path, model: Model, evaluated: Predictions, name: str) -> None:
    """Refuse the MLflow model in `folder`, saved from the learner `name`'s `model`, unless it
    reproduces the `evaluated` predictions."""
    try:
        fault = _difference(folder, model, evaluated)
    except (OSError, MemoryError):
        raise
    except Exception as error:  # The user's estimator may fail in any way.
        fault = f"cannot be loaded and used ({error})"
    if fault:
        raise InputError(
            f"the saved {name} model {fault}, so nothing was published. If you set `estimator`, "
            "saving loses a part of it: choose another class or other params. Otherwise, report "
            "this as a fault of fairsieve."
        )


def _difference(folder: Path, model: Model, evaluated: Predictions) -> str | None:
    features, expected = evaluated.rows.features, evaluated.scores
    assert expected is not None
    tolerance = _TOLERANCE * np.abs(expected).max()
    with loaded_by_mlflow(folder) as served:
        loaded = served.get_raw_model()
        gaps = np.abs(loaded.scores_of(features, evaluated.rows.sources) - expected).max(axis=1)
        if wrong := np.count_nonzero(~(gaps <= tolerance)):
            return (
                f"scores {wrong} of {len(gaps)} test rows otherwise than when it was evaluated, by "
                f"up to {gaps.max():.3g}"
            )
        # From the evaluated scores, since rounding could move a score across a cut-off it lies on.
        if wrong := np.count_nonzero(loaded.decide(expected, features) != evaluated.decisions):
            return f"decides {wrong} of {len(gaps)} test rows otherwise than when it was evaluated"
        # The test rows have been read already, so a raw row tries the signature and the reading.
        example, params = model.example(), {"output": "scores"}
        theirs, ours = served.predict(example, params), model.predict(example, params)
    scores = [
        each.drop(columns=OWN_PART, errors="ignore").iloc[:, -expected.shape[1] :].to_numpy(float)
        for each in (theirs, ours)
    ]
    if (
        not theirs.columns.equals(ours.columns)
        or not np.abs(np.subtract(*scores)).max() <= tolerance
    ):
        return "reads a raw row otherwise than before it was saved"
    return None
