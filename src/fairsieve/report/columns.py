"""Which figures each table shows, and in what order its rows come. The terminal, Markdown and the
report all draw from here, so they agree."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import cast

import numpy as np
import pandas as pd

from fairsieve.evaluation.curves import FEWEST_CASES
from fairsieve.evaluation.losses import PROPER_LOSSES
from fairsieve.report.wording import (
    decimal,
    four_places,
    percent,
    points,
    quantity,
    risk_name,
    span,
    two_places,
)
from fairsieve.results import Baseline, Figures, GroupRecord, Record, Result, StratumRecord


@dataclass(frozen=True)
class Figure:
    """A field of the records, with its heading and the way to write its values."""

    key: str
    heading: str
    write: Callable[[float | None], str]

    def value(self, record: Record) -> float | None:
        return getattr(record, self.key, None)

    def text(self, record: Record) -> str:
        return self.write(self.value(record))

    def ends(self, record: Record) -> tuple[float | None, float | None]:
        prefix = "" if self.key == "risk" else f"{self.key}_"
        return getattr(record, f"{prefix}low", None), getattr(record, f"{prefix}high", None)

    def interval(self, record: Record) -> str:
        low, high = self.ends(record)
        if pd.isna(low):
            return ""
        if pd.isna(high):
            return f"at least {self.write(max(low, 0))}"
        return span(self.write, low, high)


AUC = Figure("auc", "AUC", decimal)
LOG_LOSS = Figure("log_loss", "log loss", four_places)
BRIER = Figure("brier", "Brier score", four_places)
OUTCOME_RATE = Figure("positive_rate", "outcome rate", percent)
CALIBRATION = Figure("calibration_ratio", "observed / expected", two_places)
SLOPE = Figure("calibration_slope", "calibration slope", two_places)
MENDABLE = Figure("mendable_loss", "mendable loss", four_places)
SELECTED = Figure("selection_rate", "share selected", percent)
RECALL = Figure("true_positive_rate", "recall", percent)
FALSE_POSITIVES = Figure("false_positive_rate", "false positive rate", percent)
PRECISION = Figure("precision", "precision", percent)
IN_UNITS = (
    Figure("rmse", "RMSE", quantity),
    Figure("mae", "MAE", quantity),
    Figure("r2", "R²", decimal),
)
HEADLINES = [AUC, LOG_LOSS, BRIER, *IN_UNITS]
"""The headline figures of the metrics, which the tables of learners and of groups show."""
GAIN = Figure("gain", "gain by taking part", percent)
ALONE = (
    Figure("log_loss_alone", "log loss on its own", four_places),
    Figure("rmse_alone", "RMSE on its own", quantity),
    GAIN,
)
"""A source's figures beside a model of its own rows alone."""
OF_A_NEW_SITE = {each.key: each for each in (AUC, CALIBRATION, SLOPE, LOG_LOSS, *IN_UNITS)}
KNOWN = Figure("rows_with_outcome", "with an outcome", partial(decimal, digits=0))
RATIOS = [
    Figure(key, heading, lambda ratio: two_places(ratio) if pd.notna(ratio) else "")
    for key, heading in {
        "selection_ratio": "ratio",
        "rest_ratio": "of rest",
        "favourable_ratio": "of favoured",
    }.items()
]
MEAN_SCORE = Figure("mean_score", "mean score", quantity)
SPREAD = (
    MEAN_SCORE,
    Figure("score_p10", "10th percentile", quantity),
    Figure("score_median", "median", quantity),
    Figure("score_p90", "90th percentile", quantity),
)
SURELY_MENDABLE = Figure("mendable_loss_low", "at least", lambda low: four_places(max(low or 0, 0)))
EXCESS = Figure("excess_risk", "excess", points)
PRICE = Figure("fairness_price", "price of fairness", points)


def risk(result: Result) -> Figure:
    return Figure("risk", risk_name(result), percent)


def measured(figures: Sequence[Figure], records: Sequence[Record]) -> list[Figure]:
    """The figures that some record has a value for."""
    return [each for each in figures if any(pd.notna(each.value(record)) for record in records)]


def baseline(result: Result) -> Baseline | None:
    """The figures of predicting the same for everyone, with the AUC that guessing has."""
    return result.baseline and result.baseline.model_copy(update={"auc": 0.5})


def class_recalls(everyone: Figures) -> list[Figure]:
    """The recall of each class, which a record has as `recall_<class>` with an interval."""
    fields = everyone.model_extra or {}
    keys = [key for key in fields if key.startswith("recall_") and f"{key}_low" in fields]
    return [Figure(key, f"recall of {key.removeprefix('recall_')}", percent) for key in keys]


