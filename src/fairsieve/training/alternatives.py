"""The search for a less discriminatory alternative: models and single cut-offs that need no
protected column. Each is fitted by the code of a run, with one setting changed."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from fairsieve.arrays import Floats
from fairsieve.evaluation.impact import adverse_impacts
from fairsieve.evaluation.losses import LogLoss
from fairsieve.groups.rules import EVERYONE
from fairsieve.learners.catalogue import Learner
from fairsieve.learners.crossfit import fit_pool
from fairsieve.learners.fair.proxies import Membership
from fairsieve.model.reasons.terms import column_of
from fairsieve.results import Alternative, Proxy, Result
from fairsieve.threads import parallel_map
from fairsieve.training.evaluate import Trained, on_test_rows, selected_among
from fairsieve.training.prepare import Prepared
from fairsieve.training.settings import TrainingSettings
from fairsieve.training.train import (
    Fit,
    ScoredPool,
    both_scores,
    fit_decision,
    fit_learner,
    fit_scores,
    score_pool,
    with_offset,
)

STRENGTHS = (0.3, 1.0, 3.0, 10.0, 30.0, 100.0)
_STEPS_OF_THE_CUTOFF = (-0.25, 0.25, 0.5)
"""By how much more the favourable decision is given, as a share of the rarer decision."""
_PROXIES_DROPPED, _PROXIES_NAMED, _LEAST_SHARE = (1, 3), 5, 0.02
_LEAST_AUC = 0.55
"""Below it, the features do not give a protected column away."""
_UNADJUSTED = {"fairness": None, "gap_penalty": None}


def can_search(prepared: Prepared, config: TrainingSettings) -> bool:
    """Whether there is a side to measure on, and the scores are blind to begin with."""
    target = prepared.training.target
    is_blind = bool(prepared.protected_columns) and not config.use_protected
    has_sides = target.favourable is not None and len(target.classes) == 2
    return config.search_alternatives and is_blind and has_sides and prepared.reference is None


def with_alternatives(
    result: Result, scored: ScoredPool, learners: Sequence[Trained], config: TrainingSettings
) -> Result:
    selected = selected_among(learners, result)
    scored = replace(scored, prepared=scored.prepared.with_memberships())
    proxies = _proxies(scored.prepared)
    undone = {key: None for key in _UNADJUSTED if getattr(config, key)}
    plain = config.model_copy(update=undone)

    def point(
        kind: str, setting: dict[str, Any], fit: Fit, own: ScoredPool = scored
    ) -> Alternative:
        scores = both_scores(fit.model, own.test)[1]
        decisions = fit.model.decide(scores, own.test.frame)
        return _measured(kind, undone | setting, own, scores, decisions)

    found = [_measured("selected", {}, scored, selected.scores, selected.decisions)]
    for each in learners:
        setting = {} if each is selected else {"learners": [each.record.name]}
        if undone:
            found.append(point("learner", setting, fit_learner(each.learner, scored, plain)))
        elif setting:
            found.append(_measured("learner", setting, scored, each.scores, each.decisions))
    found += [point(*each) for each in _adjusted(selected.learner, scored, plain)]
    if not scored.guard:  # Its bags would have to be fitted again, too.
        drops = _columns_to_drop(proxies, scored.prepared)
        refits = parallel_map(lambda names: _without(names, scored.prepared, plain), drops)
        for names, refit in zip(drops, refits, strict=True):
            found.append(point("without proxies", {"drop": [*config.drop, *names]}, *refit))
    return result.model_copy(update={"alternatives": found, "proxies": proxies})


def _measured(
    kind: str, setting: dict[str, Any], scored: ScoredPool, scores: Floats, decisions: Any
) -> Alternative:
    prepared, predictions = scored.prepared, on_test_rows(scored, scores, decisions)
    target, outcomes, weights = predictions.target, prepared.test.outcomes, prepared.test.weights
    impacts = adverse_impacts(predictions, prepared.protected_columns, prepared.bands)
    figures = {
        "log_loss": LogLoss()(outcomes, scores),
        "risk": decisions != outcomes,
        "favourable_rate": decisions == target.classes.index(target.favourable),
    }
    return Alternative.model_validate(
        {"kind": kind, "setting": setting}
        | {key: np.average(each, weights=weights) for key, each in figures.items()}
        | {"ratios": {each.column: each.ratio for each in impacts if not each.is_intersection}}
    )


def _adjusted(
    learner: Learner, scored: ScoredPool, config: TrainingSettings
) -> Iterator[tuple[str, dict[str, Any], Fit]]:
    """The learner's scores under other cut-offs, and under each penalty."""
    prepared, validation = scored.prepared, scored.prepared.validation
    rule = {} if config.decision_policy(prepared.training.target)[0] else {"threshold": 0.5}
    ruled = config.model_copy(update=rule)
    model, risks = fit_scores(learner, scored.training, prepared, ruled, scored.guard, scored.own)
    fit = fit_decision(model, both_scores(model, scored.validation), validation, prepared, ruled)
    for setting in _other_rules(fit, prepared):
        own = config.model_copy(update=setting)
        yield (
            "cut-off",
            setting,
            fit_decision(model, fit.validation_scores, validation, prepared, own),
        )
    for strength in () if config.monotone or config.guard else STRENGTHS:
        own = config.model_copy(update=(setting := {"gap_penalty": strength}))
        offset = with_offset(model, risks, scored.training, prepared, own)
        scores = both_scores(offset, scored.validation)
        yield "penalty", setting, fit_decision(offset, scores, validation, prepared, own)


