"""The stage that selects a learner, and gives the run's record its notes."""

from collections.abc import Sequence

from fairsieve.report.training_notes import training_notes
from fairsieve.results import Result
from fairsieve.training.evaluate import Trained, selected_among
from fairsieve.training.select import select
from fairsieve.training.settings import TrainingSettings
from fairsieve.training.sites import SiteTrials
from fairsieve.training.train import ScoredPool


def select_learner(
    result: Result,
    scored: ScoredPool,
    learners: Sequence[Trained],
    trials: SiteTrials | None,
    config: TrainingSettings,
) -> Result:
    result = select(result, scored, learners, trials)
    selected = selected_among(learners, result)
    return result.noting(*training_notes(result, scored, selected, config))
