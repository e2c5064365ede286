"""One round of attack and defence: manipulate some sources, filter, train, and measure."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from fairsieve.arrays import Array
from fairsieve.checks.findings import Finding
from fairsieve.evaluation.evaluate import RISK, evaluate
from fairsieve.evaluation.fairness import fairness_gaps
from fairsieve.evaluation.predictions import Predictions, Scopes
from fairsieve.groups.bands import fit_bands
from fairsieve.screening.salvage import trimmed
from fairsieve.screening.screen import reference_table, screen
from fairsieve.screening.verdicts import REFERENCE, Filter, FilterResult
from fairsieve.stress.attacks import Attack, simulate_attack
from fairsieve.stress.targeted import Plan
from fairsieve.table.blocks import CountedTexts
from fairsieve.table.examples import Examples
from fairsieve.table.frames import stack
from fairsieve.table.partitions import RowTable
from fairsieve.table.roles import Roles


class Trimmed(NamedTuple):
    """A source that is used without the cells and rows of its findings."""

    factor: float
    findings: tuple[Finding, ...]


Kept = Mapping[str, float | Trimmed]
"""The sources that train. One that is used whole has just the factor on its weights."""


def kept_by(result: FilterResult) -> Kept:
    return {
        name: Trimmed(each.factor, tuple(each.findings)) if each.trimmed else each.factor
        for name, each in result.verdicts.items()
        if each.is_used
    }


@dataclass(frozen=True)
class TrialResult:
    accuracy: float
    fairness: float
    bad_admitted: int
    honest_rejected: int


@dataclass(frozen=True)
class Trial:
    clean: Mapping[str, pd.DataFrame]
    holdout: pd.DataFrame
    roles: Roles
    attack: Attack | Plan
    bad: int
    seed: int
    reference: pd.DataFrame | None = None
    max_discrepancy: float | None = None
    """For that filter, in place of a calibrated threshold that the clean sources fail."""
    texts: CountedTexts = field(default_factory=CountedTexts)
    """Those of all these rows. No attack changes a text, so the trials share them."""

    @cached_property
    def victims(self) -> list[str]:
        chosen = np.random.default_rng(self.seed).permutation(sorted(self.clean))[: self.bad]
        return [str(name) for name in chosen]

    @cached_property
    def sources(self) -> dict[str, pd.DataFrame]:
        """An attack alters features and labels. Each row's ID, time and weight stay in place."""
        about, random = self.roles.about_rows, np.random.default_rng([self.seed, 1])
        pooled = stack(list(self.clean.values()))
        columns = self.roles.target_column, self.roles.first_protected

        def attacked(rows: pd.DataFrame) -> pd.DataFrame:
            own = rows.drop(columns=about).reset_index(drop=True)
            if isinstance(self.attack, str):
                changed = simulate_attack(
                    own, self.attack, *columns, pooled=pooled, random_state=random
                )
            else:
                changed = self.attack.poisoned(own, random)
            return changed.join(rows[about].reset_index(drop=True))

        return dict(self.clean) | {name: attacked(self.clean[name]) for name in self.victims}

    @cached_property
    def _table(self) -> RowTable:
        reference = {} if self.reference is None else {REFERENCE: self.reference}
        return RowTable.of_frames(self.sources | reference, self.roles, self.seed)

    def screened(self, defence: Filter) -> FilterResult:
        reference = reference_table(self._table.of_sources([REFERENCE]))
        return screen(self._table.of_sources(self.sources), self.roles, defence, reference).result

    def kept(self, defence: Filter | None) -> Kept:
        """The sources that a filter keeps. With no filter given, those that an oracle keeps."""
        if defence is None:
            return {name: 1.0 for name in self.sources if name not in self.victims}
        return kept_by(self.screened(defence))

    def mistakes(self, kept: Kept) -> tuple[int, int]:
        """The bad sources that were kept whole, and the honest ones that were not kept at all."""
        manipulated = set() if self.attack == "ID" else set(self.victims)
        whole = {name for name, each in kept.items() if not isinstance(each, Trimmed)}
        return len(manipulated & whole), len(set(self.clean) - manipulated - set(kept))

    def examples(self, kept: Kept) -> Examples:
        uses = {
            n: each if isinstance(each, Trimmed) else Trimmed(each, ()) for n, each in kept.items()
        }
        findings = {name: each.findings for name, each in uses.items() if each.findings}
        table = trimmed(self._table.of_sources(kept), self.roles, findings)
        table = table.marked(lambda each: replace(each, factor=uses[each.source].factor))
        return Examples.to_learn_from(table.gather(), self.roles).condensed()

    def result(self, kept: Kept, learner: Callable[[], Any]) -> TrialResult:
        """Undefined accuracy and fairness where the filter kept nothing to learn from."""
        mistakes, rows = self.mistakes(kept), self.examples(kept) if kept else None
        if rows is None or len(np.unique(rows.outcomes)) < 2:
            return TrialResult(np.nan, np.nan, *mistakes)
        ids = rows.sampling.people if self.roles.id_column else None
        model = learner().fit(rows.features, rows.outcomes, rows.sampling.weights, ids)
        return TrialResult(*self.score(model.predict(self._holdout.features)), *mistakes)

    @cached_property
    def _holdout(self) -> Examples:
        table = RowTable.of_frames({"holdout": self.holdout}, self.roles, self.seed)
        return Examples.of(table.gather(), self.roles)

    def score(self, predicted: Array) -> tuple[float, float]:
        """Accuracy, and one minus the parity gap, on the clean holdout."""
        target, protected, rows = self.roles.target, self.roles.first_protected, self._holdout
        predictions = Predictions(rows, target, None, predicted)
        risks = evaluate(predictions, Scopes.of_everyone(rows.sampling), [RISK])["risk"]
        accuracy = 1 - float(risks[0])
        if not protected or target.positive is None:
            return accuracy, np.nan
        learned_from = stack([self.roles.features(own[[protected]]) for own in self.clean.values()])
        bands = fit_bands(learned_from, [protected])
        parity = fairness_gaps(predictions, [protected], bands)[protected]["demographic_parity"]
        return accuracy, 1 - parity.gap
