"""`auto` on honest sites and on everyday faults, and what it costs."""

import sys
from itertools import product
from typing import get_args

import numpy as np
import pandas as pd
from lightgbm import LGBMClassifier

from benchmarks.breakage import ColumnFault, with_fault
from benchmarks.harness import cost_of, deal, in_parallel, publish, seconds, verdict
from benchmarks.tables import ATTACKED, TABLES, load, released_screening, sites, trial_on
from fairsieve import screen_sources
from fairsieve.screening.verdicts import Filter
from fairsieve.threads import one_native_thread

SEEDS = range(100, 110)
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


def fault_run(table: str, fault: ColumnFault, in_a_month: bool, seed: int) -> list[dict]:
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
    arguments = roles.target_column, roles.protected
    screening = screen_sources(
        sources, *arguments, time_column="day" if in_a_month else None, salvage=in_a_month
    )
    found = set(screening.findings[["source", "column", "rule"]].itertuples(index=False, name=None))
    undated = {each: rows.drop(columns="day", errors="ignore") for each, rows in sources.items()}
    record = {
        "named": found == {(name, column, rule) for column in columns},
        "good used": min(screening.verdicts.loc[name, "rows_used"] / max(np.sum(~broken), 1), 1),
        "released": name not in released_screening(undated, *arguments),
        "flea": name not in screen_sources(undated, *arguments, method="flea", max_bad=1).trusted,
    }
    if not record["named"]:
        print(
            table, fault, rule, columns, seed, list(screening.findings["detail"]), file=sys.stderr
        )
    return [{"table": table, "fault": fault, "in a month": in_a_month} | record]


def faults() -> None:
    cases = product(ATTACKED, get_args(ColumnFault), (False, True), SEEDS)
    rows = []
    for (fault, in_a_month), own in pd.DataFrame(in_parallel(fault_run, cases)).groupby(
        ["fault", "in a month"], sort=False
    ):
        named, used = own.groupby("table", sort=False)["named"].sum(), own["good used"].mean()
        is_met = named.min() >= 9 and (used >= 0.9 or not in_a_month)
        where = "a month" if in_a_month else "all rows"
        rivals = own["released"].sum(), own["flea"].sum()
        rows.append(
            [fault, where, *named, f"{used:.0%}" if in_a_month else "", *rivals, verdict(is_met)]
        )
    publish(
        "faults",
        ["fault", "in", *ATTACKED, "good rows used", "released, of 40", "`flea`, of 40", ""],
        rows,
    )


def site_run(table: str, seed: int) -> list[dict]:
    sources, about = sites(table), TABLES[table]
    verdicts = screen_sources(
        sources, about.target, about.protected, id_column=about.person, random_state=seed
    ).verdicts
    kept = verdicts["verdict"] == "trusted"
    share = verdicts["rows"][kept].sum() / verdicts["rows"].sum()
    print(table, seed, dict(verdicts["reason"][~kept]), file=sys.stderr)
    return [{"table": table, "share": share, "largest": kept[verdicts["rows"].idxmax()]}]


def clean_run(table: str, seed: int) -> list[dict]:
    trial = trial_on(table, seed)
    return [{"alarm": len(trial.kept(Filter())) < len(trial.clean)}]


def honest() -> None:
    rate = pd.DataFrame(in_parallel(clean_run, product(ATTACKED, range(100, 150))))["alarm"].mean()
    rows = [
        [
            "five clean sources, 200 runs: runs with any rejection",
            f"{rate:.1%}",
            "at most 9%",
            verdict(rate <= 0.09),
        ]
    ]
    runs = pd.DataFrame(
        in_parallel(site_run, product(("stroke", "GUSTO", "diabetes", "ACS"), SEEDS))
    )
    for table, own in runs.groupby("table", sort=False):
        work = (
            f"{table} by `{TABLES[table].site}`: rows kept, mean and least; seeds that keep the "
            "largest"
        )
        cell = f"{own['share'].mean():.1%}, {own['share'].min():.1%}; {own['largest'].sum()}"
        rows.append(
            [work, cell, "97%; 10", verdict(own["share"].min() >= 0.97 and own["largest"].all())]
        )
    publish("honest", ["work", "`auto`", "target", ""], rows)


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
    for part in (faults, honest, cost):
        if part.__name__ in sys.argv[1:] or not sys.argv[1:]:
            part()


if __name__ == "__main__":
    main()
