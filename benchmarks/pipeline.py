"""A run's stages one after the other, with no server, for benchmarks that need many runs."""

from dataclasses import dataclass
from functools import partial
from types import SimpleNamespace

from fairsieve.config import Config, load_config
from fairsieve.learners.crossfit import fit_in_turn, fit_pool
from fairsieve.learners.pool import OutOfSample
from fairsieve.learners.stack.all_rows import boost_here
from fairsieve.promotion.candidate import Candidate
from fairsieve.promotion.evidence import Evidence
from fairsieve.promotion.settings import Gates
from fairsieve.results import Result
from fairsieve.runtime.screening import screen_admitted, validated
from fairsieve.runtime.select import select_learner
from fairsieve.screening.admission.agree import Agreement, read_and_agree
from fairsieve.screening.outvote import vote_on_rows
from fairsieve.screening.trusted import TrustedRows
from fairsieve.table.partitions import RowTable
from fairsieve.table.roles import Roles
from fairsieve.table.storage.cache import Cache
from fairsieve.threads import one_native_thread
from fairsieve.training.all_rows import has_more_to_learn, learn_from_all_rows
from fairsieve.training.alternatives import can_search, with_alternatives
from fairsieve.training.bags import learn_bag
from fairsieve.training.drift import study_history
from fairsieve.training.evaluate import Trained, train_and_evaluate
from fairsieve.training.prepare import Prepared, prepare
from fairsieve.training.refit import (
    Shipped,
    all_rows,
    fit_pool_again,
    prepare_refit,
    ship,
    with_refit,
)
from fairsieve.training.sites import SiteTrials
from fairsieve.training.split import Split, split_rows
from fairsieve.training.strata import find_strata, with_strata
from fairsieve.training.train import ScoredPool, score_pool


@dataclass(frozen=True)
class Run:
    result: Result
    selected: Trained
    candidate: Candidate
    config: Config

    def evidence(self, champion: "Run", **gates: object) -> Evidence:
        """What the gates judge if the other run's model is the champion."""
        model = champion.selected.model
        registered = SimpleNamespace(
            number=1,
            tested_model=lambda: model,
            fingerprints=lambda: champion.candidate.fingerprints(model.schema),
            record=lambda: champion.result,
        )
        settings = self.config.model_copy(update={"gates": Gates(**gates)})
        return Evidence.of(self.result, self.candidate, registered, settings)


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
            admitted, agreement = validated(read_and_agree(config, Cache()), config, Cache())
            trusted = screen_admitted(admitted, agreement, config)
            trusted = vote_on_rows(trusted, agreement.roles, config)
            split = split_rows(trusted, agreement, config)
            history = study_history(trusted, agreement, config)
            prepared = prepare(split, trusted, history, agreement, config)
            base = config.pool_base(prepared.training.target)
            held_out = fit_pool(prepared.training, base)
            prepared = with_strata(prepared, find_strata(held_out, config))
            held_out = fit_pool(prepared.training, base, earlier=held_out)
            held_out = _with_every_row(split.training, agreement.roles, prepared, held_out)
            bags = [learn_bag(each, split.table, agreement.roles, config) for each in prepared.bags]
            return cls(
                settings, agreement, trusted, split, score_pool(prepared, held_out, config, bags)
            )

    def run(self, trials: SiteTrials | None = None, **more: object) -> Run:
        """Train the learners and select one. It is refitted only if `refit` is among the
        settings."""
        config = load_config(None, self.settings | more)
        with one_native_thread():
            learners = [train_and_evaluate(name, self.scored, config) for name in config.learners]
        screened = self.trusted.result.model_copy(
            update={"settings": config.model_dump(mode="json")}
        )
        result = select_learner(screened, self.scored, learners, trials, config)
        if can_search(self.scored.prepared, config):
            with one_native_thread():
                result = with_alternatives(result, self.scored, learners, config)
        selected = next(each for each in learners if each.record.name == result.selected)
        shipped = self._refitted(selected, config) if (self.settings | more).get("refit") else None
        result = with_refit(result, shipped) if shipped else result
        parts = self.scored.prepared.groups, self.split, self.trusted, self.agreement
        return Run(result, selected, Candidate.of(selected, shipped, *parts), config)

    def _refitted(self, selected: Trained, config: Config) -> Shipped:
        table, roles, tested = all_rows(self.trusted), self.agreement.roles, self.scored.prepared
        with one_native_thread():
            whole = prepare_refit(tested, self.trusted, self.agreement, config)
            held_out = fit_pool_again(tested, selected, whole, config, fit_in_turn)
            held_out = _with_every_row(table, roles, whole, held_out)
            bags = [learn_bag(each, table, roles, config) for each in whole.bags]
            return ship(whole, held_out, selected, bags, config)


def _with_every_row(
    table: RowTable, roles: Roles, prepared: Prepared, held_out: OutOfSample
) -> OutOfSample:
    if not has_more_to_learn(prepared, held_out.pool):
        return held_out
    return learn_from_all_rows(table, roles, prepared, held_out, partial(boost_here, threads=1))
