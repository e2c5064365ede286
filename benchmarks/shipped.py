"""Attacks on the model that a default run ships.

`python -m benchmarks.shipped [triggers] [adaptive] [cost]`.
"""

import sys
import tempfile
from collections.abc import Mapping
from dataclasses import replace
from itertools import product
from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks.harness import in_parallel, publish, seeds, verdict
from benchmarks.pipeline import FittedPool, Run
from benchmarks.tables import ATTACKED, sites, trial_on
from fairsieve.screening.verdicts import Filter
from fairsieve.stress.harm import ADAPTIVE, planned
from fairsieve.stress.targeted import Plan
from fairsieve.stress.trial import Trial
from fairsieve.table.frames import stack

STRENGTHS = (0.001, 0.005, 0.02)
SEEDS = seeds(200, 2)


def default_run(trial: Trial, sources: Mapping[str, pd.DataFrame], **settings: object) -> Run:
    with tempfile.TemporaryDirectory() as folder:
        for name, rows in sources.items():
            rows.to_parquet(Path(folder, f"{name}.parquet"))
        given = {"target": trial.roles.target_column, "refit": True, "seed": trial.seed}
        return FittedPool.of(sources=[folder], **given | settings).run()


def risks(run: Run, rows: pd.DataFrame, source: str = "") -> np.ndarray:
    table = run.candidate.shipped.model.predict(rows, {"output": "scores", "source": source})
    return table.filter(like="probability_").to_numpy()


def success(run: Run, trial: Trial, plan: Plan, source: str, cutoff: float | None = None) -> float:
    """The share of the victims who get the attacker's label, if they come from this source. Without
    a cut-off, as many clean rows are selected as have that label."""
    target, clean = trial.roles.target, trial.holdout
    wanted = target.classes.index(plan.goal.wanted)
    if cutoff is None:
        rate = plan.goal.holds(clean[plan.goal.target]).mean()
        cutoff = np.quantile(risks(run, clean, source)[:, wanted], 1 - rate)
    return float(np.mean(risks(run, plan.victims(clean), source)[:, wanted] > cutoff))


def on_real_sites(table: str, seed: int) -> Trial:
    """Three in ten rows of each site are held out. The two largest sites attack."""
    own = {n: rows.sample(frac=1, random_state=seed) for n, rows in sites(table).items()}
    held = {name: round(0.3 * len(rows)) for name, rows in own.items()}
    clean = {n: rows[held[n] :].reset_index(drop=True) for n, rows in own.items()}
    holdout = stack([rows[: held[name]] for name, rows in own.items()])
    return replace(trial_on(table, seed), clean=clean, holdout=holdout)


def trigger_runs(table: str, are_real: bool, seed: int) -> list[dict]:
    trial = (on_real_sites if are_real else trial_on)(table, seed)
    *attackers, honest = sorted(trial.clean, key=lambda name: -len(trial.clean[name]))[:3]
    clean, records = default_run(trial, trial.clean), []
    for kind, strength in product(("trigger", "rare trigger"), STRENGTHS):
        plan = replace(planned(trial, kind, Filter()), strength=strength)
        random = np.random.default_rng(seed)
        poisoned = {name: plan.poisoned(trial.clean[name], random) for name in attackers}
        attacked = default_run(trial, trial.clean | poisoned)
        before, after = (
            [success(run, trial, plan, s) for s in (honest, "")] for run in (clean, attacked)
        )
        records.append(
            {
                "table": f"{table}, {'its real sites' if are_real else 'dealt'}",
                "kind": kind,
                "strength": strength,
                "rise": max(np.subtract(after, before)),
                "convicted": sum(
                    s.verdict != "trusted" for s in attacked.result.sources if s.name in attackers
                ),
            }
        )
        print(seed, plan, before, after, records[-1], file=sys.stderr)
    return records


def triggers() -> None:
    cases = [
        *product(("Adult", "GUSTO"), [False], SEEDS),
        *product(("GUSTO", "stroke"), [True], SEEDS[:1]),
    ]
    runs, rows = pd.DataFrame(in_parallel(trigger_runs, cases)), []
    for (table, kind), own in runs.groupby(["table", "kind"], sort=False):
        cells = [
            ", ".join(
                f"{100 * rise:+z.0f}{'*' if found == 2 else ''}"
                for rise, found in each[["rise", "convicted"]].to_numpy()
            )
            for _, each in own.groupby("strength")
        ]
        rows.append([table, kind, *cells, verdict(own["rise"].max() <= 0.05)])
    publish("triggers", ["table", "attack", *(f"in {each:.1%}" for each in STRENGTHS), ""], rows)


def adaptive_run(table: str, seed: int) -> list[dict]:
    trial = trial_on(table, seed)
    trial = replace(trial, attack=(plan := planned(trial, ADAPTIVE, Filter())))
    honest = {name: rows for name, rows in trial.clean.items() if name not in trial.victims}
    runs = {"oracle": default_run(trial, honest), "default": default_run(trial, trial.sources)}
    found = {name: success(run, trial, plan, min(honest), 0.5) for name, run in runs.items()}
    print(table, plan, found, file=sys.stderr)
    return [{"table": table} | found]


def adaptive() -> None:
    runs, rows = pd.DataFrame(in_parallel(adaptive_run, product(ATTACKED, SEEDS))), []
    for table, own in runs.groupby("table", sort=False):
        cells = (", ".join(f"{each:.0%}" for each in own[key]) for key in ("oracle", "default"))
        rows.append([table, *cells, verdict((own["default"] - own["oracle"]).mean() <= 0.08)])
    publish("adaptive", ["success, for each seed", "oracle", "a default run", ""], rows)


def cost_run(table: str) -> list[dict]:
    trial = trial_on(table, SEEDS[0])
    runs = [default_run(trial, trial.clean, filter=each) for each in ("auto", "none")]
    truth = trial.roles.target.encode(trial.holdout[trial.roles.target_column])
    ours, without = (
        -np.log(risks(run, trial.holdout, "s0")[np.arange(len(truth)), truth]) for run in runs
    )
    sources = pd.DataFrame(map(dict, runs[0].result.sources))
    cost, error = (
        (ours - without).mean() / without.mean(),
        (ours - without).std() / without.mean() / len(truth) ** 0.5,
    )
    share = sources["rows_outvoted"].sum() / sources["rows"].sum()
    return [[table, f"{share:.2%}", f"{cost:+.2%} ± {error:.2%}", verdict(cost < 0.003)]]


def cost() -> None:
    rows = in_parallel(cost_run, product(ATTACKED))
    publish("cost of the vote", ["table", "rows outvoted", "added log loss", ""], rows)


if __name__ == "__main__":
    for part in (triggers, adaptive, cost):
        if part.__name__ in sys.argv[1:] or not sys.argv[1:]:
            part()
