"""Every real table that has a target, split for a comparison of models."""

from functools import cache
from typing import NamedTuple

import numpy as np
import pandas as pd

from benchmarks.harness import data_path
from fairsieve.table.frames import expand_dates
from fairsieve.table.target import Target

MOST_TRAINING_ROWS, MOST_TEST_ROWS = 16_000, 20_000


class Table(NamedTuple):
    file: str
    target: str
    groups: tuple[str, ...]
    dropped: tuple[str, ...] = ()
    codes: str = "^$"
    """A pattern for the columns whose numbers are categories."""
    text: tuple[str, ...] = ()


DESIGNED_ON = {
    "COMPAS": Table("compas.csv", "two_year_recid", ("sex", "race", "age"), ("decile_score",)),
    "GUSTO": Table("gusto.csv.gz", "day30", ("sex", "age", "Killip")),
    "diabetes": Table(
        "diabetes.csv.gz",
        "readmit30",
        ("race", "gender"),
        ("encounter_id", "patient_nbr"),
        "^diag_|_id$",
    ),
    "bank": Table("bank.csv.gz", "y", ("marital", "age")),
    "ACS": Table(
        "acs_income_sample.csv.gz",
        "PINCP",
        ("SEX", "RAC1P", "AGEP"),
        codes="COW|MAR|OCCP|POBP|RELP|RAC1P",
    ),
    "CPS earnings": Table("cps_earnings.csv.gz", "earnings", ("gender", "age", "region")),
    "Adult": Table("adult.csv.gz", "income", ("sex", "race", "age"), ("fnlwgt",)),
}
HELD_BACK = {
    "stroke": Table("stroke_trial.csv.gz", "dead_or_dependent_6m", ("SEX", "AGE"), ("HOSPNUM",)),
    "heart": Table("heart", "num", ("sex", "age"), codes="^(cp|restecg|slope|thal)$"),
    "Dutch census": Table(
        "dutch_census.csv.gz", "occupation", ("sex", "edu_level", "age"), codes="^(?!occ)"
    ),
    "students": Table(
        "student_dropout.csv", "Target", ("Gender",), codes="Course|mode|occupation|Marital|Nacio"
    ),
    "reviews": Table("reviews.csv.gz", "score", (), text=("review",)),
}
TABLES = DESIGNED_ON | HELD_BACK
HEART = "age sex cp trestbps chol fbs restecg thalach exang oldpeak slope ca thal num"


def _read(table: Table) -> pd.DataFrame:
    path = data_path(f"real/{table.file}")
    if path.is_dir():
        files = sorted(path.glob("*.data"))
        rows = pd.concat(pd.read_csv(f, names=HEART.split(), na_values="?") for f in files)
        return rows.assign(num=rows["num"] > 0)
    rows = pd.read_csv(path, sep=";" if "student" in table.file else ",", low_memory=False)
    if "patient_nbr" in rows:  # First visits, since the rivals take rows to be independent.
        return rows.sort_values("encounter_id").drop_duplicates("patient_nbr")
    return expand_dates(rows.astype({"date": "datetime64[s]"})) if "date" in rows else rows


@cache
def load(name: str) -> tuple[pd.DataFrame, pd.Series]:
    """Numbers, categories and text. The outcomes are a quantity, or classes from 0."""
    table = TABLES[name]
    rows = _read(table).drop(columns=list(table.dropped)).reset_index(drop=True)
    labels = rows.pop(table.target)
    named = {*rows.filter(regex=table.codes), *rows.select_dtypes(exclude="number")}
    for column in named - set(table.text):
        rows[column] = rows[column].astype("str").fillna("missing").astype("category")
    return rows, pd.Series(Target.of(labels).encode(labels))


class Split(NamedTuple):
    table: Table
    X: pd.DataFrame
    y: np.ndarray
    X_test: pd.DataFrame
    y_test: np.ndarray
    seed: int

    @property
    def classes(self) -> int:
        return 0 if self.y.dtype == float else int(self.y.max()) + 1


def split(name: str, seed: int, most: int = MOST_TRAINING_ROWS) -> Split:
    X, y = load(name)
    order = np.random.default_rng(seed).permutation(len(X))
    training, test = np.split(order, [min(most, len(X) * 7 // 10)])
    parts = ((X.iloc[rows], y.to_numpy()[rows]) for rows in (training, test[:MOST_TEST_ROWS]))
    return Split(TABLES[name], *(each for part in parts for each in part), seed)
