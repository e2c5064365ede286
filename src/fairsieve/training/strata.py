"""Hidden strata in the pipeline: found on training rows, and only measured on test rows."""

from dataclasses import replace

import pandas as pd

from fairsieve.evaluation.comparison import ZERO, Measurement, compare
from fairsieve.groups.rules import Rule
from fairsieve.learners.pool import OutOfSample
from fairsieve.learners.repair import hidden_strata
from fairsieve.results import StratumRecord
from fairsieve.training.prepare import Prepared
from fairsieve.training.settings import TrainingSettings


def find_strata(held_out: OutOfSample, config: TrainingSettings) -> list[Rule]:
    if not config.max_strata:
        return []
    return hidden_strata(held_out, held_out.global_scores, config.loss, config.max_strata)


def with_strata(prepared: Prepared, found: list[Rule]) -> Prepared:
    strata = [rule for rule in found if rule not in prepared.groups]
    training = prepared.training.with_groups(strata)
    return replace(prepared, training=training, groups=[*prepared.groups, *strata], strata=strata)


def stratum_records(before: pd.DataFrame, after: pd.DataFrame) -> list[StratumRecord]:
    """The strata's records, from their rows in the group tables of the global model and of the
    selected one. Those with the most to mend come first."""
    excess, error = (
        ("excess_loss", "excess_loss_error")
        if "excess_loss" in before
        else ("excess_risk", "excess_error")
    )
    order = before.sort_values(
        excess if "excess_loss" in before else "risk", ascending=False, kind="stable"
    ).index
    records = []
    for old, new in zip(
        *(each.loc[order].to_dict("records") for each in (before, after)), strict=True
    ):
        is_neglected = compare(Measurement.of(old[excess], old[error]), ZERO).is_higher().item()
        is_repaired = new[excess] <= old[excess] / 2
        figures = {key: new[key] for key in ("rows", "risk", "low", "high", "excess_risk")}
        for key in ("excess_loss", "calibration_ratio"):
            figures |= {key: new.get(key), f"{key}_before": old.get(key)}
        records.append(
            StratumRecord(
                rule=new["group"],
                risk_before=old["risk"],
                excess_before=old["excess_risk"],
                finding=("repaired" if is_repaired else "neglected") if is_neglected else "hard",
                **figures,
            )
        )
    return records
