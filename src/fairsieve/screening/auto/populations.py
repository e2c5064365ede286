"""How the sources' populations differ. That is worth a note, and is no ground for rejection."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from fairsieve.arrays import Floats, Indices, Mask
from fairsieve.checks.findings import Finding, note, warning
from fairsieve.io.spelling import as_text, is_number_column
from fairsieve.screening.encoded import MIN_ROWS_TO_VOTE, EncodedSources

_NOTABLE_SHIFT = 0.5
_NEARLY_ALL = 0.9


@dataclass(frozen=True)
class Populations:
    sources: EncodedSources
    protected: str | None

    @cached_property
    def _constant(self) -> tuple[pd.DataFrame, pd.DataFrame]:
        """Where a source (down) has one value in a column (across) that varies in most others,
        and the first values."""
        samples, patterns = self.sources.samples, self.sources.patterns
        rows = np.concatenate([sample.patterns for sample in samples])
        source = np.repeat(np.arange(len(samples)), [len(sample.patterns) for sample in samples])
        by_source = patterns.iloc[rows].groupby(source)
        constant = by_source.nunique(dropna=False) == 1
        constant[np.array([sample.rows < MIN_ROWS_TO_VOTE for sample in samples])] = False
        if self.sources.periods:
            constant[self.sources.periods.column] = False
        return constant & (constant.mean() < 0.5), by_source.first()

    @cached_property
    def unrecorded(self) -> list[set[str]]:
        """For each source, the columns that it leaves nearly empty or fills with one number."""
        constant, first = self._constant
        patterns = self.sources.patterns
        measured = [is_number_column(patterns[c]) and patterns[c].nunique() > 5 for c in constant]
        blank: Mask = (constant & (first.isna() | np.array(measured))).to_numpy()
        missing = patterns.isna().to_numpy()
        gaps = np.array([s.counts @ missing[s.patterns] / s.rows for s in self.sources.samples])
        return [set(constant.columns[row]) for row in blank | (gaps >= _NEARLY_ALL)]

    def _differences(self, core: Indices) -> Floats:
        """Each source's mean features less the core's, in standard deviations beyond noise:
        (|μ − μ_core| / σ_core − 3 / √n)₊, of the shape (sources, width)."""
        means, squares = self._moments
        centre = means[core].mean(axis=0)
        spread = np.sqrt(np.maximum(squares[core].mean(axis=0) - centre**2, 0.01))
        rows = np.array([sample.rows for sample in self.sources.samples])
        beyond_noise = np.abs(means - centre) / spread - 3 / np.sqrt(rows)[:, None]
        return np.asarray(np.maximum(beyond_noise, 0))

    @cached_property
    def _moments(self) -> tuple[Floats, Floats]:
        samples = self.sources.samples
        means = [sample.counts @ sample.design / sample.rows for sample in samples]
        return np.array(means), np.array([s.counts @ s.design**2 / s.rows for s in samples])

    def notes(self, core: Indices) -> list[tuple[list[Finding], list[Finding]]]:
        """For each source, a finding on each constant column, and one on its shifted ones."""
        constant, first = self._constant
        features, notes = np.array(self.sources.feature_of_column), []
        values, is_constant = first.to_dict("records"), constant.to_dict("records")
        for source, differences in enumerate(self._differences(core)):
            fixed = {str(c): v for c, v in values[source].items() if is_constant[source][c]}
            own = [
                warning("one value", c, value=as_text(v)) for c, v in fixed.items() if pd.notna(v)
            ]
            order = np.argsort(-differences, kind="stable")
            shifted = dict.fromkeys(features[order[differences[order] > _NOTABLE_SHIFT]].tolist())
            names = [name for name in shifted if name not in fixed][:3]
            notes.append((own, [note("population", columns=names)] if names else []))
        return notes
