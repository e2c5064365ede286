"""Nightly retraining, simulated: how often do the gates promote a sound model, and a bad one?

`python -m benchmarks.gates [NIGHTS]`.
"""

import sys
import tempfile
from collections import Counter
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.special import expit

from benchmarks.harness import in_parallel, publish, verdict
from benchmarks.pipeline import FittedPool, Run
from fairsieve.promotion.gates import check_gates

ROWS, TEST_ROWS, DAYS, CHAINS = 20_000, 4_000, 720, 2
SOUND = ("new rows", "hardly any new rows")
UNSOUND = (
    "twice the outcomes",
    "unripe outcomes",
    "a gap past its tolerance",
    "a bad join",
    "one group worse",
)
_SETTINGS = {"target": "died", "groups": ["site"], "time_column": "day", "source_column": "partner"}
_SETTINGS |= {"base": "mixed", "learners": "multigroup", "filter": "none", "refit": True}
_SETTINGS |= {"protected": "sex", "capacity": 0.3, "fairness": "demographic_parity"}


def patients(rows: int, random: np.random.Generator, kind: str = "") -> pd.DataFrame:
    """Four sites of equal size. 9% die, and the true risk has an AUC of 0.83."""
    u, v, w, age = random.normal(size=(4, rows))
    day, sex = random.integers(DAYS, size=rows), random.choice(["F", "M"], rows)
    is_late = day >= 0.8 * DAYS
    u = u + 0.9 * (is_late & (sex == "F") & (kind == "a gap past its tolerance"))
    risks = expit(u + 0.7 * np.abs(v) + 0.5 * u * (w > 0) + 0.5 * age - 3.6)
    risks = risks * np.where(is_late & (kind == "twice the outcomes"), 2, 1)
    risks = risks * np.where((day >= DAYS - 60) & (kind == "unripe outcomes"), 0.2, 1)
    table = pd.DataFrame({"u": u, "v": v, "w": w, "age": age, "day": day, "sex": sex}).round(3)
    site, partner = random.choice([*"abcd"], (2, rows))
    return table.assign(site=site, partner=partner, died=random.random(rows) < risks)


def night(table: pd.DataFrame, test: pd.DataFrame | None = None) -> Run:
    with tempfile.TemporaryDirectory() as folder:
        table.to_parquet(file := Path(folder, "all.parquet"), index=False)
        more = {} if test is None else {"test": f"{folder}/test.parquet"}
        if test is not None:
            test.to_parquet(more["test"], index=False)
        return FittedPool.of(sources=[str(file)], **_SETTINGS | more).run()


def unsound(kind: str, random: np.random.Generator) -> Run:
    table = patients(ROWS, random, kind)
    if kind == "a bad join":
        moved = random.random(ROWS) < 0.8
        table.loc[moved, "died"] = random.permutation(table["died"][moved])
    if kind != "one group worse":
        return night(table)
    # Every source reverses the outcome of the site's youngest. The test file is sound.
    table["died"] ^= (table["site"] == "a") & (table["age"] < -1.23)
    return night(table, patients(TEST_ROWS, random))


def chain(seed: int, nights: int) -> list[dict]:
    """Each sound night's model is the next night's champion. A third as many nights are unsound."""
    random, records = np.random.default_rng(seed), []
    champion = night(patients(ROWS, random))

    def judge(kind: str, run: Run) -> Run:
        failed = [name for name, each in check_gates(run.evidence(champion)) if not each.passed]
        records.append({"kind": kind, "failed": failed})
        return run

    for number in range(nights):
        champion = judge(SOUND[0], night(table := patients(ROWS, random)))
        more = patients(20, random).assign(day=DAYS)
        champion = judge(SOUND[1], night(pd.concat([table, more])))
        for kind in UNSOUND if number % 3 == 0 else ():
            judge(kind, unsound(kind, random))
    return records


def main(nights: str = "50") -> None:
    cases = [(seed, int(nights) // CHAINS) for seed in range(CHAINS)]
    rows = []
    for kind, own in pd.DataFrame(in_parallel(chain, cases)).groupby("kind", sort=False):
        promoted = int(own["failed"].str.len().eq(0).sum())
        gates = ", ".join(f"`{n}` {c}" for n, c in Counter(own["failed"].sum()).most_common(3))
        is_met = promoted >= 0.9 * len(own) if kind in SOUND else promoted <= 0.05 * len(own)
        rows.append([kind, f"{promoted} of {len(own)}", gates, verdict(is_met)])
    publish("gates", ["night", "promoted", "the gates that failed most", ""], rows)


if __name__ == "__main__":
    main(*sys.argv[1:])
