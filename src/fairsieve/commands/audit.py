"""Per-group figures, fairness gaps and hidden strata of any model's predictions in a file."""

from dataclasses import replace

import pandas as pd

from fairsieve.commands.predictions import Predictions, read_predictions, unseen_classes
from fairsieve.config import Config
from fairsieve.config.usage import unused_settings
from fairsieve.errors import InputError, counted, listing
from fairsieve.groups.bands import levels_of
from fairsieve.groups.cells import Cells
from fairsieve.groups.declared import declare_groups, declared_bands
from fairsieve.groups.parsing import column_of, parse_rule
from fairsieve.io.spelling import as_text, find_column
from fairsieve.io.unstructured import structured, unstructured_columns
from fairsieve.learners.decision.policy import Policy
from fairsieve.metrics.fairness import all_gaps, by_level
from fairsieve.metrics.losses import ProperLoss, loss_for, prediction_losses
from fairsieve.metrics.means import GroupMeans
from fairsieve.metrics.report import measure_baseline, measure_groups
from fairsieve.results import (
    Baseline,
    GroupRecord,
    Result,
    StratumRecord,
    versions,
)
from fairsieve.steps.ingest import Source, read_required_file, source_name
from fairsieve.steps.records import (
    about_one_sided_groups,
    about_protected_codes,
    about_rare_outcomes,
    learner_record,
    positive_label,
)
from fairsieve.strata.api import strata_table
from fairsieve.strata.confirm import FALSE_DISCOVERY_RATE, confirming_half
from fairsieve.table.accounting import rows_without_id, unusable_rows
from fairsieve.table.examples import Examples
from fairsieve.table.partitions import RowTable
from fairsieve.table.profiles import Profile
from fairsieve.table.reconcile import reconcile, require_usable
from fairsieve.table.roles import Roles
from fairsieve.table.rows import Rows
from fairsieve.table.target import MAX_CLASSES, Target


def audit(config: Config) -> Result:
    if not config.prediction or len(config.sources) > 1:
        raise InputError("audit takes one file, and its column of predictions as --prediction.")
    file = read_required_file(config.sources[0], config)
    try:
        result = _audit(file.whole(), config.prediction, config)
    except InputError as error:
        raise InputError(f"{file.name}: {error}") from None
    source = Source(file.entry.name or source_name(file.name), [file])
    record = source.record("trusted", "audited as given")
    record = record.model_copy(update={"rows_used": result.groups[0].rows})
    warnings = (f"{file.name}: {warning}." for warning in record.warnings)
    result = result.noting(*warnings, *unused_settings(config, "audit"))
    return result.model_copy(update={"sources": [record]})


def _audited_rows(
    frame: pd.DataFrame, prediction: str, config: Config
) -> tuple[Rows, Roles, str, list[str]]:
    """The rows that can be audited, their roles, the column of predictions, and notes."""
    named = config.roles(column_of(config.target, frame.columns))
    unseen = unseen_classes(frame, named.target_column, prediction, config)
    profile = Profile(frame, {str(unseen.name): unseen} if len(unseen) else {})
    agreed = reconcile({"": [profile]}, named, config.categorical, config.task, config.positive)
    roles, frame = agreed.roles, agreed.schema.require_whole(agreed.tables[""][0])
    require_usable(frame, roles)
    others = agreed.schema.without(
        roles.target_column, *roles.about_rows, *unstructured_columns(frame)
    ).names
    prediction = find_column(prediction, others, "prediction")

    complete = frame.dropna(subset=[roles.target_column, prediction])
    table = RowTable.of_frames({"": complete}, roles, config.seed)
    if not table.count():
        raise InputError(f"no row has both a target and a prediction in {prediction!r}.")
    remarks = [*unusable_rows(table), *rows_without_id(table, roles)]
    notes = [f"{remark[0].upper()}{remark[1:]}." for remark in remarks]
    if len(unseen):
        notes.append(f"No row's outcome is {listing(map(as_text, unseen))}.")
    outcomes = complete[roles.target_column]
    if not config.task and not roles.target.classes and _may_be_classes(outcomes):
        notes.append(
            f"{roles.target_column} was taken for a quantity. If its {outcomes.nunique()} whole "
            "numbers are classes, pass --task classification."
        )
    if incomplete := len(frame) - len(complete):
        notes.append(f"Set aside {counted(incomplete, 'row')} without a target or a prediction.")
    return table.gather(), roles, prediction, notes


