"""Parts of a result as tables."""

import pandas as pd

from fairsieve.results import Result
from fairsieve.screening.attacks import ATTACKS


def stress_tables(result: Result) -> dict[str, pd.DataFrame]:
    """Mean accuracy and fairness for each attack (down) and filter (across), then the worst."""
    trials = pd.DataFrame(record.model_dump() for record in result.stress)
    tables = {}
    for figure in ("accuracy", "fairness"):
        if len(trials) and trials[figure].notna().any():
            means = trials.astype({figure: float}).pivot_table(
                figure, "attack", "filter", sort=False, dropna=False
            )
            means = means.rename(index={code: f"{code}: {text}" for code, text in ATTACKS.items()})
            means.loc["worst"] = means.min()
            tables[figure] = means
    return tables


def source_table(result: Result) -> pd.DataFrame:
    return pd.DataFrame(
        source.model_dump(include={"name", "rows", "rows_used", "sha256", "verdict", "reason"})
        | {"notes": "; ".join([*source.warnings, *source.notes])}
        for source in result.sources
    )
