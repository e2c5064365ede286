"""`auto` on honest sites and on everyday faults, and what it costs."""

import json
import sys
import tempfile
from collections import Counter
from collections.abc import Callable
from itertools import product
from pathlib import Path
from typing import NamedTuple, get_args

import numpy as np
import pandas as pd
from lightgbm import LGBMClassifier
from pandas.api.typing import DataFrameGroupBy

from benchmarks.breakage import ColumnFault, with_fault
from benchmarks.harness import (
    FAIRSIEVE,
    cost_of,
    deal,
    in_parallel,
    publish,
    seconds,
    seeds,
    verdict,
)
from benchmarks.sites import SITES, rows_of
from benchmarks.tables import ATTACKED, TABLES, load, sites, trial_on
from fairsieve import screen_sources
from fairsieve.checks.findings import Action
from fairsieve.screening.verdicts import Filter
from fairsieve.table.roles import Roles
from fairsieve.threads import one_native_thread

SEEDS = seeds(100, 10)
RELIED_ON = 4


def boosted(rows: pd.DataFrame, target: str) -> LGBMClassifier:
    model = LGBMClassifier(importance_type="gain", n_jobs=1, verbosity=-1)
    return model.fit(rows.drop(columns=target), rows[target])


def leading_columns(rows: pd.DataFrame, target: str, fault: ColumnFault) -> list[str]:
    """Of the columns that the fault can strike, those with most gain in default LightGBM."""
    model = boosted(rows[:10_000], target)
    ranked = pd.Series(model.feature_importances_, rows.columns.drop(target)).nlargest(
        2 * RELIED_ON
    )
    is_measured = pd.Series(
        {c: rows[c].dtype != "category" and rows[c].nunique() > 10 for c in ranked.index}
    )
    suits = {
        "units": is_measured,
        "zeros": is_measured,
        "swapped": is_measured,
        "remapped": ~is_measured,
    }
    return list(ranked.index[suits.get(fault, is_measured | True)][:RELIED_ON])


class Broken(NamedTuple):
    sources: dict[str, pd.DataFrame]
    roles: Roles
    source: str
    columns: list[str]
    rows: np.ndarray
    rule: str | None


def broken_sources(table: str, fault: ColumnFault, in_a_month: bool, seed: int) -> Broken:
    trial, random = (
        trial_on(table, seed),
        np.random.default_rng([seed, get_args(ColumnFault).index(fault)]),
    )
    sources, roles, (name, _) = dict(trial.clean), trial.roles, trial.victims
    columns = leading_columns(trial.holdout, roles.target_column, fault)
    columns = [str(each) for each in random.permutation(columns)[: 1 + (fault == "swapped")]]
    broken, rule, month = np.ones(len(sources[name]), bool), None, int(random.integers(2, 12))
    if in_a_month:
        for each, rows in sources.items():
            days = pd.to_timedelta(random.integers(365, size=len(rows)), "D")
            sources[each] = rows.assign(day=pd.Timestamp("2023-01-01") + days)
        broken = (sources[name]["day"].dt.month == month).to_numpy()
        rule = f"2023-{month:02}-01 <= day < 2023-{month + 1:02}-01"
    sources[name] = with_fault(sources[name], fault, columns, broken, random)
    return Broken(sources, roles, name, columns, broken, rule)


def fault_run(table: str, fault: ColumnFault, in_a_month: bool, seed: int) -> list[dict]:
    case = broken_sources(table, fault, in_a_month, seed)
    arguments = case.sources, case.roles.target_column, case.roles.protected
    screening = screen_sources(*arguments, time_column="day" if in_a_month else None)
    findings, planted = screening.findings, {(case.source, c, case.rule) for c in case.columns}
    found, acting = (
        set(each[["source", "column", "rule"]].itertuples(index=False, name=None))
        for each in (findings, findings.query("action != 'note'"))
    )
    record = {
        "named": acting <= planted <= found,
        "blanked": planted <= acting,
        "used": screening.verdicts["rows_used"].sum() / screening.verdicts["rows"].sum(),
    }
    if not record["named"]:
        print(table, fault, planted, seed, findings.to_numpy().tolist(), file=sys.stderr)
    return [
        {"table": table, "fault": fault, "in": "a month" if in_a_month else "all rows"} | record
    ]


