"""Decision rules and calibration on real tables with rare outcomes."""

import sys
import tempfile
from collections import Counter
from itertools import product

import numpy as np
import pandas as pd
from sklearn.metrics import roc_curve

from benchmarks.harness import data_path, in_parallel, publish, seeds, verdict
from benchmarks.pipeline import FittedPool
from benchmarks.sites import history_and_held_back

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
_AIMS = {"recall": 0.8, "capacity": 0.1, "miss_cost": 10}


def fitted(table: str, **more: object) -> FittedPool:
    settings = TABLES[table] | more
    path = data_path(f"real/{settings.pop('file')}.csv.gz")
    return FittedPool.of(sources=[str(path)], **settings)


def rules_run(seed: int) -> list[dict]:
    """Both fits' decisions on the rows that are held back from GUSTO's history."""
    (history, held), records = history_and_held_back("GUSTO", seed), []
    truth = held["day30"].to_numpy() == 1
    with tempfile.NamedTemporaryFile(suffix=".parquet") as file:
        history.to_parquet(file.name, index=False)
        pool = FittedPool.of(sources=[file.name], target="day30", source_column="region", seed=seed)
    for rule, aim in _AIMS.items():
        candidate = pool.run(refit=True, **{rule: aim}).candidate
        for fit, model in (("tested", candidate.model), ("shipped", candidate.shipped.model)):
            scored = model.predict(held, {"output": "scores"})
            selected = scored["prediction"].to_numpy() == 1
            false_rate, recall, _ = roc_curve(truth, scored["probability_1"])
            least = np.min(false_rate * np.sum(~truth) + aim * (1 - recall) * truth.sum())
            regret = (np.sum(selected & ~truth) + aim * np.sum(~selected & truth)) / least - 1
            found = {"recall": selected[truth].mean(), "capacity": selected.mean()}
            records.append({"rule": rule, "fit": fit, "figure": found.get(rule, regret)})
    return records


def rules() -> None:
    runs, rows = pd.DataFrame(in_parallel(rules_run, product(seeds(0, 10)))), []
    for rule, best, slack, target in [
        ("recall", 0.8, 0.02, "78% to 82%"),
        ("capacity", 0.1, 0.01, "9% to 11%"),
        ("miss_cost", 0, 0.03, "at most 3%"),
    ]:
        fits = runs[runs["rule"] == rule].groupby("fit", sort=False)["figure"]
        cells = [f"{own.mean():.1%} ({own.min():.1%} to {own.max():.1%})" for _, own in fits]
        flag = f"`--{rule.replace('_', '-')} {_AIMS[rule]}`"
        rows.append([flag, *cells, target, verdict(abs(fits.mean()["shipped"] - best) <= slack)])
    publish("decisions", ["rule", "the tested fit", "the model that ships", "target", ""], rows)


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
    return [record]


def calibration() -> None:
    runs = pd.DataFrame(in_parallel(one_seed, product(TABLES, range(10))))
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
    for part in (rules, calibration):
        if part.__name__ in sys.argv[1:] or not sys.argv[1:]:
            part()
