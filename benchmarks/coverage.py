"""How often intervals hold the truth when people repeat and rows carry weights."""

from itertools import product

import numpy as np
import pandas as pd

from benchmarks.harness import in_parallel, publish, verdict
from fairsieve import group_report

RISK, PEOPLE, RUNS = 0.2, 500, 1000
ROWS = {"1": (1, 1), "8": (8, 8), "1 to 20": (1, 20)}
WEIGHTS = {
    "equal": lambda random, size: np.ones(size),
    "1 to 100": lambda random, size: 100 ** random.random(size),
    "a tenth at 100": lambda random, size: np.where(random.random(size) < 0.1, 100.0, 1.0),
}
CASES = [
    (rows, alike, weights)
    for rows, alike, weights in product(ROWS, (0, 0.3, 1), WEIGHTS)
    if alike == 1 or rows == "1 to 20"
]


def simulate(rows: str, alike: float, weights: str, random: np.random.Generator) -> pd.DataFrame:
    """`alike` is the correlation between two errors of one person."""
    person = np.repeat(np.arange(PEOPLE), random.integers(*ROWS[rows], PEOPLE, endpoint=True))
    own, shared = random.random(len(person)) < RISK, (random.random(PEOPLE) < RISK)[person]
    wrong = np.where(random.random(len(person)) < np.sqrt(alike), shared, own)
    return pd.DataFrame(
        {
            "person": person,
            "weight": WEIGHTS[weights](random, PEOPLE)[person],
            "wrong": wrong,
            "group": random.choice(list("abcd"), PEOPLE, p=[0.6, 0.25, 0.1, 0.05])[person],
        }
    )


def report(table: pd.DataFrame, groups: pd.Series | None = None) -> pd.DataFrame:
    truth = np.zeros(len(table), bool)
    return group_report(
        truth, table["wrong"], groups, sample_weight=table["weight"], ids=table["person"]
    )


def bootstrap_width(table: pd.DataFrame, random: np.random.Generator) -> float:
    """Of the percentile interval, from drawing people with replacement."""
    lost = np.bincount(table["person"], table["weight"] * table["wrong"])
    weight, drawn = (
        np.bincount(table["person"], table["weight"]),
        random.integers(PEOPLE, size=(500, PEOPLE)),
    )
    return float(np.ptp(np.quantile(lost[drawn].sum(1) / weight[drawn].sum(1), [0.025, 0.975])))


def measure(rows: str, alike: float, weights: str, runs: int = RUNS) -> list[dict]:
    random, records = np.random.default_rng(0), []
    for _ in range(runs):
        table = simulate(rows, alike, weights, random)
        reports = {
            "overall": report(table),
            "groups": report(table, table["group"]),
            "naive": group_report(np.zeros(len(table), bool), table["wrong"]),
        }
        held = {k: ((r["low"] <= RISK) & (r["high"] >= RISK)).all() for k, r in reports.items()}
        width = (reports["overall"]["high"] - reports["overall"]["low"])[0]
        records.append(held | {"width": width, "bootstrap": bootstrap_width(table, random)})
    return [dict(pd.DataFrame(records).mean())]


def main() -> None:
    rows = []
    for case, found in zip(CASES, in_parallel(measure, CASES), strict=True):
        ratio = found["width"] / found["bootstrap"]
        met = min(found["overall"], found["groups"]) >= 0.93 and ratio <= 1.5
        shares = (f"{found[key]:.1%}" for key in ("overall", "groups", "naive"))
        rows.append([*case, *shares, f"{ratio:.2f}", verdict(met)])
    header = [
        "rows a person",
        "correlation",
        "weights",
        "overall",
        "all groups",
        "without IDs or weights",
        "width",
        "",
    ]
    publish("coverage", header, rows)


if __name__ == "__main__":
    main()
