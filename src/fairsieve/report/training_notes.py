"""The notes of a training run: what a reader must know to trust its figures."""

import numpy as np

from fairsieve.arrays import Floats
from fairsieve.errors import counted, listing
from fairsieve.evaluation.losses import prediction_losses
from fairsieve.report.notes import about_one_sided_groups, about_rare_outcomes
from fairsieve.report.wording import percent, risk_name
from fairsieve.results import Result
from fairsieve.training.evaluate import Trained
from fairsieve.training.prepare import Prepared
from fairsieve.training.settings import TrainingSettings
from fairsieve.training.train import ScoredPool, constraint_on

_FEW_POSITIVES = 20


def training_notes(
    result: Result, scored: ScoredPool, selected: Trained, config: TrainingSettings
) -> list[str]:
    prepared, target = scored.prepared, selected.model.target
    losses = prediction_losses(target, prepared.test.outcomes, selected.decisions)
    return [
        *prepared.notes,
        *_about_samples(prepared),
        *selected.notes,
        *_about_decisions(result, scored, config),
        *_about_returning_people(result, prepared, losses),
        *_about_undefined_figures(result, scored),
    ]


def _about_samples(prepared: Prepared) -> list[str]:
    parts = [f"{each.rows:,} of the {each.total:,} {each.of} rows" for each in prepared.samples]
    note = (
        f"Learning and the figures rest on random samples: {', '.join(parts)}. A very small group "
        "or stratum can be missed. Raise `sample_rows` to use more."
    )
    return [note] if parts else []


def _about_decisions(result: Result, scored: ScoredPool, config: TrainingSettings) -> list[str]:
    validation = scored.validation
    policy, notes = config.decision_policy(target := validation.pool.target)
    positives = int(np.sum(validation.outcomes == target.positive))
    if policy and policy.kind == "recall" and positives < _FEW_POSITIVES:
        notes.append(
            f"The cut-off rests on {counted(positives, 'positive validation row')}, so the recall "
            "on new rows may be far from its target."
        )
    if policy and (decisions := result.chosen.decisions) and decisions.selection_rate in (0, 1):
        which = "every" if decisions.selection_rate else "no"
        notes.append(f"The decision rule selects {which} test row. Check the {policy.kind}.")
    if (policy or config.fairness) and scored.test is scored.validation:
        notes.append(
            "The decision rule was fitted on the reference's rows, so their recall, share selected "
            "and gaps flatter it. Give --test to measure them."
        )
    if config.guard and (config.fairness or (policy and policy.kind != "threshold")):
        notes.append(
            "The guard's share of unchangeable decisions takes the cut-off as given. It was "
            "fitted on all sources' validation rows, which can move it. Fix it with --threshold "
            "to close that."
        )
    if not policy and len(target.classes) == 2:
        notes += about_rare_outcomes(result)
    if config.is_penalised:
        notes.append(
            "The penalty alters the scores, so the model's probabilities are no longer risks. "
            "Their log loss and calibration include that change."
        )
    elif constraint := constraint_on(scored.prepared.validation, scored.prepared, config):
        notes += constraint.small_values()
    return notes


def _about_undefined_figures(result: Result, scored: ScoredPool) -> list[str]:
    scopes, notes = scored.test.scopes, []
    if unseen := [
        str(g) for g, rows in zip(scopes.names, scopes.means.rows, strict=True) if not rows
    ]:
        notes.append(f"No test rows fell in {counted(len(unseen), 'group')}: {listing(unseen, 3)}.")
    return notes + about_one_sided_groups(result)


def _about_returning_people(result: Result, prepared: Prepared, losses: Floats) -> list[str]:
    """A note on the test rows' people who also have training rows, as a split by time allows."""
    returning, sampling = prepared.returning, prepared.test.sampling
    if not returning.any():
        return []
    people = len(np.unique(sampling.people[returning]))
    note = (
        f"{people:,} of the people in the test rows also have earlier rows, which the model "
        "learned from, as it will in use."
    )
    if returning.all():
        return [f"{note} Nobody is new, so use --split rows to measure it on new people."]
    risks = [
        float(np.average(losses, weights=sampling.weights * rows))
        for rows in (returning, ~returning)
    ]
    return [
        f"{note} The {risk_name(result)} is {percent(risks[0])} on them, and {percent(risks[1])} "
        f"on the {counted(int(np.sum(~returning)), 'row')} of new people."
    ]
