"""Per-group figures, fairness gaps and hidden strata of any model's predictions in a file."""

from dataclasses import replace

import numpy as np
import pandas as pd

from fairsieve.audit.predictions import (
    are_scores,
    read_predictions,
    target_without_outcomes,
    unseen_classes,
)
from fairsieve.errors import InputError, capitalised, counted, listing, withholding
from fairsieve.evaluation.evaluate import evaluate
from fairsieve.evaluation.losses import ProperLoss, loss_for, prediction_losses
from fairsieve.evaluation.predictions import Predictions, Scopes
from fairsieve.evaluation.records import about_protected_codes, positive_label, result_of
from fairsieve.evaluation.strata.api import strata_table
from fairsieve.evaluation.strata.confirm import FALSE_DISCOVERY_RATE, confirming_half
from fairsieve.groups.declared import declare_groups, declared_bands, named_values
from fairsieve.groups.parsing import column_of, parse_rule
from fairsieve.io.spelling import as_text, find_column, is_number_column
from fairsieve.io.unstructured import structured, unstructured_columns
from fairsieve.learners.decision.policy import Policy
from fairsieve.learners.settings import LearningSettings
from fairsieve.results import Result, StratumRecord
from fairsieve.table.accounting import rows_without_id, unusable_rows
from fairsieve.table.disclosure import Disclosure, about_person
from fairsieve.table.examples import Examples
from fairsieve.table.partitions import RowTable
from fairsieve.table.profiles import Profile
from fairsieve.table.reconcile import reconcile, require_usable
from fairsieve.table.rows import Rows
from fairsieve.table.sentinel_rows import about_sentinels, without_sentinels
from fairsieve.table.target import MAX_CLASSES, SELECTED, Target

_STRATUM_FIGURES = ["rule", "rows", "risk", "low", "high", "p_value"]
_STRATUM_FIGURES += ["calibration_ratio", "calibration_slope"]


def _audited_rows(
    frame: pd.DataFrame, prediction: str, config: LearningSettings
) -> tuple[Rows, Disclosure, str, list[str]]:
    """The rows that can be audited, what may be shown of them, the column of predictions, and
    notes. Without outcomes, the predictions are read in the target's role."""
    prediction = find_column(prediction, frame.columns, "prediction")
    target_column = column_of(config.target, frame.columns) if config.target else prediction
    named = config.roles(target_column, frame.columns)
    task, positive = config.task, config.positive
    if not config.target and are_scores(frame[prediction], config):
        task, positive = "regression", None
    elif not config.target and is_number_column(values := frame[prediction]):
        task = task or ("regression" if values.nunique() > 2 else None)
    unseen = unseen_classes(frame, named.target_column, prediction, config)
    profile = Profile(frame, {str(unseen.name): unseen} if len(unseen) else {})
    agreed = reconcile({"": [profile]}, named, config.categorical, task, positive)
    roles, frame = agreed.roles, agreed.schema.require_whole(agreed.tables[""][0])
    require_usable(frame, roles)
    if config.target:
        taken = roles.target_column, *roles.about_rows, *unstructured_columns(frame)
        others = agreed.schema.without(*taken).names
        prediction = find_column(prediction, others, "prediction")

    complete = frame.dropna(subset=[roles.target_column, prediction])
    table = RowTable.of_frames({"": complete}, roles, config.seed)
    if not table.count():
        raise InputError(f"no row has both a target and a prediction in {prediction!r}.")
    if config.target and not config.keep_extremes:
        table = without_sentinels(table, roles)
    remarks = unusable_rows(table) + about_sentinels(table, roles) + rows_without_id(table, roles)
    notes = [f"{capitalised(remark)}." for remark in remarks]
    wanted = named_values(table, roles, config.keep)
    disclosure = Disclosure.of(table, roles, wanted, table.count(), prediction)
    if len(unseen) and config.target:
        labels = listing(map(as_text, unseen))
        notes.append(f"No row's outcome is {withholding(labels, disclosure.rare_classes)}.")
    outcomes = complete[roles.target_column]
    is_guessed = not task and not roles.target.classes
    if is_guessed and outcomes.nunique() <= MAX_CLASSES and not (outcomes % 1).any():
        notes.append(
            f"{roles.target_column} was taken for a quantity. If its {outcomes.nunique()} whole "
            "numbers are classes, pass --task classification."
        )
    if incomplete := len(frame) - len(complete):
        notes.append(f"Set aside {counted(incomplete, 'row')} without a target or a prediction.")
    rows = disclosure.applied_to(table).gather()
    return rows, disclosure, prediction, [*notes, *disclosure.notes]


