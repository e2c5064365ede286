"""The search for hidden strata: recovery, false alarms, and its time beside sliceline."""

from importlib.util import find_spec
from itertools import product

import numpy as np
import pandas as pd

from benchmarks.harness import in_parallel, peak_gigabytes, publish, seconds, verdict
from fairsieve import find_strata
from fairsieve.groups.parsing import parse_rule

PLANTED = (
    "rare = r0",
    "c0 = a and n0 >= 0.95",
    "c1 = b and n1 < 0.25 and n2 >= 0.8",
    "c2 = c and gappy is missing and n3 < 0.5",
)


def table(rows: int, seed: int) -> pd.DataFrame:
    """Ten columns. Each planted rule covers about 1% of the rows."""
    random = np.random.default_rng(seed)
    columns = {f"c{n}": random.choice(list("abcde"), rows) for n in range(4)}
    columns |= {f"n{n}": random.random(rows).round(3) for n in range(4)}
    columns["rare"] = np.char.add("r", random.integers(0, 100, rows).astype(str))
    columns["gappy"] = np.where(random.random(rows) < 0.1, np.nan, random.normal(size=rows))
    return pd.DataFrame(columns).astype(dict.fromkeys(["c0", "c1", "c2", "c3", "rare"], "category"))


def errors(X: pd.DataFrame, rule: str | None, seed: int) -> np.ndarray:
    raised = 0.2 * parse_rule(rule, X).holds(X) if rule else 0
    return (np.random.default_rng([seed, 1]).random(len(X)) < 0.15 + raised).astype(float)


def recover(rule: str, seed: int) -> list[dict]:
    """Recovered means that a reported rule and the planted one share 70% of their rows."""
    X = table(50_000, seed)
    planted = parse_rule(rule, X).holds(X)
    found = (parse_rule(each, X).holds(X) for each in find_strata(X, errors(X, rule, seed))["rule"])
    return [
        {
            "rule": rule,
            "found": any((f & planted).sum() >= 0.7 * (f | planted).sum() for f in found),
        }
    ]


def noise(seed: int) -> list[dict]:
    X = table(10_000, seed)
    return [{"alarm": len(find_strata(X, errors(X, None, seed))) > 0}]


def beside_sliceline() -> list[str]:
    from sliceline.slicefinder import Slicefinder

    X = table(50_000, seed=0)
    loss = errors(X, PLANTED[2], seed=0)
    with peak_gigabytes() as peak:
        ours = seconds(lambda: find_strata(X, loss), repeats=3)
    # sliceline takes categories only, so numbers are cut into ten bins for it beforehand.
    binned = X.apply(
        lambda c: c.cat.codes if c.dtype == "category" else pd.qcut(c, 10, labels=False)
    )
    finder = Slicefinder(alpha=0.95, k=1, max_l=3, min_sup=400, verbose=False)
    finder.fit(binned.iloc[:, :3], loss)  # Compiles its kernels.
    theirs = seconds(lambda: finder.fit(binned.fillna(-1), loss))
    figures = f"{ours / theirs:.3f} ({ours:.2f} s, {theirs:.1f} s); {peak():.2f} GB"
    return [
        "time over sliceline's; memory",
        figures,
        "0.1; 1 GB",
        verdict(ours <= theirs / 10 and peak() < 1),
    ]


def main() -> None:
    rows = [beside_sliceline()] if find_spec("sliceline") else []
    found = pd.DataFrame(in_parallel(recover, product(PLANTED, range(30)))).groupby(
        "rule", sort=False
    )
    rows += [
        [f"`{rule}` recovered", f"{n} of 30", "9 in 10", verdict(n >= 27)]
        for rule, n in found.sum().itertuples()
    ]
    rate = pd.DataFrame(in_parallel(noise, product(range(200))))["alarm"].mean()
    rows.append(
        [
            "runs on pure noise that report anything, of 200",
            f"{rate:.1%}",
            "at most 9%",
            verdict(rate <= 0.09),
        ]
    )
    publish("strata", ["work", "measured", "target", ""], rows)


if __name__ == "__main__":
    main()
