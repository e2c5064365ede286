"""From tables of figures to the records of a result, for a run and an audit alike."""

from collections.abc import Mapping
from dataclasses import asdict
from typing import Any

import numpy as np
import pandas as pd

from fairsieve.errors import counted, listing
from fairsieve.evaluation.fairness import Criterion, Gap
from fairsieve.evaluation.report import sizeable
from fairsieve.groups.bands import Bands, about_banded_codes
from fairsieve.io.spelling import as_text
from fairsieve.report.wording import percent
from fairsieve.results import Decisions, GapRecord, LearnerRecord, Result
from fairsieve.table.roles import Roles
from fairsieve.table.target import Target

_RARE = 0.2
_OVERALL = ("risk", "auc", "log_loss", "brier", "rmse", "mae", "r2")


def learner_record(
    name: str, groups: pd.DataFrame, gaps: Mapping[Criterion, Gap], min_group_rows: int, **more: Any
) -> LearnerRecord:
    """`groups` has everyone first."""
    everyone, large = groups.iloc[0], sizeable(groups, min_group_rows)
    # Strata are chosen for how badly they do, so one of them would always be the worst.
    declared = large[~large["stratum"]]
    worst = declared.iloc[declared["risk"].fillna(-1).argmax()]
    figures = {key: everyone.get(key) for key in _OVERALL}
    figures |= {
        f"max_{key}": large[key].max() for key in ("excess_risk", "excess_loss") if key in large
    }
    if "mendable_loss_low" in declared and (bounds := declared["mendable_loss_low"]).max() > 0:
        figures["neglected_group"] = declared["group"].iloc[bounds.argmax()]
    fairness = {
        criterion: GapRecord(
            **{k: v for k, v in asdict(gap).items() if k in GapRecord.model_fields}
        )
        for criterion, gap in gaps.items()
    }
    about = {"worst_group": worst["group"], "worst_group_risk": worst["risk"], "fairness": fairness}
    return LearnerRecord.model_validate(
        {"name": name, "decisions": decisions_of(groups)} | figures | about | more
    )


def decisions_of(groups: pd.DataFrame) -> Decisions | None:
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


def about_rare_outcomes(result: Result) -> list[str]:
    """For two classes that were cut at one half, for want of a decision rule."""
    rate, decisions = (
        result.groups_of(result.selected)[0].figure("positive_rate"),
        result.chosen.decisions,
    )
    if not decisions or decisions.recall is None or np.isnan(decisions.recall) or not rate < _RARE:
        return []
    return [
        f"Only {percent(rate)} of the rows are positive, and a cut-off of 0.5 finds "
        f"{percent(decisions.recall)} of those. Choose whom to select with --recall, --capacity, "
        "--miss-cost or --threshold."
    ]


def about_protected_codes(features: pd.DataFrame, roles: Roles, bands: Bands) -> list[str]:
    if not roles.protected:
        return []
    return about_banded_codes(features[roles.protected], bands, "Name it with --categorical")


def about_one_sided_groups(result: Result) -> list[str]:
    groups = result.groups_of(result.selected)
    names = [g.group for g in groups if g.figure("positive_rate") in (0, 1)]
    if not names:
        return []
    return [
        f"The AUC, and the recall or the false positive rate, are undefined in "
        f"{counted(len(names), 'group')} whose rows all have one outcome: {listing(names, 3)}."
    ]
