"""A run's stages one after the other, with no server, for benchmarks that need many runs."""

from dataclasses import dataclass

from fairsieve.config import Config, load_config
from fairsieve.learners.crossfit import fit_pool
from fairsieve.learners.guard import fit_bag
from fairsieve.results import Result
from fairsieve.steps.admit import admit
from fairsieve.steps.agree import Agreement, read_and_agree
from fairsieve.steps.comparison import Candidate
from fairsieve.steps.evaluate import Trained, train_and_evaluate
from fairsieve.steps.prepare import prepare
from fairsieve.steps.screen import TrustedRows, screen_admitted
from fairsieve.steps.select import select
from fairsieve.steps.split import Split, split_rows
from fairsieve.steps.strata import add_strata
from fairsieve.steps.train import ScoredPool, score_pool
from fairsieve.threads import one_native_thread


@dataclass(frozen=True)
class Run:
    result: Result
    selected: Trained
    candidate: Candidate
    config: Config


@dataclass(frozen=True)
class FittedPool:
    """Everything before the learners. Decision rules and fairness do not affect it."""

    settings: dict
    agreement: Agreement
    trusted: TrustedRows
    split: Split
    scored: ScoredPool

    @classmethod
    def of(cls, **settings: object) -> "FittedPool":
        config = load_config(None, settings)
        with one_native_thread():
            agreed = read_and_agree(config)
            agreement = agreed.agreement
            admitted = [admit(each, agreement, config) for each in agreed.sources]
            trusted = screen_admitted(admitted, agreement, config)
            split = split_rows(trusted, agreement, config)
            rows = prepare(split, trusted, agreement, config)
            pool = fit_pool(rows.training, config.base)
            rows = add_strata(rows, pool, config)
            pool = fit_pool(rows.training, config.base, earlier=pool)
            return cls(
                settings,
                agreement,
                trusted,
                split,
                score_pool(rows, pool, config, list(map(fit_bag, rows.bags))),
            )

    def run(self, **more: object) -> Run:
        config = load_config(None, self.settings | more)
        with one_native_thread():
            learners = [train_and_evaluate(name, self.scored, config) for name in config.learners]
        result = select(self.trusted.result, self.scored, learners, config)
        selected = next(each for each in learners if each.record.name == result.selected)
        parts = self.scored.prepared.groups, self.split, self.trusted, self.agreement
        return Run(result, selected, Candidate.of(selected.model, *parts), config)
