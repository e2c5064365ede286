"""A quick model, for the many fits that only measure: of one source alone, or without it."""

import numpy as np

from fairsieve.arrays import Floats
from fairsieve.learners.boosting import fit_trees
from fairsieve.learners.crossfit import TrainingSet
from fairsieve.learners.glm import Glm, Link
from fairsieve.learners.stack.additive import additive_design, families_of, fit_additive, fit_curves
from fairsieve.learners.views import Parts
from fairsieve.table.examples import Examples

MAX_ROWS = 15_000
"""The most rows that a quick model learns from, unless more are asked for."""
_MIN_ROWS_FOR_TREES = 1000


def quick_scores(
    training: TrainingSet, known: Examples, codes: Floats, new: Floats, most: int = MAX_ROWS
) -> Floats:
    """The mean margins of the stack's additive model and of boosted trees, with nothing tuned, as
    scores of the rows `new`. They learn from the `known` rows, which have these `codes`.

    `training` gives the encoder, the target and the seed.
    """
    encoder, link = training.table.encoder, Link(len(training.target.classes))
    rows = np.sort(np.argsort(known.sampling.people, kind="stable")[:most])
    codes, outcomes = codes[rows], known.outcomes[rows]
    curves, sampling = fit_curves(encoder, codes), known.sampling[rows].scaled(len(rows))
    centre, scale = link.standardisation(outcomes, sampling.weights)
    targets = (link.targets(outcomes) - centre) / scale

    old, wanted = (additive_design(Parts(c, encoder.design(c), []), curves) for c in (codes, new))
    glm = Glm(link, old, targets, sampling.weights, np.zeros(targets.shape))
    margins = [fit_additive(glm, families_of(encoder, curves)).predict(wanted)]
    has_each_class = not link.classes or len(np.unique(outcomes)) == link.classes
    if len(rows) >= _MIN_ROWS_FOR_TREES and has_each_class:
        labels = outcomes if link.classes else targets[:, 0]
        trees = fit_trees(codes, encoder.is_text, labels, sampling, link.classes, training.seed)
        margins.append(trees.margins(new))
    return link.scores(np.mean(margins, axis=0) * scale + centre)
