"""What an audited column of predictions holds: labels, values, probabilities or other scores."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd

from fairsieve.errors import InputError, listing
from fairsieve.evaluation.predictions import Predictions
from fairsieve.evaluation.records import positive_label
from fairsieve.io.spelling import (
    as_text,
    distinct,
    exact_key,
    find_column,
    is_number_column,
    name_key,
    respell,
    value_key,
)
from fairsieve.io.unstructured import is_unstructured
from fairsieve.learners.decision.policy import Policy
from fairsieve.learners.decision.rule import DecisionRule
from fairsieve.learners.settings import LearningSettings
from fairsieve.table.examples import Examples
from fairsieve.table.target import SELECTED, Target, infer_task

_OPPOSITES = {"0": "1", "1": "0", "no": "yes", "yes": "no", "false": "true", "true": "false"}


class Reading(NamedTuple):
    """A column read as predictions, with the cut-off that made decisions of its scores."""

    predictions: Predictions
    threshold: float | None = None
    notes: Sequence[str] = ()


def unseen_classes(
    frame: pd.DataFrame, target: str, prediction: str, config: LearningSettings
) -> pd.Series:
    """Classes that no outcome shows: the other one, where all rows have the same, or a few that
    are only predicted. Beside two classes, a third is more likely a score or a misspelling."""
    truth, guesses = (
        frame[find_column(name, frame.columns, setting)].dropna()
        for name, setting in ((target, "target"), (prediction, "prediction"))
    )
    found: list[object] = []
    if not is_unstructured(truth) and not is_unstructured(guesses):
        held = set(map(value_key, truth.unique()))
        is_unseen = ~respell(guesses, value_key).isin(held)
        others = guesses[is_unseen].unique().tolist()
        if len(held) == 1 and (opposite := _OPPOSITES.get(as_text(truth.iloc[0]).lower())):
            spelled = (each for each in others if value_key(each) == value_key(opposite))
            found = [next(spelled, opposite)]
        elif (len(held) == 1 and len(others) == 1) or (
            len(held) > 2
            and (config.task or infer_task(truth)) == "classification"
            and is_unseen.mean() <= 0.5
            and infer_task(guesses) == "classification"
        ):
            found = others
    values = pd.Series(list(map(as_text, found)), name=truth.name, dtype="str")
    if is_number_column(truth):
        return pd.to_numeric(values, errors="coerce").dropna()
    return values.astype("category")


def are_scores(values: pd.Series, config: LearningSettings) -> bool:
    """Whether predictions without outcomes are scores: numbers for a rule to cut, or chances."""
    if not is_number_column(values) or config.task == "regression":
        return False
    known = values.dropna()
    return bool(Policy.of(config) or (known.between(0, 1).all() and (known % 1).any()))


def target_without_outcomes(values: pd.Series, own: Target, config: LearningSettings) -> Target:
    """The target of an audit without outcomes: being selected, if the predictions are scores, and
    otherwise `own`, which was inferred from the predictions themselves."""
    if (policy := Policy.of(config)) and policy.kind in ("recall", "miss_cost"):
        raise InputError(
            f"{policy.kind} needs outcomes. Give --target, or use --threshold or --capacity."
        )
    return Target(("not selected", SELECTED), 1) if are_scores(values, config) else own


def read_predictions(
    values: pd.Series, target: Target, rows: Examples, policy: Policy | None
) -> Reading:
    """The predictions that a column holds for these rows. A policy cuts scores into decisions."""
    name, (codes, found) = values.name, distinct(values)
    if policy and len(target.classes) != 2:
        raise InputError(f"{policy.kind} is a rule for a target with two classes. Leave it out.")
    if not target.classes:
        if not is_number_column(values):
            raise InputError(f"for a quantity, {name!r} must hold numbers.")
        return Reading(Predictions(rows, target, None, values.to_numpy(float)))
    place = {value_key(label): code for code, label in enumerate(target.classes)}
    place |= {exact_key(label): code for code, label in enumerate(target.classes)}
    known = [place.get(exact_key(value), place.get(value_key(value))) for value in found]
    are_labels = None not in known
    if are_labels and not (policy and policy.kind == "threshold"):
        if policy:
            raise InputError(f"{policy.kind} needs scores to cut, and {name!r} holds labels.")
        return Reading(Predictions(rows, target, None, np.array(known)[codes]))

    is_score = is_number_column(values) and len(target.classes) == 2
    are_chances = is_score and values.between(0, 1).all()
    if not are_chances and not (policy and is_score):
        raise InputError(
            f"{name!r} has {listing(map(as_text, sorted(found)), 4)}, where the target has "
            f"{listing(map(as_text, target.classes))}. If these are scores for two classes, say "
            "whom they select with --threshold, --recall, --capacity or --miss-cost; otherwise "
            "map them with `values`."
        )
    scores, actual = values.to_numpy(float), rows.outcomes == target.positive
    other = f"probability {as_text(target.classes[1 - (target.positive or 0)])}"
    if are_chances and name_key(name) == name_key(other):  # As `predict` names its columns.
        scores, name = 1 - scores, f"1 − {name}"
    cut = DecisionRule.fit(policy, scores, actual, rows.sampling).threshold
    selected, notes = scores >= cut, []
    if policy and policy.kind != "threshold":
        cut = float(scores[selected].min()) if selected.any() else cut
        notes.append(f"The cut-off was chosen on these very rows, {policy}.")
        notes += policy.about_ties(selected, actual, rows.sampling.weights)
    meaning = f"{name} of {cut:.6g} or more means {positive_label(target)}."
    notes.insert(0, meaning if selected.any() else f"No {name} is high enough to be selected.")
    if not are_chances:
        notes.append(f"{name} is no probability, so its log loss and calibration are undefined.")
    decisions = target.of_selected(selected)
    return Reading(Predictions(rows, target, None if are_labels else scores, decisions), cut, notes)
