"""False alerts and found faults of `monitor`, beside evidently's default drift report:
`python -m benchmarks.monitoring [PYTHON]`, where PYTHON has evidently installed."""

import json
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from itertools import product
from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks.harness import in_parallel, publish, timed, verdict
from benchmarks.pipeline import FittedPool, Run
from benchmarks.tables import TABLES, load
from fairsieve.config import load_monitoring
from fairsieve.groups.parsing import parse_rule
from fairsieve.model import Model
from fairsieve.results import Result
from fairsieve.runtime.monitor import check
from fairsieve.threads import one_native_thread

GROUPS = {"GUSTO": ["age"], "diabetes": ["race", "age"], "ACS": ["RAC1P", "AGEP"]}
CLEAN_BATCHES = {200: 8, 2000: 8, 20_000: 4}
FAULTS = ("other units", "filled with zeros", "two columns swapped", "in one group")
_SEEDS, _RELIED_ON, _TRAINING_ROWS = range(5, 10), 4, 16_000
FACTORS = (12, 1 / 2.2, 2.54, 100)


def trained(name: str, rows: pd.DataFrame, folder: Path, seed: int = 0, **more: object) -> Run:
    table = TABLES[name]
    rows.to_parquet(file := folder / "training.parquet")
    roles = {"protected": table.protected, "source_column": table.site, "id_column": table.person}
    settings = {"target": table.target, "groups": GROUPS.get(name), "learners": ["multigroup"]}
    return FittedPool.of(sources=[str(file)], seed=seed, **roles, **settings, **more).run()


def monitored(model: Model, file: Path, target: str | None, **more: object) -> Result:
    with one_native_thread():
        given = {"model": "model", "sources": [str(file)], "target": target}
        return check(model, load_monitoring(None, given | more))


def relied_on(run: Run, rows: pd.DataFrame) -> list[str]:
    """The numbers that matter most to the model."""
    numbers = [n for n in run.result.importance if n in rows and rows[n].dtype.kind in "if"]
    numbers = [name for name in numbers if name in run.selected.model.schema.names]
    return [name for name in numbers if rows[name].nunique() > 2][:_RELIED_ON]


def _faulty(
    run: Run, later: pd.DataFrame, random: np.random.Generator
) -> Iterator[tuple[str, pd.DataFrame, list[str]]]:
    """Each kind of fault in each of the numbers that matter most, and the columns to name."""
    numbers = relied_on(run, later)
    everyone, *groups = run.result.declared_groups(run.result.selected)
    groups.sort(key=lambda group: abs(group.rows / everyone.rows - 0.1))
    for fault, (turn, name) in product(FAULTS, enumerate((numbers * _RELIED_ON)[:_RELIED_ON])):
        rows, other = later.sample(2000, random_state=random), numbers[(turn + 1) % len(numbers)]
        scaled = rows[name] * FACTORS[turn]
        rule = next(r for g in groups if name not in (r := parse_rule(g.group, later)).columns)
        changed = {
            "other units": {name: scaled},
            "filled with zeros": {name: 0},
            "two columns swapped": {name: rows[other], other: rows[name]},
            "in one group": {name: rows[name].mask(rule.holds(rows), scaled if turn % 2 else 0)},
        }[fault]
        yield fault, rows.assign(**changed), list(changed)


def early_and_later(name: str, random: np.random.Generator) -> tuple[pd.DataFrame, pd.DataFrame]:
    """The rows of some people to train on, and those of the others."""
    table = TABLES[name]
    rows = load(name).astype(dict.fromkeys(load(name).select_dtypes("category"), "str"))
    rows = rows.astype({c: float for c in rows.select_dtypes(int) if rows[c].nunique() > 2})
    people = rows[table.person] if table.person else rows.index.to_series()
    is_early = people.isin(
        random.permutation(people.unique())[: people.nunique() * _TRAINING_ROWS // len(rows)]
    )
    return rows[is_early], rows[~is_early]


def trials(name: str, seed: int, peer: str | None) -> list[dict]:
    table, random = TABLES[name], np.random.default_rng(seed)
    early, later = early_and_later(name, random)
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        run = trained(name, early, folder, seed, capacity=0.1 if name != "ACS" else None)
        sizes = (size for size, count in CLEAN_BATCHES.items() for _ in range(count))
        batches = [(size, later.sample(size, random_state=random), []) for size in sizes]
        records, files = [], []
        for kind, batch, faulty in [*batches, *_faulty(run, later, random)]:
            batch.to_parquet(file := folder / f"{len(files)}.parquet")
            result, seconds = timed(lambda f=file: monitored(run.selected.model, f, table.target))
            named = {each.column for each in result.alerts}
            ours = named >= {*faulty} if faulty else bool(result.alerts)
            about = {"table": name, "kind": kind, "faulty": faulty}
            records.append(about | {"ours": ours, "seconds": seconds})
            files.append(file)
            if ours != bool(faulty):
                print(name, seed, kind, faulty, [each.detail for each in result.alerts][:3])
        if peer:
            early[run.selected.model.schema.names].to_parquet(reference := folder / "seen.parquet")
            script = Path(__file__).with_name("evidently_report.py")
            lines = subprocess.check_output([peer, "-I", "-W", "ignore", script, reference, *files])
            for record, found in zip(records, map(json.loads, lines.splitlines()), strict=True):
                named, faulty = {*found["columns"]}, {*record["faulty"]}
                record["theirs"] = named >= faulty if faulty else bool(named)
                record |= {"whole": found["whole"], "their_seconds": found["seconds"]}
    return records


def main(peer: str | None = None) -> None:
    cases = ((name, seed, peer) for name in GROUPS for seed in _SEEDS)
    clean, faults = [], []
    for (name, kind), own in pd.DataFrame(in_parallel(trials, cases)).groupby(
        ["table", "kind"], sort=False
    ):
        ours, theirs, whole = (
            f"{own[key].sum()} of {len(own)}" if key in own else "not run"
            for key in ("ours", "theirs", "whole")
        )
        if kind in FAULTS:
            faults.append([name, kind, ours, verdict(own["ours"].mean() >= 0.9), theirs, whole])
            continue
        times = ", ".join(
            f"{own[k].median():.2f} s" for k in ("seconds", "their_seconds") if k in own
        )
        met = verdict(own["ours"].mean() <= 0.05)
        clean.append([name, f"{kind:,}", ours, met, theirs, whole, times])
    peers = ["evidently: a column", "evidently: the whole table"]
    publish("false-alerts", ["table", "rows", "ours", "at most 5%", *peers, "time"], clean)
    publish("found-faults", ["table", "fault", "ours", "9 in 10", *peers], faults)


if __name__ == "__main__":
    main(*sys.argv[1:])
