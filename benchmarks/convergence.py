"""The randomised predictor's excess risk on a planted group, as the group grows."""

from itertools import product

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from benchmarks.harness import DOCS, in_parallel, publish
from fairsieve import SleepingExpertsClassifier

SIZES = (50, 200, 800, 3200, 12_800)
NOISE = 0.1


def planted(group_rows: int, seed: int) -> tuple[pd.DataFrame, np.ndarray, np.ndarray]:
    """A fifth of the rows follow the opposite rule. Also gives the labels before noise."""
    random, rows = np.random.default_rng(seed), 5 * group_rows
    X = pd.DataFrame({"x": random.normal(size=rows), "planted": np.arange(rows) < group_rows})
    best = (X["x"] > 0).to_numpy() ^ X["planted"].to_numpy()
    return X, best ^ (random.random(rows) < NOISE), best


def run(size: int, seed: int) -> list[dict]:
    X, y, _ = planted(size, seed)
    model = SleepingExpertsClassifier(groups=["planted"], loss="error").fit(X, y)
    new, _, best = planted(20_000, seed + 100)
    wrong = (model.predict_randomized(new, seed) != best)[new["planted"]]
    return [{"size": size, "excess": wrong.mean() * (1 - 2 * NOISE)}]


def main() -> None:
    excess = (
        pd.DataFrame(in_parallel(run, product(SIZES, range(10)))).groupby("size")["excess"].mean()
    )
    slope = np.polyfit(np.log(SIZES), np.log(excess), 1)[0]
    figure = Figure(figsize=(5.5, 3.5), layout="constrained")
    axes = figure.subplots()
    axes.loglog(excess, "o-", label=f"measured: slope {slope:.2f}")
    axes.loglog(
        SIZES, excess.iloc[0] * np.sqrt(SIZES[0] / np.array(SIZES)), "k:", label="slope −0.5"
    )
    axes.set(xlabel="training rows in the group", ylabel="excess risk over the best rule")
    axes.legend()
    figure.savefig(DOCS / "images" / "convergence.png", dpi=90)
    cells = [f"{100 * value:.1f}" for value in excess]
    publish(
        "convergence",
        ["rows", *SIZES, "log-log slope"],
        [["excess, points", *cells, f"{slope:.2f}"]],
    )


if __name__ == "__main__":
    main()
