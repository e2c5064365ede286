"""Select a learner, and complete the record."""

from collections.abc import Sequence

import numpy as np

from fairsieve.arrays import Floats
from fairsieve.errors import counted, listing
from fairsieve.groups.cells import Cells
from fairsieve.io.spelling import distinct
from fairsieve.metrics.intervals import CONFIDENCE, mean_interval
from fairsieve.metrics.means import GroupMeans
from fairsieve.report.wording import percent, risk_name
from fairsieve.results import GroupRecord, Result, SourceRisk
from fairsieve.steps.prepare import Prepared
from fairsieve.steps.strata import stratum_records
from fairsieve.steps.train import ScoredPool, Trained


def select(result: Result, scored: ScoredPool, learners: Sequence[Trained]) -> Result:
    """On validation rows alone. A tie goes to the learner listed first."""
    selected = min(learners, key=lambda learner: learner.record.validation_score or 0)
    prepared, test = scored.prepared, scored.test
    groups = [
        GroupRecord.model_validate({"learner": learner.record.name, **row})
        for learner in learners
        for row in learner.groups.to_dict("records")
    ]
    notes = [*prepared.notes, *_about_returning_people(result, prepared, selected.test_losses)]
    if unseen := [str(g) for g, rows in zip(test.groups, test.means.rows, strict=True) if not rows]:
        notes.append(f"No test rows fell in {counted(len(unseen), 'group')}: {listing(unseen, 3)}.")
    before = test.table(test.held_out.predictions.own_scores(0), scored.benchmarks)
    is_stratum = selected.groups["stratum"]
    update = {
        "selected": selected.record.name,
        "split": prepared.split,
        "learners": [learner.record for learner in learners],
        "groups": groups,
        "by_source": _by_source(prepared, selected.test_losses),
        "strata": stratum_records(before[is_stratum], selected.groups[is_stratum]),
    }
    return result.model_copy(update=update).noting(*notes)


def _by_source(prepared: Prepared, losses: Floats) -> list[SourceRisk]:
    """With intervals that hold for all sources at once."""
    codes, names = distinct(prepared.test_sources)
    means = GroupMeans(Cells.of_levels(codes, len(names)), prepared.test.sampling)
    risk, is_rate = means.estimate(losses), bool(prepared.training.target.classes)
    lows, highs = mean_interval(*risk, (1 - CONFIDENCE) / len(names), is_rate)
    figures = zip(names, means.rows, risk.mean, lows, highs, strict=True)
    return [
        SourceRisk(source=name, rows=int(rows), risk=mean, low=low, high=high)
        for name, rows, mean, low, high in sorted(figures)
    ]


def _about_returning_people(result: Result, prepared: Prepared, losses: Floats) -> list[str]:
    """Leaving out their earlier rows would choose the training rows by what happened later."""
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