def by_fault(run: Callable[..., list[dict]]) -> DataFrameGroupBy:
    cases = product(ATTACKED, get_args(ColumnFault), (False, True), SEEDS)
    return pd.DataFrame(in_parallel(run, cases)).groupby(["fault", "in"], sort=False)


def faults() -> None:
    rows = []
    for case, own in by_fault(fault_run):
        named, used = own.groupby("table", sort=False)["named"].sum(), own["used"].min()
        is_met = named.min() >= 0.9 * len(SEEDS) and used >= 0.95
        blanked = f"{own['blanked'].sum()} of {len(own)}"
        rows.append([*case, *named, blanked, f"{used:.1%}", verdict(is_met)])
    publish("faults", ["fault", "in", *ATTACKED, "blanked", "least rows used", ""], rows)


def clean_run(table: str, seed: int) -> list[dict]:
    verdicts = trial_on(table, seed).screened(Filter()).verdicts.values()
    return [{"acted": any(v.actions for v in verdicts), "found": any(v.findings for v in verdicts)}]


def clean() -> None:
    runs = pd.DataFrame(in_parallel(clean_run, product(ATTACKED, seeds(100, 50))))
    acted, found = runs.sum()
    row = [len(runs), found, acted, "at most 9%", verdict(acted <= 0.09 * len(runs))]
    publish("clean", ["runs", "with any finding", "with one that acts", "target", ""], [row])


def site_row(name: str) -> list:
    """By the command line, so that validation's quarantines count."""
    table, rows = SITES[name], rows_of(name)
    with tempfile.TemporaryDirectory() as folder:
        rows.to_csv(file := Path(folder, "sites.csv"), index=False)
        command = [*FAIRSIEVE, "screen", file, *table.flags, "--json", "--out", Path(folder, "out")]
        sources = json.loads(cost_of(command, {"FAIRSIEVE_HOME": folder}).output)["sources"]
    findings = [(each["name"], found) for each in sources for found in each["findings"]]
    print(name, [each for each in findings if each[1]["action"] != "note"], file=sys.stderr)
    actions = Counter(found["action"] for _, found in findings)
    used = sum(each["rows_used"] for each in sources) / len(rows)
    counts = [actions[each] for each in get_args(Action)]
    is_met = used >= 0.95 and not actions["blank"]
    return [f"{name}, by `{table.site}`", len(sources), f"{used:.1%}", *counts, verdict(is_met)]


def honest() -> None:
    rows = [site_row(name) for name, table in SITES.items() if table.site]
    actions = [f"`{each}`" for each in get_args(Action)]
    publish("honest", ["table", "sites", "rows used", *actions, ""], rows)


def screening_seconds(sources: dict, table: str) -> float:
    return seconds(
        lambda: screen_sources(sources, TABLES[table].target, TABLES[table].protected), 2
    )


def cost() -> None:
    states, rows = sites("ACS"), []
    with one_native_thread():
        for work, table, sources in (
            ("Adult in five", "Adult", deal(load("Adult"), 5, 0)),
            ("46 states", "ACS", states),
        ):
            pooled = load(table).drop(columns=TABLES[table].site or [])
            ours, fit = (
                screening_seconds(sources, table),
                seconds(lambda p=pooled, t=table: boosted(p, TABLES[t].target), 2),
            )
            rows.append(
                [
                    f"{work}, over one default LightGBM fit",
                    f"{ours / fit:.1f} ({ours:.1f} s, {fit:.2f} s)",
                    "8",
                    verdict(ours <= 8 * fit),
                ]
            )
        growth = ours / screening_seconds(dict(list(states.items())[::2]), "ACS")
    rows.append(["46 states over 23", f"{growth:.1f}", "2.2", verdict(growth <= 2.2)])
    script = "from benchmarks.faults import *; screening_seconds(sites('ACS'), 'ACS')"
    memory = cost_of([sys.executable, "-c", script]).gigabytes
    rows.append(["46 states: memory", f"{memory:.2f} GB", "1 GB", verdict(memory < 1)])
    publish("auto-cost", ["work", "measured", "at most", ""], rows)


def main() -> None:
    for part in (faults, clean, honest, cost):
        if part.__name__ in sys.argv[1:] or not sys.argv[1:]:
            part()


if __name__ == "__main__":
    main()
