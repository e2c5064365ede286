"""What is predicted: its task, its classes, and the numbers that stand for them."""

from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
import pandas as pd

from fairsieve.arrays import Array, Floats, Mask
from fairsieve.data.spelling import as_text, is_number_column, value_key
from fairsieve.errors import InputError, listing, suggestion

Task = Literal["classification", "regression"]

MAX_CLASSES = 100
_MAX_CODED_CLASSES = 10


def infer_task(values: pd.Series) -> Task:
    """Text, two values, or a few whole numbers are classes; other numbers are quantities."""
    if not is_number_column(values):
        return "classification"
    distinct = values.dropna().unique()
    are_codes = len(distinct) <= _MAX_CODED_CLASSES and (distinct % 1 == 0).all()
    return "classification" if are_codes or len(distinct) <= 2 else "regression"


@dataclass(frozen=True)
class Target:
    """Learners see classes as 0, 1, …, and score a row with one probability for each class.

    A regression target has no classes, and a row's one score is its predicted value.
    """

    classes: tuple[Any, ...] = ()
    positive: int | None = None
    """The position of the class that selection rates count."""
    span: float = 1.0
    """For regression, the error that counts as a full loss."""

    @classmethod
    def of_classes(cls, classes: list[Any], positive: object = None) -> "Target":
        if len(classes) > MAX_CLASSES:
            raise InputError(
                f"the target has {len(classes):,} classes, such as {listing(classes, 3)}, and the "
                f"limit is {MAX_CLASSES}. Check that it is the right column; if it is a quantity, "
                "set the task to regression."
            )
        keys = [value_key(label) for label in classes]
        if positive is None:
            last = keys.index("true") if "true" in keys else 1
            return cls(tuple(classes), last if len(classes) == 2 else None)
        if value_key(positive) not in keys:
            hint = suggestion(positive, map(as_text, classes))
            raise InputError(f"positive: the target has no value {positive!r}. {hint}")
        return cls(tuple(classes), keys.index(value_key(positive)))

    @classmethod
    def of_quantities(cls, values: Array) -> "Target":
        low, high = np.percentile(values, [1, 99])
        return cls(span=float(high - low or np.ptp(values) or 1.0))

    @classmethod
    def of(cls, values: pd.Series, task: Task | None = None, positive: object = None) -> "Target":
        if (task or infer_task(values)) == "classification":
            return cls.of_classes(sorted_labels(values.dropna().unique().tolist()), positive)
        if not is_number_column(values):
            raise InputError("regression needs a target of numbers, and this one holds text.")
        return cls.of_quantities(values.dropna().to_numpy(float))

    @property
    def task(self) -> Task:
        return "classification" if self.classes else "regression"

    def encode(self, labels: Any) -> Array:
        if not self.classes:
            return np.asarray(labels, dtype=float)
        return np.asarray(pd.Index(self.classes).get_indexer(pd.Index(labels)))

    def decide(self, scores: Floats) -> Array:
        """Encoded predictions from scores."""
        return np.asarray(scores.argmax(axis=1) if self.classes else scores[:, 0])

    def decode(self, encoded: Array) -> Array:
        return np.asarray(pd.Index(self.classes)[encoded]) if self.classes else encoded

    def questions(self, encoded: Array) -> tuple[Mask, list[str]]:
        """The target as yes-or-no questions, one to a column, and what each yes means.

        Classes are taken one against the rest, and quantities are cut at their quartiles.
        """
        if self.classes:
            asked = [self.positive] if len(self.classes) == 2 else list(range(len(self.classes)))
            names = [f"= {as_text(self.classes[place or 0])}" for place in asked]
            return encoded[:, None] == np.array(asked), names
        cuts = np.unique(np.percentile(encoded, [25, 50, 75], method="lower"))
        return encoded[:, None] > cuts, [f"> {cut:.4g}" for cut in cuts]


def sorted_labels(labels: list[Any]) -> list[Any]:
    """Numbers in order before text in order, with whole floats as integers."""
    whole = all(isinstance(label, float) and label.is_integer() for label in labels)
    labels = [int(label) for label in labels] if whole else labels
    return sorted(labels, key=lambda label: (isinstance(label, str), label))
