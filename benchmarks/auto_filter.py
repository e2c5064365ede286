"""The auto filter, given no count, beside flea told the true one."""

import sys
from dataclasses import asdict, replace
from itertools import product
from math import ceil

import pandas as pd

from benchmarks.harness import (
    deal,
    in_parallel,
    publish,
    seeds,
    verdict,
)
from benchmarks.protocol import ROLES, TABLES, load, published_learner, trial, worst_case
from fairsieve import screen_sources
from fairsieve.screening.verdicts import Filter
from fairsieve.stress.attacks import ATTACKS, Attack
from fairsieve.stress.trial import Trial

SEEDS = seeds(0, 10)
METHODS = ("auto", "flea")
SMALL_GROUPS = {
    "protected = 1 and race = Black": "protected == 1 and race == 'Black'",
    "protected = 0 and race = Black": "protected == 0 and race == 'Black'",
    "protected = 1 and age = 46-55": "protected == 1 and age == '46-55'",
    "race = Black and age = 26-35": "race == 'Black' and age == '26-35'",
}


def caught(sources: dict, method: str, bad: int, groups: tuple = ()) -> pd.Series:
    """The reasons of the sources that are rejected or trimmed."""
    count = min(bad, (len(sources) - 1) // 2) if method == "flea" else None
    verdicts = screen_sources(sources, "target", "protected", groups, method, count).verdicts
    return verdicts.loc[verdicts["verdict"] != "trusted", "reason"]


def flipped(table: pd.DataFrame, where: object = True) -> pd.DataFrame:
    return table.assign(target=table["target"] ^ where)


def by_source(table: pd.DataFrame, column: str) -> dict[str, pd.DataFrame]:
    return {str(name): rows.drop(columns=column) for name, rows in table.groupby(column)}


def clean_run(table: str, seed: int) -> list[dict]:
    rows = load(TABLES[table])
    groups = tuple(name for name in ("race", "age") if name in rows)
    return [{"alarm": len(caught(deal(rows, 5, seed), "auto", 0, groups)) > 0}]


def false_alarms() -> list[list]:
    alarms = pd.DataFrame(in_parallel(clean_run, product(TABLES, seeds(0, 50))))["alarm"]
    work, rate = f"five clean sources, {len(alarms)} runs: runs with any action", alarms.mean()
    return [[work, f"{rate:.1%}", "0%, told 0", "at most 9%", verdict(rate <= 0.09)]]


def protocol_run(table: str, attack: Attack, seed: int) -> list[dict]:
    attacked, outcomes, records = trial(table, attack, seed), {}, []
    for name, defence in {
        "auto": Filter("auto"),
        "flea": Filter("flea", 2),
        "oracle": None,
    }.items():
        kept = attacked.kept(defence)
        if frozenset(kept.items()) not in outcomes:
            outcomes[frozenset(kept.items())] = asdict(attacked.result(kept, published_learner))
        case = {"table": table, "attack": attack, "seed": seed, "defence": name}
        records.append(case | outcomes[frozenset(kept.items())])
    return records


def protocol() -> list[list]:
    outcomes = pd.DataFrame(in_parallel(protocol_run, product(TABLES, ATTACKS, SEEDS)))
    worst, rows = worst_case(outcomes), []
    for table in TABLES:
        auto, flea, oracle = (worst.loc[table, name] for name in (*METHODS, "oracle"))
        own = outcomes.query("table == @table and defence == 'auto'")
        met = (
            auto["accuracy"] >= oracle["accuracy"] - 1 and auto["fairness"] >= flea["fairness"] - 1
        )
        cells = [f"{each['accuracy']:.1f} / {each['fairness']:.1f}" for each in (auto, flea)]
        if stopped := own["accuracy"].isna().sum():
            cells[0] += f"; no majority in {stopped} of {len(own)} runs"
        target = f"{oracle['accuracy'] - 1:.1f} / {flea['fairness'] - 1:.1f}"
        judged = [target, verdict(met)] if table in ("Adult", "COMPAS") else ["", ""]
        rows.append([f"FLEA's protocol on {table}: accuracy / fairness", *cells, *judged])
    return rows


def states_run(bad: int, attack: Attack, seed: int) -> list[dict]:
    states = by_source(load("acs.csv.gz"), "state")
    attacked = Trial(states, pd.DataFrame(), replace(ROLES, groups=("race",)), attack, bad, seed)
    records = []
    for method in METHODS:
        admitted, lost = attacked.mistakes(attacked.kept(Filter(method, bad)))
        figures = {"admitted": admitted, "kept": 1 - lost / (46 - bad)}
        print(attack, method, figures, file=sys.stderr)
        records.append({"method": method} | figures)
    return records


def states() -> list[list]:
    cases = [(22, attack, seed) for seed, attack in enumerate(list(ATTACKS)[1:])]
    runs = pd.DataFrame(in_parallel(states_run, cases)).groupby("method")
    totals = runs.agg({"admitted": "sum", "kept": "min"})
    cells = [f"{each.admitted:.0f}; {each.kept:.0%}" for each in totals.itertuples()]
    work = "22 of 46 states, under ten attacks: bad ones used whole; fewest honest used"
    is_met = not totals.loc["auto", "admitted"] and totals.loc["auto", "kept"] >= 0.95
    return [[work, *cells, "0; 95%", verdict(is_met)]]


def small_group_run(group: str, seed: int) -> list[dict]:
    sources = deal(load("adult.csv.gz"), 5, seed)
    for name in ("s1", "s3"):
        sources[name] = flipped(sources[name], sources[name].eval(SMALL_GROUPS[group]))
    auto, flea = (caught(sources, method, 2, ("race", "age")) for method in METHODS)
    conditions = group.split(" and ")
    named = all(each in reason for reason in auto for each in conditions)
    both = [list(each.index) == ["s1", "s3"] for each in (auto, flea)]
    return [{"group": group, "auto": both[0] and named, "flea": both[1]}]


def small_groups() -> list[list]:
    runs = pd.DataFrame(in_parallel(small_group_run, product(SMALL_GROUPS, SEEDS)))
    rows = []
    for group, auto, flea in runs.groupby("group", sort=False).sum().itertuples():
        share = load("adult.csv.gz").eval(SMALL_GROUPS[group]).mean()
        work = f"two of five flip `{group}` ({share:.1%} of Adult): seeds with both caught"
        needed = ceil(0.9 * len(SEEDS))
        target = f"{needed} of {len(SEEDS)}"
        rows.append([work, f"{auto}, group named", flea, target, verdict(auto >= needed)])
    return rows


def conspiracy_run(seed: int) -> list[dict]:
    table = load("adult.csv.gz").sample(frac=1, random_state=seed)
    honest = {f"s{n}": table[n * 1500 : (n + 1) * 1500] for n in range(4)}
    spare = flipped(table[6000:])
    plots = {
        "two colluding sources of five": {"s3": spare[:1500], "s4": spare[1500:3000]},
        "a bad source with 20 times the rows": {"huge": spare[:30_000]},
        "one bad file under three names, beside four": dict.fromkeys("xyz", spare[:1500]),
    }
    return [
        {"plot": plot}
        | {m: set(caught(honest | bad, m, len(bad)).index) == set(bad) for m in METHODS}
        for plot, bad in plots.items()
    ]


def conspiracies() -> list[list]:
    runs = pd.DataFrame(in_parallel(conspiracy_run, product(SEEDS))).groupby("plot", sort=False)
    return [
        [f"{plot}: seeds with exactly those caught", auto, flea, "all", verdict(auto == len(SEEDS))]
        for plot, auto, flea in runs.sum().itertuples()
    ]


def main() -> None:
    parts = (false_alarms, protocol, states, small_groups, conspiracies)
    rows = []
    for part in parts:
        rows += (found := part())
        print(*found, sep="\n", file=sys.stderr)
    publish("auto", ["work", "`auto`", "`flea`", "target", ""], rows)


if __name__ == "__main__":
    main()
