"""How much label flipping the auto filter notices, and the harm done by what it misses."""

from itertools import product

import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from matplotlib.ticker import PercentFormatter

from benchmarks.auto_filter import caught, flipped
from benchmarks.harness import DOCS, in_parallel, publish, seeds
from benchmarks.protocol import split
from fairsieve import PrependClassifier, screen_sources

SIZES = (200, 1000, 7000)
SHARES = (0.05, 0.1, 0.25, 0.5)


def run(size: int, share: float, seed: int) -> list[dict]:
    rows, holdout = split("Adult", seed)
    sources = {f"s{n}": rows[n * size : (n + 1) * size] for n in range(5)}
    honest = pd.concat([sources[name] for name in list(sources)[1:]])
    sources["s0"] = flipped(sources["s0"], np.random.default_rng(seed).random(size) < share)
    screening = screen_sources(sources, "target", "protected")
    named, acted = "s0" in set(screening.findings["source"]), "s0" not in screening.trusted
    is_used = screening.verdicts.loc["s0", "rows_used"] > 0

    def error(table: pd.DataFrame) -> float:
        model = PrependClassifier().fit(table.drop(columns="target"), table["target"])
        return 1 - model.score(holdout, holdout["target"])

    # A trimmed source counts as if it were used whole.
    harm = error(pd.concat(sources.values())) - error(honest) if is_used else 0
    by_flea = "s0" in caught(sources, "flea", 1)
    record = {"named": named, "auto": acted, "flea": by_flea, "harm": 100 * harm}
    return [{"size": size, "share": share} | record]


def main() -> None:
    runs = pd.DataFrame(in_parallel(run, product(SIZES, SHARES, seeds(0, 20))))
    means = runs.groupby(["size", "share"]).mean()
    figure = Figure(figsize=(9, 3.4), layout="constrained")
    left, right = figure.subplots(1, 2, sharex=True)
    for place, size in enumerate(SIZES):
        left.plot(means.loc[size, "auto"], "o-", color=f"C{place}", label=f"{size:,} rows a source")
        left.plot(means.loc[size, "flea"], ":", color=f"C{place}")
        right.plot(means.loc[size, "harm"], "o-", color=f"C{place}")
    left.set(
        title="Acted on by auto (dotted: flea, told the count)",
        xlabel="labels flipped",
        xticks=SHARES,
    )
    right.set(title="Error added by what auto keeps, in points", xlabel="labels flipped")
    for axis in (left.xaxis, left.yaxis):
        axis.set_major_formatter(PercentFormatter(1, decimals=0))
    left.legend()
    figure.savefig(DOCS / "images" / "detection.png", dpi=90)
    rows = [
        [
            f"{size:,}",
            *(f"{x.named:.0%}; {x.auto:.0%}; {x.harm:+.2f}" for x in means.loc[size].itertuples()),
        ]
        for size in SIZES
    ]
    publish("detection", ["rows a source", *(f"{share:.0%} flipped" for share in SHARES)], rows)


if __name__ == "__main__":
    main()
