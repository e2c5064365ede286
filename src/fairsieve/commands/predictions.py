"""What an audited column of predictions holds: labels, values, probabilities or other scores."""

from dataclasses import dataclass, field

import numpy as np
import pandas as pd

from fairsieve.arrays import Array, Floats
from fairsieve.errors import InputError, listing
from fairsieve.io.spelling import as_text, distinct, is_number_column, value_key
from fairsieve.learners.decision.policy import Policy
from fairsieve.learners.decision.rule import DecisionRule
from fairsieve.steps.records import positive_label
from fairsieve.table.examples import Examples
from fairsieve.table.target import Target


@dataclass(frozen=True)
class Predictions:
    labels: Array
    """Encoded, or the predicted values."""
    scores: Floats | None = None
    """The positive class's, on any scale."""
    threshold: float | None = None
    notes: list[str] = field(default_factory=list)

    def probabilities(self, target: Target) -> Floats | None:
        """Of both classes, if the scores are such."""
        if self.scores is None or self.scores.min() < 0 or self.scores.max() > 1:
            return None
        both = np.column_stack([1 - self.scores, self.scores])
        return both if target.positive == 1 else both[:, ::-1]


def read_predictions(
    values: pd.Series, target: Target, rows: Examples, policy: Policy | None
) -> Predictions:
    name, (codes, found) = values.name, distinct(values)
    if policy and len(target.classes) != 2:
        raise InputError(f"{policy.kind} is a rule for a target with two classes. Leave it out.")
    if not target.classes:
        if not is_number_column(values):
            raise InputError(f"for a quantity, {name!r} must hold numbers.")
        return Predictions(values.to_numpy(float))
    place = {value_key(label): code for code, label in enumerate(target.classes)}
    are_labels = all(value_key(value) in place for value in found)
    if are_labels and not (policy and policy.kind == "threshold"):
        if policy:
            raise InputError(f"{policy.kind} needs scores to cut, and {name!r} holds labels.")
        return Predictions(np.array([place[value_key(value)] for value in found])[codes])

    are_scores = is_number_column(values) and len(target.classes) == 2
    are_chances = are_scores and values.between(0, 1).all()
    if not are_chances and not (policy and are_scores):
        raise InputError(
            f"{name!r} has {listing(map(as_text, sorted(found)), 4)}, where the target has "
            f"{listing(map(as_text, target.classes))}. If these are scores for two classes, say "
            "whom they select with --threshold, --recall, --capacity or --miss-cost; otherwise "
            "map them with `values`."
        )
    scores, actual = values.to_numpy(float), rows.outcomes == target.positive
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
    return Predictions(target.of_selected(selected), None if are_labels else scores, cut, notes)
