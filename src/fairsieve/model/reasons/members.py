"""The Shapley values of one pool member's margin.

A linear or additive part gives each column its own term, less that term's mean over the
background. Boosted trees give theirs by TreeSHAP (Lundberg et al., 2020). Other models are sampled.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
import pandas as pd
from scipy import sparse

from fairsieve.arrays import Floats, Indices, Mask
from fairsieve.learners.boosting import BoostedTrees
from fairsieve.learners.correction import Correction
from fairsieve.learners.glm import Link, clipped
from fairsieve.learners.linear import LinearModel
from fairsieve.learners.pool import Pool
from fairsieve.learners.predictors import Predictor
from fairsieve.learners.stack.additive import spline_basis
from fairsieve.learners.stack.model import Stack
from fairsieve.learners.views import EncodedFrame, Parts
from fairsieve.model.reasons.terms import Terms, column_of, sampled_terms

Pieces = Iterator[tuple[int, Floats]]
"""Each a column's position, and an (n, k) part of the margins that depends on it alone."""


def _of_entries(design: sparse.csr_array, weights: Floats, columns: Sequence[int]) -> Pieces:
    """A linear model's pieces, from a design whose rows hold an entry for each of `columns`."""
    count = len(columns)
    for place, column in enumerate(columns):
        yield column, design.data[place::count, None] * weights[design.indices[place::count]]


@dataclass(frozen=True)
class MemberExplainer:
    """Splits one member's margins into terms, against a background of rows."""

    pool: Pool
    columns: Sequence[str]
    background: pd.DataFrame
    few_others: pd.DataFrame
    """A small background, for sampling."""
    _means: list[tuple[object, Floats]] = field(default_factory=list, repr=False, compare=False)
    """The models explained so far, each with its columns' mean terms in the background: (d, k)."""

    @property
    def link(self) -> Link:
        return Link(len(self.pool.target.classes))

    def terms(self, predictor: Predictor, table: EncodedFrame, rows: Indices) -> Terms:
        model, has_all = predictor.model, predictor.columns == tuple(range(self.link.classes))
        if has_all and isinstance(model, Stack):
            terms = self._of_stack(model, table.view("parts", rows))
        elif has_all and isinstance(model, LinearModel):
            terms = self._of_linear(model, table.view("parts", rows), is_correction=False)
        # The user's own LightGBM model is loaded as trees too, but it reads the one-hot design.
        elif has_all and isinstance(model, BoostedTrees) and predictor.view == "codes":
            terms = self._of_trees(model, table.codes[rows], self._coded)
        else:
            return self._sampled(predictor, table.frame.iloc[rows])
        return self._centred(terms)

    def corrected(self, model: Correction, own: Terms, table: EncodedFrame, rows: Indices) -> Terms:
        """The terms of a correction, given the global model's `own` terms in these rows."""
        weights, width = model.linear.coefficients, self.link.width
        own = own.shifted(-model.centre) * (1 / model.scale)
        added = self._of_linear(model.linear, table.view("parts", rows), is_correction=True)
        margins = own + own @ weights[:width] + added
        return self._centred((margins * model.scale).shifted(model.centre))

    def _centred(self, terms: Terms) -> Terms:
        """The terms, centred over more than two classes as `Link.margins` are."""
        width = self.link.width
        return terms @ (np.eye(width) - 1 / width) if width > 1 else terms

    def _sampled(self, predictor: Predictor, frame: pd.DataFrame) -> Terms:
        def margins(rows: pd.DataFrame) -> Floats:
            table = EncodedFrame(rows, self.pool.encoder)
            return self.link.margins(
                predictor.scores(table, np.arange(len(rows)), self.pool.target)
            )

        others = self.few_others[[name for name in frame.columns if name in self.few_others]]
        return sampled_terms(margins, frame, others, self.columns)

    @cached_property
    def group_columns(self) -> Mask:
        """Whether each of the pool's groups (down) has a condition on each column (across)."""
        uses = np.zeros((len(self.pool.groups), len(self.columns)), bool)
        for place, group in enumerate(self.pool.groups):
            uses[place, [column_of(name, self.columns) for name in group.columns]] = True
        return uses

    @cached_property
    def _coded(self) -> list[int]:
        return [column_of(each.name, self.columns) for each in self.pool.encoder.coded]

    @cached_property
    def _blocks(self) -> list[int]:
        return [self.columns.index(each.name) for each in self.pool.encoder.blocks]

    @cached_property
    def _usual(self) -> Parts:
        table = EncodedFrame(self.background, self.pool.encoder)
        return Parts(table.codes, table.design, table.matrices)

    def _additive(self, model: object, pieces: Callable[[Parts], Pieces], rows: Parts) -> Terms:
        """The terms of a pool's model, which has these pieces."""

        def summed(rows: Parts) -> Floats:
            by_column = np.zeros((len(rows.codes), len(self.columns), self.link.width))
            for column, own in pieces(rows):
                by_column[:, column] += own
            return by_column

        if (usual := next((means for each, means in self._means if each is model), None)) is None:
            self._means.append((model, usual := summed(self._usual).mean(axis=0)))
        return Terms(usual.sum(axis=0), summed(rows) - usual)

    def _of_linear(self, model: LinearModel, rows: Parts, is_correction: bool) -> Terms:
        """A correction's first coefficients are those of the global margins, and are left out."""
        weights = model.coefficients[self.link.width * is_correction :]

        def pieces(rows: Parts) -> Pieces:
            design = clipped(rows.design) if is_correction else rows.design
            start = design.shape[1]
            yield from _of_entries(design, weights, self._coded)
            for column, matrix in zip(self._blocks, rows.matrices, strict=True):
                if start < len(weights):
                    yield column, matrix @ weights[start : (start := start + matrix.shape[1])]

        return self._additive(model, pieces, rows).shifted(model.intercepts)

    def _of_trees(self, trees: BoostedTrees, inputs: Floats, columns: Sequence[int]) -> Terms:
        """The trees' terms. `columns` has the column that each input comes from."""
        found = trees.contributions(inputs)
        by_column = np.zeros((len(inputs), len(self.columns), found.shape[2]))
        for place, column in enumerate(columns):
            by_column[:, column] += found[:, place]
        return Terms(found[0, -1], by_column)

    def _of_stack(self, stack: Stack, rows: Parts) -> Terms:
        shares, (weights, curves, heights) = stack.shares, stack.shapes
        readers = list(zip(stack.readers, shares[len(shares) - len(stack.readers) :], strict=True))

        def pieces(rows: Parts) -> Pieces:
            yield from _of_entries(clipped(rows.design), shares[0] * weights, self._coded)
            columns = np.repeat([self._coded[curve.column] for curve in curves], 2).tolist()
            yield from _of_entries(spline_basis(rows.codes, curves), shares[0] * heights, columns)
            for column, matrix, (model, share) in zip(
                self._blocks, rows.matrices, readers, strict=True
            ):
                yield column, share * model.predict(matrix)

        terms = self._additive(stack, pieces, rows)
        if trees := stack.trees:
            rated = [self._coded[each.column] for each in trees.rates for _ in each.table.T]
            inputs = trees.inputs(rows.codes)
            terms += self._of_trees(trees.boosted, inputs, [*self._coded, *rated]) * shares[1]
        return terms.shifted(shares[0] * stack.additive.intercepts + stack.biases)
