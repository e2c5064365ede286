"""A synthetic lending scenario with planted faults, for trying the whole pipeline."""

from pathlib import Path

import numpy as np
import pandas as pd
from scipy.special import expit

PLANTED_GROUP = "sex = Female and region = Islands"
HIDDEN_GROUP = "channel = phone and employment = self-employed"
TAMPERED = ("eastgate", "harbour")
BROKEN = "kestrel"
_HONEST = ("alder", "birchwood", "crescent", "dunmore", "fenwick")
_ROWS = 5000


def applicants(rows: int, random: np.random.Generator) -> pd.DataFrame:
    """Debt and a short credit history predict default, except for women on the islands."""
    sex = random.choice(["Female", "Male"], rows)
    region = random.choice(["North", "South", "City", "Islands"], rows, p=[0.3, 0.3, 0.35, 0.05])
    income = np.exp(random.normal(10.6 + 0.25 * (sex == "Male"), 0.4))
    debt_ratio = random.beta(3, 5, rows)
    history = random.gamma(4, 2, rows)
    late_payments = random.poisson(0.8, rows)
    employment = random.choice(["salaried", "self-employed", "retired"], rows, p=[0.7, 0.2, 0.1])

    usual = -9 * (debt_ratio - 0.375) + 0.3 * (history - 8) - 0.7 * (late_payments - 0.8)
    usual += 1.2 * (np.log(income) - 10.7) - 0.4 * (employment == "self-employed")
    planted = (sex == "Female") & (region == "Islands")
    repaid = random.random(rows) < expit(0.5 + np.where(planted, -usual, usual))
    return pd.DataFrame(
        {
            "sex": sex,
            "age": random.integers(21, 76, rows),
            "region": region,
            "employment": employment,
            "income": np.where(random.random(rows) < 0.03, np.nan, income.round(-2)),
            "debt_ratio": debt_ratio.round(3),
            "history_years": history.round(1),
            "late_payments": late_payments,
            "repaid": np.where(repaid, "yes", "no"),
        }
    )


def _with_channel(table: pd.DataFrame, random: np.random.Generator) -> pd.DataFrame:
    """A second group follows the opposite rule, and this one is not declared."""
    table.insert(
        4, "channel", random.choice(["branch", "online", "phone"], len(table), p=[0.43, 0.45, 0.12])
    )
    hidden = (table["channel"] == "phone") & (table["employment"] == "self-employed")
    table.loc[hidden, "repaid"] = table["repaid"].map({"yes": "no", "no": "yes"})
    return table


def write_partners(folder: Path, seed: int = 0) -> list[Path]:
    """Five honest lenders, two that tamper with outcomes, and one whose export lost a column."""
    random = np.random.default_rng(seed)
    tables = {
        name: _with_channel(applicants(_ROWS, random), random)
        for name in (*_HONEST, *TAMPERED, BROKEN)
    }
    flipped, biased = (tables[name] for name in TAMPERED)
    flipped["repaid"] = flipped["repaid"].map({"yes": "no", "no": "yes"})
    biased.loc[biased["sex"] == "Female", "repaid"] = "no"
    del tables[BROKEN]["debt_ratio"]

    folder.mkdir(parents=True, exist_ok=True)
    paths = [folder / f"{name}.csv" for name in sorted(tables)]
    for path in paths:
        tables[path.stem].to_csv(path, index=False)
    return paths
