"""Tables for export."""

from pathlib import Path

import pandas as pd

from fairsieve.results import Result
from fairsieve.sources.attacks import ATTACKS

_SIGNED_NUMBER = r"[+-][\d.,]*([eE][+-]?\d+)?"


def _as_plain_text(values: pd.Series) -> pd.Series:
    """A leading apostrophe stops a spreadsheet from running a cell as a formula."""
    if pd.api.types.is_numeric_dtype(values):
        return values
    texts = values.astype("str")
    is_formula = texts.str.match(r"[=@+\-\t\r]") & ~texts.str.fullmatch(_SIGNED_NUMBER)
    return texts.mask(is_formula, "'" + texts)


def write_csv(table: pd.DataFrame, path: Path, append: bool = False) -> None:
    safe = pd.DataFrame({name: _as_plain_text(table[name]) for name in table.columns})
    names = _as_plain_text(table.columns.to_series()).tolist()
    safe.to_csv(path, index=False, header=not append and names, mode="a" if append else "w")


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
        source.model_dump(include={"name", "rows", "sha256", "verdict", "reason"})
        | {"notes": "; ".join([*source.warnings, *source.notes])}
        for source in result.sources
    )
