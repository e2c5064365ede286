"""One round of attack and defence: manipulate some sources, filter, train, and measure."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from fairsieve.arrays import Array
from fairsieve.data.frames import stack
from fairsieve.groups.declared import partition
from fairsieve.metrics.fairness import measure_gap
from fairsieve.metrics.losses import prediction_losses
from fairsieve.sources.attacks import Attack, simulate_attack
from fairsieve.sources.evidence import Roles
from fairsieve.sources.ruling import rule_on
from fairsieve.sources.verdicts import REFERENCE, Filter


@dataclass(frozen=True)
class Outcome:
    accuracy: float
    fairness: float
    bad_admitted: int
    honest_rejected: int


@dataclass(frozen=True)
class Trial:
    clean: Mapping[str, pd.DataFrame]
    holdout: pd.DataFrame
    roles: Roles
    attack: Attack
    bad: int
    seed: int
    reference: pd.DataFrame | None = None

    @cached_property
    def victims(self) -> list[str]:
        chosen = np.random.default_rng(self.seed).permutation(sorted(self.clean))[: self.bad]
        return [str(name) for name in chosen]

    @cached_property
    def sources(self) -> dict[str, pd.DataFrame]:
        pooled, random = stack(list(self.clean.values())), np.random.default_rng([self.seed, 1])
        columns = self.roles.target_column, self.roles.protected
        return dict(self.clean) | {
            name: simulate_attack(
                self.clean[name], self.attack, *columns, pooled=pooled, random_state=random
            )
            for name in self.victims
        }

    def row_weights(self, defence: Filter | None) -> dict[str, float]:
        """The sources that a filter keeps. With no filter given, those that an oracle keeps."""
        if defence is None:
            return {name: 1.0 for name in self.sources if name not in self.victims}
        ruling = rule_on(self.sources, self.roles, defence, self.reference)
        return {
            name: each.row_weight
            for name, each in ruling.verdicts.items()
            if each.trusted and each.row_weight
        }

    def outcome(self, kept: Mapping[str, float], learner: Callable[[], Any]) -> Outcome:
        """Undefined accuracy and fairness where the filter kept nothing to learn from."""
        manipulated = set() if self.attack == "ID" else set(self.victims)
        mistakes = len(manipulated & set(kept)), len(set(self.clean) - manipulated - set(kept))
        frames = [self.reference if name == REFERENCE else self.sources[name] for name in kept]
        tables = [frame for frame in frames if frame is not None]
        if (
            not tables
            or (rows := stack(list(map(self.roles.without_id, tables))))[
                self.roles.target_column
            ].nunique()
            < 2
        ):
            return Outcome(np.nan, np.nan, *mistakes)
        weights = np.repeat(list(kept.values()), list(map(len, tables)))
        labels = self.roles.target.encode(rows.pop(self.roles.target_column))
        model = learner().fit(rows, labels, sample_weight=weights / weights.mean())
        return Outcome(*self.score(model.predict(self.holdout)), *mistakes)

    def score(self, predicted: Array) -> tuple[float, float]:
        """Accuracy, and one minus the parity gap, on the clean holdout."""
        target = self.roles.target
        truth = target.encode(self.holdout[self.roles.target_column])
        accuracy = 1 - float(prediction_losses(target, truth, predicted).mean())
        if not self.roles.protected or target.positive is None:
            return accuracy, np.nan
        _, protected = partition(self.holdout[self.roles.protected])
        outcomes = predicted == target.positive, truth == target.positive
        return accuracy, 1 - measure_gap("demographic_parity", *outcomes, protected).gap
