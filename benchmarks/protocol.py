"""FLEA's protocol: hold out a fifth, deal the rest into five sources, and attack two."""

from functools import cache, partial

import pandas as pd

from benchmarks.harness import data_path, deal
from fairsieve import FairClassifier
from fairsieve.stress.attacks import Attack
from fairsieve.stress.trial import Trial
from fairsieve.table.roles import Roles
from fairsieve.table.target import Target

TABLES = {
    "Adult": "adult.csv.gz",
    "COMPAS": "compas.csv",
    "drugs": "drugs.csv",
    "German": "german.csv",
}
SEEDS = range(10)
ROLES = Roles("target", Target((0, 1), positive=1), ("protected",))

published_learner = partial(
    FairClassifier,
    protected="protected",
    use_protected="protected",
    method="penalty",
    strength=0.5,
    class_weight="balanced",
)


@cache
def load(file: str) -> pd.DataFrame:
    table = pd.read_csv(data_path(f"benchmark/{file}"))
    return table.astype(dict.fromkeys(table.select_dtypes("str"), "category"))


def split(name: str, seed: int) -> tuple[pd.DataFrame, pd.DataFrame]:
    """The rows to deal out, and the holdout."""
    table = load(TABLES[name]).sample(frac=1, random_state=seed)
    return table[len(table) // 5 :], table[: len(table) // 5]


def trial(name: str, attack: Attack, seed: int) -> Trial:
    rows, holdout = split(name, seed)
    return Trial(deal(rows, 5, seed), holdout, ROLES, attack, bad=2, seed=seed)


def worst_case(outcomes: pd.DataFrame) -> pd.DataFrame:
    """For each table and defence, the mean over seeds of the worst figure over attacks."""
    worst = outcomes.groupby(["table", "defence", "seed"])[["accuracy", "fairness"]].min()
    return 100 * worst.groupby(["table", "defence"]).mean()
