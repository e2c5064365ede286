"""Per-group figures, fairness gaps and hidden strata of any model's predictions in a file."""

from dataclasses import asdict
from pathlib import Path

import numpy as np
import pandas as pd

from fairsieve.arrays import Array, Floats
from fairsieve.config import Config
from fairsieve.data.agreement import agree_on_schema, agree_on_target
from fairsieve.data.dates import expand_dates
from fairsieve.data.spelling import as_text, distinct, find_column, is_number_column, value_key
from fairsieve.data.target import Target
from fairsieve.errors import InputError, counted, listing
from fairsieve.groups.cells import Cells
from fairsieve.groups.declared import declare_groups
from fairsieve.groups.parsing import column_of
from fairsieve.metrics.fairness import both_gaps
from fairsieve.metrics.losses import prediction_losses
from fairsieve.metrics.report import measure_groups, sizeable
from fairsieve.results import (
    GroupRecord,
    LearnerRecord,
    Result,
    StratumRecord,
    versions,
)
from fairsieve.steps.ingest import read_trusted_file
from fairsieve.strata.confirm import find_strata


def audit(config: Config) -> Result:
    if not config.prediction or len(config.sources) > 1:
        raise InputError("audit takes one file, and its column of predictions as --prediction.")
    source = read_trusted_file(config.sources[0], config)
    try:
        result = _audit(source.frame, config.prediction, config)
    except InputError as error:
        raise InputError(f"{Path(source.path).name}: {error}") from None
    record = source.record("trusted", "audited as given")
    return result.model_copy(update={"sources": [record]})


def _audit(table: pd.DataFrame, prediction: str, config: Config) -> Result:
    schema = agree_on_schema([table], config.categorical)
    truth = find_column(column_of(config.target, schema.names), schema.names, "target")
    prediction = find_column(prediction, schema.without(truth).names, "prediction")
    frame = expand_dates(schema.require(table)).dropna(subset=[truth, prediction])
    target = agree_on_target([frame[truth]], config.task, config.positive)
    outcomes = target.encode(frame.pop(truth))
    predicted, scores, notes = _predictions(frame.pop(prediction), target, config.threshold)
    if incomplete := len(table) - len(frame):
        notes.append(f"Set aside {counted(incomplete, 'row')} without a target or a prediction.")

    protected = config.protected and find_column(config.protected, frame.columns, "protected")
    groups = declare_groups(frame, [*filter(None, [protected]), *config.groups], config.depth)
    report = measure_groups(groups, Cells.of(frame, groups), target, outcomes, predicted, scores)
    worst = sizeable(report, config.min_group_rows).nlargest(1, "risk").iloc[0]
    gaps = both_gaps(target, predicted, outcomes, frame[protected]) if protected else {}
    learner = LearnerRecord.model_validate(
        {
            "name": prediction,
            "risk": report["risk"].iloc[0],
            "worst_group": worst["group"],
            "worst_group_risk": worst["risk"],
            "fairness": {criterion: asdict(gap) for criterion, gap in gaps.items()},
        }
    )
    if config.id_column:
        del frame[find_column(config.id_column, frame.columns, "id_column")]
    losses = prediction_losses(target, outcomes, predicted)
    strata = (
        find_strata(frame, losses, max_strata=config.max_strata, random_state=config.seed)
        if frame.shape[1]
        else pd.DataFrame()
    )
    return Result(
        command="audit",
        task=target.task,
        selected=prediction,
        learners=[learner],
        groups=[
            GroupRecord.model_validate(row)
            for row in report.assign(learner=prediction)[report["rows"] > 0].to_dict("records")
        ],
        strata=[StratumRecord.model_validate(row) for row in strata.to_dict("records")],
        notes=notes,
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
