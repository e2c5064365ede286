"""What the gates judge: a run's record, and its model beside the champion."""

import math
from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import Protocol

import pandas as pd

from fairsieve.errors import InputError
from fairsieve.evaluation.losses import Loss, loss_for
from fairsieve.model import Model
from fairsieve.promotion.candidate import Candidate, PairedLosses
from fairsieve.promotion.settings import PromotionSettings
from fairsieve.results import Result, Skill


class Champion(Protocol):
    """The model in use, as a registry holds it. A method raises `InputError` if it cannot serve."""

    @property
    def number(self) -> int: ...
    def tested_model(self) -> Model: ...
    def fingerprints(self) -> Iterable[pd.DataFrame]: ...
    def record(self) -> Result: ...


@dataclass(frozen=True)
class Evidence:
    """All that a gate may look at. The champion's part is None if there is none to compare with."""

    result: Result
    settings: PromotionSettings
    loss: Loss
    champion_record: Result | None = None
    """The record of the run that made the champion."""
    losses: PairedLosses | None = None
    obstacle: tuple[int, InputError] | None = None
    """The champion's version, and the error that kept it from being compared."""
    candidate: Candidate | None = None
    """The fits themselves, for the gates that need more than the record holds."""

    @classmethod
    def of(
        cls,
        result: Result,
        candidate: Candidate,
        champion: Champion | None,
        settings: PromotionSettings,
    ) -> "Evidence":
        loss = loss_for(candidate.model.target, settings.loss)
        found = cls(result, settings, loss, candidate=candidate)
        if not champion:
            return found
        try:
            found = replace(found, champion_record=champion.record())
            if settings.gates.compare_with_champion:
                theirs = champion.tested_model(), champion.fingerprints()
                losses = candidate.paired_losses(*theirs, loss, settings.sample_rows)
                found = replace(found, losses=losses)
        except InputError as error:
            if settings.gates.compare_with_champion:
                found = replace(found, obstacle=(champion.number, error))
        return found


def recorded_skill(record: Result, key: str) -> tuple[str, Skill] | None:
    """A record's skill by the loss `key`, with that key. A record that is too old to hold skills
    gives that by the Brier score, if it can."""
    if key in record.chosen.skill:
        return key, record.chosen.skill[key]
    brier, rate = record.everyone.figure("brier"), record.everyone.figure("positive_rate")
    # Under a fairness setting, such a record's scores were not probabilities.
    if record.settings.get("fairness") or not 0 < rate < 1 or math.isnan(brier):
        return None
    return "brier", Skill(value=1 - brier / (rate * (1 - rate)))
