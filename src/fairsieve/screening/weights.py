"""Weighting sources by their discrepancy to a trusted reference.

Konstantinov and Lampert (ICML 2019). It needs no honest majority.
"""

import numpy as np
import pandas as pd

from fairsieve.arrays import Floats
from fairsieve.checks.findings import note
from fairsieve.screening.discrepancy import discrepancies_to
from fairsieve.screening.encoded import EncodedSources, SourceSample
from fairsieve.screening.verdicts import REFERENCE, FilterResult, Verdict
from fairsieve.table.hashing import deal

MIN_REFERENCE_ROWS = 100
_FOLDS = 5


def source_shares(distances: Floats, rows: Floats, used: int) -> Floats:
    """The α that minimises 2 Σ α d + λ √(Σ α² / m), at the largest λ that uses so many sources.

    The minimiser is α ∝ m (t − d)₊ for a level t that grows with λ, so each λ at which another
    source comes in has that source's distance as its level. With all in use, λ is infinite.
    """
    if used >= len(distances):
        return np.asarray(rows / rows.sum())
    shares = rows * np.maximum(np.sort(distances)[used] + 1e-12 - distances, 0).round(9)
    shares = shares if shares.any() else rows * (distances == 0)
    return np.asarray(shares / shares.sum())


def weights_filter(sources: EncodedSources) -> FilterResult:
    place = sources.names.index(REFERENCE)
    samples = sources.samples
    others = [*samples[:place], *samples[place + 1 :]]
    names = [name for name in sources.names if name != REFERENCE]
    distances = discrepancies_to(samples[place], others)
    candidates = _natural_counts(distances, resolution=samples[place].rows ** -0.5)
    used = _cross_validate(sources, place, others, candidates)
    rows = np.array([samples[place].rows, *(sample.rows for sample in others)], dtype=float)
    shares = source_shares(np.r_[0, distances], rows, used)
    totals = np.r_[sources.total_weights[place], np.delete(sources.total_weights, place)]
    factors = shares / totals / (shares / totals).max()

    verdicts = {REFERENCE: Verdict(True, [], factor=float(factors[0]))}
    for name, distance, share, weight in zip(
        names, distances, shares[1:], factors[1:], strict=True
    ):
        reason = note("weighted" if share else "no weight", distance=distance, share=share)
        verdicts[name] = Verdict(bool(share), [reason], factor=float(weight))
    notes = [note("reference", rows=samples[place].given_rows.sum(), share=shares[0])]
    if rows[0] < MIN_REFERENCE_ROWS:
        notes.append(note("small reference", needed=MIN_REFERENCE_ROWS))
    table = pd.DataFrame({"reference": distances}, names)
    return FilterResult(verdicts, {"discrepancy": table}, notes)


def _natural_counts(distances: Floats, resolution: float) -> list[int]:
    """Counts that do not part sources whose distances the reference cannot tell apart."""
    counts, start = [], -np.inf
    for count, distance in enumerate(np.sort(distances), start=1):
        if distance > start + resolution:
            counts.append(count)
            start = distance
    return [*counts, len(distances) + 1]


def _cross_validate(
    sources: EncodedSources, reference: int, others: list[SourceSample], candidates: list[int]
) -> int:
    """How many sources to use, the reference included, by least squares on held-out reference."""
    rows = np.flatnonzero(sources.source_of_row == reference)
    folds = deal(sources.person_of_row[rows], _FOLDS, "reference")
    moments = [_moments(sample) for sample in others]
    errors = np.zeros(len(candidates))
    for fold in np.unique(folds) if np.ptp(folds) else ():
        known, unknown = sources.sample(rows[folds != fold]), sources.sample(rows[folds == fold])
        distances = np.r_[0, discrepancies_to(known, others)]
        sizes = np.array([sample.rows for sample in (known, *others)], dtype=float)
        grams, crosses = map(np.array, zip(_moments(known), *moments, strict=True))
        for place, used in enumerate(candidates):
            shares = source_shares(distances, sizes, used)
            ridge = 5 * np.sum(shares**2 / sizes) * np.eye(grams.shape[1])
            fit = np.linalg.solve(
                np.tensordot(shares, grams, 1) + ridge, np.tensordot(shares, crosses, 1)
            )
            expected = np.clip(unknown.design @ fit, 0, 1)
            errors[place] += np.sum(
                unknown.counts[:, None] * expected**2 - 2 * unknown.yes * expected
            )
    return candidates[errors.argmin()]


def _moments(sample: SourceSample) -> tuple[Floats, Floats]:
    """E[x xᵀ]: (width, width), and E[x y]: (width, indicators)."""
    return sample.gram(sample.counts / sample.rows), sample.design.T @ sample.yes / sample.rows
