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
    own = models[0].get_raw_model().predict
    calls = [*(each.predict for each in models), partial(own, params={"reasons": 3}), own]
    new = rows.X_test[:100].astype(dict.fromkeys(codes.split(","), "str"))
    ours, theirs, explained, plain = np.median(
        [
            [timeit.timeit(partial(call, new[n : n + 1]), number=1) for call in calls]
            for n in range(len(new))
        ],
        axis=0,
    )
    return [table, *compared(ours, theirs, 1), *compared(explained, plain, 3)]


def compared(seconds: float, others: float, limit: float) -> list[str]:
    measured = f"{seconds / others:.2f} ({1000 * seconds:.1f} ms, {1000 * others:.1f} ms)"
    return [measured, verdict(seconds <= limit * others)]


def main() -> None:
    rows = []
    for table in ("COMPAS", "Adult", "diabetes"):
        with tempfile.TemporaryDirectory() as folder:
            rows.append(measure(table, Path(folder)))
    header = ["time over the pipeline's", "at most 1", "with reasons, over without", "at most 3"]
    publish("latency", ["one row of", *header], rows)


if __name__ == "__main__":
    main()
