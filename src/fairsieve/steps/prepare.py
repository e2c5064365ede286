"""Step 5 begins: the trusted rows, in their three parts, and the groups among them."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from fairsieve.arrays import Array, Floats
from fairsieve.config import Config
from fairsieve.data.frames import stack
from fairsieve.data.splits import Part
from fairsieve.errors import InputError, counted
from fairsieve.groups.declared import declare_groups
from fairsieve.groups.rules import Rule
from fairsieve.learners.crossfit import Training
from fairsieve.steps.admit import Admitted
from fairsieve.steps.agree import Agreement
from fairsieve.steps.ingest import read_trusted_file

_MIN_TRAINING_ROWS = 10


@dataclass(frozen=True)
class Examples:
    features: pd.DataFrame
    outcomes: Array
    weights: Floats


@dataclass(frozen=True)
class Prepared:
    training: Training
    validation: Examples
    test: Examples
    groups: list[Rule]
    """Every declared group, however small."""
    notes: list[str]


def prepare(trusted: Sequence[Admitted], agreement: Agreement, config: Config) -> Prepared:
    def examples(frames: list[pd.DataFrame], row_weights: list[float]) -> Examples:
        frame = stack(frames).drop(columns=agreement.id_column or [], errors="ignore")
        outcomes = agreement.roles.target.encode(frame.pop(agreement.roles.target_column))
        weights = np.repeat(row_weights, list(map(len, frames)))
        return Examples(frame, outcomes, weights / (weights.mean() if len(weights) else 1))

    def part(*parts: Part) -> Examples:
        return examples([each.rows_in(*parts) for each in trusted], [e.row_weight for e in trusted])

    training, validation, test = map(part, Part)
    notes = []
    if config.test:
        file = read_trusted_file(config.test, config)
        test = examples([agreement.labelled_rows(file)], [1.0])
        notes.append(f"Evaluated on {file.path} (sha256 {file.sha256}).")
        if unlabelled := len(file.frame) - len(test.outcomes):
            notes.append(f"Set aside {counted(unlabelled, 'test row')} without a target.")
    sizes = [len(each.outcomes) for each in (training, validation, test)]
    if sizes[0] < _MIN_TRAINING_ROWS or not all(sizes):
        raise InputError(
            "The trusted sources are too small: they give {:,} training, {:,} validation and {:,} "
            "test rows. Add more rows.".format(*sizes)
        )
    everyone = stack([each.features for each in (training, validation, test)])
    groups = declare_groups(everyone, agreement.roles.declared, config.depth)
    ready = Training.prepare(
        training.features,
        training.outcomes,
        training.weights,
        agreement.roles.target,
        groups,
        config.seed,
        config.min_group_rows,
    )
    return Prepared(ready, validation, test, groups, notes)
