"""MLflow, the gates and the output folder.

The champion changes last, when all else is written, so a run that stops earlier leaves it alone.
"""

import shutil
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

import pandas as pd

from fairsieve.config import Config
from fairsieve.environment import workspace
from fairsieve.errors import TrackingError
from fairsieve.io.export import write_csv
from fairsieve.promotion.candidate import Candidate
from fairsieve.promotion.evidence import Evidence
from fairsieve.promotion.gates import check_gates
from fairsieve.report import charts
from fairsieve.report.gates import gate_record
from fairsieve.report.page import render_card
from fairsieve.results import CARD, REPORT, Promotion, Result
from fairsieve.runtime.output import (
    MODEL,
    TESTED_MODEL,
    Listings,
    staged,
    write_for_partners,
    write_result,
)
from fairsieve.runtime.reload import require_same_once_loaded
from fairsieve.tracking.models import save_mlflow_model
from fairsieve.tracking.registry import Version, register
from fairsieve.tracking.reporting import log_learner, log_result
from fairsieve.tracking.runs import TrackedRun
from fairsieve.tracking.store import naming_mlflow
from fairsieve.training.evaluate import Trained
from fairsieve.training.refit import Shipped


@dataclass(frozen=True)
class RunOutput:
    """What a flow hands over to be published. Only a training run has learners and a candidate."""

    result: Result
    learners: Sequence[Trained] = ()
    shipped: Shipped | None = None
    """The refit of the selected learner, which then takes the place of its tested fit."""
    candidate: Candidate | None = None
    listings: Listings = field(default_factory=dict)


def publish(output: RunOutput, run: TrackedRun, folder: Path, config: Config) -> Result:
    result = output.result.model_copy(update={"mlflow_run_id": run.id, "out": str(folder)})
    with workspace() as scratch:
        draft = scratch / "out"
        draft.mkdir()
        if result.status != "unchanged":  # The lists of rows are with the run that did the work.
            write_for_partners(result, output.listings, draft)
        saved = {each.record.name: scratch / each.record.name for each in output.learners}
        saved[result.selected or ""] = draft / MODEL
        for learner in output.learners:
            name = learner.record.name
            fits: dict[Path, Trained | Shipped] = {saved[name]: learner}
            if output.shipped and name == result.selected:
                fits = {saved[name]: output.shipped, draft / TESTED_MODEL: learner}
            for place, fit in fits.items():
                save_mlflow_model(fit.model, place)
                require_same_once_loaded(place, fit.model, fit.evaluated, name)
        if result.stress:
            write_csv(pd.DataFrame(map(dict, result.stress)), draft / "stress.csv")
            charts.stress(result).savefig(draft / "stress.png")

        try:
            with naming_mlflow():
                logged = {
                    each.record.name: log_learner(
                        run, result, each.record, each.groups, saved[each.record.name]
                    )
                    for each in output.learners
                }
                decided, version = result, None
                if (candidate := output.candidate) and config.registered_model:
                    prints = candidate.fingerprints(candidate.model.schema)
                    tested = candidate.model if output.shipped else None
                    version = register(
                        run, config.registered_model, logged[result.chosen.name], prints, tested
                    )
                    decided = _gated(result, candidate, version, config)
                    version.describe(decided, run.links(CARD, REPORT))
                if output.learners:
                    _write_card(decided, draft)
                    run.client.log_model_artifact(logged[result.chosen.name], str(draft / CARD))
                write_result(decided, draft)
                log_result(run, decided, draft)
                _deliver(draft, folder, version if decided.is_accepted else None)
        except TrackingError as error:
            write_result(result.noting(f"The run did not complete. {error}"), draft)
            _deliver(draft, folder, None)
            raise TrackingError(f"{error} The results are in {folder}.") from error
    return decided


def _write_card(result: Result, folder: Path) -> None:
    """Beside the report, and in the model, with which it travels."""
    (folder / CARD).write_text(render_card(result), encoding="utf-8")
    shutil.copy(folder / CARD, folder / MODEL)


def _gated(result: Result, candidate: Candidate, version: Version, config: Config) -> Result:
    version.await_turn()
    champion = version.champion()
    outcomes = check_gates(Evidence.of(result, candidate, champion, config))
    promotion = Promotion(
        model=version.name,
        version=version.number,
        promoted=all(outcome.passed for _, outcome in outcomes),
        previous_champion=champion.number if champion else None,
        gates=[gate_record(name, outcome) for name, outcome in outcomes],
    )
    status = "completed" if promotion.promoted else "gate_failed"
    return result.model_copy(update={"promotion": promotion, "status": status})


def _deliver(draft: Path, folder: Path, champion: Version | None) -> None:
    with staged(folder) as beside:
        shutil.copytree(draft, beside, dirs_exist_ok=True)
        if champion:
            champion.promote()
