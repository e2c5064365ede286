"""`auto` and the guard against targeted attacks, beside the released filter and flea."""

import sys
from dataclasses import replace
from itertools import product
from typing import get_args

import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from matplotlib.ticker import PercentFormatter
from pandas.api.typing import DataFrameGroupBy

from benchmarks.harness import DOCS, in_parallel, publish, verdict
from benchmarks.tables import ATTACKED, released_screening, trial_on
from fairsieve import screen_sources
from fairsieve.groups.parsing import parse_rule
from fairsieve.screening.verdicts import Filter
from fairsieve.stress.harm import ADAPTIVE, learn, measure, planned
from fairsieve.stress.targeted import TargetedAttack

SEEDS = range(100, 110)
HARMFUL = 0.05
"""An attack does harm if it raises its success by this much, or its victims' loss by twice this
share."""


def attack_run(table: str, attack: str, seed: int) -> list[dict]:
    trial = trial_on(table, seed)
    trial = replace(trial, attack=(plan := planned(trial, attack, Filter())))
    roles, sources, bad = trial.roles, trial.sources, set(trial.victims)
    arguments = sources, roles.target_column, roles.protected, roles.groups
    screening = screen_sources(*arguments)
    kept = {
        "auto": set(screening.trusted),
        "released": set(released_screening(*arguments)),
        "flea": set(trial.kept(Filter("flea", 2))),
        "none": set(sources),
        "oracle": set(sources) - bad,
    }
    harms = {
        each: measure(trial, plan, learn(trial, dict.fromkeys(each, 1.0)))
        for each in {frozenset(kept[name] or kept["oracle"]) for name in ("auto", "none", "oracle")}
    }
    auto, none, oracle = (
        harms[frozenset(kept[n] or kept["oracle"])] for n in ("auto", "none", "oracle")
    )

    def is_placed(name: str) -> bool:
        rows, rules = sources[name], screening.findings.query("source == @name")["rule"]
        planted = plan.rule.holds(rows)
        found = np.any(
            [parse_rule(r, rows).holds(rows) if r else planted | True for r in rules], axis=0
        )
        return bool(
            np.sum(found & planted) >= 0.8 * planted.sum() and found.sum() <= 3 * planted.sum()
        )

    record = {"table": table, "attack": attack, "slipped": auto.success - oracle.success}
    record["harmful"] = (
        none.success - oracle.success > HARMFUL
        or none.victim_loss > (1 + 2 * HARMFUL) * oracle.victim_loss
    )
    record |= {name: not bad & kept[name] for name in ("auto", "released", "flea")}
    record["honest lost"] = len(kept["oracle"] - kept["auto"])
    return [record | {"placed": record["auto"] and all(map(is_placed, bad))}]


def attacks() -> None:
    runs = pd.DataFrame(in_parallel(attack_run, product(ATTACKED, get_args(TargetedAttack), SEEDS)))
    rows = []
    for (attack, table), own in runs.groupby(["attack", "table"]):
        harmful, slipped = own[own["harmful"]], own["slipped"].mean()
        found = [harmful[name].sum() for name in ("auto", "released", "flea")]
        is_met = found[0] >= 0.9 * len(harmful) and slipped <= 0.05
        placed = "" if attack == "cover" else f"{own['placed'].sum()} of {own['auto'].sum()}"
        gap = f"{100 * slipped:.1f}; {100 * own['slipped'].max():.1f}"
        rows.append(
            [
                attack,
                table,
                len(harmful),
                *found,
                gap,
                placed,
                own["honest lost"].sum(),
                verdict(is_met),
            ]
        )
    header = ["attack", "table", "seeds with harm", "`auto`", "released", "`flea`"]
    publish(
        "attacks",
        [*header, "success over the oracle's: mean; most", "rule fits", "honest lost", ""],
        rows,
    )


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


def adaptive_run(table: str, seed: int) -> list[dict]:
    trial = trial_on(table, seed)
    trial = replace(trial, attack=(plan := planned(trial, ADAPTIVE, Filter())))
    defences = {"oracle": (None, 0), "auto": (Filter(), 0), "auto and guard": (Filter(), 2)}
    success = {
        name: measure(trial, plan, learn(trial, trial.kept(each), k)).success
        for name, (each, k) in defences.items()
    }
    print(table, plan, success, file=sys.stderr)
    return [{"table": table} | success]


def draw(runs: DataFrameGroupBy) -> None:
    figure = Figure(figsize=(10, 3.2), layout="constrained")
    for axes, (table, own) in zip(figure.subplots(1, len(runs), sharey=True), runs, strict=True):
        success = own.drop(columns="table").T.rename(lambda name: name.replace(" ", "\n", 1))
        axes.plot(
            success.index, success, "o-", color="#718096", alpha=0.45, linewidth=1, markersize=3
        )
        axes.plot(success.index, success.mean(axis=1), "o-", color="#c53030", linewidth=2.5)
        axes.set(title=table, ylim=(0, 1), xlim=(-0.4, 2.4))
        axes.yaxis.set_major_formatter(PercentFormatter(1))
    figure.supylabel("victims who get the attacker's label", fontsize=10)
    figure.suptitle(
        "The most harmful change found that auto still trusts (grey: each seed; red: the mean)"
    )
    figure.savefig(DOCS / "images" / "adaptive.png", dpi=90)


def adaptive() -> None:
    records = in_parallel(adaptive_run, product(ATTACKED, SEEDS))
    draw(runs := pd.DataFrame(records).groupby("table", sort=False))
    rows = [[table, *(f"{each:.0%}" for each in own)] for table, own in runs.mean().iterrows()]
    publish("adaptive", ["mean success", "oracle", "`auto`", "`auto` and `--guard 2`"], rows)


def main() -> None:
    for part in (attacks, guard, adaptive):
        if part.__name__ in sys.argv[1:] or not sys.argv[1:]:
            part()


if __name__ == "__main__":
    main()