def _other_rules(fit: Fit, prepared: Prepared) -> list[dict[str, float]]:
    """Rules of the fit's kind that give the favourable decision more or less often."""
    assert fit.common_rule
    assert fit.common_rule.policy
    rows, target, kind = prepared.validation, fit.model.target, fit.common_rule.policy.kind
    risks, actual = fit.validation_scores[0, :, target.positive], rows.outcomes == target.positive
    share = np.average(risks >= fit.common_rule.threshold, weights=rows.weights)
    values = set()
    for step in _STEPS_OF_THE_CUTOFF:
        wanted = share + target.favourable_sign * step * min(share, 1 - share)
        cutoff = np.quantile(risks, 1 - wanted, weights=rows.weights, method="inverted_cdf")
        found = rows.weights @ (actual & (risks >= cutoff)) / max(rows.weights @ actual, 1e-12)
        cost = (1 - cutoff) / max(float(cutoff), 1e-6)
        value = {"threshold": cutoff, "capacity": wanted, "recall": found, "miss_cost": cost}[kind]
        values.add(float(f"{value:.2g}"))
    return [{kind: each} for each in sorted(values - {0, fit.common_rule.policy.value})]


def _proxies(prepared: Prepared) -> list[Proxy]:
    """Each protected column's value that is easiest to tell, and the columns that tell it."""
    easiest: dict[str, Membership] = {
        each.column: each for each in sorted(prepared.memberships, key=lambda each: each.auc)
    }
    inputs, names = prepared.training.table.encoder.coded, prepared.schema.names
    proxies = []
    for column, membership in reversed(easiest.items()):
        shares = Counter[str]()
        for feature, gain in zip(inputs, membership.gains.tolist(), strict=True):
            shares[names[column_of(feature.name, names)]] += gain
        named = shares.most_common(_PROXIES_NAMED if membership.auc >= _LEAST_AUC else 0)
        told = {name: float(share) for name, share in named if share >= _LEAST_SHARE}
        proxies.append(
            Proxy(column=column, value=str(membership.value), auc=membership.auc, shares=told)
        )
    return proxies


def _columns_to_drop(proxies: Sequence[Proxy], prepared: Prepared) -> list[tuple[str, ...]]:
    """The strongest proxy, and the strongest few, of those that no other setting needs."""
    strength = Counter[str]()
    for proxy in proxies:
        strength.update({name: share * (proxy.auc - 0.5) for name, share in proxy.shares.items()})
    declared = (group for group in prepared.groups if group not in prepared.strata)
    needed = {name for group in declared for name in group.columns}
    needed |= dict(prepared.training.table.encoder.directions).keys()
    ranked = [name for name, _ in strength.most_common() if name not in needed]
    ranked = ranked[: len(prepared.schema.names) - 1]
    return list(dict.fromkeys(tuple(ranked[:count]) for count in _PROXIES_DROPPED if ranked))


def _without(
    names: Sequence[str], prepared: Prepared, config: TrainingSettings
) -> tuple[Fit, ScoredPool]:
    """The global learner, without these columns."""
    training, columns = prepared.training, prepared.schema.names
    dropped = [n for n in training.table.frame.columns if columns[column_of(n, columns)] in names]
    base = config.pool_base(training.target)
    prepared = replace(prepared, training=training.without(dropped, base), groups=[EVERYONE])
    scored = score_pool(prepared, fit_pool(prepared.training, base), config, [])
    return fit_learner(Learner("global", config.loss), scored, config), scored
