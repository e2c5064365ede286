"""The Shapley values of one pool member's margin.

A linear or additive part gives each column its own term, less that term's mean over the
background. Boosted trees give theirs by TreeSHAP (Lundberg et al., 2020). Other models are sampled.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd
from scipy import sparse

from fairsieve.arrays import Floats, Indices
from fairsieve.learners.boosting import BoostedTrees
from fairsieve.learners.correction import Correction
from fairsieve.learners.glm import Link, clipped
from fairsieve.learners.linear import LinearModel
from fairsieve.learners.pool import Pool
from fairsieve.learners.predictors import Predictor
from fairsieve.learners.stack.model import Stack
from fairsieve.learners.views import EncodedFrame, Parts
from fairsieve.model.reasons.terms import Terms, column_of, sampled_terms

Pieces = Iterator[tuple[int, Floats]]
"""Each a column's position, and an (n, k) part of the margins that depends on it alone."""


@dataclass(frozen=True)
class MemberExplainer:
    """Splits one member's margins into terms, against a background of rows."""

    pool: Pool
    columns: Sequence[str]
    background: pd.DataFrame
    few_others: pd.DataFrame
    """A small background, for sampling."""

    @property
    def link(self) -> Link:
        return Link(len(self.pool.target.classes))

    def terms(self, predictor: Predictor, table: EncodedFrame, rows: Indices) -> Terms:
        model, has_all = predictor.model, predictor.columns == tuple(range(self.link.classes))
        if has_all and isinstance(model, Stack):
            terms = self._of_stack(model, table.view("parts", rows))
        elif has_all and isinstance(model, LinearModel):
            terms = self._of_linear(model, table.view("parts", rows), clips=False)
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
        linear = LinearModel(weights[width:], model.linear.intercepts)
        added = self._of_linear(linear, table.view("parts", rows), clips=True)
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
    def _coded(self) -> list[int]:
        return [column_of(each.name, self.columns) for each in self.pool.encoder.coded]

    @cached_property
    def _blocks(self) -> list[int]:
        return [self.columns.index(each.name) for each in self.pool.encoder.blocks]

    @cached_property
    def _usual(self) -> Parts:
        table = EncodedFrame(self.background, self.pool.encoder)
        return Parts(table.codes, table.design, table.matrices)

    def _additive(self, pieces: Callable[[Parts], Pieces], rows: Parts) -> Terms:
        base = np.zeros(self.link.width)
        by_column = np.zeros((len(rows.codes), len(self.columns), len(base)))
        for (column, own), (_, usual) in zip(pieces(rows), pieces(self._usual), strict=True):
            by_column[:, column] += own - usual.mean(axis=0)
            base += usual.mean(axis=0)
        return Terms(base, by_column)

    def _of_design(self, design: sparse.csr_array, weights: Floats) -> Pieces:
        """A linear model's pieces. A design has one entry for each coded feature."""
        count = len(self._coded)
        for place, column in enumerate(self._coded):
            yield column, design.data[place::count, None] * weights[design.indices[place::count]]

    def _of_linear(self, model: LinearModel, rows: Parts, clips: bool) -> Terms:
        def pieces(rows: Parts) -> Pieces:
            weights, start = model.coefficients, rows.design.shape[1]
            yield from self._of_design(clipped(rows.design) if clips else rows.design, weights)
            for column, matrix in zip(self._blocks, rows.matrices, strict=True):
                if start < len(weights):
                    yield column, matrix @ weights[start : (start := start + matrix.shape[1])]

        return self._additive(pieces, rows).shifted(model.intercepts)

    def _of_trees(self, trees: BoostedTrees, inputs: Floats, columns: Sequence[int]) -> Terms:
        """The trees' terms. `columns` has the column that each input comes from."""
        found = trees.contributions(inputs)
        by_column = np.zeros((len(inputs), len(self.columns), found.shape[2]))
        for place, column in enumerate(columns):
            by_column[:, column] += found[:, place]
        return Terms(found[0, -1], by_column)

    def _of_stack(self, stack: Stack, rows: Parts) -> Terms:
        shares, weights = stack.shares, stack.additive.coefficients * stack.shares[0]
        readers = list(zip(stack.readers, shares[len(shares) - len(stack.readers) :], strict=True))

        def pieces(rows: Parts) -> Pieces:
            yield from self._of_design(clipped(rows.design), weights)
            start = rows.design.shape[1]
            for curve in stack.curves:
                own = weights[start : (start := start + len(curve.knots))]
                yield self._coded[curve.column], curve.basis(rows.codes) @ own
            for column, matrix, (model, share) in zip(
                self._blocks, rows.matrices, readers, strict=True
            ):
                yield column, share * model.predict(matrix)

        terms = self._additive(pieces, rows)
        if trees := stack.trees:
            rated = [self._coded[each.column] for each in trees.rates for _ in each.table.T]
            inputs = trees.inputs(rows.codes)
            terms += self._of_trees(trees.boosted, inputs, [*self._coded, *rated]) * shares[1]
        return terms.shifted(shares[0] * stack.additive.intercepts + stack.biases)
