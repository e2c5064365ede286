"""Real tables of honest sites, each cut into a history and the rows that are held back from it."""

from functools import cache
from typing import NamedTuple

import numpy as np
import pandas as pd

from benchmarks.harness import data_path
from benchmarks.real import HEART

_HOSPITALS = ("cleveland", "hungarian", "switzerland", "va")
_VISITS = "diag_1 diag_2 diag_3 admission_type_id discharge_disposition_id admission_source_id"


class Sites(NamedTuple):
    file: str
    target: str
    site: str | None
    time: str | None = None
    person: str | None = None
    dropped: tuple[str, ...] = ()
    codes: tuple[str, ...] = ()
    """The columns of numbers that are categories."""

    @property
    def flags(self) -> list[str]:
        given = {
            "target": self.target,
            "source-column": self.site,
            "time-column": self.time,
            "id-column": self.person,
            "categorical": ",".join(self.codes),
        }
        return [f"--{flag}={value}" for flag, value in given.items() if value]


SITES = {
    "heart": Sites("heart", "num", "hospital"),
    "students": Sites("student_dropout.csv", "Target", "Course"),
    "developers": Sites("developers.csv.gz", "Remote", "Country"),
    "police": Sites("police_force.csv.gz", "subject_injury", "precinct", "response_datetime"),
    "covid": Sites("covid_tests.csv.gz", "result", "clinic_name", "pan_day", "subject_id"),
    "stroke": Sites("stroke_trial.csv.gz", "dead_or_dependent_6m", "COUNTRY", dropped=("HOSPNUM",)),
    "mortgages": Sites("mortgages.csv.gz", "Low-Priced", "State"),
    "diabetes": Sites(
        "diabetes.csv.gz",
        "readmit30",
        "payer_code",
        "encounter_id",
        "patient_nbr",
        codes=tuple(_VISITS.split()),
    ),
    "GUSTO": Sites("gusto.csv.gz", "day30", "region"),
    "earnings": Sites("cps_earnings.csv.gz", "earnings", "region"),
    "ACS": Sites(
        "acs_income_sample.csv.gz",
        "PINCP",
        "STATE",
        codes=("COW", "MAR", "OCCP", "POBP", "RELP", "RAC1P"),
    ),
    "bank": Sites("bank.csv.gz", "y", None, "date"),
}


@cache
def rows_of(name: str) -> pd.DataFrame:
    """The rows that have an outcome."""
    table = SITES[name]
    if table.file == "heart":
        options = {"names": HEART.split(), "na_values": "?"}
        files = {each: data_path(f"real/heart/{each}.data") for each in _HOSPITALS}
        rows = pd.concat(pd.read_csv(f, **options).assign(hospital=n) for n, f in files.items())
        rows = rows.assign(num=(rows["num"] > 0).astype(int))
    else:
        separator = ";" if name == "students" else ","
        rows = pd.read_csv(data_path(f"real/{table.file}"), sep=separator, low_memory=False)
    rows = rows.rename(columns=str.strip).drop(columns=list(table.dropped))
    return rows.dropna(subset=table.target).reset_index(drop=True)


def history_and_held_back(name: str, seed: int = 0) -> tuple[pd.DataFrame, pd.DataFrame]:
    """The latest 15% are held back where rows have a time, and else a random quarter."""
    table, rows = SITES[name], rows_of(name)
    if table.time:
        is_held = rows[table.time].rank(method="min", pct=True) > 0.85
    else:
        is_held = np.random.default_rng(seed).random(len(rows)) < 0.25
    return rows[~is_held], rows[is_held]
