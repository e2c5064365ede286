"""The gates that need evidence. What has not been shown does not pass, and the gate then says
about how many rows would settle it."""

import math

import numpy as np
from scipy import special

from fairsieve.errors import counted
from fairsieve.evaluation.losses import Loss
from fairsieve.promotion.comparison import PairedLosses
from fairsieve.promotion.settings import Gates
from fairsieve.report.wording import percent
from fairsieve.results import GateRecord, Result, Skill
from fairsieve.stats.intervals import CONFIDENCE

LARGE_GROUP_ROWS = 500
_FEWEST_RARE_ROWS = 10
"""With fewer test rows outside the commonest class, a standard error says nothing."""
_LEAST_SHARE_OF_SKILL = 0.5
_Z = float(special.ndtri(CONFIDENCE))
_ACCEPT = "If the world has really changed, set `accept_change: true` under `gates`"


def _rows_to_settle(rows: float, lead: float, error: float) -> int | None:
    """For an estimate that is `lead` on the passing side of its limit: None if that is settled
    either way, and otherwise the rows at which the same lead would be z standard errors.

    A lead under a quarter of an error counts as that much, or the number would have no bound.
    """
    if abs(lead) >= _Z * error:
        return None
    needed = rows * (_Z * error / max(abs(lead), error / 4)) ** 2
    step = 10 ** max(int(math.log10(needed)) - 1, 0)
    return int(math.ceil(needed / step) * step)


def _undecided(name: str, finding: str, rows: float, needed: int) -> GateRecord:
    detail = (
        f"too little evidence: {finding}. About {needed:,} rows would settle it, and there are "
        f"{rows:,.0f}"
    )
    return GateRecord(name=name, passed=False, detail=detail, rows_needed=needed)


def _measured(skill: Skill | None) -> tuple[float, float]:
    if skill is None or skill.value is None:
        return math.nan, math.nan
    return skill.value, math.nan if skill.error is None else skill.error


def baseline_gate(result: Result, loss: Loss) -> GateRecord:
    """Its skill on test rows must be above zero, at 95% confidence."""
    name, rows = "beats_baseline", result.groups_of(result.selected)[0].rows
    value, error = _measured(result.chosen.skill.get(loss.key))
    if result.baseline and result.task == "classification":
        rare = round(rows * result.baseline.risk)
        if rare < _FEWEST_RARE_ROWS:
            finding = f"all but {rare} of the test rows have the same outcome"
            return _undecided(name, finding, rows, 2 * _FEWEST_RARE_ROWS * rows // max(rare, 1))
    if math.isnan(value):
        detail = f"the baseline has no {loss.name} on the test rows, so it cannot be beaten"
        return GateRecord(name=name, passed=False, detail=detail)
    side = "below" if value > 0 else "above"
    finding = (
        f"its {loss.name} is {percent(abs(value))} {side} that of predicting the same for everyone"
    )
    if value > 0 and (needed := _rows_to_settle(rows, value, error)):
        return _undecided(name, finding, rows, needed)
    return GateRecord(name=name, passed=value > 0, detail=finding)


def no_worse_gate(losses: PairedLosses, loss: Loss, margin: float) -> GateRecord:
    """Overall and in each large group, the upper 95% bound of the paired difference must lie within
    the margin. All of them must pass, so their number needs no allowance."""
    name, means = "no_worse_than_champion", losses.means
    ours, theirs = means.mean(losses.candidate), means.mean(losses.champion)
    # A group with hardly any loss gets the overall margin, or nothing could be shown there.
    leads = theirs + margin * np.fmax(theirs, theirs[0]) - ours
    errors = np.sqrt(means.variance(losses.candidate - losses.champion))
    large = np.flatnonzero((means.rows >= LARGE_GROUP_ROWS) | (np.arange(len(ours)) == 0))
    group = int(large[np.argmin(leads[large] / np.maximum(errors[large], 1e-12))])

    def figures(place: int) -> str:
        where = f"where {losses.groups[place]}" if place else "overall"
        both = f"{ours[place]:.4g} against the champion's {theirs[place]:.4g}"
        return f"{where}, its {loss.name} is {both}"

    finding = f"{figures(group)}, with a margin of {percent(margin)}"
    if needed := _rows_to_settle(means.rows[0], leads[group], errors[group]):
        return _undecided(name, finding, means.rows[0], needed)
    if leads[group] < 0:
        return GateRecord(name=name, passed=False, detail=f"worse: {finding}")
    shown = f"within {percent(margin)}, overall and in {counted(len(large) - 1, 'large group')}"
    return GateRecord(name=name, passed=True, detail=f"{shown}; {figures(0)}")


def recorded_skill(record: Result, key: str) -> tuple[str, Skill] | None:
    """By this loss or, from a record that is too old to hold that, by the Brier score."""
    if key in record.chosen.skill:
        return key, record.chosen.skill[key]
    everyone = record.groups_of(record.selected)[0]
    brier, rate = everyone.figure("brier"), everyone.figure("positive_rate")
    # Under a fairness setting, such a record's scores were not probabilities.
    if record.settings.get("fairness") or not 0 < rate < 1 or math.isnan(brier):
        return None
    return "brier", Skill(value=1 - brier / (rate * (1 - rate)))


def skill_gate(result: Result, key: str, recorded: Skill, gates: Gates) -> GateRecord:
    """When all sources break alike, the champion does badly on the new rows too, and only its own
    record shows what was possible.

    The candidate must be shown to keep half of that skill. And its share of the baseline's loss
    must not be significantly beyond the champion's then, by more than the margin.
    """
    name, rows = "keeps_skill", result.groups_of(result.selected)[0].rows
    (value, error), (before, its_error) = (
        _measured(result.chosen.skill.get(key)),
        _measured(recorded),
    )
    finding = (
        f"it removes {percent(value)} of the baseline's loss, and the champion removed "
        f"{percent(before)} when it was promoted"
    )
    if gates.accept_change:
        return GateRecord(name=name, passed=True, detail=f"{finding}; the user accepts a change")
    noise = math.hypot(error, error if math.isnan(its_error) else its_error)
    has_dropped = before - value - _Z * noise > gates.loss_margin * (1 - before)
    lead = value - _LEAST_SHARE_OF_SKILL * before
    if not has_dropped and lead > 0 and (needed := _rows_to_settle(rows, lead, error)):
        return _undecided(name, finding, rows, needed)
    if has_dropped or not lead > 0:
        detail = f"{finding}. Look for a fault that all sources share. {_ACCEPT}"
        return GateRecord(name=name, passed=False, detail=detail)
    return GateRecord(name=name, passed=True, detail=finding)
