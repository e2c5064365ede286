"""What is predicted: its task, its classes, and the numbers that stand for them."""

from dataclasses import dataclass, replace
from typing import Any, Literal

import numpy as np
import pandas as pd

from fairsieve.arrays import Array, Floats, Mask, sums_by
from fairsieve.errors import InputError, listing, suggestion
from fairsieve.io.spelling import as_text, is_number_column, value_key
from fairsieve.table.rare import RARE
from fairsieve.table.weights import order_statistics, quantiles

Task = Literal["classification", "regression"]

SELECTED = "selected"
"""The positive class of scores that are audited without outcomes."""
MAX_CLASSES = 100
_MAX_CODED_CLASSES = 10


def infer_task(values: pd.Series) -> Task:
    """Infer classification from text, two values or a few whole numbers, and else regression."""
    if not is_number_column(values):
        return "classification"
    distinct = values.dropna().unique()
    are_codes = len(distinct) <= _MAX_CODED_CLASSES and (distinct % 1 == 0).all()
    return "classification" if are_codes or len(distinct) <= 2 else "regression"


@dataclass(frozen=True)
class Target:
    """The target's classes. Learners see them as 0, 1, …, and give each a probability.

    A regression target has no classes, and a row's one score is its predicted value.
    """

    classes: tuple[Any, ...] = ()
    positive: int | None = None
    """The position of the class that selection rates count."""
    span: float = 1.0
    """For regression, the error that counts as a full loss. See `fitted`."""
    favourable: Any = None
    """The class that is good for a person to be given, if that is known."""

    @classmethod
    def of_classes(cls, classes: list[Any], positive: object = None) -> "Target":
        if len(classes) > MAX_CLASSES:
            raise InputError(
                f"the target has {len(classes):,} classes, such as {listing(classes, 3)}, and the "
                f"limit is {MAX_CLASSES}. Check that it is the right column; if it is a quantity, "
                "set the task to regression.",
                cells=classes[:3],
            )
        keys = [value_key(label) for label in classes]
        if positive is None:
            last = keys.index("true") if "true" in keys else 1
            return cls(tuple(classes), last if len(classes) == 2 else None)
        if value_key(positive) not in keys:
            hint = suggestion(positive, map(as_text, classes))
            raise InputError(f"positive: the target has no value {positive!r}. {hint}", classes)
        return cls(tuple(classes), keys.index(value_key(positive)))

    @classmethod
    def of(cls, values: pd.Series, task: Task | None = None, positive: object = None) -> "Target":
        if (task or infer_task(values)) == "classification":
            return cls.of_classes(sorted_labels(values.dropna().unique().tolist()), positive)
        if not is_number_column(values):
            raise InputError("regression needs a target of numbers, and this one holds text.")
        return cls(span=np.nan)

    @property
    def favourable_sign(self) -> int:
        """+1 if the positive class is the favourable one, −1 if it is the other of two, or else
        0."""
        if self.favourable is None or len(self.classes) != 2:
            return 0
        return 1 if self.classes.index(self.favourable) == self.positive else -1

    def favouring(self, value: object) -> "Target":
        """The target with this class as the favourable one, unless it is None."""
        if value is None:
            return self
        if not self.classes:
            raise InputError(
                "favourable names a class, and the target is a quantity. Leave it out, or give a "
                "rule as the target, such as `rate < 5`."
            )
        by_key = {value_key(label): label for label in self.classes}
        if value_key(value) not in by_key:
            hint = suggestion(value, map(as_text, self.classes))
            raise InputError(f"favourable: the target has no value {value!r}. {hint}", self.classes)
        return replace(self, favourable=by_key[value_key(value)])

    def fitted(self, outcomes: Array, weights: Floats | None = None) -> "Target":
        """Return the target with a quantity's span set to these rows' 1st to 99th percentile."""
        if self.classes:
            return self
        low, high = quantiles(outcomes, np.array([0.01, 0.99]), weights)
        return replace(self, span=float(high - low or np.ptp(outcomes) or 1.0))

    @property
    def task(self) -> Task:
        return "classification" if self.classes else "regression"

    def encode(self, labels: Any) -> Array:
        if not self.classes:
            return np.asarray(labels, dtype=float)
        given = pd.Index(labels)
        codes = np.asarray(pd.Index(self.classes).get_indexer(given))
        if RARE in self.classes:
            codes[(codes < 0) & given.notna()] = self.classes.index(RARE)
        return codes

    def decide(self, scores: Floats, threshold: float | None = None) -> Array:
        """Encoded predictions: the likeliest class, or the positive one from a threshold up."""
        if threshold is not None:
            return self.of_selected(scores[:, self.positive] >= threshold)
        return np.asarray(scores.argmax(axis=1) if self.classes else scores[:, 0])

    def of_selected(self, selected: Mask) -> Array:
        """Encode predictions of two classes, given which rows get the positive one."""
        return np.asarray(selected == (self.positive == 1), dtype=int)

    def baseline(self, outcomes: Array, weights: Floats) -> Floats:
        """The best scores that are the same for everyone: each class's share, or the mean."""
        if not self.classes:
            return np.array([np.average(outcomes, weights=weights)])
        return sums_by(outcomes, weights / weights.sum(), len(self.classes))

    def decode(self, encoded: Array) -> Array:
        return np.asarray(pd.Index(self.classes)[encoded]) if self.classes else encoded

    def indicators(self, encoded: Array, weights: Floats) -> tuple[Mask, list[str]]:
        """The target as binary indicators, one to a column, and what each one says.

        Classes are taken one against the rest, and quantities are cut at their quartiles.
        """
        if self.classes:
            shown = [self.positive] if len(self.classes) == 2 else list(range(len(self.classes)))
            names = [f"= {as_text(self.classes[place or 0])}" for place in shown]
            return encoded[:, None] == np.array(shown), names
        ordered, ranks = order_statistics(encoded, weights)
        quartiles = np.floor(np.array([0.25, 0.5, 0.75]) * (ranks[-1] - 1))
        cuts = np.unique(ordered[np.searchsorted(ranks, quartiles, "right")])
        return encoded[:, None] > cuts, [f"> {cut:.4g}" for cut in cuts]


def sorted_labels(labels: list[Any]) -> list[Any]:
    """Numbers in order before text in order, with whole floats as integers."""
    whole = all(isinstance(label, float) and label.is_integer() for label in labels)
    labels = [int(label) for label in labels] if whole else labels
    return sorted(labels, key=lambda label: (isinstance(label, str), label))


def sign_bounds(outcomes: Floats) -> tuple[float, float]:
    """The bounds of predictions. A quantity that is never negative in training is never predicted
    so, nor the reverse."""
    return (0.0 if outcomes.min() >= 0 else -np.inf), (0.0 if outcomes.max() <= 0 else np.inf)
