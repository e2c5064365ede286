"""Nightly retraining, simulated: how often do the gates promote a sound model, and a bad one?"""

import tempfile
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.special import expit

from benchmarks.harness import deal, in_parallel, publish, verdict
from benchmarks.pipeline import FittedPool, Run
from fairsieve.promotion.gates import check_gates
from fairsieve.promotion.settings import Gates

NIGHTS, CHAINS = 100, 4
ROWS, TEST_ROWS = 20_000, 4_000
MARGINS = (0.02, 0.05, 0.1, 0.2)
KINDS = ("clean", "bad join", "one group worse")
_GROUP = "site = a"


def patients(rows: int, random: np.random.Generator) -> pd.DataFrame:
    """Four sites of equal size. 9% die, and the true risk has an AUC of 0.83."""
    u, v, w, age = random.normal(size=(4, rows)).round(3)
    odds = u + 0.7 * np.abs(v) + 0.5 * u * (w > 0) + 0.5 * age - 3.6
    site, died = random.choice([*"abcd"], rows), random.random(rows) < expit(odds)
    return pd.DataFrame({"site": site, "u": u, "v": v, "w": w, "age": age, "died": died})


def night(kind: str, seed: int) -> Run:
    random = np.random.default_rng([seed, KINDS.index(kind)])
    table, settings = patients(ROWS, random), {"target": "died", "groups": ["site"], "seed": seed}
    with tempfile.TemporaryDirectory() as folder:
        if kind == "bad join":
            moved = random.random(ROWS) < 0.8
            table.loc[moved, "died"] = random.permutation(table["died"][moved])
        if kind == "one group worse":
            # Every source reverses the outcome of the site's youngest. The test file is sound.
            table["died"] ^= (table["site"] == "a") & (table["age"] < -1.23)
            settings["test"] = f"{folder}/test.parquet"
            patients(TEST_ROWS, random).to_parquet(settings["test"])
        for name, rows in deal(table, 4, seed).items():
            rows.to_csv(Path(folder, f"{name}.csv"), index=False)
        return FittedPool.of(sources=[f"{folder}/*.csv"], **settings).run()


def judged(run: Run, champion: Run) -> dict:
    evidence = run.evidence(champion)
    losses = evidence.losses
    added = losses.champion.means.mean(losses.candidate.values - losses.champion.values)
    record = {
        "auc": run.result.chosen.auc,
        "added": added[[*map(str, losses.groups)].index(_GROUP)],
    }
    for margin in MARGINS:
        settings = run.config.model_copy(update={"gates": Gates(loss_margin=margin)})
        outcomes = check_gates(replace(evidence, settings=settings))
        record[margin] = all(outcome.passed for _, outcome in outcomes)
    return record


def chain(first_seed: int) -> list[dict]:
    """Each night's champion is the clean model of the night before."""
    champion, records = night("clean", first_seed), []
    for seed in range(first_seed + 1, first_seed + 1 + NIGHTS // CHAINS):
        runs = {kind: night(kind, seed) for kind in KINDS}
        records += [{"kind": kind} | judged(run, champion) for kind, run in runs.items()]
        champion = runs["clean"]
    return records


def main() -> None:
    nights = pd.DataFrame(in_parallel(chain, [(1000 * each,) for each in range(CHAINS)]))
    rows = []
    for kind, each in nights.groupby("kind", sort=False):
        promoted = each[Gates().loss_margin].sum()
        target = ("90 or more", promoted >= 90) if kind == "clean" else ("at most 2", promoted <= 2)
        about = [kind, f"{each['auc'].mean():.2f}", f"{each['added'].mean():+.3f}"]
        rows.append([*about, *each[[*MARGINS]].sum(), target[0], verdict(target[1])])
    header = ["night", "AUC", "the group's added log loss", *(f"margin {m}" for m in MARGINS)]
    publish("gates", [*header, "target at the default", ""], rows)


if __name__ == "__main__":
    main()
