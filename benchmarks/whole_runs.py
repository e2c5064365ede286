"""Whole default runs by the command line, beside pooling every site's rows into one model.

`python -m benchmarks.whole_runs [table ...]`. The rivals' losses are kept between calls.
"""

import json
import sys
import tempfile
from pathlib import Path

import joblib
import numpy as np
import pandas as pd

from benchmarks import real, rivals
from benchmarks.harness import FAIRSIEVE, cost_of, publish, verdict
from benchmarks.sites import SITES, history_and_held_back, rows_of
from fairsieve.io.spelling import as_text

_kept = joblib.Memory(Path(tempfile.gettempdir(), "fairsieve-rivals"), verbose=0).cache


def classes_of(name: str) -> list:
    values = rows_of(name)[SITES[name].target]
    return sorted(values.unique()) if values.nunique() <= 10 else []


def losses_of(name: str, rows: pd.DataFrame, scores: np.ndarray) -> np.ndarray:
    """Each row's log loss, or its squared error."""
    truth = rows[SITES[name].target]
    if classes := classes_of(name):
        return -np.log(scores[np.arange(len(rows)), np.searchsorted(classes, truth)].clip(1e-15))
    return (truth.to_numpy() - scores[:, 0]) ** 2


@_kept
def rival_losses(name: str, rival: str) -> np.ndarray:
    """A rival has all of the history, with the site as a column, and neither the ID nor the
    time."""
    table, classes = SITES[name], classes_of(name)
    history, held = history_and_held_back(name)
    rows = rows_of(name).drop(columns=[*filter(None, [table.target, table.time, table.person])])
    texts = {*rows.select_dtypes(["str", "bool"]), *table.codes, *filter(None, [table.site])}
    rows = rows.assign(**{n: rows[n].astype(str).fillna("?").astype("category") for n in texts})
    y = np.searchsorted(classes, history[table.target]) if classes else history[table.target]
    known, new = rows.loc[history.index], rows.loc[held.index]
    split = real.Split(real.Table(table.file, table.target, ()), known, np.array(y), new, None, 0)
    return losses_of(name, held, rivals.RIVALS[rival](split)(new))


def default_run(name: str, history: pd.DataFrame, folder: Path, *flags: str) -> dict:
    """The record of a run, whose model is then in the folder's `out`."""
    history.to_csv(folder / "history.csv", index=False)
    command = ["run", folder / "history.csv", *SITES[name].flags, *flags, "--out", folder / "out"]
    cost_of([*FAIRSIEVE, *command], {"FAIRSIEVE_HOME": str(folder.parent / "home")})
    return json.loads((folder / "out" / "result.json").read_text())


def predicted(name: str, rows: pd.DataFrame, folder: Path) -> np.ndarray:
    rows.to_csv(folder / "new.csv", index=False)
    cost_of([*FAIRSIEVE, "predict", folder / "out", folder / "new.csv", "--out", folder / "p.csv"])
    columns = [f"probability_{as_text(each)}" for each in classes_of(name)] or ["prediction"]
    return pd.read_csv(folder / "p.csv", usecols=columns)[columns].to_numpy()


def honest_run(name: str, folder: Path) -> dict:
    (history, held), table = history_and_held_back(name), SITES[name]
    sources = pd.DataFrame(default_run(name, history, folder)["sources"])
    ours = losses_of(name, held, predicted(name, held, folder))
    theirs = {rival: rival_losses(name, rival) for rival in ("CatBoost", "splines")}
    rival = min(theirs, key=lambda each: theirs[each].mean())
    # A person's rows are one draw.
    excess = pd.Series((ours - theirs[rival]) / theirs[rival].sum())
    people = held[table.person].to_numpy() if table.person else excess.index
    error = (excess - excess.mean()).groupby(people).sum().pow(2).sum() ** 0.5
    return {
        "table": name,
        "sites": len(sources),
        "used": sources["rows_used"].sum() / len(history),
        "outvoted": sources["rows_outvoted"].sum() / len(history),
        "loss": ours.mean(),
        "rival": rival,
        "excess": excess.sum(),
        "error": error,
    }


def main() -> None:
    rows, excesses = [], []
    with tempfile.TemporaryDirectory() as scratch:
        for name in sys.argv[1:] or SITES:
            (folder := Path(scratch, name)).mkdir()
            run = honest_run(name, folder)
            is_met = run["used"] >= 0.95 and run["excess"] <= max(0.02, 2 * run["error"])
            shares = (f"{run[key]:.1%}" for key in ("used", "outvoted"))
            excess = f"{run['excess']:+.1%} ± {run['error']:.1%}"
            rows.append(
                [
                    name,
                    run["sites"],
                    *shares,
                    f"{run['loss']:.4g}",
                    run["rival"],
                    excess,
                    verdict(is_met),
                ]
            )
            excesses.append(run["excess"])
            print(*rows[-1], file=sys.stderr)
    mean = float(np.mean(excesses))
    rows.append(["mean", *[""] * 5, f"{mean:+.1%}", verdict(mean <= 0)])
    header = [
        "table",
        "sites",
        "rows used",
        "outvoted",
        "our loss",
        "better rival",
        "loss over the rival's",
        "",
    ]
    publish("whole runs", header, rows)


if __name__ == "__main__":
    main()
