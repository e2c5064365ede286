"""Weighting sources by their discrepancy to a trusted reference.

Konstantinov and Lampert (ICML 2019). It needs no honest majority.
"""

import numpy as np
import pandas as pd

from fairsieve.arrays import Floats
from fairsieve.sources.discrepancy import discrepancies_to
from fairsieve.sources.evidence import Evidence, Sample
from fairsieve.sources.verdicts import REFERENCE, Filter, Ruling, Verdict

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


def weights_filter(evidence: Evidence, options: Filter) -> Ruling:
    place = evidence.names.index(REFERENCE)
    samples = evidence.samples
    others = [*samples[:place], *samples[place + 1 :]]
    names = [name for name in evidence.names if name != REFERENCE]
    distances = discrepancies_to(samples[place], others)
    candidates = _natural_counts(distances, resolution=samples[place].rows ** -0.5)
    used = _cross_validate(evidence, place, others, candidates, options.seed)
    rows = np.array([samples[place].rows, *(sample.rows for sample in others)], dtype=float)
    shares = source_shares(np.r_[0, distances], rows, used)
    row_weights = shares / rows / (shares / rows).max()

    verdicts = {REFERENCE: Verdict(True, "the reference", row_weight=float(row_weights[0]))}
    for name, distance, share, weight in zip(
        names, distances, shares[1:], row_weights[1:], strict=True
    ):
        gets = f"{share:.1%} of the weight" if share else "no weight"
        reason = f"its discrepancy to the reference is {distance:.2f}, so it gets {gets}"
        verdicts[name] = Verdict(bool(share), reason, row_weight=float(weight))
    notes = [f"The reference has {rows[0]:,.0f} rows and gets {shares[0]:.1%} of the weight."]
    if rows[0] < MIN_REFERENCE_ROWS:
        notes.append(
            f"The reference is too small to judge by: give it {MIN_REFERENCE_ROWS} rows or more."
        )
    return Ruling(
        verdicts, {"discrepancy": pd.DataFrame({"reference": distances}, names)}, tuple(notes)
    )


def _natural_counts(distances: Floats, resolution: float) -> list[int]:
    """Counts that do not part sources whose distances the reference cannot tell apart."""
    counts, start = [], -np.inf
    for count, distance in enumerate(np.sort(distances), start=1):
        if distance > start + resolution:
            counts.append(count)
            start = distance
    return [*counts, len(distances) + 1]


def _cross_validate(
    evidence: Evidence, reference: int, others: list[Sample], candidates: list[int], seed: int
) -> int:
    """How many sources to use, the reference included, by least squares on held-out reference."""
    rows = np.random.default_rng(seed).permutation(
        np.flatnonzero(evidence.source_of_row == reference)
    )
    moments = [_moments(sample) for sample in others]
    errors = np.zeros(len(candidates))
    for held_out in np.array_split(rows, min(_FOLDS, len(rows))):
        known, unknown = evidence.sample(np.setdiff1d(rows, held_out)), evidence.sample(held_out)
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


def _moments(sample: Sample) -> tuple[Floats, Floats]:
    return sample.gram(sample.counts / sample.rows), sample.design.T @ sample.yes / sample.rows