def class_shares(everyone: Figures) -> list[Figure]:
    """The share of the rows given each class, which a record has as `share_<class>`."""
    keys = [key for key in everyone.model_extra or {} if key.startswith("share_")]
    return [Figure(key, f"predicted {key.removeprefix('share_')}", percent) for key in keys]


def of_scores(result: Result) -> list[Figure]:
    if not result.has_outcomes:
        return list(SPREAD)
    return [KNOWN, OUTCOME_RATE, *HEADLINES, CALIBRATION, SLOPE, MENDABLE]


def of_decisions(result: Result) -> list[Figure]:
    by_class = class_recalls(result.everyone) or class_shares(result.everyone)
    rates = [SELECTED, *RATIOS, RECALL, FALSE_POSITIVES, PRECISION]
    return [*rates, *by_class, risk(result), EXCESS, PRICE]


def of_sources(result: Result) -> list[Figure]:
    outputs = [SELECTED, MEAN_SCORE] if result.command == "monitor" else []
    scores = [KNOWN, OUTCOME_RATE, AUC, LOG_LOSS, CALIBRATION, RECALL, PRECISION]
    return [*outputs, *scores, *IN_UNITS, risk(result), *ALONE]


def goes_by_probabilities(result: Result) -> bool:
    """Whether there are probabilities, so that what could be mended in a group is known."""
    return pd.notna(result.everyone.mendable_loss)


def strata_are_miscalibrated(result: Result) -> bool:
    """Whether the search for strata looked for miscalibration, as it does under a proper loss."""
    return goes_by_probabilities(result) and result.settings.get("loss", "log") in PROPER_LOSSES


def sizeable_groups(result: Result, learner: str | None) -> list[GroupRecord]:
    """The declared groups that are large enough to mean something, with everyone first."""
    groups = result.declared_groups(learner)
    least = min(cast(int, result.settings.get("min_group_rows", 30)), groups[0].rows)
    return [group for group in groups if group.rows >= least]


def ranked_groups(result: Result, learner: str | None) -> list[GroupRecord]:
    """The sizeable groups by what could surely be mended there or, failing that, by their risk."""
    key = "mendable_loss_low" if goes_by_probabilities(result) else "risk"
    return sorted(
        sizeable_groups(result, learner),
        key=lambda group: -np.nan_to_num(group.figure(key), nan=-np.inf),
    )


def service(result: Result) -> Figure:
    """The figure that says how well a group is served. Selecting is for finding the true cases, so
    it is the recall where there is one."""
    everyone = [result.everyone]
    if len(measured([RECALL, OUTCOME_RATE], everyone)) == 2:
        return RECALL
    return measured([IN_UNITS[0], risk(result)], everyone)[0]


def served_worst(result: Result) -> list[GroupRecord]:
    """The groups whose `service` can be judged, from the worst on. Everyone is not among them."""
    if not result.has_outcomes:
        return []
    figure, groups = service(result), sizeable_groups(result, result.selected)[1:]
    groups = [each for each in groups if pd.notna(figure.value(each))]
    if figure is not RECALL:
        return sorted(groups, key=lambda each: -each.figure(figure.key))

    def cases(group: GroupRecord) -> int:
        return round((group.rows_with_outcome or group.rows) * group.figure(OUTCOME_RATE.key))

    judged = (each for each in groups if cases(each) >= FEWEST_CASES)
    return sorted(judged, key=lambda each: (each.figure(figure.key), -cases(each)))


def learner_figures(result: Result) -> list[Figure]:
    worst = Figure("worst_group_risk", f"worst declared group's {risk_name(result)}", percent)
    if not goes_by_probabilities(result):
        excess = Figure("max_excess_risk", "max excess", points)
        return measured([*HEADLINES, risk(result), worst, excess], result.learners)
    # Under a decision rule, more errors than the baseline's are the price of what was asked for.
    errors = [risk(result)] if result.threshold in (None, 0.5) else []
    return measured([*HEADLINES, *errors], result.learners)


def stratum_figures(result: Result) -> list[Figure]:
    def before_and_after(figure: Figure, before: str) -> list[Figure]:
        if result.command == "audit":
            return [figure]
        return [
            Figure(before, f"{figure.heading}: global", figure.write),
            Figure(figure.key, f"{figure.heading}: final", figure.write),
        ]

    strata: Sequence[StratumRecord] = result.strata
    if not goes_by_probabilities(result):
        return measured(before_and_after(risk(result), "risk_before"), strata)
    if result.command == "audit":
        return measured([CALIBRATION, SLOPE, risk(result)], strata)
    excess = Figure("excess_loss", "excess loss", four_places)
    return measured([*before_and_after(excess, "excess_loss_before"), CALIBRATION], strata)
