"""What a model must pass to become the champion. A gate that cannot be checked has failed."""

from collections.abc import Iterator

import numpy as np
from scipy import special

from fairsieve.errors import InputError, counted
from fairsieve.evaluation.losses import BrierLoss, ErrorLoss, Loss, loss_for
from fairsieve.promotion.comparison import Candidate, Comparison, PairedLosses
from fairsieve.promotion.evidence import baseline_gate, no_worse_gate, recorded_skill, skill_gate
from fairsieve.promotion.settings import Gates, PromotionSettings
from fairsieve.report.wording import percent
from fairsieve.results import GateRecord, Promotion, Result
from fairsieve.stats.intervals import CONFIDENCE
from fairsieve.tracking.registry import Version

_COMPARISON = "compare_with_champion"
_WAY_OUT = f"To promote without the comparison, set `{_COMPARISON}: false` under `gates`."
_NAMED_GROUPS = 3


def decide(
    result: Result, candidate: Candidate, version: Version, config: PromotionSettings
) -> Promotion:
    gates = [*fixed_gates(result, config), *usefulness_gates(result, candidate, config)]
    champion = version.champion()
    if champion and config.gates.compare_with_champion:
        try:
            theirs = champion.model(), champion.fingerprints()
            comparison = candidate.compare(*theirs, config.loss, config.sample_rows)
            gates += champion_gates(result, comparison, champion.record(), config.gates)
        except InputError as error:
            detail = f"cannot compare with version {champion.number}: {error} {_WAY_OUT}"
            gates.append(GateRecord(name=_COMPARISON, passed=False, detail=detail))
    return Promotion(
        model=version.name,
        version=version.number,
        promoted=all(gate.passed for gate in gates),
        previous_champion=champion.number if champion else None,
        gates=gates,
    )


def usefulness_gates(
    result: Result, candidate: Candidate, config: PromotionSettings
) -> Iterator[GateRecord]:
    target = candidate.model.target
    yield baseline_gate(result, _for_skill(loss_for(target, config.loss)))
    if config.decision_policy(target)[0] and result.chosen.decisions:
        share = result.chosen.decisions.selection_rate
        detail = f"the decision rule selects {percent(share)} of the test rows"
        yield GateRecord(name="tells_rows_apart", passed=0 < share < 1, detail=detail)


def _for_skill(loss: Loss) -> Loss:
    """By its errors, no model of a rare outcome has any skill."""
    return BrierLoss() if isinstance(loss, ErrorLoss) else loss


def champion_gates(
    result: Result, comparison: Comparison, record: Result, gates: Gates
) -> Iterator[GateRecord]:
    """`record` is that of the run which made the champion."""
    if recorded := recorded_skill(record, _for_skill(comparison.loss).key):
        yield skill_gate(result, *recorded, gates)
    if len(comparison.losses.candidate) >= gates.min_comparison_rows:
        yield no_worse_gate(comparison.losses, comparison.loss, gates.loss_margin)
    gate = comparison_gate(comparison.errors, gates)
    if not comparison.as_shipped and not gate.rows_needed:
        gate = gate.model_copy(update={"detail": f"{gate.detail}, both at a cut-off of 0.5"})
    yield gate


def fixed_gates(result: Result, config: PromotionSettings) -> Iterator[GateRecord]:
    gates, learner = config.gates, result.chosen
    trusted, sources = len(result.names_of("trusted")), len(result.sources) - len({*config.exclude})
    yield GateRecord(
        name="min_trusted_share",
        passed=trusted / sources >= gates.min_trusted_share,
        detail=f"{trusted} of {sources} sources are trusted, and "
        f"{percent(gates.min_trusted_share)} must be",
    )
    if (limit := gates.max_worst_group_risk) is not None:
        subject = f"the risk of {learner.worst_group}"
        yield _at_most("max_worst_group_risk", subject, learner.worst_group_risk, limit)
    if (limit := gates.max_fairness_gap) is not None:
        gaps = {key: each.gap for key, each in learner.fairness.items()} or {"fairness": None}
        for criterion in (
            [config.fairness] if config.fairness else sorted(gaps.keys() - {"equalized_odds"})
        ):
            subject = f"the {criterion.replace('_', ' ')} gap"
            yield _at_most("max_fairness_gap", subject, gaps[criterion], limit)


def _at_most(name: str, subject: str, value: float | None, limit: float) -> GateRecord:
    detail = f"{subject} is {percent(value)}, and the limit is {percent(limit)}"
    return GateRecord(name=name, passed=value is not None and value <= limit, detail=detail)


def comparison_gate(losses: PairedLosses, gates: Gates) -> GateRecord:
    """No group's risk may be significantly higher: a one-sided paired test in each group, at
    5% for all groups together."""
    among = f"{counted(len(losses.candidate), 'row')} that neither model saw"
    if len(losses.candidate) < gates.min_comparison_rows:
        detail = f"there are {among}, and it takes {gates.min_comparison_rows:,}. {_WAY_OUT}"
        needed = gates.min_comparison_rows
        return GateRecord(name=_COMPARISON, passed=False, detail=detail, rows_needed=needed)

    means, added = losses.means, losses.candidate - losses.champion
    # z = Σ w (d − margin) / √(Σ over people of (Σ w d)²), for the differences d in loss. For
    # error rates of independent rows this is McNemar's. A group where the models agree scores 0.
    beyond_margin = means.cells.group_sums(means.weights * (added - gates.margin))
    deviates = beyond_margin / np.sqrt(np.maximum(means.squares(means.weights * added), 1e-24))
    critical = -special.ndtri((1 - CONFIDENCE) / np.count_nonzero(means.rows))
    ours, theirs = means.mean(losses.candidate), means.mean(losses.champion)

    def figures(group: int) -> str:
        return f"{percent(ours[group])} against the champion's {percent(theirs[group])}"

    worse = [group for group in np.argsort(-deviates) if deviates[group] > critical]
    named = "; ".join(
        f"{losses.groups[group]}: {figures(group)}" for group in worse[:_NAMED_GROUPS]
    )
    finding = f"worse in {counted(len(worse), 'group')} ({named})" if worse else "worse in no group"
    detail = f"{finding}, on {among}; overall {figures(0)}"
    return GateRecord(name=_COMPARISON, passed=not worse, detail=detail)
