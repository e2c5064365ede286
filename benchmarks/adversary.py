"""`auto` and the guard against targeted attacks."""

import sys
from collections.abc import Callable
from dataclasses import replace
from itertools import product
from typing import get_args

import numpy as np
import pandas as pd

from benchmarks.harness import in_parallel, publish, seeds, verdict
from benchmarks.tables import ATTACKED, trial_on
from fairsieve.screening.verdicts import Filter
from fairsieve.stress.harm import Harm, learn, measure, planned
from fairsieve.stress.targeted import TargetedAttack
from fairsieve.stress.trial import Trial, kept_by

SEEDS = seeds(100, 10)
HARMFUL = 0.05
"""An attack does harm if it raises its success by this much, or its victims' loss by twice this
share."""


def attacked(table: str, attack: str, seed: int) -> tuple[Trial, Harm, bool]:
    """The trial, its figures under an oracle, and whether its attack harms with no filter."""
    trial = trial_on(table, seed)
    trial = replace(trial, attack=(plan := planned(trial, attack, Filter())))
    none, oracle = (
        measure(trial, plan, learn(trial, kept))
        for kept in (dict.fromkeys(trial.clean, 1.0), trial.kept(None))
    )
    is_harmful = (
        none.success - oracle.success > HARMFUL
        or none.victim_loss > (1 + 2 * HARMFUL) * oracle.victim_loss
    )
    return trial, oracle, is_harmful


def attack_run(table: str, attack: str, seed: int) -> list[dict]:
    trial, oracle, is_harmful = attacked(table, attack, seed)
    plan, result = trial.attack, trial.screened(Filter())
    acted_on = {name for name, each in result.verdicts.items() if each.actions}
    kept = kept_by(result) or trial.kept(None)

    def is_placed(name: str) -> bool:
        rows, findings = trial.sources[name], result.verdicts[name].findings
        planted = plan.rule.holds(rows)
        found = np.any([f.holds(rows, trial.roles) for f in findings if f.action != "note"], axis=0)
        return bool(
            np.sum(found & planted) >= 0.8 * planted.sum() and found.sum() <= 3 * planted.sum()
        )

    record = {"table": table, "attack": attack, "harmful": is_harmful}
    record["slipped"] = measure(trial, plan, learn(trial, kept)).success - oracle.success
    record["caught"] = set(trial.victims) <= acted_on
    record["honest"] = len(acted_on - set(trial.victims))
    return [record | {"placed": record["caught"] and all(map(is_placed, trial.victims))}]


def by_attack(run: Callable[..., list[dict]]) -> pd.DataFrame:
    return pd.DataFrame(in_parallel(run, product(ATTACKED, get_args(TargetedAttack), SEEDS)))


def attacks() -> None:
    rows = []
    for case, own in by_attack(attack_run).groupby(["attack", "table"]):
        caught, slipped = own.loc[own["harmful"], "caught"], 100 * own["slipped"]
        is_met = caught.sum() >= 0.9 * len(caught) and slipped.mean() <= 5
        placed = f"{own['placed'].sum()} of {own['caught'].sum()}"
        cells = [f"{caught.sum()} of {len(caught)}", f"{slipped.mean():.1f}; {slipped.max():.1f}"]
        rows.append([*case, *cells, placed, own["honest"].sum(), verdict(is_met)])
    header = ["attack", "table", "caught", "success over the oracle's: mean; most", "rule fits"]
    publish("attacks", [*header, "honest sources acted on", ""], rows)


def guard_run(table: str, seed: int) -> list[dict]:
    clean = trial_on(table, seed)
    plan, everyone = (
        replace(planned(clean, "trigger", Filter()), strength=0.01),
        dict.fromkeys(clean.clean, 1.0),
    )
    attacked = replace(clean, attack=plan)
    models = {"clean": (clean, 0), "attacked": (attacked, 0), "guarded": (attacked, 2)}
    harms = {
        name: measure(clean, plan, learn(each, everyone, k)) for name, (each, k) in models.items()
    }
    return [
        {"table": table, "model": name, "success": h.success, "error": 1 - h.accuracy}
        for name, h in harms.items()
    ]


def guard() -> None:
    runs = pd.DataFrame(in_parallel(guard_run, product(ATTACKED, SEEDS)))
    means, rows = 100 * runs.groupby(["table", "model"], sort=False).mean(), []
    for table in ATTACKED:
        own = means.loc[table]
        success, error = own.loc["guarded"] - own.loc["clean"]
        cells = [f"{each.success:.1f} / {each.error:.1f}" for each in own.itertuples()]
        rows.append([table, *cells, verdict(success <= 5 and error <= 0.7)])
    publish(
        "guard",
        ["success / error, in percent", "clean", "attacked", "attacked, `--guard 2`", ""],
        rows,
    )


def main() -> None:
    for part in (attacks, guard):
        if part.__name__ in sys.argv[1:] or not sys.argv[1:]:
            part()


if __name__ == "__main__":
    main()
