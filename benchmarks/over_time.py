"""Monitoring over time: `python -m benchmarks.over_time years`, or `estimates PYTHON`, where PYTHON
has NannyML installed."""

import subprocess
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.metrics import roc_auc_score

from benchmarks.harness import in_parallel, publish, verdict
from benchmarks.monitoring import FACTORS, GROUPS, early_and_later, monitored, relied_on, trained
from benchmarks.pipeline import Run
from benchmarks.tables import TABLES, load

FAULTS = ("other units", "zeros", "a swap")
_YEAR_ROWS, _YEARS, _SEEDS = 52 * 250, 10, (11, 12)
_START, _WEEK = pd.Timestamp("2024-01-01"), pd.Timedelta(days=7)


def _year(later: pd.DataFrame, random: np.random.Generator) -> pd.DataFrame:
    days = pd.to_timedelta(random.integers(364, size=_YEAR_ROWS), "D")
    return later.sample(_YEAR_ROWS, random_state=random).assign(seen=_START + days)


def _faults(
    name: str, run: Run, later: pd.DataFrame, random: np.random.Generator
) -> Iterator[tuple[str, pd.DataFrame, str, str, pd.Timestamp]]:
    """Each fault in each number that matters most, in one of the five largest sources."""
    numbers, site = relied_on(run, later), TABLES[name].site
    for fault in FAULTS:
        for turn, column in enumerate(numbers):
            rows, other = _year(later, random), numbers[(turn + 1) % len(numbers)]
            source = random.choice(rows[site].value_counts().index[:5])
            since = _START + pd.Timedelta(days=int(random.integers(28, 336)))
            changed = {
                "other units": {column: rows[column] * FACTORS[turn]},
                "zeros": {column: 0},
                "a swap": {column: rows[other], other: rows[column]},
            }[fault]
            is_hit = (rows[site] == source) & (rows["seen"] >= since)
            wrong = {key: rows[key].mask(is_hit, values) for key, values in changed.items()}
            yield fault, rows.assign(**wrong), column, str(source), since


def trials(name: str, seed: int) -> list[dict]:
    table, random, records = TABLES[name], np.random.default_rng(seed), []
    early, later = early_and_later(name, random)
    with tempfile.TemporaryDirectory() as scratch:
        file = Path(scratch, "new.parquet")
        run = trained(name, early, file.parent, seed, capacity=0.5)
        model = run.selected.model

        def record(kind: str, rows: pd.DataFrame, is_right, target=None, **settings) -> None:
            rows.to_parquet(file)
            alerts = monitored(model, file, target, **settings).alerts
            records.append({"table": name, "kind": kind, "is_right": is_right(alerts)})
            if not records[-1]["is_right"]:
                print(name, seed, kind, [a.detail for a in alerts][:3], file=sys.stderr)

        weekly = {"time_column": "seen", "period": "week"}
        for _ in range(_YEARS):
            rows = _year(later, random)
            record("a clean year", rows, lambda alerts: not alerts, table.target, **weekly)
            # Those who are not selected for the bad outcome are approved, and on ACS the others.
            is_selected = model.predict(rows) == model.target.classes[model.target.positive]
            known = rows[table.target].where(is_selected == (name == "ACS"))
            rows = rows.assign(**{table.target: known})
            record(
                "outcomes of the approved", rows, lambda alerts: not alerts, table.target, **weekly
            )
        for fault, rows, column, source, since in _faults(name, run, later, random):

            def names_it(alerts, wanted=(column, source), since=since) -> bool:
                own = [a for a in alerts if (a.column, a.source) == wanted and a.since]
                return any(abs(pd.Timestamp(each.since) - since) <= _WEEK for each in own)

            record(fault, rows, names_it, **weekly)
        ranks = later.select_dtypes("number").drop(columns=table.target, errors="ignore")
        ranks = ranks.filter(model.schema.names).corr("spearman").abs()
        related = [
            n for n in run.result.importance if n in ranks and ranks[n].nlargest(2).min() > 0.2
        ]
        for column in related[:4] * 2:
            rows = later.sample(2000, random_state=random)
            rows[column] = random.permutation(rows[column])
            record(
                "a shuffled column", rows, lambda alerts, c=column: c in {a.column for a in alerts}
            )
    return records


def years() -> None:
    found = pd.DataFrame(in_parallel(trials, ((name, seed) for name in GROUPS for seed in _SEEDS)))
    lines = []
    for kind, own in found.groupby("kind", sort=False):
        cells = own.groupby("table", sort=False)["is_right"].agg(lambda r: f"{r.sum()} of {len(r)}")
        least = 0.9 if kind in (*FAULTS, "a shuffled column") else 0.95
        lines.append(
            [
                kind,
                *cells.reindex(GROUPS, fill_value="no such column"),
                f"{least:.0%}",
                verdict(own["is_right"].mean() >= least),
            ]
        )
    publish("over time", ["right in", *GROUPS, "target", ""], lines)


def estimates(peer: str) -> None:
    """Each half of the states is left out in turn."""
    rows, table, errors = load("ACS"), TABLES["ACS"], []
    rows = rows.astype(dict.fromkeys(rows.select_dtypes("category"), "str"))
    states = rows[table.site].value_counts().index
    for seen in (states[::2], states[1::2]):
        with tempfile.TemporaryDirectory() as scratch:
            folder, is_seen = Path(scratch), rows[table.site].isin(seen)
            run = trained("ACS", rows[is_seen], folder)
            model, tested = run.selected.model, run.selected.as_it_stood
            scores = {"y": tested.outcomes, "score": tested.score, "decision": tested.decisions}
            pd.DataFrame(scores).to_csv(reference := folder / "reference.csv", index=False)
            ours, true, files = [], [], []
            for _, own in rows[~is_seen].groupby(table.site):
                own.to_parquet(file := folder / "state.parquet")
                ours.append(monitored(model, file, None).estimates.figure("expected_auc"))
                y, score = model.target.encode(own[table.target]), model.scores(own)[:, 1]
                true.append(roc_auc_score(y, score))
                files.append(folder / f"{len(files)}.csv")
                pd.DataFrame({"y": y, "score": score, "decision": 1 * (score > 0.5)}).to_csv(
                    files[-1], index=False
                )
            script = Path(__file__).with_name("nannyml_estimates.py")
            printed = subprocess.check_output(
                [peer, "-I", "-W", "ignore", script, reference, *files]
            )
            guesses = ours, list(map(float, printed.split())), [run.result.chosen.auc] * len(true)
            errors.append(np.abs(np.array(guesses) - true))
    ours, theirs, tested = np.hstack(errors)
    noise = np.std(ours - theirs) / np.sqrt(len(ours))
    line = [len(ours), *(f"{each.mean():.4f}" for each in (ours, theirs, tested))]
    line += [f"{np.mean(ours - theirs):+.4f} ± {noise:.4f}"]
    line += [verdict(ours.mean() <= theirs.mean() and ours.mean() < tested.mean())]
    header = ["states", "ours", "NannyML's CBPE", "the test figure", "ours less NannyML's", ""]
    publish("estimates", header, [line])


if __name__ == "__main__":
    {"years": years, "estimates": estimates}[sys.argv[1]](*sys.argv[2:])
