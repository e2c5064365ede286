"""From the tables of `evaluate` to the records of a result."""

from collections.abc import Sequence
from typing import Any

import pandas as pd

from fairsieve.evaluation.curves import curves
from fairsieve.evaluation.disparities import disparities
from fairsieve.evaluation.evaluate import evaluate, headline_figures
from fairsieve.evaluation.fairness import Gaps, fairness_gaps
from fairsieve.evaluation.impact import adverse_impacts
from fairsieve.evaluation.outputs import evaluate_outputs
from fairsieve.evaluation.predictions import Predictions, Scopes
from fairsieve.groups.bands import Bands, about_banded_codes
from fairsieve.groups.rules import Rule
from fairsieve.io.spelling import as_text
from fairsieve.results import (
    Baseline,
    Decisions,
    GapRecord,
    GroupRecord,
    LearnerRecord,
    Result,
    versions,
)
from fairsieve.table.roles import Roles
from fairsieve.table.target import Target


def learner_record(
    name: str, groups: pd.DataFrame, gaps: Gaps, min_group_rows: int, **more: Any
) -> LearnerRecord:
    """The figures that sum up one model, from its table of groups, which has everyone first."""
    everyone = groups.iloc[0]
    large = groups[groups["rows"] >= min(min_group_rows, everyone["rows"])]
    # Strata are chosen for how badly they do, so one of them would always be the worst.
    declared = large[~large["stratum"]]
    worst = declared.iloc[declared["risk"].fillna(-1).argmax()]
    figures = {key: everyone.get(key) for key in headline_figures()}
    figures |= {
        f"max_{key}": large[key].max() for key in ("excess_risk", "excess_loss") if key in large
    }
    if "mendable_loss_low" in declared and (bounds := declared["mendable_loss_low"]).max() > 0:
        figures["neglected_group"] = declared["group"].iloc[bounds.argmax()]
    recorded = GapRecord.model_fields
    by_column = {
        column: {name: {key: getattr(gap, key) for key in recorded} for name, gap in own.items()}
        for column, own in gaps.items()
    }
    about = {"worst_group": worst["group"], "worst_group_risk": worst["risk"]}
    about |= {"fairness": next(iter(by_column.values()), {}), "fairness_by_column": by_column}
    return LearnerRecord.model_validate(
        {"name": name, "decisions": decisions_of(groups)} | figures | about | more
    )


def decisions_of(groups: pd.DataFrame) -> Decisions | None:
    """The rates of the decisions among everyone, if there is a positive class."""
    if "selection_rate" not in groups:
        return None
    everyone = groups.iloc[0]
    return Decisions(
        selection_rate=everyone["selection_rate"],
        recall=everyone.get("true_positive_rate"),
        precision=everyone.get("precision"),
    )


def positive_label(target: Target) -> str | None:
    return None if target.positive is None else as_text(target.classes[target.positive])


def about_protected_codes(features: pd.DataFrame, roles: Roles, bands: Bands) -> list[str]:
    fix = "Name it with --categorical"
    return [n for name in roles.protected for n in about_banded_codes(features[name], bands, fix)]


def who_gets_what(
    predictions: Predictions, protected: Sequence[str], bands: Bands
) -> dict[str, Any]:
    """The fields of a `Result` that compare the protected values."""
    favourable = predictions.target.favourable
    return {
        "protected": list(protected),
        "favourable": None if favourable is None else as_text(favourable),
        "disparities": disparities(predictions, protected, bands),
        "adverse_impact": adverse_impacts(predictions, protected, bands),
    }


def baseline_record(predictions: Predictions) -> Baseline:
    """The figures of predicting the same for all of these rows."""
    everyone = Scopes.of_everyone(predictions.rows.sampling)
    figures = evaluate(predictions.of_baseline(), everyone).iloc[0]
    return Baseline.model_validate({key: figures.get(key) for key in Baseline.model_fields})


def result_of(
    predictions: Predictions,
    name: str,
    groups: Sequence[Rule],
    protected: Sequence[str],
    bands: Bands,
    threshold: float | None,
    min_group_rows: int,
) -> Result:
    """The record of predictions that no run made, for `audit` and `monitor`."""
    table = evaluate_outputs(predictions, Scopes.of_groups(predictions.rows, groups))
    table = table.assign(learner=name, stratum=False, depth=[len(each.columns) for each in groups])
    gaps, known = fairness_gaps(predictions, protected, bands), predictions.with_outcomes()
    return Result(
        task=predictions.target.task,
        selected=name,
        baseline=baseline_record(known) if known else None,
        positive=positive_label(predictions.target),
        threshold=threshold,
        learners=[learner_record(name, table, gaps, min_group_rows, threshold=threshold)],
        groups=list(map(GroupRecord.model_validate, table[table["rows"] > 0].to_dict("records"))),
        curves=curves(known, groups, threshold) if known else [],
        versions=versions(),
        **who_gets_what(predictions, protected, bands),
    )
