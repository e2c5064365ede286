"""What a model keeps of the rows that made it: sums over groups and sources, and never a row."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace

import numpy as np
import pandas as pd

from fairsieve.arrays import Array, Floats
from fairsieve.checks.bins import MIN_ROWS, Bins, CategoryBins, NumberBins, fit_bins
from fairsieve.checks.relations import Relations
from fairsieve.checks.tally import Tally
from fairsieve.evaluation.evaluate import METRICS, Metric, evaluate
from fairsieve.evaluation.expected import EXPECTED
from fairsieve.evaluation.fairness import Gaps
from fairsieve.evaluation.metrics import Columns, rate_columns
from fairsieve.evaluation.predictions import Predictions, Scopes
from fairsieve.groups.cells import Cells
from fairsieve.groups.rules import Rule
from fairsieve.io.spelling import as_text, categorical
from fairsieve.stats.intervals import ratio
from fairsieve.table.examples import Examples
from fairsieve.table.schema import Column, Schema
from fairsieve.table.target import Target

PREDICTION, SCORE = "prediction", "score"
EXPECTED_FIGURES = ("expected_log_loss", "expected_auc")
FIGURES = ("log_loss", "rmse", "auc", "calibration_ratio", *EXPECTED_FIGURES)
CONFIDENCE = 0.99
"""The confidence of the intervals that are compared, for all groups or all sources at once."""
_MAX_GROUPS, _MAX_SOURCES = 100, 200
_MAX_SUMS = 2_000_000


@dataclass(frozen=True)
class Names:
    """How the training files and settings called what the model does not read."""

    target: str = ""
    protected: tuple[Column, ...] = ()
    """The one that the tolerances are for comes first."""
    source_column: str | None = None
    id_column: str | None = None
    weight_column: str | None = None
    time: Column | None = None


@dataclass(frozen=True)
class Summary:
    """Sums over a model's training and test rows in each scope. The scopes are the groups, of
    which the first is everyone, and then the sources."""

    names: Names
    groups: tuple[Rule, ...]
    sources: tuple[str, ...]
    columns: Tally
    """The histograms of the training rows' columns. The fields that follow describe the test
    rows."""
    outputs: Tally | None = None
    figures: Mapping[str, Floats] = field(default_factory=dict)
    """The figures by name, each as its value and the ends of its interval: (scopes, 3). Of more
    than two classes, each has a calibration ratio under its position."""
    gaps: Gaps = field(default_factory=dict)
    tolerances: Mapping[str, float] = field(default_factory=dict)
    """The tolerance of each fairness criterion that the model was made to meet."""
    relations: Relations | None = None

    @classmethod
    def of(
        cls,
        rows: Examples,
        sources: pd.Series,
        schema: Schema,
        groups: Sequence[Rule],
        names: Names,
    ) -> "Summary":
        """The summary of the training rows. It keeps the groups of fewest columns, and the largest
        sources, that there is room for."""
        counted = rows.sampling.weights > 0
        rows, sources = rows[counted], sources[counted]
        frame = rows.features
        bins = [fit_bins(each, frame[each.name], rows.sampling) for each in schema.columns]
        room = max(_MAX_SUMS // (2 * sum(each.width for each in bins)), 1)

        sizes = dict(zip(groups, Cells.of(frame, groups).group_sums(), strict=True))
        large = (group for group in groups if sizes[group] >= MIN_ROWS or not group.conditions)
        ranked = sorted(large, key=lambda group: (len(group.columns), -sizes[group]))
        chosen = set(ranked[: min(room, _MAX_GROUPS)])
        kept = tuple(group for group in groups if group in chosen)
        counts = sources.astype("str").value_counts().sort_index()
        known = sorted(counts[counts >= MIN_ROWS].nlargest(min(room, _MAX_SOURCES)).index)
        scopes = Cells.of(frame, kept), Scopes.of_sources(rows, sources, known).means.cells
        tally = replace(Tally.of(bins, frame, rows.sampling, *scopes), strangers={})
        relations = Relations.of(tally, frame, scopes[1].of_row, len(known))
        return cls(names, kept, tuple(known), tally, relations=relations)

    def other_mix(self, shares: Floats, of_test: bool = False) -> float:
        """The share of some rows that would have to change source for the mix to be that of the
        training or test rows, from their `shares` of each scope. Everyone's counts as such a
        mix."""
        stored = (self.outputs if of_test else None) or self.columns
        then = stored.rows[len(self.groups) :] / max(stored.rows[0], 1)
        now = shares[len(self.groups) :] * (then > 0)
        return float((now - now.sum() * then).clip(0).sum())

    def tested(self, test: Predictions, sources: pd.Series) -> "Summary":
        """This summary with what a model made of the test rows, which came from `sources`."""
        rows = test.rows
        scopes = Scopes.of_groups(rows, self.groups), Scopes.of_sources(rows, sources, self.sources)
        frame = outputs_of(test.target, np.asarray(test.scores), test.decisions)
        bins = output_bins(test.target, frame, rows.sampling.weights)
        tally = Tally.of(bins, frame, rows.sampling, *(each.means.cells for each in scopes))
        figures = compared_figures(test, scopes)
        too_few = tally.rows < MIN_ROWS
        return replace(
            self,
            outputs=replace(tally, sums=np.where(too_few[:, None], 0, tally.sums)),
            figures={k: np.where(too_few[:, None], np.nan, each) for k, each in figures.items()},
        )


def outputs_of(target: Target, scores: Floats, predicted: Array) -> pd.DataFrame:
    """What a model gives, as columns that can be watched like those that it takes."""
    if not target.classes:
        return pd.DataFrame({SCORE: predicted})
    labels = categorical([(predicted, list(map(as_text, target.classes)))])
    score = scores.max(axis=1) if target.positive is None else scores[:, target.positive]
    return pd.DataFrame({PREDICTION: labels, SCORE: score})


def output_bins(target: Target, outputs: pd.DataFrame, weights: Floats) -> list[Bins]:
    # A score that differs in its last digits on another machine must not leave a pile of ties.
    scores = NumberBins.fit(outputs[SCORE], weights)
    scores = replace(scores, edges=tuple(np.unique([edge * (1 + 1e-4) for edge in scores.edges])))
    labels = CategoryBins(PREDICTION, tuple(map(as_text, target.classes)))
    return [labels, scores] if target.classes else [scores]


def _calibration_by_class(predictions: Predictions, scopes: Scopes, alpha: float) -> Columns:
    """Each class's observed over its expected outcomes, if there are more than two classes."""
    classes, columns = len(predictions.target.classes), Columns()
    if classes <= 2 or predictions.scores is None:
        return {}
    for code in range(classes):
        observed = scopes.means.estimate(predictions.outcomes == code)
        expected = scopes.means.mean(predictions.scores[:, code])
        rates = rate_columns(f"calibration_ratio {code}", observed, alpha / classes)
        columns |= {key: ratio(rate, expected) for key, rate in rates.items()}
    return columns


def compared_figures(predictions: Predictions, scopes: Sequence[Scopes]) -> dict[str, Floats]:
    """The figures that monitoring compares, in the form of `Summary.figures`."""
    metrics = [*METRICS, EXPECTED, Metric(_calibration_by_class)]
    table = pd.concat(
        evaluate(predictions, each, metrics, CONFIDENCE) for each in scopes if each.names
    )
    by_class = (f"calibration_ratio {code}" for code in range(len(predictions.target.classes)))
    return {
        key: table[[key, f"{key}_low", f"{key}_high"]].to_numpy(float)
        for key in (*FIGURES, *by_class)
        if key in table
    }
