"""A quick model, for the many fits that only measure: of a source alone, or up to some time."""

from dataclasses import dataclass

import numpy as np

from fairsieve.arrays import Floats
from fairsieve.learners.boosting import fit_trees
from fairsieve.learners.glm import Glm, Link
from fairsieve.learners.stack.additive import additive_design, families_of, fit_additive, fit_curves
from fairsieve.table.encoding import Encoder
from fairsieve.table.examples import Examples

MAX_ROWS = 12_000
"""The most rows that a quick model learns from."""
_MIN_ROWS_FOR_TREES = 1000


@dataclass(frozen=True)
class QuickModel:
    """The mean margins of the stack's additive model and of boosted trees, with nothing tuned."""

    encoder: Encoder
    link: Link
    seed: int

    def scores(self, known: Examples, codes: Floats, new: Floats) -> Floats:
        """The scores of the codes `new`, from a fit on the `known` rows, which have `codes`."""
        encoder, link = self.encoder, self.link
        rows = np.sort(np.argsort(known.sampling.people, kind="stable")[:MAX_ROWS])
        codes, outcomes = codes[rows], known.outcomes[rows]
        curves, sampling = fit_curves(encoder, codes), known.sampling[rows].scaled(len(rows))
        centre, scale = link.standardisation(outcomes, sampling.weights)
        targets = (link.targets(outcomes) - centre) / scale

        old, wanted = (additive_design(c, encoder.design(c), curves) for c in (codes, new))
        glm = Glm(link, old, targets, sampling.weights, np.zeros(targets.shape))
        margins = [fit_additive(glm, families_of(encoder, curves)).predict(wanted)]
        has_each_class = not link.classes or len(np.unique(outcomes)) == link.classes
        if len(rows) >= _MIN_ROWS_FOR_TREES and has_each_class and codes.shape[1]:
            labels = outcomes if link.classes else targets[:, 0]
            trees = fit_trees(codes, encoder, labels, sampling, link.classes, self.seed)
            margins.append(trees.margins(new))
        return link.scores(np.mean(margins, axis=0) * scale + centre)
