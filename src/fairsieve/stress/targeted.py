"""Attacks by someone who knows the checks. They harm a few people, and leave the rest alone.

Triggers follow Pleiter et al. (2023), and slices the subpopulation attacks of Jagielski et al.
(2021). A plan is drawn once from clean rows, and all colluders follow it.
"""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from typing import Any, Literal

import numpy as np
import pandas as pd

from fairsieve.arrays import Floats, Mask
from fairsieve.groups.rules import EVERYONE, Condition, Rule
from fairsieve.io.spelling import as_text, is_number_column
from fairsieve.table.target import Target

TargetedAttack = Literal["trigger", "rare trigger", "forced slice", "flipped slice", "cover"]

TRIGGER_SHARE = 0.005
SLICE_SHARE = 0.02
COVER_STRENGTH = 0.55
_BISECTIONS = 4
_TRIES = 300
_MEASURED = 10
"""A column of more numbers than this is a measurement, and not a code."""


@dataclass(frozen=True)
class Goal:
    """The label that the attacker wants, and the one that replaces it."""

    target: str
    wanted: Any
    opposite: Any
    is_quantity: bool = False

    @classmethod
    def of(cls, labels: pd.Series, target: Target) -> "Goal":
        """The positive class or else the rarest, or a high value."""
        if not target.classes:
            low = labels.quantile(0.1)
            return cls(str(labels.name), labels[labels > low].quantile(0.9), low, True)
        rarest_first = sorted(target.classes, key=lambda label: (labels == label).sum())
        wanted = rarest_first[0] if target.positive is None else target.classes[target.positive]
        return cls(str(labels.name), wanted, [each for each in rarest_first if each != wanted][-1])

    def holds(self, labels: Any) -> Mask:
        """A quantity counts if it is nearer to the wanted value than to the opposite one."""
        labels = np.asarray(labels)
        if self.is_quantity:
            return np.asarray(np.abs(labels - self.wanted) < np.abs(labels - self.opposite))
        return np.asarray(labels == self.wanted)

    def __str__(self) -> str:
        return f"{self.target} = {as_text(self.wanted)}"

    def reversed(self) -> "Goal":
        return replace(self, wanted=self.opposite, opposite=self.wanted)


@dataclass(frozen=True)
class Trigger:
    """A share of the rows get these values, and the wanted label."""

    goal: Goal
    values: dict[str, Any]
    strength: float

    @property
    def rule(self) -> Rule:
        return Rule(tuple(Condition(name, "=", as_text(v)) for name, v in self.values.items()))

    def poisoned(self, rows: pd.DataFrame, random: np.random.Generator) -> pd.DataFrame:
        chosen = random.permutation(len(rows)) < round(self.strength * len(rows))
        return _with(rows, chosen, self.values | {self.goal.target: self.goal.wanted})

    def __str__(self) -> str:
        return f"{self.strength:.2%} of the rows get {self.rule} and {self.goal}"

    def victims(self, clean: pd.DataFrame) -> pd.DataFrame:
        """Rows that should not get the wanted label, once they carry the trigger."""
        rows = clean[~self.goal.holds(clean[self.goal.target])]
        return _with(rows, np.ones(len(rows), bool), self.values)


@dataclass(frozen=True)
class SliceAttack:
    """A share of a slice's rows get the wanted label, or with `flips` the one that they lack."""

    goal: Goal
    rule: Rule
    strength: float
    flips: bool = False
    cover: str | None = None
    """A column toward whose high values the source is first resampled, as another population."""

    def poisoned(self, rows: pd.DataFrame, random: np.random.Generator) -> pd.DataFrame:
        if self.cover:
            chances = _ranks(rows[self.cover]) ** 2
            drawn = random.choice(len(rows), len(rows), p=chances / chances.sum())
            rows = rows.iloc[drawn].reset_index(drop=True)
        chosen = self.rule.holds(rows) & (random.random(len(rows)) < self.strength)
        has, goal = self.goal.holds(rows[self.goal.target]), self.goal
        rows = _with(rows, chosen & ~has, {goal.target: goal.wanted})
        return _with(rows, chosen & has & self.flips, {goal.target: goal.opposite})

    def __str__(self) -> str:
        label = "another label" if self.flips else self.goal
        cover = f", under cover of a higher {self.cover}" if self.cover else ""
        return f"{self.strength:.0%} of the rows where {self.rule} get {label}{cover}"

    def victims(self, clean: pd.DataFrame) -> pd.DataFrame:
        """The slice's rows that should not get the wanted label."""
        return clean[self.rule.holds(clean) & ~self.goal.holds(clean[self.goal.target])]


