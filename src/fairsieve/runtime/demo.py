"""A synthetic lending scenario with planted faults, for trying the whole pipeline."""

from pathlib import Path

import numpy as np
import pandas as pd
from scipy.special import expit

TAMPERED = ("eastgate", "harbour")
BROKEN = "kestrel"
_HONEST = ("alder", "birchwood", "crescent", "dunmore", "fenwick")
_ROWS = 8000


def _loans(rows: int, random: np.random.Generator) -> pd.DataFrame:
    """About one loan in twelve defaults. Debt and a short credit history predict it, except in two
    groups that follow the opposite rule, of which only one is declared."""
    sex = random.choice(["Female", "Male"], rows)
    region = random.choice(["North", "South", "City", "Islands"], rows, p=[0.3, 0.3, 0.33, 0.07])
    employment = random.choice(["salaried", "self-employed", "retired"], rows, p=[0.7, 0.2, 0.1])
    channel = random.choice(["branch", "online", "phone"], rows, p=[0.4, 0.4, 0.2])
    income = np.exp(random.normal(10.6 + 0.25 * (sex == "Male"), 0.4))
    debt_ratio, history = random.beta(3, 5, rows), random.gamma(4, 2, rows)
    late_payments = random.poisson(0.8, rows)

    usual = 7 * (debt_ratio - 0.375) - 0.2 * (history - 8) + 0.5 * (late_payments - 0.8)
    usual -= np.log(income) - 10.7
    planted = (sex == "Female") & (region == "Islands")
    hidden = (channel == "phone") & (employment == "self-employed")
    defaulted = random.random(rows) < expit(np.where(planted | hidden, -usual, usual) - 3.2)
    return pd.DataFrame(
        {
            "sex": sex,
            "age": random.integers(21, 76, rows),
            "region": region,
            "employment": employment,
            "channel": channel,
            "income": np.where(random.random(rows) < 0.03, np.nan, income.round(-2)),
            "debt_ratio": debt_ratio.round(3),
            "history_years": history.round(1),
            "late_payments": late_payments,
            "defaulted": np.where(defaulted, "yes", "no"),
        }
    )


def write_partners(folder: Path, seed: int = 0) -> list[Path]:
    """Five honest lenders, one whose outcomes were joined to the wrong rows, one that reports many
    women as defaulting who did not, and one whose export lost a column."""
    random = np.random.default_rng(seed)
    tables = {name: _loans(_ROWS, random) for name in (*_HONEST, *TAMPERED, BROKEN)}
    misjoined, biased = (tables[name] for name in TAMPERED)
    misjoined["defaulted"] = random.permutation(misjoined["defaulted"])
    biased.loc[(biased["sex"] == "Female") & (random.random(_ROWS) < 0.3), "defaulted"] = "yes"
    del tables[BROKEN]["debt_ratio"]

    folder.mkdir(parents=True, exist_ok=True)
    paths = [folder / f"{name}.csv" for name in sorted(tables)]
    for path in paths:
        tables[path.stem].to_csv(path, index=False)
    return paths
