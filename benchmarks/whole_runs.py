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
from fairsieve import MultiGroupClassifier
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


def _for_a_rival(name: str) -> tuple[pd.DataFrame, pd.DataFrame, np.ndarray]:
    """The history, the held-back rows and the history's outcomes. The site is a column, and neither
    the ID nor the time is."""
    table, classes = SITES[name], classes_of(name)
    history, held = history_and_held_back(name)
    rows = rows_of(name).drop(columns=[*filter(None, [table.target, table.time, table.person])])
    texts = {*rows.select_dtypes(["str", "bool"]), *table.codes, *filter(None, [table.site])}
    rows = rows.assign(**{n: rows[n].astype(str).fillna("?").astype("category") for n in texts})
    y = np.searchsorted(classes, history[table.target]) if classes else history[table.target]
    return rows.loc[history.index], rows.loc[held.index], np.array(y)


@_kept
def rival_losses(name: str, rival: str) -> np.ndarray:
    table, (known, new, y) = SITES[name], _for_a_rival(name)
    split = real.Split(real.Table(table.file, table.target, ()), known, y, new, None, 0)
    return losses_of(name, history_and_held_back(name)[1], rivals.RIVALS[rival](split)(new))


@_kept
def library_losses(name: str) -> np.ndarray:
    """Those of `MultiGroupClassifier`, with the same rows and columns as a rival."""
    known, new, y = _for_a_rival(name)
    scores = MultiGroupClassifier().fit(known, y).predict_proba(new)
    return losses_of(name, history_and_held_back(name)[1], scores)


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


def excess_over(theirs: np.ndarray, ours: np.ndarray, people: np.ndarray) -> tuple[float, float]:
    """Our loss over theirs, as a share of theirs, and its standard error. A person is one draw."""
    excess = pd.Series((ours - theirs) / theirs.sum())
    return excess.sum(), (excess - excess.mean()).groupby(people).sum().pow(2).sum() ** 0.5


def worst_site(name: str, held: pd.DataFrame, losses: np.ndarray) -> str:
    """The most standard errors by which a site's outcomes differ from what a model with these log
    losses expects."""
    table = SITES[name]
    if not table.site or len(classes := classes_of(name)) != 2:
        return ""
    is_positive, missed = (
        held[table.target] == classes[1],
        pd.Series(-np.expm1(-losses), held.index),
    )
    surplus, variance = (
        each.groupby(held[table.site]).sum()
        for each in (missed.where(is_positive, -missed), missed * (1 - missed))
    )
    return f"{(surplus / variance**0.5)[variance >= 1].abs().max():.1f}"


def honest_run(name: str, folder: Path) -> tuple[float, list, list]:
    """The excess over the rival, and the table's line in each of the two tables."""
    (history, held), table = history_and_held_back(name), SITES[name]
    record = default_run(name, history, folder)
    sources, scores = pd.DataFrame(record["sources"]), predicted(name, held, folder)
    ours, people = losses_of(name, held, scores), np.array(held.get(table.person, held.index))
    theirs = {rival: rival_losses(name, rival) for rival in ("CatBoost", "splines")}
    rival = min(theirs, key=lambda each: theirs[each].mean())
    excess, error = excess_over(theirs[rival], ours, people)
    used, outvoted = (sources[key].sum() / len(history) for key in ("rows_used", "rows_outvoted"))
    line = [
        name,
        len(sources),
        f"{used:.1%}",
        f"{outvoted:.1%}",
        "; ".join(filter(None, (worst_site(name, held, each) for each in (ours, theirs[rival])))),
        rival,
    ]
    line += [
        f"{excess:+.1%} ± {error:.1%}",
        verdict(used >= 0.95 and excess <= max(0.02, 2 * error)),
    ]
    print(*line, ours.mean(), record["leaks"], record["unripe"], file=sys.stderr)
    if not table.time:
        return excess, line, []
    beyond, error = excess_over(library_losses(name), ours, people)
    limit = -0.03 if name == "bank" else 0.01
    about = [name, f"`{record['backtest']['chosen']}`", f"{ours.mean():.4f}"]
    return (
        excess,
        line,
        [*about, f"{beyond:+.1%} ± {error:.1%}", f"at most {limit:+.0%}", verdict(beyond <= limit)],
    )


def main() -> None:
    with tempfile.TemporaryDirectory() as scratch:
        runs = [
            honest_run(name, Path(tempfile.mkdtemp(dir=scratch))) for name in sys.argv[1:] or SITES
        ]
    excesses, lines, in_time = zip(*runs, strict=True)
    mean = ["mean", *[""] * 5, f"{np.mean(excesses):+.1%}", verdict(np.mean(excesses) <= 0)]
    header = ["table", "sites", "rows used", "outvoted", "worst site: ours; theirs", "better rival"]
    publish("whole runs", [*header, "loss over the rival's", ""], [*lines, mean])
    header = ["table", "the backtest chose", "log loss", "over the library's", "target", ""]
    publish("next period", header, [*filter(None, in_time)])


if __name__ == "__main__":
    main()
