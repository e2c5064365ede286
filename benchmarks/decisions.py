"""Decision rules and calibration on real tables with rare outcomes."""

from collections import Counter
from itertools import product

import numpy as np
import pandas as pd
from sklearn.metrics import roc_curve

from benchmarks.harness import data_path, in_parallel, publish, verdict
from benchmarks.pipeline import FittedPool

TABLES = {
    "GUSTO": {
        "file": "gusto",
        "target": "day30",
        "source_column": "region",
        "protected": "sex",
        "groups": ["age", "Killip"],
    },
    "diabetes": {
        "file": "diabetes",
        "target": "readmit30",
        "source_column": "payer_code",
        "id_column": "patient_nbr",
        "protected": "race",
        "groups": ["gender"],
        "drop": ["encounter_id"],
    },
    "bank": {
        "file": "bank",
        "target": "y",
        "time_column": "date",
        "protected": "marital",
        "groups": ["age"],
    },
}
_MISS_COST = 10


def fitted(table: str, **more: object) -> FittedPool:
    settings = TABLES[table] | more
    path = data_path(f"real/{settings.pop('file')}.csv.gz")
    return FittedPool.of(sources=[str(path)], **settings)


def rules(pool: FittedPool) -> dict:
    run, truth = pool.run(miss_cost=_MISS_COST), pool.scored.prepared.test.outcomes
    selected, positives = run.selected.decisions == 1, truth.sum()
    false_rate, recall, _ = roc_curve(truth, run.selected.scores[:, 1])
    costs = false_rate * (len(truth) - positives) + _MISS_COST * (1 - recall) * positives
    cost = np.sum(selected & (truth == 0)) + _MISS_COST * np.sum(~selected & (truth == 1))
    return {
        "recall": pool.run(recall=0.8).result.chosen.decisions.recall,
        "capacity": pool.run(capacity=0.1).result.chosen.decisions.selection_rate,
        "regret": cost / costs.min() - 1,
    }


def one_seed(table: str, seed: int) -> list[dict]:
    pool = fitted(table, seed=seed, split="rows")
    plain, fair = pool.run(), pool.run(recall=0.8, fairness="equal_opportunity")
    groups = plain.result.groups_of(plain.result.selected)
    large = [group for group in groups if group.rows >= 1000 and not group.stratum]
    record = {
        "table": table,
        "groups": len(large),
        "off": [
            g.group
            for g in large
            if not g.figure("calibration_ratio_low") <= 1 <= g.figure("calibration_ratio_high")
        ],
        "unaltered": np.array_equal(plain.selected.scores, fair.selected.scores),
        "auc": plain.result.chosen.auc,
        "log_loss": plain.result.chosen.log_loss,
        "baseline": plain.result.baseline.log_loss,
    }
    return [record | (rules(pool) if table == "GUSTO" else {})]


def main() -> None:
    runs = pd.DataFrame(in_parallel(one_seed, product(TABLES, range(10))))
    rows = []
    for flag, figure, target, slack, aim in [
        ("--recall 0.8", "recall", 0.8, 0.02, "78% to 82%"),
        ("--capacity 0.1", "capacity", 0.1, 0.01, "9% to 11%"),
        ("--miss-cost 10", "regret", 0, 0.03, "at most 3%"),
    ]:
        each = runs[figure].dropna()
        measured = f"{each.mean():.1%} ({each.min():.1%} to {each.max():.1%})"
        rows.append([f"`{flag}`", measured, aim, verdict(abs(each.mean() - target) <= slack)])
    publish("decisions", ["rule", "on test rows", "target", ""], rows)

    rows = []
    for table, each in runs.groupby("table", sort=False):
        in_each = len(each) - max(Counter(each["off"].sum()).values(), default=0)
        losses = f"{each['log_loss'].mean():.4f} ({each['baseline'].mean():.4f})"
        about = [table, f"{each['auc'].mean():.3f}", losses, f"{each['groups'].mean():.0f}"]
        counts = in_each, sum(not off for off in each["off"]), each["unaltered"].sum()
        rows.append([*about, *counts, verdict(in_each >= 9 and each["unaltered"].all())])
    header = ["table", "AUC", "log loss (baseline's)", "large groups"]
    publish("calibration", [*header, "each group", "all at once", "unaltered", "target"], rows)


if __name__ == "__main__":
    main()
