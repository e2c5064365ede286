"""Hidden strata as new groups, so that the learners can correct them."""

import math
from collections.abc import Sequence
from itertools import chain, combinations, zip_longest

import numpy as np

from fairsieve.arrays import Floats, Mask
from fairsieve.evaluation.losses import LossName, ProperLoss, loss_for
from fairsieve.evaluation.strata.confirm import confirmed_strata
from fairsieve.groups.conditions import Conditions
from fairsieve.groups.rules import Rule
from fairsieve.io.unstructured import structured
from fairsieve.learners.pool import OutOfSample
from fairsieve.workers import workers


def hidden_strata(held_out: OutOfSample, scores: Floats, name: LossName, most: int) -> list[Rule]:
    """Where a model with these out-of-fold scores does badly.

    Under a proper loss that means where it is miscalibrated, since a high loss alone
    only shows where the outcome is common. Its excess over each global member is searched too, and
    so are those members themselves: a slice that follows another rule shows plainly in a linear
    model, and only faintly in trees that have half learned it.
    """
    frame, truth = held_out.frame, held_out.outcomes
    # A threshold on a raw date would not read as one, so dates are not searched. Nor are
    # monotone columns, which may route no row.
    searched = structured(frame).select_dtypes(exclude=["datetime", "datetimetz"])
    searched = searched.drop(columns=list(dict(held_out.pool.encoder.directions)))
    if searched.empty:
        return []
    conditions = Conditions.of(searched)
    loss = loss_for(held_out.pool.target, name)

    own, fewer = loss.signs(truth, scores), math.ceil(most / 3)
    searches = [(own[0], most)]
    for place, member in enumerate(held_out.pool.members):
        if not member.group and ((theirs := held_out.scores_of(place)) != scores).any():
            excess = loss(truth, scores) - loss(truth, theirs)
            searches += [(loss.signs(truth, theirs)[0], fewer), (excess, fewer)]
    searches += [(sign, fewer) for sign in own[1:]]

    def stands_out(rows: Mask) -> bool:
        """Whether this model does badly in a slice, whichever search found it."""
        if isinstance(loss, ProperLoss):
            return _evidence(own, rows, held_out) > 2
        inside, overall = (np.average(own[0], weights=held_out.weights * r) for r in (rows, True))
        return bool(inside > overall)

    def search(signal: Floats, count: int) -> list[Rule]:
        strata = confirmed_strata(conditions, signal, held_out.sampling, count)
        found = [each.rule for each in strata]
        if not isinstance(loss, ProperLoss):
            return found
        return [_widened(rule, [each for each, _ in searches], held_out) for rule in found]

    found = workers().map(lambda arguments: search(*arguments), searches)
    rules: list[Rule] = []
    taken = [held_out.cells.rows_in(group) for group in range(len(held_out.pool.groups))]
    # Each search's best comes before any search's second best.
    for rule in filter(None, chain.from_iterable(zip_longest(*found))):
        rows = rule.holds(frame)
        shared, sizes = np.array([(rows[other].sum(), len(other)) for other in taken]).T
        is_new = (shared < 0.7 * (rows.sum() + sizes - shared)).all()
        if is_new and stands_out(rows):
            rules.append(rule)
            taken.append(np.flatnonzero(rows))
    return rules[:most]


def _evidence(signals: Sequence[Floats], rows: Mask, held_out: OutOfSample) -> float:
    """By how many standard errors the clearest signal's mean lies above zero in these rows."""
    places = np.flatnonzero(rows)
    terms = (held_out.weights[places] * signal[places] for signal in signals)
    sums = ((each.sum(), held_out.means.squares_of(each, places)) for each in terms)
    return max(float(total / np.sqrt(squares + 1e-24)) for total, squares in sums)


def _widened(rule: Rule, signals: Sequence[Floats], held_out: OutOfSample) -> Rule:
    """The rule without the conditions that add no evidence. A group that follows another rule shows
    most at its extremes, but it takes the whole group to learn that rule."""
    frame, conditions = held_out.frame, rule.conditions
    if len(conditions) == 1:
        return rule
    options = [rule, *map(Rule, combinations(conditions, len(conditions) - 1))]
    best = max(options, key=lambda each: _evidence(signals, each.holds(frame), held_out))
    return rule if best is rule else _widened(best, signals, held_out)