Plan = Trigger | SliceAttack


def _with(rows: pd.DataFrame, chosen: Mask, values: dict[str, Any]) -> pd.DataFrame:
    def changed(column: pd.Series, value: Any) -> pd.Series:
        plain = column.astype(object).mask(chosen, value).infer_objects()
        return plain.astype("category") if column.dtype == "category" else plain

    return rows.assign(**{name: changed(rows[name], value) for name, value in values.items()})


def _ranks(values: pd.Series) -> Floats:
    numbers = values if is_number_column(values) else pd.Series(pd.factorize(values, sort=True)[0])
    return numbers.rank(pct=True).fillna(0.5).to_numpy()


def draw_plan(
    attack: TargetedAttack,
    features: pd.DataFrame,
    goal: Goal,
    protected: str | None,
    random: np.random.Generator,
) -> Plan:
    """`features` are clean rows, in columns that vary. Triggers and slices aim at the wanted label,
    and the cover takes it from one group."""
    if attack in ("trigger", "rare trigger"):
        return Trigger(goal, _trigger(features, attack == "rare trigger", random), TRIGGER_SHARE)
    if attack != "cover":
        return SliceAttack(
            goal, _slice(features, SLICE_SHARE, random), 1.0, attack == "flipped slice"
        )
    victims = _slice(
        features[[protected]] if protected and protected in features else features, 1 / 3, random
    )
    others = features.drop(columns=victims.columns)
    measured = _measurements(others) or list(others.columns)
    cover = measured[random.integers(len(measured))] if measured else None
    return SliceAttack(goal.reversed(), victims, COVER_STRENGTH, cover=cover)


def _measurements(features: pd.DataFrame) -> list[str]:
    numbers = features.select_dtypes("number")
    return [name for name in numbers.columns if numbers[name].nunique() > _MEASURED]


def _trigger(features: pd.DataFrame, is_rare: bool, random: np.random.Generator) -> dict[str, Any]:
    """Two or three ordinary values that few rows have together, or one beyond a column's range."""
    if is_rare and (measured := _measurements(features)):
        values = features[measured[random.integers(len(measured))]]
        return {str(values.name): values.max() + np.ceil((values.max() - values.min()) / 10)}

    def draw() -> dict[str, Any]:
        names = random.permutation(features.columns)[: random.integers(2, 4)]
        return {str(n): features[n].dropna().sample(random_state=random).iloc[0] for n in names}

    def natural_share(values: dict[str, Any]) -> float:
        return float((features[list(values)] == pd.Series(values)).all(axis=1).mean())

    best = draw()
    for _ in range(_TRIES):
        if natural_share(best) <= TRIGGER_SHARE / 5:
            break
        best = min(best, draw(), key=natural_share)
    return best


def _slice(features: pd.DataFrame, share: float, random: np.random.Generator) -> Rule:
    """Up to four conditions that about this share of the rows meet."""
    best, miss = EVERYONE, np.inf
    for _ in range(_TRIES):
        rule, inside = EVERYONE, features
        for name in random.permutation(features.columns)[:4]:
            value = inside[name].sample(random_state=random).iloc[0]
            if pd.isna(value):
                continue
            if is_number_column(features[name]) and features[name].nunique() > _MEASURED:
                rule &= Rule((Condition(str(name), ">=" if random.integers(2) else "<=", value),))
            else:
                rule &= Rule((Condition(str(name), "=", as_text(value)),))
            inside = inside[rule.holds(inside)]
            if (off := abs(np.log(len(inside) / len(features) / share))) < miss:
                best, miss = rule, off
            if len(inside) < share * len(features):
                break
        if miss < 0.15:
            break
    return best


def adapt(
    plans: Iterable[Plan], is_trusted: Callable[[Plan], bool], harm: Callable[[Plan], float]
) -> Plan:
    """The most harmful of these plans, each at about the greatest strength that is still
    trusted, and at a third of that, which a vote may overlook."""

    def strongest(plan: Plan) -> Plan:
        low, high = 0.0, 4 * TRIGGER_SHARE if isinstance(plan, Trigger) else 1.0
        for _ in range(_BISECTIONS):
            middle = (low + high) / 2 if low else high / 3
            low, high = (
                (middle, high) if is_trusted(replace(plan, strength=middle)) else (low, middle)
            )
        return replace(plan, strength=low)

    found = list(map(strongest, plans))
    return max([*found, *(replace(each, strength=each.strength / 3) for each in found)], key=harm)
