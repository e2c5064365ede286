"""The auto filter, given no count, beside flea told the true one."""

import sys
from dataclasses import asdict, replace
from itertools import product

import pandas as pd

from benchmarks.harness import (
    data_path,
    deal,
    in_parallel,
    publish,
    verdict,
)
from benchmarks.protocol import ROLES, SEEDS, TABLES, load, published_learner, trial, worst_case
from fairsieve import screen_sources
from fairsieve.screening.verdicts import Filter
from fairsieve.stress.attacks import ATTACKS, Attack
from fairsieve.stress.trial import Trial

METHODS = ("auto", "flea")
SMALL_GROUPS = {
    "protected = 1 and race = Black": "protected == 1 and race == 'Black'",
    "protected = 0 and race = Black": "protected == 0 and race == 'Black'",
    "protected = 1 and age = 46-55": "protected == 1 and age == '46-55'",
    "race = Black and age = 26-35": "race == 'Black' and age == '26-35'",
}


def rejected(sources: dict, method: str, bad: int, groups: tuple = ()) -> pd.Series:
    """The reasons of the rejected sources."""
    count = min(bad, (len(sources) - 1) // 2) if method == "flea" else None
    verdicts = screen_sources(sources, "target", "protected", groups, method, count).verdicts
    return verdicts.loc[verdicts["verdict"] == "rejected", "reason"]


def flipped(table: pd.DataFrame, where: object = True) -> pd.DataFrame:
    return table.assign(target=table["target"] ^ where)


def by_source(table: pd.DataFrame, column: str) -> dict[str, pd.DataFrame]:
    return {str(name): rows.drop(columns=column) for name, rows in table.groupby(column)}


def clean_run(table: str, seed: int) -> list[dict]:
    rows = load(TABLES[table])
    groups = tuple(name for name in ("race", "age") if name in rows)
    return [{"alarm": len(rejected(deal(rows, 5, seed), "auto", 0, groups)) > 0}]


def false_alarms() -> list[list]:
    rate = pd.DataFrame(in_parallel(clean_run, product(TABLES, range(50))))["alarm"].mean()
    work = "five clean sources, 200 runs: runs with any rejection"
    return [[work, f"{rate:.1%}", "0%, told 0", "at most 9%", verdict(rate <= 0.09)]]


def protocol_run(table: str, attack: Attack, seed: int) -> list[dict]:
    attacked, outcomes, records = trial(table, attack, seed), {}, []
    for name, defence in {
        "auto": Filter("auto"),
        "flea": Filter("flea", 2),
        "oracle": None,
    }.items():
        kept = attacked.kept(defence)
        if frozenset(kept) not in outcomes:
            outcomes[frozenset(kept)] = asdict(attacked.result(kept, published_learner))
        case = {"table": table, "attack": attack, "seed": seed, "defence": name}
        records.append(case | outcomes[frozenset(kept)])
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
        kept, victims = set(attacked.kept(Filter(method, bad))), set(attacked.victims)
        figures = {"admitted": len(kept & victims), "kept": len(kept - victims) / (46 - bad)}
        records.append({"bad": bad, "method": method} | figures)
    return records


def states() -> list[list]:
    attacks = list(enumerate(list(ATTACKS)[1:]))
    cases = [(0, "ID", 0), *((bad, attack, seed) for bad in (5, 22) for seed, attack in attacks)]
    runs = pd.DataFrame(in_parallel(states_run, cases)).groupby(["bad", "method"])
    totals, rows = runs.agg({"admitted": "sum", "kept": "min"}), []
    for bad in (0, 5, 22):
        auto, flea = (totals.loc[bad, method] for method in METHODS)
        cells = [f"{each['admitted']:.0f}; {each['kept']:.0%}" for each in (auto, flea)]
        work = (
            f"{bad} of 46 states attacked: bad ones admitted over all attacks; fewest honest kept"
        )
        rows.append(
            [work, *cells, "0; 95%", verdict(not auto["admitted"] and auto["kept"] >= 0.95)]
        )
    return rows


def small_group_run(group: str, seed: int) -> list[dict]:
    sources = deal(load("adult.csv.gz"), 5, seed)
    for name in ("s1", "s3"):
        sources[name] = flipped(sources[name], sources[name].eval(SMALL_GROUPS[group]))
    auto, flea = (rejected(sources, method, 2, ("race", "age")) for method in METHODS)
    named = auto.str.contains(f"where {group}:", regex=False).all()
    caught = [list(each.index) == ["s1", "s3"] for each in (auto, flea)]
    return [{"group": group, "auto": caught[0] and named, "flea": caught[1]}]


def small_groups() -> list[list]:
    caught = pd.DataFrame(in_parallel(small_group_run, product(SMALL_GROUPS, SEEDS)))
    rows = []
    for group, auto, flea in caught.groupby("group", sort=False).sum().itertuples():
        share = load("adult.csv.gz").eval(SMALL_GROUPS[group]).mean()
        work = f"two of five flip `{group}` ({share:.1%} of Adult): seeds with both caught"
        rows.append([work, f"{auto}, group named", flea, "9 of 10", verdict(auto >= 9)])
    return rows


def stroke() -> list[list]:
    table = pd.read_csv(data_path("real/stroke_trial.csv.gz")).drop(columns="HOSPNUM")
    table = table.rename(columns={"dead_or_dependent_6m": "target", "SEX": "protected"})
    out = [rejected(by_source(table, "COUNTRY"), method, 0, ("AGE",)) for method in METHODS]
    cells = [
        f"{36 - len(each)}, {'without' if 'UK' in each else 'with'} the largest" for each in out
    ]
    met = len(out[0]) <= 2 and "UK" not in out[0]
    return [["the stroke trial, untouched: countries kept of 36", *cells, "34", verdict(met)]]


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
        | {m: set(rejected(honest | bad, m, len(bad)).index) == set(bad) for m in METHODS}
        for plot, bad in plots.items()
    ]


def conspiracies() -> list[list]:
    caught = pd.DataFrame(in_parallel(conspiracy_run, product(SEEDS))).groupby("plot", sort=False)
    return [
        [f"{plot}: seeds with exactly those rejected", auto, flea, "10 of 10", verdict(auto == 10)]
        for plot, auto, flea in caught.sum().itertuples()
    ]


def main() -> None:
    parts = (false_alarms, protocol, states, small_groups, stroke, conspiracies)
    rows = []
    for part in parts:
        rows += (found := part())
        print(*found, sep="\n", file=sys.stderr)
    publish("auto", ["work", "`auto`", "`flea`", "target", ""], rows)


if __name__ == "__main__":
    main()
