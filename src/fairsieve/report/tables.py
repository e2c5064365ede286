"""Parts of a result as tables."""

import pandas as pd

from fairsieve.results import Result
from fairsieve.stress.attacks import ATTACKS

STRESS_HEADINGS = {
    "accuracy": "Accuracy under attack",
    "fairness": "Fairness under attack (1 − parity gap)",
    "success": "Targeted attacks: victims who get the attacker's label",
    "victim_loss": "Targeted attacks: the loss on the victims",
}
HARMS = ("success", "victim_loss")


def stress_tables(result: Result) -> dict[str, pd.DataFrame]:
    """Each figure's mean for each attack (down) and filter (across), and then the worst. Accuracy
    and fairness are for the broad attacks, and the harms for the targeted ones."""
    tables = {}
    for figure in STRESS_HEADINGS:
        is_harm = figure in HARMS
        trials = pd.DataFrame(
            r.model_dump() for r in result.stress if (r.attack in ATTACKS) != is_harm
        )
        if len(trials) and trials[figure].notna().any():
            means = trials.astype({figure: float}).pivot_table(
                figure, "attack", "filter", sort=False, dropna=False
            )
            means = means.rename(index={code: f"{code}: {text}" for code, text in ATTACKS.items()})
            means.loc["worst"] = means.max() if is_harm else means.min()
            tables[figure] = means
    return tables


def source_table(result: Result) -> pd.DataFrame:
    return pd.DataFrame(
        source.model_dump(include={"name", "rows", "rows_used", "sha256", "verdict", "reason"})
        | {"notes": "; ".join([*source.warnings, *source.notes])}
        for source in result.sources
    )


def finding_table(result: Result) -> pd.DataFrame:
    return pd.DataFrame(
        {"source": s.name} | each.model_dump() for s in result.sources for each in s.findings
    )
