"""The gates: what a model must pass to become the champion. What is not shown does not pass.

A gate is a function of the `Evidence` that yields its outcomes, or none if it does not apply. It is
listed in `GATES`, its name is the function's, and its sentence is in `report/gates.py`.
"""

import math
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import numpy as np

from fairsieve.evaluation.comparison import (
    ZERO,
    Comparison,
    Measurement,
    RowLosses,
    compare,
    critical_value,
)
from fairsieve.groups.means import GroupMeans
from fairsieve.io.spelling import name_key
from fairsieve.learners.decision.policy import Policy
from fairsieve.promotion.calibration import worst_calibration
from fairsieve.promotion.evidence import Evidence, recorded_skill
from fairsieve.promotion.history import rule_changes
from fairsieve.results import Skill
from fairsieve.stats.intervals import FEWEST_RARE_ROWS

LARGE_GROUP_ROWS = 500
LEAST_SKILL = 0.001
"""One useless model in twenty is significantly above zero, but only by a hair."""
_LEAST_SHARE_OF_SKILL, _ABOUT_ALL_OF_THE_SKILL = 0.5, 0.9
_LEAST_CORRELATION = 0.5


class Outcome(NamedTuple):
    """Whether a gate was passed, and the facts that its sentence takes as keyword arguments."""

    passed: bool
    facts: dict[str, Any]
    kind: str | None = None
    """The name of the sentence, if it is not the gate's usual one."""
    rows_needed: int | None = None
    """If it failed for lack of evidence: about how many rows would settle it."""
    rows: int | None = None
    """How many rows there were, beside those that are needed."""


def min_trusted_share(evidence: Evidence) -> Iterator[Outcome]:
    result, settings = evidence.result, evidence.settings
    # A trimmed source counts: what is used of it has passed screening.
    trusted = len(result.names_of("trusted")) + len(result.names_of("trimmed"))
    sources = len(result.sources) - len({*settings.exclude})
    limit = settings.gates.min_trusted_share
    facts = {"trusted": trusted, "sources": sources, "limit": limit}
    yield Outcome(trusted / sources >= limit, facts)


def no_likely_leak(evidence: Evidence) -> Iterator[Outcome]:
    """No column may give the target away, unless the user vouches for it."""
    accepted = {name_key(name): name for name in evidence.settings.gates.accept_columns}
    found = {name_key(each.column): each.column for each in evidence.result.leaks}
    if leaks := [name for key, name in found.items() if key not in accepted]:
        yield Outcome(False, {"columns": leaks}, "likely_leak")
    else:
        unneeded = [name for key, name in accepted.items() if key not in found]
        yield Outcome(True, {"accepted": list(found.values()), "unneeded": unneeded})


def outcomes_are_final(evidence: Evidence) -> Iterator[Outcome]:
    """The rarest outcome must not fall away at the end of the history, unless a delay is given."""
    if unripe := evidence.result.unripe:
        yield Outcome(False, {"fall": unripe, "target": evidence.settings.target}, "unripe")
    elif evidence.settings.time_column and evidence.result.task == "classification":
        yield Outcome(True, {"delay": evidence.settings.outcome_delay})


def same_rule(evidence: Evidence) -> Iterator[Outcome]:
    """The target, the decision rule and the protected columns must be the champion's."""
    if not (record := evidence.champion_record):
        return
    if not (changes := rule_changes(record, evidence.result)):
        yield Outcome(True, {})
    else:
        is_accepted = evidence.settings.gates.accept_new_rule
        yield Outcome(is_accepted, {"changes": changes, "is_accepted": is_accepted}, "new_rule")


def meets_tolerance(evidence: Evidence) -> Iterator[Outcome]:
    """The fairness that was asked for must not be surely missed, or met by selecting nobody."""
    chosen, settings = evidence.result.chosen, evidence.settings
    if settings.fairness and (status := chosen.tolerance_status):
        gap = chosen.fairness[settings.fairness].gap
        facts = {"criterion": settings.fairness, "gap": gap, "limit": settings.tolerance}
        yield Outcome(status not in ("missed", "vacuous"), facts | {"status": status})


def calibrated(evidence: Evidence) -> Iterator[Outcome]:
    """The outcomes must not be surely beyond a margin from what the scores expect. Penalised scores
    are no probabilities, and neither need those be that were chosen by their errors."""
    settings, candidate = evidence.settings, evidence.candidate
    if not candidate or candidate.model.adjustment or evidence.loss.key == "error":
        return
    margin = settings.gates.calibration_margin
    if worst := worst_calibration(candidate.selected, candidate.groups, margin, LARGE_GROUP_ROWS):
        facts = {"worst": worst, "margin": margin, "target": settings.target}
        yield Outcome(not worst.is_beyond, facts, "miscalibrated" if worst.is_beyond else None)


