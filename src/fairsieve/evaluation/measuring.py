"""The figures of predictions that were made elsewhere, for `audit` and `monitor` alike."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from fairsieve.arrays import Array, Floats, Mask
from fairsieve.evaluation.curves import curves
from fairsieve.evaluation.disparities import disparities
from fairsieve.evaluation.fairness import MIN_PEOPLE, Criterion, Gap, all_gaps, by_level
from fairsieve.evaluation.outputs import measure_outputs
from fairsieve.evaluation.records import learner_record, positive_label
from fairsieve.evaluation.report import measure_baseline, measure_groups
from fairsieve.groups.bands import Bands, levels_of
from fairsieve.groups.cells import Cells
from fairsieve.groups.means import GroupMeans
from fairsieve.groups.rules import Rule
from fairsieve.results import Baseline, Disparity, GroupRecord, Result, versions
from fairsieve.table.examples import Examples
from fairsieve.table.target import Target


@dataclass(frozen=True)
class Predicted:
    rows: Examples
    has_outcome: Mask
    """The other rows' outcomes mean nothing."""
    target: Target
    labels: Array
    scores: Floats | None
    """The positive class's, (n,), or every class's probability, (n, K)."""

    @property
    def with_outcomes(self) -> "Predicted | None":
        if (known := self.has_outcome).all() or not known.any():
            return self if known.any() else None
        scores = None if self.scores is None else self.scores[known]
        return Predicted(self.rows[known], known[known], self.target, self.labels[known], scores)

    @property
    def score(self) -> Floats | None:
        """One number for each row, if there is such."""
        if not self.target.classes:
            return self.labels
        if self.scores is None or self.scores.ndim == 1:
            return self.scores
        return None if self.target.positive is None else self.scores[:, self.target.positive]

    def means(self, groups: Sequence[Rule]) -> GroupMeans:
        return GroupMeans(Cells.of(self.rows.features, groups), self.rows.sampling)

    def table(self, groups: Sequence[Rule]) -> pd.DataFrame:
        """Figures that need outcomes come from the rows that have one, and the rest from all."""
        table = measure_outputs(groups, self.means(groups), self.target, self.labels, self.score)
        if not (known := self.with_outcomes):
            return table.assign(risk=np.nan)
        outcomes = known.rows.outcomes, known.labels, known.scores
        measured = measure_groups(groups, known.means(groups), self.target, *outcomes)
        if known is not self:
            counts = measured["rows"]
            is_enough = (counts >= MIN_PEOPLE) | (measured.index == 0)
            measured = measured[is_enough].reindex(measured.index).assign(rows_with_outcome=counts)
        return measured.assign(**{str(key): values for key, values in table.items()})

    def gaps(self, protected: str, bands: Bands) -> dict[Criterion, Gap]:
        def of(own: Predicted) -> dict[Criterion, Gap]:
            levels = by_level(levels_of(own.rows.features[protected], bands)[1], own.rows.sampling)
            return all_gaps(self.target, own.labels, own.rows.outcomes, levels)

        parity = {key: gap for key, gap in of(self).items() if key == "demographic_parity"}
        return (of(known) if (known := self.with_outcomes) else {}) | parity

    def disparities(self, protected: str, bands: Bands) -> list[Disparity]:
        def of(own: Predicted, truth: Array | None) -> dict[str, Disparity]:
            column, sampling = own.rows.features[protected], own.rows.sampling
            found = disparities(column, bands, sampling, self.target, own.labels, truth)
            return {each.figure: each for each in found}

        of_known = of(known, known.rows.outcomes) if (known := self.with_outcomes) else {}
        return list((of_known | of(self, None)).values())

    def result(
        self,
        name: str,
        groups: Sequence[Rule],
        protected: str | None,
        bands: Bands,
        threshold: float | None,
        min_group_rows: int,
    ) -> Result:
        depths, target = [len(each.columns) for each in groups], self.target
        table = self.table(groups).assign(learner=name, stratum=False, depth=depths)
        gaps = self.gaps(protected, bands) if protected else {}
        result = Result(
            task=target.task,
            selected=name,
            positive=positive_label(target),
            threshold=threshold,
            learners=[learner_record(name, table, gaps, min_group_rows, threshold=threshold)],
            groups=list(
                map(GroupRecord.model_validate, table[table["rows"] > 0].to_dict("records"))
            ),
            disparities=self.disparities(protected, bands) if protected else [],
            versions=versions(),
        )
        if not (known := self.with_outcomes):
            return result
        truth, sampling = known.rows.outcomes, known.rows.sampling
        same = measure_baseline(target, truth, sampling, target.baseline(truth, sampling.weights))
        drawn = []
        if target.positive is not None and known.score is not None:
            drawn = curves(groups, known.means(groups), truth == target.positive, known.score)
        return result.model_copy(update={"baseline": Baseline(**same), "curves": drawn})
