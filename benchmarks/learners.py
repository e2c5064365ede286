"""Every learner on six real tables, beside the usual alternatives."""

import time
from itertools import product
from typing import get_args

import numpy as np
import pandas as pd

from benchmarks.harness import data_path, in_parallel, publish, verdict
from benchmarks.peers import PEERS
from fairsieve.groups.declared import declare_groups
from fairsieve.learners.assessment import Holdout
from fairsieve.learners.catalogue import LearnerName, LearnerSettings
from fairsieve.learners.crossfit import TrainingSet, fit_pool
from fairsieve.metrics.losses import loss_for
from fairsieve.table.examples import Examples
from fairsieve.table.target import Target
from fairsieve.table.weights import Sampling

# File, target, groups, and the columns to drop.
TABLES = {
    "Adult": ("adult.csv.gz", "income", ["sex", "race", "age"], ["fnlwgt"]),
    "COMPAS": ("compas.csv", "two_year_recid", ["sex", "race", "age"], ["decile_score"]),
    "Dutch census": ("dutch_census.csv.gz", "occupation", ["sex", "edu_level", "age"], []),
    "ACS sample": ("acs_income_sample.csv.gz", "PINCP", ["SEX", "RAC1P", "AGEP"], []),
    "student dropout": ("student_dropout.csv", "Target", ["Gender", "Age at enrollment"], []),
    "CPS earnings": ("cps_earnings.csv.gz", "earnings", ["gender", "age", "region"], []),
}
CODED = {
    "Dutch census": [
        "household_position",
        "household_size",
        "citizenship",
        "country_birth",
        "economic_status",
        "cur_eco_activity",
        "marital_status",
    ],
    "ACS sample": ["COW", "MAR", "OCCP", "POBP", "RELP", "RAC1P"],
}
RIVAL = "global boosted trees"


def load(table: str) -> tuple[pd.DataFrame, pd.Series]:
    file, target, _, dropped = TABLES[table]
    rows = pd.read_csv(data_path(f"real/{file}"), sep=";" if "student" in file else ",")
    rows = rows.drop(columns=dropped).astype(dict.fromkeys(CODED.get(table, []), "category"))
    return rows.drop(columns=target), rows[target]


def compare(table: str, seed: int) -> list[dict]:
    X, y = load(table)
    target, columns = Target.of(y), TABLES[table][2]
    groups, rows = (
        declare_groups(X, columns),
        Examples(X, target.encode(y), Sampling.of(len(X), seed=seed)),
    )
    order = np.random.default_rng(seed).permutation(len(X))
    train, *others = (rows[part] for part in np.split(order, [len(X) * 3 // 5, len(X) * 4 // 5]))

    start = time.perf_counter()
    training = TrainingSet.of(train, target.fitted(train.outcomes), groups, seed)
    held_out = fit_pool(training, "mixed")
    pool_seconds = time.perf_counter() - start
    validation, test = (Holdout.of(held_out.pool, part, groups, {}) for part in others)
    benchmarks, records = validation.benchmark(loss_for(training.target, "error")), []
    for name in (*PEERS, *get_args(LearnerName)[1:]):
        start = time.perf_counter()
        if name in PEERS:
            scores = PEERS[name](training, test.frame)
        else:
            ensemble = LearnerSettings(seed=seed, nesting=columns).learn(name, held_out)
            scores = ensemble.blend(test.held_out.predictions)
        seconds = time.perf_counter() - start + pool_seconds * (name not in PEERS)
        if scores is not None:
            report = test.table(scores, training.target.decide(scores), benchmarks)
            figures = {
                "risk": report["risk"].iloc[0],
                "log_loss": report.iloc[0].get("log_loss", np.nan),
                "worst": report.query("rows >= 100")["risk"].max(),
                "excess": report.query("rows >= 1000")["excess_risk"].max(),
            }
            case = {"table": table, "learner": name, "seed": seed, "seconds": seconds}
            records.append(case | {figure: 100 * value for figure, value in figures.items()})
    return records


def against_the_rival(runs: pd.DataFrame, table: str) -> list[str]:
    ours, theirs = (runs.loc[table, name] for name in ("multigroup", RIVAL))
    least = 0.01 * theirs["risk"].mean() if table == "CPS earnings" else 0.2
    cells, met = [], True
    for figure in ("risk", "excess"):
        gaps = ours[figure] - theirs[figure]
        if gaps.isna().all():
            cells.append("no such group")
            continue
        cells.append(f"{gaps.mean():+.2f} ± {2 * gaps.sem():.2f}")
        met &= gaps.mean() <= max(least, 2 * gaps.sem())
    return [table, *cells, verdict(met)]


def main() -> None:
    runs = pd.DataFrame(in_parallel(compare, product(TABLES, range(5))))
    means = runs.groupby(["table", "learner"], sort=False).mean()
    rows = [
        [
            table if name == "global linear" else "",
            name,
            *(f"{x:.2f}".replace("nan", "") for x in (m.log_loss, m.risk, m.worst, m.excess)),
            f"{m.seconds:.1f}",
        ]
        for (table, name), m in means.iterrows()
    ]
    figures = ["log loss × 100", "risk", "worst group", "max excess", "fit, s"]
    publish("learners", ["table", "learner", *figures], rows)
    runs = runs.set_index(["table", "learner", "seed"]).sort_index()
    header = ["table", "risk", "max excess", "no worse"]
    publish("recommended", header, [against_the_rival(runs, table) for table in TABLES])


if __name__ == "__main__":
    main()
