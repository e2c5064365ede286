"""One row through the loaded MLflow model, beside a scikit-learn pipeline logged to MLflow."""

import tempfile
import timeit
from functools import partial
from pathlib import Path

import mlflow
import numpy as np
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline

from benchmarks.harness import FAIRSIEVE, cost_of, publish, verdict
from benchmarks.real import split
from benchmarks.rivals import spline_design


def measure(table: str, folder: Path) -> list[str]:
    rows = split(table, seed=0)
    rows.X.assign(outcome=rows.y).to_parquet(file := folder / "rows.parquet")
    codes = ",".join(rows.X.select_dtypes("category"))
    settings = [
        "--target=outcome",
        f"--groups={','.join(rows.table.groups)}",
        f"--categorical={codes}",
    ]
    command = [*FAIRSIEVE, "run", file, *settings, f"--out={folder}/run"]
    cost_of(command, {"FAIRSIEVE_HOME": str(folder)})

    peer = make_pipeline(spline_design(rows), LogisticRegression(max_iter=1000)).fit(rows.X, rows.y)
    mlflow.sklearn.save_model(
        peer, folder / "peer", pip_requirements=[], serialization_format="cloudpickle"
    )
    models = [mlflow.pyfunc.load_model(folder / name) for name in ("run/model", "peer")]
    row = rows.X_test[:1].astype(dict.fromkeys(codes.split(","), "str"))
    ours, theirs = (
        np.median(timeit.repeat(partial(model.predict, row), number=1, repeat=50))
        for model in models
    )
    measured = f"{ours / theirs:.1f} ({1000 * ours:.0f} ms, {1000 * theirs:.0f} ms)"
    return [table, measured, verdict(ours <= 5 * theirs)]


def main() -> None:
    rows = []
    for table in ("COMPAS", "Adult", "diabetes"):
        with tempfile.TemporaryDirectory() as folder:
            rows.append(measure(table, Path(folder)))
    publish("latency", ["one row of", "time over the pipeline's", "at most 5"], rows)


if __name__ == "__main__":
    main()
