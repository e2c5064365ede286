"""The real tables that screening is tried on, and the released filter to compare with."""

from functools import cache
from typing import NamedTuple

import pandas as pd

from benchmarks.harness import data_path, deal
from fairsieve.stress.trial import Trial
from fairsieve.table.roles import Roles
from fairsieve.table.target import Target

_MOST_ROWS = 50_000


class Table(NamedTuple):
    file: str
    target: str
    protected: str
    site: str | None = None
    dropped: tuple[str, ...] = ()
    codes: tuple[str, ...] = ()
    person: str | None = None


_DIAGNOSES = ("diag_1", "diag_2", "diag_3")
_ADMISSION = ("admission_type_id", "discharge_disposition_id", "admission_source_id")
TABLES = {
    "Adult": Table("adult", "income", "sex", dropped=("fnlwgt",)),
    "ACS": Table(
        "acs_income_sample",
        "PINCP",
        "SEX",
        "STATE",
        codes=("COW", "MAR", "OCCP", "POBP", "RELP", "RAC1P"),
    ),
    "GUSTO": Table("gusto", "day30", "sex", "region"),
    "bank": Table("bank", "y", "marital", dropped=("date",)),
    "stroke": Table("stroke_trial", "dead_or_dependent_6m", "SEX", "COUNTRY", ("HOSPNUM",)),
    "diabetes": Table(
        "diabetes",
        "readmit30",
        "gender",
        "payer_code",
        ("encounter_id",),
        _DIAGNOSES + _ADMISSION,
        "patient_nbr",
    ),
}
ATTACKED = ("Adult", "ACS", "GUSTO", "bank")


@cache
def load(name: str) -> pd.DataFrame:
    table = TABLES[name]
    rows = pd.read_csv(data_path(f"real/{table.file}.csv.gz"), low_memory=False)
    codes = {column: "code " + rows[column].astype(str) for column in table.codes}
    rows = rows.drop(columns=list(table.dropped)).assign(**codes)
    return rows.astype(dict.fromkeys(rows.select_dtypes("str"), "category"))


def sites(name: str) -> dict[str, pd.DataFrame]:
    column = TABLES[name].site
    return {str(site): rows.drop(columns=column) for site, rows in load(name).groupby(column)}


def trial_on(name: str, seed: int) -> Trial:
    """Up to 50,000 rows, of which three in ten are held out and the rest dealt into five
    sources."""
    table = TABLES[name]
    rows = load(name).drop(columns=table.site or []).sample(frac=1, random_state=seed)[:_MOST_ROWS]
    held = round(0.3 * len(rows))
    roles = Roles(table.target, Target.of(rows[table.target]), (table.protected,))
    return Trial(deal(rows[held:], 5, seed), rows[:held], roles, "ID", 2, seed)
