"""How much label flipping the auto filter notices, and the harm done by what it misses."""

from itertools import product

import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from matplotlib.ticker import PercentFormatter

from benchmarks.auto_filter import flipped, rejected
from benchmarks.harness import DOCS, in_parallel, publish
from benchmarks.protocol import split
from fairsieve import PrependClassifier

SIZES = (200, 1000, 7000)
SHARES = (0.05, 0.1, 0.25, 0.5)


def run(size: int, share: float, seed: int) -> list[dict]:
    rows, holdout = split("Adult", seed)
    sources = {f"s{n}": rows[n * size : (n + 1) * size] for n in range(5)}
    honest = pd.concat([sources[name] for name in list(sources)[1:]])
    sources["s0"] = flipped(sources["s0"], np.random.default_rng(seed).random(size) < share)
    caught = "s0" in rejected(sources, "auto", 1)

    def error(table: pd.DataFrame) -> float:
        model = PrependClassifier().fit(table.drop(columns="target"), table["target"])
        return 1 - model.score(holdout, holdout["target"])

    harm = 0 if caught else error(pd.concat(sources.values())) - error(honest)
    by_flea = "s0" in rejected(sources, "flea", 1)
    return [{"size": size, "share": share, "auto": caught, "flea": by_flea, "harm": 100 * harm}]


def main() -> None:
    runs = pd.DataFrame(in_parallel(run, product(SIZES, SHARES, range(20))))
    means = runs.groupby(["size", "share"]).mean()
    figure = Figure(figsize=(9, 3.4), layout="constrained")
    left, right = figure.subplots(1, 2, sharex=True)
    for place, size in enumerate(SIZES):
        left.plot(means.loc[size, "auto"], "o-", color=f"C{place}", label=f"{size:,} rows a source")
        left.plot(means.loc[size, "flea"], ":", color=f"C{place}")
        right.plot(means.loc[size, "harm"], "o-", color=f"C{place}")
    left.set(
        title="Caught by auto (dotted: flea, told the count)",
        xlabel="labels flipped",
        xticks=SHARES,
    )
    right.set(title="Error added by what auto misses, in points", xlabel="labels flipped")
    for axis in (left.xaxis, left.yaxis):
        axis.set_major_formatter(PercentFormatter(1, decimals=0))
    left.legend()
    figure.savefig(DOCS / "images" / "detection.png", dpi=90)
    rows = [
        [f"{size:,}", *(f"{x.auto:.0%}; {x.harm:+.2f}" for x in means.loc[size].itertuples())]
        for size in SIZES
    ]
    publish("detection", ["rows a source", *(f"{share:.0%} flipped" for share in SHARES)], rows)


if __name__ == "__main__":
    main()
