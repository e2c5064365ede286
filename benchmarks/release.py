"""Whole runs beside those of an earlier commit: `python -m benchmarks.release COMMIT`."""

import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.metrics import log_loss

from benchmarks.harness import FAIRSIEVE, Cost, cost_of, data_path, deal, publish, verdict
from benchmarks.runs import ACS_SETTINGS, acs

ROOT = Path(__file__).parent.parent


def compas(folder: Path) -> list[object]:
    table = pd.read_csv(data_path("real/compas.csv")).drop(columns="decile_score")
    for name, rows in deal(table, 5, seed=0).items():
        rows.to_csv(folder / f"{name}.csv", index=False)
    return [f"{folder}/*.csv", "--target=two_year_recid", "--protected=sex", "--groups=race,age"]


def most_of_acs(folder: Path) -> list[object]:
    table = pd.read_csv(data_path("real/acs_income.csv.gz"))
    is_held = np.arange(len(table)) % 50 == 0
    table[~is_held].to_csv(folder / "acs.gz", index=False)
    table[is_held].to_parquet(folder / "held.parquet")
    return [folder / "acs.gz", "--source-column=STATE", *ACS_SETTINGS]


def afresh(arguments: list[object], env: dict[str, str], folder: str) -> Cost:
    """With no sources stored by an earlier try."""
    shutil.rmtree(Path(env["FAIRSIEVE_HOME"], "fairsieve-store"), ignore_errors=True)
    return cost_of([*FAIRSIEVE, *arguments], env, folder)


def held_out_loss(env: dict[str, str], folder: Path) -> float:
    """Of the latest model in that home."""
    model, out = max(Path(env["FAIRSIEVE_HOME"]).glob("runs/*/model")), folder / "scored.parquet"
    cost_of([*FAIRSIEVE, "predict", model, folder / "held.parquet", "--out", out], env, str(folder))
    scored = pd.read_parquet(out)
    return log_loss(scored["PINCP"].astype(int), scored["probability_1"])


def main(commit: str) -> None:
    with tempfile.TemporaryDirectory() as name:
        folder, rows = Path(name), []
        subprocess.run(
            ["git", "archive", f"--output={folder}/then.tar", commit], cwd=ROOT, check=True
        )
        subprocess.run(["tar", "-xf", "then.tar"], cwd=folder, check=True)
        sides = [
            {"PYTHONPATH": str(code / "src"), "FAIRSIEVE_HOME": f"{folder}/home-{side}"}
            for side, code in enumerate([ROOT, folder])
        ]
        cases = {
            "the demo": (["demo"], 3),
            "COMPAS": (["run", *compas(folder)], 2),
            "the ACS sample": (["run", *acs("acs_income_sample")], 2),
            "all of ACS": (["run", *most_of_acs(folder)], 1),
        }
        for table, (arguments, tries) in cases.items():
            costs = [[afresh(arguments, env, name) for env in sides] for _ in range(tries)]
            figures = np.min([[(c.seconds, c.gigabytes) for c in pair] for pair in costs], axis=0)
            cells = [f"{seconds:.1f} s, {memory:.2f} GB" for seconds, memory in figures]
            ratio = figures[0, 0] / figures[1, 0]
            limit = 1 if table == "all of ACS" else 1.5
            rows.append(
                [table, *cells, f"{ratio:.2f}", f"at most {limit}", verdict(ratio <= limit)]
            )
        now, then = (held_out_loss(env, folder) for env in sides)
        losses = f"{now:.4f}", f"{then:.4f}"
        rows.append(["its log loss", *losses, "", "no worse", verdict(now <= then)])
    publish(
        "release",
        ["a whole run on", "now", f"at `{commit}`", "time over that", "target", ""],
        rows,
    )


if __name__ == "__main__":
    main(*sys.argv[1:])
