"""Our learners beside each other, on one pool."""

from itertools import product
from typing import get_args

import numpy as np
import pandas as pd

from benchmarks.harness import in_parallel, publish
from benchmarks.real import split
from fairsieve.evaluation.losses import LogLoss
from fairsieve.groups.declared import declare_groups
from fairsieve.learners.catalogue import Learner, LearnerName
from fairsieve.learners.crossfit import TrainingSet, fit_pool
from fairsieve.table.examples import Examples
from fairsieve.table.target import Target
from fairsieve.table.weights import Sampling

TABLES = ("Adult", "COMPAS", "Dutch census", "ACS", "students")


def compare(table: str, seed: int) -> list[dict]:
    rows = split(table, seed)
    examples = Examples(rows.X, rows.y, Sampling.of(len(rows.y), seed=seed))
    groups, target = declare_groups(rows.X, rows.table.groups), Target.of(pd.Series(rows.y))
    pool = fit_pool(TrainingSet.of(examples, target, groups, seed, base="stack"), "stack")
    test, losses = pool.pool.predict_members(rows.X_test), {}
    for name in get_args(LearnerName):
        ensemble = Learner(name, seed=seed, nesting=rows.table.groups).fit(pool)
        losses[name] = np.mean(LogLoss()(rows.y_test, ensemble.blend(test)))
    return [{"table": table} | losses]


def main() -> None:
    runs = pd.DataFrame(in_parallel(compare, product(TABLES, range(5))))
    means = runs.groupby("table", sort=False).mean()
    rows = [[table, *(f"{each:.4f}" for each in own)] for table, own in means.iterrows()]
    publish("learners", ["table", *(f"`{name}`" for name in means.columns)], rows)


if __name__ == "__main__":
    main()
