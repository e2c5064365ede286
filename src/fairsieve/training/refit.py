"""The model that ships: the selected learner's recipe, fitted again on all usable rows.

The recipe is what the tested fit chose: the groups, the members and how they are combined, the size
and pace of the trees, and how far recent rows count for more. Calibration, own parts and cut-offs
are fitted on out-of-fold scores.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from fairsieve.evaluation.predictions import Predictions
from fairsieve.learners.crossfit import FitMembers, refit_pool
from fairsieve.learners.ensemble import Ensemble
from fairsieve.learners.guard import Guard
from fairsieve.learners.pool import OutOfSample
from fairsieve.model import Model
from fairsieve.results import RefitRecord, Result
from fairsieve.screening.admission.agree import Agreement
from fairsieve.screening.trusted import TrustedRows
from fairsieve.table.partitions import RowTable
from fairsieve.table.rows import Part
from fairsieve.training.evaluate import Trained, rows_to_check
from fairsieve.training.prepare import Prepared, with_training_rows
from fairsieve.training.settings import TrainingSettings
from fairsieve.training.train import fit_decision, fit_scores

_LATEST_SHARE = 0.4
"""Where rows have a time, so many of the latest set the cut-offs, since the people change too."""


@dataclass(frozen=True)
class Shipped:
    """The refitted model, with its predictions for the test rows."""

    model: Model
    on_test_rows: Predictions
    """It has learned from these rows, unless they are of a test file."""
    evaluated: Predictions
    """A few of those, which the saved model must reproduce."""
    rows: int
    notes: Sequence[str]


def all_rows(trusted: TrustedRows) -> RowTable:
    """Every row that screening let through, as a training row."""
    return trusted.table.marked(lambda each: each.with_parts(Part.TRAINING))


def prepare_refit(
    prepared: Prepared, trusted: TrustedRows, agreement: Agreement, config: TrainingSettings
) -> Prepared:
    """The same groups, validation rows and test rows, with all usable rows to train on."""
    return with_training_rows(prepared, all_rows(trusted), agreement, config)


def fit_pool_again(
    tested: Prepared, selected: Trained, whole: Prepared, config: TrainingSettings, fit: FitMembers
) -> OutOfSample:
    """Those members that the selected learner uses, on all rows."""
    ensemble, base = selected.model.ensemble, config.pool_base(tested.training.target)
    plans = tested.training.plan(base)
    return refit_pool(ensemble.pool, plans, ensemble.combiner.members, whole.training, fit)


def ship(
    whole: Prepared,
    held_out: OutOfSample,
    selected: Trained,
    bags: Sequence[Ensemble],
    config: TrainingSettings,
) -> Shipped:
    combiner = selected.model.ensemble.combiner
    guard = Guard(config.guard, bags) if bags else None
    model, risks = fit_scores(selected.learner, held_out, whole, config, guard, combiner=combiner)
    rows, setters = whole.training.given, np.arange(len(risks))
    if config.time_column:
        times = np.asarray(rows.times)[setters]
        setters = setters[times >= np.quantile(times, 1 - _LATEST_SHARE, method="lower")]
    scores = np.stack([risks, model.adjusted(risks, held_out.frame)])[:, setters]
    rows = replace(rows[setters], features=whole.protected.iloc[setters])
    fit = fit_decision(model, scores, rows, whole, config)
    model = replace(fit.model, ensemble=model.ensemble.pruned())

    test, features = whole.test, model.inputs(whole.test.features)
    own = model.scores_of(features, test.sources)
    seen = replace(test, features=features)
    predictions = Predictions(test, model.target, own, model.decide(own, features))
    # Its outputs are its own, while only the tested fit can say how well it does on new rows.
    assert selected.model.summary
    summary = replace(
        whole.summary.tested(selected.as_it_stood, test.source_names),
        outputs=whole.summary.tested(predictions, test.source_names).outputs,
        gaps=selected.model.summary.gaps,
        tolerances=selected.model.summary.tolerances,
    )
    checked = replace(predictions, rows=seen)[rows_to_check(test, whole.groups)]
    return Shipped(replace(model, summary=summary), predictions, checked, whole.rows, fit.notes)


def with_refit(result: Result, shipped: Shipped) -> Result:
    model, decision = shipped.model, shipped.model.decision
    record = RefitRecord(rows=shipped.rows, rules=model.rules())
    update = {"refit": record, "threshold": decision.threshold if decision else result.threshold}
    return result.model_copy(update=update | model.uses(result.protected)).noting(*shipped.notes)
