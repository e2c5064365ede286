"""Step 5 begins: the trusted rows, in their three parts, and the groups among them."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from fairsieve.arrays import Array, Floats, Indices
from fairsieve.config import Config
from fairsieve.data.frames import stack
from fairsieve.data.schema import Schema
from fairsieve.data.splits import Part
from fairsieve.errors import InputError, counted
from fairsieve.groups.declared import declare_groups, split_declarations
from fairsieve.groups.rules import Rule
from fairsieve.learners.crossfit import Training
from fairsieve.steps.agree import Agreement
from fairsieve.steps.screen import Screened

_MIN_TRAINING_ROWS = 10


@dataclass(frozen=True)
class Examples:
    features: pd.DataFrame
    outcomes: Array
    weights: Floats

    @classmethod
    def of(cls, tables: Sequence[tuple[pd.DataFrame, float]], agreement: Agreement) -> "Examples":
        """From tables, each with the weight of its rows."""
        frames, row_weights = zip(*tables, strict=True)
        frame = stack(list(map(agreement.roles.without_id, frames)))
        outcomes = agreement.roles.target.encode(frame.pop(agreement.roles.target_column))
        weights = np.repeat(row_weights, list(map(len, frames)))
        return cls(frame, outcomes, weights / (weights.mean() if len(weights) else 1))


@dataclass(frozen=True)
class Prepared:
    schema: Schema
    """The columns that the model may use."""
    protected: str | None
    training: Training
    features: pd.DataFrame
    """The training rows, with the protected column even where the model is blind to it."""
    validation: Examples
    test: Examples
    reference: Indices | None
    """Where the validation rows stand among the training rows, if they are a reference."""
    groups: list[Rule]
    """Every declared group, however small."""
    nesting: list[str]
    notes: list[str]
    strata: Sequence[Rule] = ()
    """The groups that the search added."""


def prepare(screened: Screened, agreement: Agreement, config: Config) -> Prepared:
    def part(*parts: Part) -> list[tuple[pd.DataFrame, float]]:
        return [(each.rows_in(*parts), each.row_weight) for each in screened.trusted]

    if not screened.trusted and screened.reference is None:
        raise InputError("No source is left to train on. Exclude fewer, or mend those quarantined.")
    notes, reference = [], None
    if screened.reference is None:
        training, validation, test = (Examples.of(part(each), agreement) for each in Part)
    else:
        # Most sources may be bad, so only the reference can select and evaluate.
        tables = [screened.reference, *part(Part.TRAINING, Part.VALIDATION)]
        training = Examples.of(tables, agreement)
        validation = test = Examples.of([screened.reference], agreement)
        reference = np.arange(len(test.outcomes))
        if not config.test:
            notes.append(
                "Cross-validation on the reference both selected and evaluated the model, so its "
                "figures may flatter it. Give a test file for an independent measure."
            )
    if file := agreement.test:
        test = Examples.of([(agreement.labelled_rows(file), 1.0)], agreement)
        notes.append(f"Evaluated on {file.path} (sha256 {file.sha256}).")
        if unlabelled := len(file.frame) - len(test.outcomes):
            notes.append(f"Set aside {counted(unlabelled, 'test row')} without a target.")
    _require_rows(*(len(each.outcomes) for each in (training, validation, test)))

    everyone = stack([each.features for each in (training, validation, test)])
    groups = declare_groups(everyone, agreement.roles.declared, config.depth)
    protected = agreement.roles.protected
    hidden = [protected] if protected and config.blind else []
    ready = Training.prepare(
        training.features.drop(columns=hidden),
        training.outcomes,
        training.weights,
        agreement.roles.target,
        [group for group in groups if not set(group.columns) & set(hidden)],
        config.seed,
        config.min_group_rows,
    )
    ready.table.encode()
    schema = agreement.features.without(*hidden)
    columns, _ = split_declarations(everyone, agreement.roles.declared)
    nesting = [column for column in columns if column not in hidden]
    return Prepared(
        schema,
        protected,
        ready,
        training.features,
        validation,
        test,
        reference,
        groups,
        nesting,
        notes,
    )


def _require_rows(training: int, validation: int, test: int) -> None:
    if training < _MIN_TRAINING_ROWS or not validation or not test:
        raise InputError(
            f"The trusted sources are too small: they give {training:,} training, {validation:,} "
            f"validation and {test:,} test rows. Add more rows."
        )
