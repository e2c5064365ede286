"""Per-group figures, fairness gaps and hidden strata of any model's predictions in a file."""

from dataclasses import asdict

import numpy as np
import pandas as pd

from fairsieve.arrays import Array, Floats
from fairsieve.config import Config
from fairsieve.errors import InputError, counted, listing
from fairsieve.groups.bands import levels_of
from fairsieve.groups.cells import Cells
from fairsieve.groups.declared import declare_groups, declared_bands
from fairsieve.groups.parsing import column_of
from fairsieve.io.spelling import as_text, distinct, find_column, is_number_column, value_key
from fairsieve.metrics.fairness import both_gaps, by_level
from fairsieve.metrics.losses import prediction_losses
from fairsieve.metrics.means import GroupMeans
from fairsieve.metrics.report import measure_groups, sizeable
from fairsieve.results import (
    GroupRecord,
    LearnerRecord,
    Result,
    StratumRecord,
    versions,
)
from fairsieve.steps.ingest import Source, read_required_file, source_name
from fairsieve.strata.api import strata_table
from fairsieve.table.accounting import rows_without_id, unusable_rows
from fairsieve.table.examples import Examples
from fairsieve.table.reconcile import reconcile, require_usable
from fairsieve.table.roles import Roles
from fairsieve.table.rows import Rows, RowTable
from fairsieve.table.target import Target


def audit(config: Config) -> Result:
    if not config.prediction or len(config.sources) > 1:
        raise InputError("audit takes one file, and its column of predictions as --prediction.")
    file = read_required_file(config.sources[0], config)
    try:
        result = _audit(file.frame, config.prediction, config)
    except InputError as error:
        raise InputError(f"{file.name}: {error}") from None
    source = Source(file.entry.name or source_name(file.name), [file])
    record = source.record("trusted", "audited as given")
    record = record.model_copy(update={"rows_used": result.groups[0].rows})
    return result.model_copy(update={"sources": [record]})


def _audited_rows(
    frame: pd.DataFrame, prediction: str, config: Config
) -> tuple[Rows, Roles, str, list[str]]:
    """The rows that can be audited, their roles, the column of predictions, and notes."""
    named = config.roles(column_of(config.target, frame.columns))
    agreed = reconcile({"": [frame]}, named, config.categorical, config.task, config.positive)
    roles, frame = agreed.roles, agreed.schema.require_whole(agreed.tables[""][0])
    require_usable(frame, roles)
    others = agreed.schema.without(roles.target_column, *roles.about_rows).names
    prediction = find_column(prediction, others, "prediction")

    complete = frame.dropna(subset=[roles.target_column, prediction])
    table = RowTable.of_frames({"": complete}, roles, config.seed)
    if not table.count():
        raise InputError(f"no row has both a target and a prediction in {prediction!r}.")
    remarks = [*unusable_rows(table), *rows_without_id(table, roles)]
    notes = [f"{remark[0].upper()}{remark[1:]}." for remark in remarks]
    if incomplete := len(frame) - len(complete):
        notes.append(f"Set aside {counted(incomplete, 'row')} without a target or a prediction.")
    if config.split:
        notes.append("split was not used: an audit measures every row.")
    return table.gather(), roles, prediction, notes


def _audit(frame: pd.DataFrame, prediction: str, config: Config) -> Result:
    if frame.empty:
        raise InputError("it has no rows. Ask for it again.")
    audited, roles, prediction, notes = _audited_rows(frame, prediction, config)
    rows = Examples.of(audited, roles)
    features, outcomes, sampling = (
        rows.features.drop(columns=prediction),
        rows.outcomes,
        rows.sampling,
    )
    target = roles.target.fitted(outcomes, sampling.weights)
    predicted, scores, reading = _predictions(rows.features[prediction], target, config.threshold)

    bands = declared_bands(features, roles.declared, sampling.weights)
    groups = declare_groups(features, roles.declared, config.depth, bands=bands)
    means = GroupMeans(Cells.of(features, groups), sampling)
    report = measure_groups(groups, means, target, outcomes, predicted, scores)
    report = report.assign(learner=prediction, depth=[len(group.columns) for group in groups])
    worst, gaps = sizeable(report, config.min_group_rows).nlargest(1, "risk").iloc[0], {}
    if roles.protected:
        _, level = levels_of(features[roles.protected], bands)
        gaps = both_gaps(target, predicted, outcomes, by_level(level, sampling))
    learner = LearnerRecord.model_validate(
        {
            "name": prediction,
            "risk": report["risk"].iloc[0],
            "worst_group": worst["group"],
            "worst_group_risk": worst["risk"],
            "fairness": {criterion: asdict(gap) for criterion, gap in gaps.items()},
        }
    )
    losses = Examples(features, prediction_losses(target, outcomes, predicted), sampling)
    strata = strata_table(losses, config.max_strata) if features.shape[1] else pd.DataFrame()
    return Result(
        command="audit",
        task=target.task,
        selected=prediction,
        learners=[learner],
        groups=[
            GroupRecord.model_validate(row) for row in report[report["rows"] > 0].to_dict("records")
        ],
        strata=[StratumRecord.model_validate(row) for row in strata.to_dict("records")],
        notes=[*reading, *notes],
        settings=config.model_dump(mode="json"),
        versions=versions(),
    )


def _predictions(
    values: pd.Series, target: Target, threshold: float | None
) -> tuple[Array, Floats | None, list[str]]:
    """Encoded predictions, the probabilities if the column holds them, and how it was read."""
    name, (codes, found) = values.name, distinct(values)
    if not target.classes:
        if not is_number_column(values) or threshold is not None:
            raise InputError(f"for a quantity, {name!r} must hold numbers, with no threshold.")
        return values.to_numpy(float), None, []
    place = {value_key(label): code for code, label in enumerate(target.classes)}
    if threshold is None and all(value_key(value) in place for value in found):
        return np.array([place[value_key(value)] for value in found])[codes], None, []

    are_scores = is_number_column(values) and len(target.classes) == 2
    are_chances = are_scores and values.between(0, 1).all()
    if not are_chances and (threshold is None or not are_scores):
        raise InputError(
            f"{name!r} has {listing(map(as_text, sorted(found)), 4)}, where the target has "
            f"{listing(map(as_text, target.classes))}. If these are scores for two classes, give "
            "the lowest positive one as --threshold; otherwise map them with `values`."
        )
    cut, positive = 0.5 if threshold is None else threshold, target.positive or 0
    note = f"{name} of {as_text(cut)} or more means {as_text(target.classes[positive])}."
    scores = values.to_numpy(float) if are_chances and len(found) > 2 else None
    return np.where(values >= cut, positive, 1 - positive), scores, [note]
