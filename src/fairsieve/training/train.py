"""Train a learner on the shared pool, and give it a decision rule."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from fairsieve.arrays import Floats, Indices
from fairsieve.evaluation.calibration import log_odds
from fairsieve.evaluation.losses import loss_for
from fairsieve.groups.bands import levels_of
from fairsieve.learners.assessment import Benchmark, Holdout
from fairsieve.learners.catalogue import Learner
from fairsieve.learners.crossfit import FOLDS
from fairsieve.learners.decision.fair_cutoffs import with_fair_cutoffs
from fairsieve.learners.decision.rule import DecisionRule
from fairsieve.learners.ensemble import Combiner, Ensemble
from fairsieve.learners.fair.constraint import Constraint
from fairsieve.learners.fair.offset import fit_offset
from fairsieve.learners.fair.penalty import fit_penalised
from fairsieve.learners.guard import Guard
from fairsieve.learners.own_fit import FittedOwn, fit_own_parts
from fairsieve.learners.pool import OutOfSample
from fairsieve.model import Model
from fairsieve.table.examples import Examples
from fairsieve.table.schema import Schema
from fairsieve.threads import parallel_map
from fairsieve.training.prepare import Prepared
from fairsieve.training.settings import TrainingSettings


@dataclass(frozen=True)
class ScoredPool:
    """The fitted pool, with its members' scores on each part of the rows. All learners share it."""

    prepared: Prepared
    training: OutOfSample
    validation: Holdout
    test: Holdout
    benchmark: Benchmark
    """For each group, the member that validation rows chose by the run's loss."""
    baseline: Floats
    """The scores that the training rows suggest for everyone alike."""
    guard: Guard | None
    own: FittedOwn | None
    """The own parts of the global model, whose trees all learners share."""


@dataclass(frozen=True)
class Fit:
    """A learner's model before it is tested, with what its fit showed on the validation rows."""

    model: Model
    validation_scores: Floats
    """`both_scores` of the validation rows, from a model that has not seen them."""
    common_rule: DecisionRule | None
    """The rule that would decide on the risks if fairness were not asked for."""
    notes: Sequence[str] = ()


def score_pool(
    prepared: Prepared, training: OutOfSample, config: TrainingSettings, bags: Sequence[Ensemble]
) -> ScoredPool:
    pool, guard = training.pool, Guard(config.guard, bags) if bags else None
    known = {} if prepared.reference is None else training.on_rows(prepared.reference)
    own = None
    if prepared.training.given.has_several_sources:
        overall = Learner("global", config.loss).fit(training)
        own = fit_own_parts(prepared.training, overall, overall.blend(training))

    def holdout(rows: Examples) -> Holdout:
        held = Holdout.of(pool, rows, prepared.groups, known if rows is prepared.validation else {})
        if own:
            placed = own.parts.place(rows.source_names, held.table.codes)
            held = replace(held, own=own.parts, placed=placed)
        return replace(held, bag_scores=guard.opinions(held.frame)) if guard else held

    if prepared.test is prepared.validation:
        validation = test = holdout(prepared.validation)
    else:
        validation, test = parallel_map(holdout, [prepared.validation, prepared.test])
    benchmark = validation.benchmark(loss_for(pool.target, config.loss))
    baseline = pool.target.baseline(
        prepared.training.given.outcomes, prepared.training.given.weights
    )
    return ScoredPool(prepared, training, validation, test, benchmark, baseline, guard, own)


def fit_learner(learner: Learner, scored: ScoredPool, config: TrainingSettings) -> Fit:
    """Fit a learner's scores on the training rows, and its decision rule on the validation rows."""
    prepared = scored.prepared
    model, _ = fit_scores(learner, scored.training, prepared, config, scored.guard, scored.own)
    if prepared.reference is None:
        scores = both_scores(model, scored.validation)
    else:
        scores = _cross_validated(learner, prepared.reference, scored, config)
    return fit_decision(model, scores, prepared.validation, prepared, config)


def fit_scores(
    learner: Learner,
    held_out: OutOfSample,
    prepared: Prepared,
    config: TrainingSettings,
    guard: Guard | None,
    own_like: FittedOwn | None = None,
    combiner: Combiner | None = None,
) -> tuple[Model, Floats]:
    """The model, and its out-of-fold risks of the shared part's rows. It has no decision rule yet,
    but for the one that a penalty aims at."""
    policy, _ = config.decision_policy(target := held_out.pool.target)
    ensemble = learner.fit(held_out, combiner)
    ensemble = ensemble.graded() if policy or config.adjusts else ensemble
    about_rows = prepared.reading, prepared.formats, prepared.bands
    model = Model(prepared.schema, ensemble, None, *about_rows, guard=guard)
    model = replace(
        model,
        summary=prepared.summary,
        blanked=prepared.blanked,
        wording=config.reason_wording,
        source_reading=prepared.source_reading,
    )
    scores, sampling = ensemble.blend(held_out), held_out.sampling
    if own := fit_own_parts(prepared.training, ensemble, scores, own_like):
        # With their own parts, the rows' scores are at the levels at which they were given.
        rows = np.arange(len(scores))
        model = replace(model, own=own.parts)
        scores, sampling = own.scores[rows], prepared.training.given.sampling[rows]
    if config.gap_penalty:
        return with_offset(model, scores, held_out, prepared, config), scores
    if config.adjusts_by != "penalty" or not config.fairness:
        return model, scores
    risks, actual = scores[:, target.positive], held_out.outcomes == target.positive
    column = prepared.protected.iloc[:, 0]
    constraint = Constraint.of(
        config.fairness, config.tolerance, column, prepared.bands, actual, sampling
    )
    rule = DecisionRule.fit(policy, risks, actual, sampling)
    arguments = log_odds(risks), held_out.table, constraint.with_margin(), sampling.weights
    adjustment = fit_penalised(*arguments, threshold=rule.threshold)
    return replace(model, decision=rule, adjustment=adjustment), scores