def _may_be_classes(outcomes: pd.Series) -> bool:
    return outcomes.nunique() <= MAX_CLASSES and not (outcomes % 1).any()


def _audit(frame: pd.DataFrame, prediction: str, config: Config) -> Result:
    if frame.empty:
        raise InputError("it has no rows. Ask for it again.")
    audited, roles, prediction, notes = _audited_rows(frame, prediction, config)
    rows = Examples.of(audited, roles)
    features, outcomes, sampling = (
        structured(rows.features).drop(columns=prediction),
        rows.outcomes,
        rows.sampling,
    )
    target = roles.target.fitted(outcomes, sampling.weights)
    given = read_predictions(rows.features[prediction], target, rows, Policy.of(config))

    bands = declared_bands(features, roles.declared, sampling.weights)
    notes += about_protected_codes(features, roles, bands)
    groups = declare_groups(features, roles.declared, config.depth, bands=bands)
    means = GroupMeans(Cells.of(features, groups), sampling)
    report = measure_groups(groups, means, target, outcomes, given.labels, given.scores)
    report = report.assign(
        learner=prediction, stratum=False, depth=[len(g.columns) for g in groups]
    )
    gaps = {}
    if roles.protected:
        _, level = levels_of(features[roles.protected], bands)
        gaps = all_gaps(target, given.labels, outcomes, by_level(level, sampling))
    baseline = target.baseline(outcomes, sampling.weights)
    result = Result(
        command="audit",
        task=target.task,
        selected=prediction,
        baseline=Baseline(**measure_baseline(target, outcomes, sampling, baseline)),
        positive=positive_label(target),
        threshold=given.threshold,
        learners=[
            learner_record(
                prediction, report, gaps, config.min_group_rows, threshold=given.threshold
            )
        ],
        groups=[
            GroupRecord.model_validate(row) for row in report[report["rows"] > 0].to_dict("records")
        ],
        strata=_strata(Examples(features, outcomes, sampling), target, given, config),
        notes=given.notes,
        settings=config.model_dump(mode="json"),
        versions=versions(),
    )
    rare = about_rare_outcomes(result) if given.threshold and not Policy.of(config) else []
    return result.noting(*rare, *about_one_sided_groups(result), *notes)


def _strata(
    rows: Examples, target: Target, given: Predictions, config: Config
) -> list[StratumRecord]:
    """With probabilities, where they are miscalibrated, and otherwise where the errors are."""
    if not rows.features.shape[1]:
        return []
    loss, chances = loss_for(target, config.loss), given.probabilities(target)
    if chances is None or not isinstance(loss, ProperLoss):
        errors = prediction_losses(target, rows.outcomes, given.labels)
        found = strata_table(replace(rows, outcomes=errors), config.max_strata)
        return [StratumRecord.model_validate(row) for row in found.to_dict("records")]

    signs = loss.miscalibration(rows.outcomes, chances)
    rate = FALSE_DISCOVERY_RATE / len(signs)
    each = (strata_table(replace(rows, outcomes=sign), config.max_strata, rate) for sign in signs)
    found = pd.concat(each).sort_values("p_value").drop_duplicates("rule")[: config.max_strata]
    if found.empty:
        return []
    rules, half = (
        [parse_rule(text, rows.features) for text in found["rule"]],
        confirming_half(rows.sampling),
    )
    means = GroupMeans(Cells.of(rows.features[half], rules), rows.sampling[half])
    table = measure_groups(
        rules, means, target, rows.outcomes[half], given.labels[half], chances[half]
    )
    table = table.assign(
        rule=table["group"], rows=found["rows"].to_numpy(), p_value=found["p_value"].to_numpy()
    )
    shown = [
        "rule",
        "rows",
        "risk",
        "low",
        "high",
        "p_value",
        "calibration_ratio",
        "calibration_slope",
    ]
    ranked = table.sort_values("mendable_loss_low", ascending=False)[shown]
    return [StratumRecord.model_validate(row) for row in ranked.to_dict("records")]