def audit_frame(frame: pd.DataFrame, prediction: str, config: LearningSettings) -> Result:
    """The figures, gaps and hidden strata of the column `prediction`."""
    if frame.empty:
        raise InputError("it has no rows. Ask for it again.")
    audited, disclosure, prediction, notes = _audited_rows(frame, prediction, config)
    if person := disclosure.person:
        config = config.model_copy(update={"id_column": person})
        return audit_frame(frame, prediction, config).noting(about_person(person))
    roles = disclosure.roles
    rows = Examples.of(audited, roles)
    features = structured(rows.features).drop(columns=prediction, errors="ignore")
    rows = replace(rows, features=features)
    target, policy = roles.target.fitted(rows.outcomes, rows.sampling.weights), Policy.of(config)
    if not config.target:
        target = target_without_outcomes(audited.frame[prediction], target, config)
        notes += _about_missing_outcomes(prediction, target)
    target = target.favouring(config.favourable)
    values = (roles.features(audited.frame) if config.target else audited.frame)[prediction]
    predictions, threshold, about_reading = read_predictions(values, target, rows, policy)
    target = disclosure.with_classes_numbered(target)

    bands = declared_bands(features, roles.declared, rows.sampling.weights)
    notes += about_protected_codes(features, roles, bands)
    groups = declare_groups(features, roles.declared, config.depth, bands=bands)
    has_outcome = np.full(len(rows), bool(config.target))
    predictions = replace(predictions, target=target, has_outcome=has_outcome)
    result = result_of(
        predictions, prediction, groups, roles.protected, bands, threshold, config.min_group_rows
    )
    update = {
        "command": "audit",
        "strata": _strata(predictions, config) if config.target else [],
        "settings": config.model_dump(mode="json"),
    }
    result = result.model_copy(update=update)
    return result.noting(*about_reading, *notes)


def _about_missing_outcomes(prediction: str, target: Target) -> list[str]:
    notes = ["Without --target, no error or calibration can be measured."]
    if not target.classes:
        notes.append(
            f"{prediction} selects nobody by itself. Give --threshold or --capacity for selection "
            "rates, or --task classification if it holds classes."
        )
    elif (label := positive_label(target)) not in (None, SELECTED):
        notes.append(f"Selected means {prediction} = {label}. --positive names another value.")
    return notes


def _strata(predictions: Predictions, config: LearningSettings) -> list[StratumRecord]:
    """Undeclared slices in which probabilities are miscalibrated or, failing probabilities and a
    loss that judges them, in which the errors are many."""
    rows, target, scores = predictions.rows, predictions.target, predictions.scores
    if not rows.features.shape[1]:
        return []
    loss = loss_for(target, config.loss)
    if scores is None or scores.min() < 0 or scores.max() > 1 or not isinstance(loss, ProperLoss):
        errors = prediction_losses(target, rows.outcomes, predictions.decisions)
        found = strata_table(replace(rows, outcomes=errors), config.max_strata)
        return [StratumRecord.model_validate(row) for row in found.to_dict("records")]

    chances = np.column_stack([1 - scores, scores] if target.positive else [scores, 1 - scores])
    signs = loss.signs(rows.outcomes, chances)
    rate = FALSE_DISCOVERY_RATE / len(signs)
    each = (strata_table(replace(rows, outcomes=sign), config.max_strata, rate) for sign in signs)
    found = pd.concat(each).sort_values("p_value").drop_duplicates("rule")[: config.max_strata]
    if found.empty:
        return []
    rules = [parse_rule(text, rows.features) for text in found["rule"]]
    unsearched = predictions[confirming_half(rows.sampling)]
    table = evaluate(unsearched, Scopes.of_groups(unsearched.rows, rules)).assign(
        rule=list(map(str, rules)),
        rows=found["rows"].to_numpy(),
        p_value=found["p_value"].to_numpy(),
    )
    ranked = table.sort_values("mendable_loss_low", ascending=False)[_STRATUM_FIGURES]
    return [StratumRecord.model_validate(row) for row in ranked.to_dict("records")]
