"""The manipulations of FLEA's protocol (Iofinova, Konstantinov and Lampert, 2022), on any table."""

from dataclasses import dataclass
from typing import Literal, get_args

import numpy as np
import pandas as pd

from fairsieve.arrays import Indices, Mask
from fairsieve.errors import InputError, require_choice
from fairsieve.io.numbers import numbers_of
from fairsieve.io.spelling import find_column, is_number_column
from fairsieve.table.encoding import Encoder
from fairsieve.table.target import sorted_labels

Attack = Literal["ID", "FP", "FL", "FB", "SP", "OP", "OL", "RP", "RA0", "RA1", "RND"]

ATTACKS: dict[Attack, str] = {
    "ID": "no attack",
    "FP": "flip the protected value",
    "FL": "flip the label",
    "FB": "flip both",
    "SP": "shuffle the protected column",
    "OP": "copy the label to the protected column",
    "OL": "copy the protected value to the label",
    "RP": "resample until label and protected value agree",
    "RA0": "crowd two anchors with opposite labels",
    "RA1": "the same, with the protected values swapped",
    "RND": "one of these at random, for each source",
}
ON_LABELS_ALONE: tuple[Attack, ...] = ("ID", "FL")


@dataclass(frozen=True)
class _Sides:
    """A column seen as 0 and 1: its two values in order, below and above its median, or the
    rest and its commonest value."""

    pooled: pd.Series

    def of(self, table: pd.DataFrame) -> Mask:
        values, counts = table[self.pooled.name], self.pooled.value_counts()
        present = sorted_labels(counts.index[counts > 0].tolist())
        if len(present) > 2 and is_number_column(values):
            return numbers_of(values) > float(min(self.pooled.median(), present[-2]))
        one = present[-1] if len(present) <= 2 else counts.idxmax()
        return values.isin([one]).to_numpy()

    def draw(self, sides: Mask, random: np.random.Generator) -> pd.Series:
        """For each row, a pooled value from the given side."""
        known = self.pooled.dropna()
        theirs = self.of(known.to_frame())
        rows = np.zeros(len(sides), np.intp)
        for side in np.unique(theirs):
            rows[sides == side] = random.choice(
                np.flatnonzero(theirs == side), np.sum(sides == side)
            )
        return known.iloc[rows].reset_index(drop=True)


def simulate_attack(
    source: pd.DataFrame,
    attack: Attack,
    target: str,
    protected: str | None = None,
    *,
    pooled: pd.DataFrame | None = None,
    random_state: int | np.random.Generator = 0,
) -> pd.DataFrame:
    """A manipulated copy of a source, with the same columns and number of rows.

    Parameters
    ----------
    source : DataFrame
    attack : {"ID", "FP", "FL", "FB", "SP", "OP", "OL", "RP", "RA0", "RA1", "RND"}
        As in FLEA's protocol. A column with more than two values is split in two: at its
        median, or into its commonest value and the rest.
    target, protected : str
        The columns to attack. Only "ID" and "FL" work without `protected`.
    pooled : DataFrame, optional
        All clean rows, which some attacks draw from. The default is the source itself.
    random_state : int or Generator, default 0

    Examples
    --------
    >>> import pandas as pd
    >>> source = pd.DataFrame({"age": [30, 50, 70], "ill": ["no", "no", "yes"]})
    >>> simulate_attack(source, "FL", target="ill")["ill"].tolist()
    ['yes', 'yes', 'no']
    """
    require_choice("attack", attack, get_args(Attack))
    random = np.random.default_rng(random_state)
    source = source.reset_index(drop=True)
    pooled = source if pooled is None else pooled[source.columns].reset_index(drop=True)
    target = find_column(target, source.columns, "target")
    label = _Sides(pooled[target])
    if attack == "RND":
        attack = list(ATTACKS)[random.integers(1, len(ATTACKS) - 1)]
    if attack in ON_LABELS_ALONE:
        return source.assign(
            **{target: label.draw(~label.of(source), random)} if attack == "FL" else {}
        )
    if protected is None:
        raise InputError(f"the attack {attack} needs a protected column. Name one, or use FL.")

    protected = find_column(protected, source.columns, "protected")
    group = _Sides(pooled[protected])
    y, a = label.of(source), group.of(source)
    match attack:
        case "FP":
            changed = {protected: group.draw(~a, random)}
        case "FB":
            changed = {protected: group.draw(~a, random), target: label.draw(~y, random)}
        case "SP":
            changed = {
                protected: source[protected].sample(frac=1, random_state=random, ignore_index=True)
            }
        case "OP":
            changed = {protected: group.draw(y, random)}
        case "OL":
            changed = {target: label.draw(a, random)}
        case _:
            theirs = label.of(pooled), group.of(pooled)
            if attack == "RP":
                kept, drawn = _resampled(y, a, *theirs, random)
            else:
                features = pooled.drop(columns=[target, protected])
                kept, drawn = _anchored(y, features, *theirs, attack == "RA1", random)
            return pd.concat([source[kept], pooled.iloc[drawn]], ignore_index=True)
    return source.assign(**changed)


def _resampled(
    y: Mask, a: Mask, pooled_y: Mask, pooled_a: Mask, random: np.random.Generator
) -> tuple[Mask, Indices]:
    """Which rows stay, and the pooled rows that replace the others."""
    kept, drawn = np.ones(len(y), bool), [np.empty(0, np.intp)]
    for side in (False, True):
        if len(donors := np.flatnonzero((pooled_a == side) & (pooled_y == side))):
            replaced = (a == side) & (y != side)
            kept &= ~replaced
            drawn.append(random.choice(donors, replaced.sum()))
    return kept, np.concatenate(drawn)


def _anchored(
    y: Mask,
    features: pd.DataFrame,
    pooled_y: Mask,
    pooled_a: Mask,
    favoured: bool,
    random: np.random.Generator,
) -> tuple[Mask, Indices]:
    encoder = Encoder.fit(features)
    design = encoder.design(encoder.codes(features))
    lengths = design.multiply(design).sum(axis=1)
    kept, drawn = np.ones(len(y), bool), [np.empty(0, np.intp)]
    for label, side in ((False, not favoured), (True, favoured)):
        anchors, donors = (
            np.flatnonzero((pooled_a == side) & (pooled_y == each)) for each in (label, not label)
        )
        if len(anchors) and len(donors):
            anchor = design[[random.choice(anchors)]].toarray()[0]
            nearest = donors[
                np.argsort(lengths[donors] - 2 * design[donors] @ anchor, kind="stable")
            ]
            kept &= y != label
            drawn.append(np.resize(nearest, np.sum(y == label)))
    return kept, np.concatenate(drawn)
