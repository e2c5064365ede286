"""One table with real drift, split at random and by time."""

from benchmarks.decisions import fitted
from benchmarks.harness import publish


def main() -> None:
    rows = []
    for split in ("rows", "time"):
        result = fitted("bank", split=split, capacity=0.1).run().result
        everyone = result.everyone
        rates = ("positive_rate", "mean_score", "selection_rate")
        rows.append(
            [
                f"`--split {split}`",
                f"{result.chosen.auc:.3f}",
                f"{result.chosen.log_loss:.3f} ({result.baseline.log_loss:.3f})",
                *(f"{everyone.figure(rate):.1%}" for rate in rates),
            ]
        )
    header = ["", "AUC", "log loss (baseline's)", "said yes", "expected", "selected, of 10% meant"]
    publish("drift", header, rows)


if __name__ == "__main__":
    main()
