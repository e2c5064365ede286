"""Steps 6 and 7: train each learner on the shared pool, evaluate it, and select one."""

from collections.abc import Sequence
from dataclasses import dataclass

import pandas as pd

from fairsieve.arrays import Indices
from fairsieve.config import Config
from fairsieve.data.schema import Schema
from fairsieve.errors import counted, listing
from fairsieve.learners.assessment import Holdout
from fairsieve.learners.catalogue import LearnerName, learn
from fairsieve.learners.crossfit import Fitted
from fairsieve.learners.ensemble import Ensemble
from fairsieve.learners.pool import Labelled
from fairsieve.model import Model
from fairsieve.results import GroupRecord, LearnerRecord, Result
from fairsieve.steps.prepare import Prepared


@dataclass(frozen=True)
class Arena:
    """The fitted pool, and its opinions on each part of the rows."""

    schema: Schema
    training: Labelled
    validation: Holdout
    test: Holdout
    benchmarks: Indices
    """For each group, the member that validation rows chose."""
    notes: list[str]


@dataclass(frozen=True)
class Trained:
    model: Model
    record: LearnerRecord
    groups: pd.DataFrame


def assemble(prepared: Prepared, members: Sequence[Fitted], schema: Schema) -> Arena:
    judged = prepared.training.assemble(members)
    validation, test = (
        Holdout.of(judged.pool, part.features, part.outcomes, prepared.groups)
        for part in (prepared.validation, prepared.test)
    )
    notes = list(prepared.notes)
    rows = test.cells.group_sums()
    if unseen := [str(group) for group, n in zip(prepared.groups, rows, strict=True) if not n]:
        notes.append(f"No test rows fell in {counted(len(unseen), 'group')}: {listing(unseen)}.")
    return Arena(schema, judged, validation, test, validation.best_members(), notes)


def train(name: LearnerName, arena: Arena, config: Config) -> Trained:
    pool = arena.training.pool
    ensemble = Ensemble(pool, learn(name, arena.training, config.slack, config.seed))
    target = pool.target
    chosen = target.decide(ensemble.blend(arena.validation.labelled.opinions))
    scores = ensemble.blend(arena.test.labelled.opinions)
    positive = None if target.positive is None else scores[:, target.positive]
    groups = arena.test.table(target.decide(scores), positive, arena.benchmarks)

    sizeable = groups[groups["rows"] >= min(config.min_group_rows, groups["rows"].max())]
    worst = sizeable.iloc[sizeable["risk"].argmax()]
    record = LearnerRecord(
        name=name,
        risk=groups["risk"].iloc[0],
        worst_group=worst["group"],
        worst_group_risk=worst["risk"],
        max_excess_risk=sizeable["excess_risk"].max(),
        validation_score=arena.validation.selection_score(chosen, arena.benchmarks),
        rules=ensemble.rules(),
    )
    return Trained(Model(arena.schema, ensemble.pruned()), record, groups)


def conclude(result: Result, arena: Arena, learners: Sequence[Trained]) -> Result:
    """Select on validation rows alone. A tie goes to the learner listed first."""
    selected = min(learners, key=lambda learner: learner.record.validation_score)
    groups = [
        GroupRecord.model_validate({"learner": learner.record.name, **row})
        for learner in learners
        for row in learner.groups.to_dict("records")
    ]
    update = {
        "selected": selected.record.name,
        "learners": [learner.record for learner in learners],
        "groups": groups,
        "notes": [*result.notes, *arena.notes],
    }
    return result.model_copy(update=update)
