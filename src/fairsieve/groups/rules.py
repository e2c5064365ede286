"""Rules that pick out rows. They print as text that `parse_rule` reads back."""

import json
import operator
import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from datetime import date
from typing import Literal

import numpy as np
import pandas as pd

from fairsieve.arrays import Mask
from fairsieve.io.numbers import numbers_of
from fairsieve.io.spelling import as_text, distinct, is_date_column
from fairsieve.table.frames import fractional_years
from fairsieve.table.rare import is_pool, pooled

Operator = Literal["=", "!=", "<", "<=", ">", ">=", "is missing"]

EVERYONE_NAME = "all"
ORDERINGS = {"<": operator.lt, "<=": operator.le, ">": operator.gt, ">=": operator.ge}
_NEEDS_QUOTES = re.compile(
    r'^$|^[\s\x27]|\s$|["=<>!&\x00-\x1f]|(^|\s)(and|above|below|is missing)(\s|$)', re.I
)


def _quoted(text: str) -> str:
    """Quote whatever could be taken for part of a rule, so that no two rules share a name."""
    return json.dumps(text, ensure_ascii=False) if _NEEDS_QUOTES.search(text) else text


@dataclass(frozen=True)
class Condition:
    """A comparison of one column with a value, a number, or a day such as "2024-03-01". A missing
    value meets no condition but "is missing"."""

    column: str
    operator: Operator
    value: str | float = ""
    common: tuple[str, ...] | None = field(default=None, compare=False)
    """The column's other values, if the value is a pool of rare ones. So the condition also holds
    for a new row's own rare value, which it need not know."""

    @classmethod
    def of_value(cls, column: str, value: object, among: Iterable[object]) -> "Condition":
        """Make the condition that a column has this value, which is one `among` all of its own."""
        if not is_pool(text := as_text(value)):
            return cls(column, "=", text)
        return cls(column, "=", text, tuple(sorted({*map(as_text, among)} - {text})))

    def holds(self, values: pd.Series) -> Mask:
        return which_hold([self], values)[:, 0]

    def __str__(self) -> str:
        value = "" if self.operator == "is missing" else f" {_quoted(as_text(self.value))}"
        return f"{_quoted(self.column)} {self.operator}{value}"


def _as_number(bound: str | float) -> float:
    """Return a bound as a number. A day becomes its fractional year, as in a model's features."""
    if isinstance(bound, str):
        return float(fractional_years(pd.Series([pd.Timestamp(bound)])).iloc[0])
    return bound


def in_days(condition: Condition) -> list[Condition]:
    """Turn a condition on a fractional year into conditions on the date."""
    if condition.operator == "is missing":
        return [condition]
    year = int(number := float(condition.value))
    days = pd.Series(pd.date_range(pd.Timestamp(year, 1, 1), periods=368))
    first = int(fractional_years(days).searchsorted(number))
    signs: list[Operator] = [">=", "<"] if condition.operator == "=" else [condition.operator]
    conditions = []
    for sign, day in zip(signs, days[first:], strict=False):
        if day.year <= date.max.year:
            conditions.append(Condition(condition.column, sign, day.date().isoformat()))
        elif condition.operator != "=":  # This day cannot be written, and every date is before it.
            beyond: Operator = "<=" if sign in ("<", "<=") else ">"
            conditions.append(Condition(condition.column, beyond, date.max.isoformat()))
    return conditions


def which_hold(conditions: Sequence[Condition], values: pd.Series) -> Mask:
    """Whether each value (down) meets each condition (across). The column is read only once."""
    signs = {each.operator for each in conditions}
    missing = np.asarray(pd.isna(values.array))
    if signs & ORDERINGS.keys():
        numbers = numbers_of(fractional_years(values) if is_date_column(values) else values)
    if signs & {"=", "!="}:
        (places, found), code_of = distinct(values), dict[object, int]()
        known = [code_of.setdefault(as_text(each), len(code_of)) for each in found]
        codes = np.array([*known, -1])[places]

    def holds(condition: Condition) -> Mask:
        if condition.operator == "is missing":
            return missing
        if compare := ORDERINGS.get(condition.operator):
            return np.asarray(compare(numbers, _as_number(condition.value)))
        if condition.common is not None:
            pool = str(condition.value)
            return np.asarray(pooled(values, [pool, *condition.common]) == pool)
        matches = codes == code_of.get(condition.value, -2)
        return np.asarray(matches if condition.operator == "=" else ~matches & ~missing)

    return np.array(list(map(holds, conditions)), bool).reshape(len(conditions), len(values)).T


@dataclass(frozen=True)
class Rule:
    """The rows that meet every condition."""

    conditions: tuple[Condition, ...] = ()

    @property
    def columns(self) -> list[str]:
        return list(dict.fromkeys(condition.column for condition in self.conditions))

    def holds(self, frame: pd.DataFrame) -> Mask:
        mask = np.ones(len(frame), bool)
        for condition in self.conditions:
            mask &= condition.holds(frame[condition.column])
        return mask

    def __and__(self, other: "Rule") -> "Rule":
        return Rule(self.conditions + other.conditions)

    def __str__(self) -> str:
        parts, rest = [], list(self.conditions)
        while rest:
            first = rest.pop(0)
            is_band = rest and first.operator == ">=" and rest[0].operator == "<"
            if is_band and rest[0].column == first.column:
                parts.append(f"{as_text(first.value)} <= {rest.pop(0)}")
            else:
                parts.append(str(first))
        return " and ".join(parts) or EVERYONE_NAME


EVERYONE = Rule()


def containment(outer: Sequence[Rule], inner: Sequence[Rule]) -> Mask:
    """Whether each inner rule (across) has every condition of each outer one (down), and so lies
    inside it."""
    needed, held = ([set(rule.conditions) for rule in rules] for rules in (outer, inner))
    return np.array([[each <= own for own in held] for each in needed])