def refit_agrees(evidence: Evidence) -> Iterator[Outcome]:
    """The fit that ships must do no worse than the tested one on the test rows, and must rank them
    much as that does, unless the recipe follows a drift."""
    if not evidence.candidate or not (shipped := evidence.candidate.shipped):
        return
    new, old = shipped.on_test_rows, evidence.candidate.selected.scores
    assert new.scores is not None
    everyone = GroupMeans.of_everyone(new.rows.sampling)
    now, before = (RowLosses(evidence.loss(new.outcomes, s), everyone) for s in (new.scores, old))
    margin = evidence.settings.gates.loss_margin * everyone.mean(before.values)
    compared = compare(now, before, margin)
    ours, theirs = (each - each.mean(axis=0) for each in (new.scores, old))
    spreads = np.sqrt(np.sum(ours**2) * np.sum(theirs**2))
    correlation = float(np.sum(ours * theirs) / spreads) if spreads else 1.0
    drifts = evidence.result.backtest and evidence.result.backtest.chosen != "alike"
    passed = not compared.is_higher().item() and (drifts or correlation >= _LEAST_CORRELATION)
    facts = {"loss": evidence.loss.name, "ours": compared.new.item(), "theirs": compared.old.item()}
    facts["correlation"] = correlation
    yield Outcome(bool(passed), facts, None if passed else "other_fit")


def max_worst_group_risk(evidence: Evidence) -> Iterator[Outcome]:
    if (limit := evidence.settings.gates.max_worst_group_risk) is not None:
        group, risk = evidence.result.chosen.worst_group, evidence.result.chosen.worst_group_risk
        yield Outcome(risk <= limit, {"group": group, "risk": risk, "limit": limit})


def max_fairness_gap(evidence: Evidence) -> Iterator[Outcome]:
    """Each protected column's gap in the criterion that was asked for, or else those in parity and
    opportunity."""
    if (limit := evidence.settings.gates.max_fairness_gap) is None:
        return
    asked, result = evidence.settings.fairness, evidence.result
    for column in result.protected_columns or ["the protected column"]:
        measured = result.gaps_by_column.get(column, {})
        criteria = [asked] if asked else sorted(measured.keys() - {"equalized_odds"})
        for criterion in criteria or ["fairness"]:
            gap = measured[criterion].gap if criterion in measured else None
            facts = {"criterion": criterion, "column": column, "gap": gap, "limit": limit}
            yield Outcome(gap is not None and gap <= limit, facts)


