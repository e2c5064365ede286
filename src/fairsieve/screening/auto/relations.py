"""How one binary fact depends on the other columns, and the consensus about it.

Honest partners may serve different people, but the same person gets a similar outcome at each.
So sources are compared by how the label, and the protected value, follow from the rest of a row.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.special import expit

from fairsieve.arrays import Array, Floats, Indices, Mask, sums_by
from fairsieve.screening.auto.constants import MAX_BENT_COLUMNS
from fairsieve.screening.auto.populations import Populations
from fairsieve.screening.encoded import EncodedSources
from fairsieve.stats.newton import logistic_loss, minimise
from fairsieve.table.roles import Roles
from fairsieve.threads import parallel_map

_TOLERANCE = 5e-4
"""A Newton step that gains less than this for each row is the last."""
_RIDGE = 2.0


@dataclass(frozen=True)
class Block:
    """One source's m distinct rows."""

    design: Floats
    """X: (m, width)"""
    counts: Floats
    yes: Floats
    """n and y: (m,). Of the n rows with a pattern, the fact holds in y."""
    recorded: Mask
    """The columns of the design that this source really fills."""

    def gradient_and_information(self, odds: Floats) -> tuple[Floats, Floats]:
        """The log likelihood's gradient Xᵀ(y − n p): (width,), and its information matrix
        Xᵀ diag(n p (1 − p)) X: (width, width), where p = expit(odds)."""
        chances = expit(odds)
        deviation = np.sqrt(self.counts * chances * (1 - chances), dtype=np.float32)
        scaled = self.design * deviation[:, None]
        residuals = (self.yes - self.counts * chances).astype(np.float32)
        return (residuals @ self.design).astype(float), (scaled.T @ scaled).astype(float)

    def odds(self, coefficients: Floats) -> Floats:
        return (self.design @ coefficients.astype(np.float32)).astype(float)


@dataclass(frozen=True)
class Relation:
    indicator: str
    """The binary fact, in words."""
    is_label: bool
    has_level: bool
    """Whether it says anything that the fact is commoner in one source. The share of a protected
    value belongs to the population."""
    features: Sequence[str]
    """The column of the table behind each column of the design."""
    blocks: Sequence[Block]
    is_constant: Mask
    """The sources that have one outcome throughout."""

    @cached_property
    def rows(self) -> Floats:
        return np.array([block.counts.sum() for block in self.blocks])

    def consensus(self, core: Indices) -> list[Floats]:
        """For each source, the log odds that the rest of the core expects for its rows.

        The model is P(fact | x, source s) = expit(xᵀβ + a_s), with ridge penalties on β and on
        each level a_s, fitted by Newton's method.
        """
        # One source, one vote: none weighs more than the core's median size.
        votes = np.minimum(1, np.quantile(self.rows[core], 0.5, method="lower") / self.rows)
        width, members = len(self.features), core.tolist()
        penalties = np.r_[0.01, np.full(width - 1 + len(core), _RIDGE)]
        prior = np.diag(penalties[:width])
        terms: dict[int, _NewtonTerm] = {}
        fit: Floats = np.zeros(width)
        slope, curvature = np.zeros(width), prior

        def objective(point: Floats) -> tuple[float, Callable[[], Floats]]:
            """`point` is β, followed by the level of each source of the core."""
            levels = dict(zip(members, point[width:].tolist(), strict=True))
            odds = {s: self.blocks[s].odds(point[:width]) + levels[s] for s in members}

            def term(s: int) -> _NewtonTerm:
                return _NewtonTerm.of(self.blocks[s], odds[s], levels[s], votes[s])

            def step() -> Floats:
                nonlocal fit, slope, curvature
                terms.update(zip(members, parallel_map(term, members), strict=True))
                fit = point[:width]
                slope = sum(each.slope for each in terms.values()) - prior @ fit
                curvature = sum(each.curvature for each in terms.values()) + prior
                shared = np.linalg.solve(curvature, slope)
                return np.append(shared, [each.level_step(shared) for each in terms.values()])

            losses = [
                logistic_loss(odds[s], self.blocks[s].yes, self.blocks[s].counts) for s in odds
            ]
            return float(votes[core] @ losses + penalties @ point**2 / 2), step

        rows = float(votes[core] @ self.rows[core])
        minimise(objective, np.zeros(len(penalties)), _TOLERANCE * rows)
        expected = []
        for source, block in enumerate(self.blocks):
            # The last Newton step is taken again, without the source itself.
            others, pull = curvature, slope
            if source in terms and len(core) > 1:
                others, pull = curvature - terms[source].curvature, slope - terms[source].slope
            kept, coefficients = block.recorded, np.zeros(width)
            among_kept = others if kept.all() else others[np.ix_(kept, kept)]
            coefficients[kept] = np.linalg.solve(among_kept, (others @ fit + pull)[kept])
            expected.append(block.odds(coefficients).clip(-9, 9))
        return expected