def with_offset(
    model: Model,
    scores: Floats,
    held_out: OutOfSample,
    prepared: Prepared,
    config: TrainingSettings,
) -> Model:
    """The model under the `gap_penalty`, from its out-of-fold scores."""
    assert config.gap_penalty
    (policy, _), positive = config.decision_policy(model.target), model.target.positive
    risks, sampling = scores[:, positive], held_out.sampling
    if model.own:
        sampling = prepared.training.given.sampling[np.arange(len(risks))]
    rule = DecisionRule.fit(policy, risks, held_out.outcomes == positive, sampling)
    lean = 0 if policy and policy.is_quota else model.target.favourable_sign
    arguments = prepared.with_memberships().memberships, held_out.table.encoder, sampling.weights
    offset = fit_offset(log_odds(risks), *arguments, config.gap_penalty, rule.threshold, lean)
    return replace(model, decision=rule, adjustment=offset)


def fit_decision(
    model: Model, scores: Floats, rows: Examples, prepared: Prepared, config: TrainingSettings
) -> Fit:
    """Give the model its decision rule, from `both_scores` of rows that it has not seen."""
    policy, _ = config.decision_policy(model.target)
    if not policy and not config.adjusts:
        return Fit(model, scores, None)
    risks, shipped = scores[:, :, model.target.positive]
    actual = rows.outcomes == model.target.positive
    rule = common = DecisionRule.fit(policy, risks, actual, rows.sampling)
    if model.adjustment and model.decision:
        # The penalty has aimed at a fixed cut-off. A quota needs a new one.
        rule = model.decision
        if policy and policy.is_quota:
            rule = DecisionRule.fit(policy, shipped, actual, rows.sampling)
    elif constraint := constraint_on(rows, prepared, config):
        rule = with_fair_cutoffs(common, risks, rows.features, constraint.with_margin())
        if (column := prepared.summary.names.protected[0]).name not in model.schema.names:
            model = replace(model, schema=Schema((*model.schema.columns, column)))
        if rule.is_randomised:
            # The test rows' rare values are pooled, and a new row's are not. Both must draw alike.
            known = {column.name: frozenset(filter(None, column.spellings.values()))}
            known = known if column.kind == "text" else {}
            rule = replace(rule, vocabulary={**known, **model.ensemble.pool.encoder.vocabulary})
    notes = policy.about_ties(risks >= common.threshold, actual, rows.weights) if policy else []
    return Fit(replace(model, decision=rule), scores, common, notes)


def both_scores(model: Model, holdout: Holdout) -> Floats:
    """The risks and the scores that ship, which differ only under the penalty method: (2, rows,
    classes)."""
    risks = model.ensemble.blend(holdout)
    if model.guard and holdout.bag_scores is not None:
        risks = model.guard.clipped(risks, holdout.bag_scores)
    risks = model.with_own_parts(risks, holdout.placed)
    return np.stack([risks, model.adjusted(risks, holdout.frame)])


def constraint_on(
    rows: Examples, prepared: Prepared, config: TrainingSettings
) -> Constraint | None:
    """The fairness that is asked for, on rows that set cut-offs."""
    if not config.fairness:
        return None
    protected = prepared.protected.iloc[:, 0]
    column, actual = (
        rows.features[protected.name],
        rows.outcomes == prepared.training.target.positive,
    )
    constraint = Constraint.of(
        config.fairness, config.tolerance, column, prepared.bands, actual, rows.sampling
    )
    # A value that these rows happen to lack is still one that the model knows.
    return constraint.knowing(levels_of(protected, prepared.bands)[0])


def _cross_validated(
    learner: Learner, reference: Indices, scored: ScoredPool, config: TrainingSettings
) -> Floats:
    """Each reference row's scores, from a learner and members that never saw it."""
    folds, by_fold = scored.prepared.training.folds[reference], []
    for fold in range(FOLDS):
        others = scored.training.without(reference[folds == fold])
        model, _ = fit_scores(learner, others, scored.prepared, config, None)
        by_fold.append(both_scores(model, scored.validation))
    return np.asarray(np.choose(folds[None, :, None], by_fold))