def beats_baseline(evidence: Evidence) -> Iterator[Outcome]:
    """The skill on test rows must be more than a hair, and shown to be above zero."""
    result, loss, rows = evidence.result, evidence.loss, evidence.result.everyone.rows
    skill = _measured(result.chosen.skill.get(loss.key))
    facts = {"loss": loss.name, "skill": skill.value.item()}
    is_classified = result.task == "classification"
    rare = round(rows * result.baseline.risk) if result.baseline and is_classified else math.inf
    if rare < FEWEST_RARE_ROWS:
        needed = int(2 * FEWEST_RARE_ROWS * rows // max(rare, 1))
        yield Outcome(False, {"rare": rare}, "one_outcome", needed, rows)
    elif np.isnan(skill.value):
        yield Outcome(False, {"loss": loss.name}, "perfect_baseline")
    elif skill.value > LEAST_SKILL:
        yield _shown_within_margin(compare(ZERO, skill), 0, rows, facts)
    else:
        yield Outcome(False, facts)


def tells_rows_apart(evidence: Evidence) -> Iterator[Outcome]:
    """A decision rule must select some test rows, and not all."""
    if Policy.of(evidence.settings) and (decisions := evidence.result.chosen.decisions):
        yield Outcome(0 < decisions.selection_rate < 1, {"share": decisions.selection_rate})


def keeps_skill(evidence: Evidence) -> Iterator[Outcome]:
    """The candidate must have about all of the skill that the champion recorded, or be shown to
    keep half, and its share of the baseline's loss must not be surely beyond the champion's then,
    plus the margin.

    When all sources break alike, the champion does badly on the new rows too, and only its own
    record shows what was possible.
    """
    record, gates = evidence.champion_record, evidence.settings.gates
    if not record or not evidence.losses:
        return
    if not (recorded := recorded_skill(record, evidence.loss.key)):
        return
    now, before = _measured(evidence.result.chosen.skill.get(recorded[0])), _measured(recorded[1])
    if np.isnan(before.error_below):  # An old record has no error, so today's stands in.
        before = Measurement.of(before.value, now.error_below)
    facts = {"skill": now.value.item(), "before": before.value.item()}
    has_dropped = compare(before, now, gates.loss_margin * (1 - before.value)).is_higher()
    least = Measurement.of(_LEAST_SHARE_OF_SKILL * before.value)
    if gates.accept_change:
        yield Outcome(True, facts, "accepted_change")
    elif now.value >= _ABOUT_ALL_OF_THE_SKILL * before.value > 0 and not has_dropped:
        # Or few rows would hold back a model that is as well attested as the champion was.
        yield Outcome(True, facts)
    elif now.value > least.value and not has_dropped:
        yield _shown_within_margin(compare(least, now), 0, evidence.result.everyone.rows, facts)
    else:
        yield Outcome(False, facts, "lost_skill")


def no_worse_than_champion(evidence: Evidence) -> Iterator[Outcome]:
    """No group of any size may have a loss that is surely beyond the champion's plus the margin.
    Overall and in each large group, the loss must also be shown to lie within the margin."""
    if evidence.obstacle:
        version, error = evidence.obstacle
        yield Outcome(False, {"version": version, "error": error}, "not_comparable")
    if not (losses := evidence.losses):
        return
    gates, means, rows = evidence.settings.gates, losses.champion.means, len(losses.champion.values)
    if rows < (needed := gates.min_comparison_rows):
        yield Outcome(False, {"rows": rows, "needed": needed}, "too_few_rows", needed)
        return
    theirs = means.mean(losses.champion.values)
    # A group with hardly any loss gets the overall margin, or nothing could be shown there.
    margins = gates.loss_margin * np.fmax(theirs, theirs[0])
    comparison = compare(losses.candidate, losses.champion, margins)
    is_large = means.rows >= min(LARGE_GROUP_ROWS, rows)
    is_worse = comparison.is_higher(tests=int(np.count_nonzero(means.rows)))
    # Every large group must pass, so their number needs no allowance.
    passed = not is_worse.any() and comparison.is_within_margin()[is_large].all()
    judged = np.flatnonzero(is_large | is_worse)
    shown = 0 if passed else int(judged[np.argmax(np.nan_to_num(comparison.z[judged], nan=np.inf))])
    facts = {
        "loss": evidence.loss.name,
        "group": str(losses.groups[shown]) if shown else None,
        "ours": comparison.new[shown],
        "theirs": comparison.old[shown],
        "margin": gates.loss_margin,
    }
    if passed:
        sizes = {"large_groups": int(is_large.sum()) - 1, "rows": rows}
        yield Outcome(True, facts | sizes, "within_margin")
    elif comparison.is_higher()[shown]:
        yield Outcome(False, facts, "worse")
    else:
        yield _shown_within_margin(comparison, shown, rows, facts)


GATES: list[Callable[[Evidence], Iterator[Outcome]]] = [
    min_trusted_share,
    no_likely_leak,
    outcomes_are_final,
    same_rule,
    meets_tolerance,
    calibrated,
    refit_agrees,
    max_worst_group_risk,
    max_fairness_gap,
    beats_baseline,
    tells_rows_apart,
    keeps_skill,
    no_worse_than_champion,
]


def check_gates(evidence: Evidence) -> list[tuple[str, Outcome]]:
    """Every outcome of every gate, under the gate's name."""
    return [(gate.__name__, outcome) for gate in GATES for outcome in gate(evidence)]


def _measured(skill: Skill | None) -> Measurement:
    """The skill with NaN for what is unknown."""
    value, error = np.array([skill.value, skill.error] if skill else [None, None], float)
    return Measurement.of(value, error)


def _shown_within_margin(
    comparison: Comparison, scope: int, rows: int, facts: dict[str, Any]
) -> Outcome:
    """Passed if that is shown. Otherwise, the outcome has the rows at which the same distance from
    the margin would be significant, rounded up to two digits. A distance under a quarter of a
    standard error counts as that much, or the number would have no bound."""
    if comparison.is_within_margin()[scope]:
        return Outcome(True, facts)
    needed = rows * (critical_value() / np.fmax(abs(comparison.z[scope]), 0.25)) ** 2
    step = 10 ** max(int(math.log10(needed)) - 1, 0)
    return Outcome(False, facts, rows_needed=math.ceil(needed / step) * step, rows=rows)