@dataclass(frozen=True)
class _NewtonTerm:
    """One source's term in a Newton step, with its own level solved for.

    Each source has a level of its own. Otherwise the consensus would explain honest differences
    in level by whichever columns happen to tell the sources apart.

    With g and H the gradient and information in β, g_a and h_a those in the level, and c their
    coupling, the terms are the Schur complements g − c g_a / h_a and H − c cᵀ / h_a.
    """

    slope: Floats
    curvature: Floats
    coupling: Floats
    level_slope: float
    level_curvature: float

    @classmethod
    def of(cls, block: Block, odds: Floats, level: float, vote: float) -> "_NewtonTerm":
        slope, curvature = block.gradient_and_information(odds)
        slope, coupling = vote * slope, vote * curvature[0]
        level_slope, level_curvature = slope[0] - _RIDGE * level, coupling[0] + _RIDGE
        # In place, since a small source's time goes on copies of this matrix.
        curvature *= vote
        curvature -= np.outer(coupling, coupling / level_curvature)
        return cls(
            slope - coupling * level_slope / level_curvature,
            curvature,
            coupling,
            level_slope,
            level_curvature,
        )

    def level_step(self, step: Floats) -> float:
        return float(self.level_slope - self.coupling @ step) / self.level_curvature


def relations_of(
    sources: EncodedSources, populations: Populations, roles: Roles
) -> tuple[list[Relation], list[Relation]]:
    """The relations of the target, and those of the protected column."""
    (designs, features), samples = _with_hinges(sources), sources.samples
    recorded = [~np.isin(features, list(each)) for each in populations.unrecorded]
    left_out = [
        *filter(None, [populations.protected, sources.periods.column if sources.periods else None])
    ]
    ends = np.cumsum(np.bincount(sources.source_of_row))[:-1]
    rows_of = np.split(np.arange(len(sources.outcomes)), ends)
    is_constant = np.array([np.ptp(sources.outcomes[own]) == 0 for own in rows_of])

    def relation(
        indicator: str, yes: list[Floats], is_label: bool, has_level: bool = False
    ) -> Relation:
        used = slice(None) if is_label else ~np.isin(features, left_out)
        blocks = [
            Block(design[:, used], sample.counts, own, has[used])
            for design, sample, own, has in zip(designs, samples, yes, recorded, strict=True)
        ]
        return Relation(
            indicator, is_label, has_level, features[used].tolist(), blocks, is_constant & is_label
        )

    labels = [
        relation(sources.indicator_names[q], [s.yes[:, q] for s in samples], True, True)
        for q in sources.commonest_indicators
    ]
    if not roles.target.classes:
        # A source at another level may lie beyond all of the shared cuts, and go unseen.
        above = [_above_median(sources, own) for own in rows_of]
        labels.append(relation(f"{roles.target_column} above its median", above, True))
    protected = [
        relation(
            str(sources.protected_values[v]),
            [s.counts * (s.protected == v) for s in samples],
            False,
        )
        for v in sources.protected_sides
    ]
    return labels, protected


def _above_median(sources: EncodedSources, own: Indices) -> Floats:
    """For each of a source's distinct rows, the count of those with an outcome above its median."""
    outcomes, counts = sources.outcomes[own], sources.count_of_row[own]
    median = np.quantile(outcomes, 0.5, weights=counts, method="inverted_cdf")
    _, position = np.unique(sources.pattern_of_row[own], return_inverse=True)
    return sums_by(position, counts * (outcomes > median))


def _with_hinges(sources: EncodedSources) -> tuple[list[Floats], Array]:
    """Add (x − q)₊ for each quartile q of each measurement, as in a linear spline. A straight
    line fitted on one population would misjudge another."""
    by_column = sources.design.tocsc()

    def values_of(column: int) -> Floats:
        return np.asarray(by_column.data[by_column.indptr[column] : by_column.indptr[column + 1]])

    measured = [
        column
        for column in range(by_column.shape[1])
        if len(np.unique((values := values_of(column))[:: len(values) // 5000 + 1])) > 5
    ]
    if len(measured) > MAX_BENT_COLUMNS:
        yes = sources.indicators[:, sources.commonest_indicators]
        bearing = np.abs(
            by_column[:, measured][sources.pattern_of_row].T @ (yes - yes.mean(axis=0))
        )
        measured = np.take(measured, np.argsort(-bearing.max(axis=1))[:MAX_BENT_COLUMNS]).tolist()
    bent, knots = [], []
    for column in measured:
        for knot in np.unique(np.quantile(values_of(column), [0.25, 0.5, 0.75])):
            bent.append(column)
            knots.append(knot)
    corners = np.array(knots, np.float32)
    designs = [
        np.hstack([s.design, np.maximum(s.design[:, bent] - corners, 0)]) for s in sources.samples
    ]
    features = np.array(sources.feature_of_column)
    return designs, np.r_[features, features[bent]]
