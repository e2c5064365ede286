"""Step 8: the output folder, and then MLflow, so that results survive a tracking server's fall."""

import tempfile
from collections.abc import Sequence
from pathlib import Path

import pandas as pd

from fairsieve.config import Config
from fairsieve.report import charts
from fairsieve.report.tables import write_csv
from fairsieve.results import Result
from fairsieve.steps.output import MODEL, staged, write_result
from fairsieve.steps.train import Trained
from fairsieve.tracking.models import save_model
from fairsieve.tracking.runs import TrackedRun


def publish(
    result: Result,
    learners: Sequence[Trained],
    run: TrackedRun,
    folder: Path,
    config: Config,
) -> Result:
    result = result.model_copy(update={"mlflow_run_id": run.id, "out": str(folder)})
    reading = config.read.model_dump(mode="json", exclude_defaults=True)
    with staged(folder) as draft:
        for learner in learners:
            if learner.record.name == result.selected:
                save_model(learner.model, reading, draft / MODEL)
        if result.stress:
            write_csv(pd.DataFrame(map(dict, result.stress)), draft / "stress.csv")
            charts.stress(result).savefig(draft / "stress.png")
        write_result(result, draft)

    for learner in learners:
        with tempfile.TemporaryDirectory(prefix="fairsieve-") as scratch:
            saved = folder / MODEL
            if learner.record.name != result.selected:
                saved = Path(scratch) / MODEL
                save_model(learner.model, reading, saved)
            run.log_learner(result, learner.record, learner.groups, saved)
    run.log_result(result, folder)
    return result
