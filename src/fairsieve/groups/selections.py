"""The rows that an expectation's `row_condition` picks.

A condition is a rule, or a combination of rules in the spelling of pandas or Great Expectations.
Python's parser only shows its structure. Nothing in it is ever evaluated.
"""

import ast
import operator
import re
import warnings
from dataclasses import dataclass
from itertools import pairwise
from typing import Literal

import numpy as np
import pandas as pd

from fairsieve.arrays import Mask
from fairsieve.errors import InputError
from fairsieve.groups.parsing import parse_condition, parse_rule
from fairsieve.groups.rules import ORDERINGS, Condition, Rule
from fairsieve.io.spelling import as_text, find_column, is_date_column, is_number_column, name_key

_MAX_LENGTH = 10_000
_SIGNS = {ast.Eq: "=", ast.NotEq: "!=", ast.Lt: "<", ast.LtE: "<=", ast.Gt: ">", ast.GtE: ">="}
_MIRRORED = str.maketrans("<>", "><")
_COMPARISONS = ORDERINGS | {"=": operator.eq, "!=": operator.ne}
_AS_PYTHON = {"&": " and ", "|": " or ", "=": "=="}
_TOKEN = re.compile(r"""("(?:[^"\\]|\\.)*"|'(?:[^'\\]|\\.)*'|[<>!=]=)|`([^`]*)`|[&|=]""")
_ADVICE = (
    "Write comparisons such as `age >= 60`, `sex = F`, `region in ['North', 'East']` or `income is "
    "missing`, joined by `and`, `or` and `not`. Put backticks around a name with spaces. A "
    "condition is never run as code, so it has no arithmetic and no other functions."
)


@dataclass(frozen=True)
class ColumnComparison:
    """The rows in which one column is above, below or equal to another."""

    columns: tuple[str, str]
    sign: str

    def holds(self, frame: pd.DataFrame) -> Mask:
        left, right = (frame[name] for name in self.columns)
        return np.asarray(_COMPARISONS[self.sign](left, right))


@dataclass(frozen=True)
class Combination:
    """The rows that all, any or none of the parts pick."""

    needs: Literal["all", "any", "none"]
    parts: tuple["Selection", ...]

    @property
    def columns(self) -> list[str]:
        return [name for part in self.parts for name in part.columns]

    def holds(self, frame: pd.DataFrame) -> Mask:
        met = np.zeros(len(frame), int)
        for part in self.parts:
            met += part.holds(frame)
        if self.needs == "all":
            return np.asarray(met == len(self.parts))
        return np.asarray(met > 0 if self.needs == "any" else met == 0)


Selection = Rule | ColumnComparison | Combination


def parse_selection(text: str, frame: pd.DataFrame) -> Selection:
    """Parse a condition. Its names and values are checked against `frame`, and take its
    spelling."""
    if len(text) > _MAX_LENGTH:
        raise InputError(f"it has more than {_MAX_LENGTH:,} characters. Shorten it.")
    python = _TOKEN.sub(_as_python, text.strip())
    try:
        with warnings.catch_warnings(action="ignore"):  # They would be about Python's style.
            tree = ast.parse(f"({python})", mode="eval")
        return _Reader(text, f"({python})", frame).selection(tree.body)
    except SyntaxError:
        conditions = parse_rule(text, frame, advice=_ADVICE).conditions
        return Combination("all", tuple(_selection_of(each) for each in conditions))
    except (RecursionError, MemoryError):
        raise InputError("it is nested too deeply. Simplify it.") from None


def _as_python(token: re.Match[str]) -> str:
    kept, name = token.groups()
    return kept or (_AS_PYTHON[token[0]] if name is None else f"col({name!r})")


def _negated(selection: Selection) -> Selection:
    return Combination("none", (selection,))


def _selection_of(condition: Condition) -> Selection:
    """Make the selection of one condition. As in pandas, `!=` also picks missing values."""
    if condition.operator == "!=":
        return _negated(Rule((Condition(condition.column, "=", condition.value),)))
    return Rule((condition,))


@dataclass(frozen=True)
class _Reader:
    text: str
    python: str
    frame: pd.DataFrame

    def selection(self, node: ast.expr) -> Selection:
        match node:
            case ast.BoolOp(joiner, parts):
                selections = tuple(map(self.selection, parts))
                return Combination("all" if isinstance(joiner, ast.And) else "any", selections)
            case ast.UnaryOp(ast.Not() | ast.Invert(), inner):
                return _negated(self.selection(inner))
            case ast.Compare(first, signs, others):
                steps = zip(signs, pairwise([first, *others]), strict=True)
                return Combination("all", tuple(self._step(sign, *pair) for sign, pair in steps))
            case ast.Call(ast.Attribute(subject, method), arguments, []):
                return self._method(node, subject, method, arguments)
        raise self._unreadable(node)

    def _method(
        self, node: ast.expr, subject: ast.expr, method: str, arguments: list[ast.expr]
    ) -> Selection:
        match method.lower(), arguments:
            case "isnull" | "isna", []:
                return self._missing(subject)
            case "notnull" | "notna", []:
                return _negated(self._missing(subject))
            case "isin", [values]:
                return self._step(ast.In(), subject, values)
            case "between", [low, high]:
                ends = self._comparison(subject, ">=", low), self._comparison(subject, "<=", high)
                return Combination("all", ends)
        raise self._unreadable(node)

    def _step(self, sign: ast.cmpop, left: ast.expr, right: ast.expr) -> Selection:
        match sign, right:
            case ast.Is(), ast.Name("missing"):
                return self._missing(left)
            case ast.IsNot(), ast.Name("missing"):
                return _negated(self._missing(left))
            case ast.In() | ast.Eq(), ast.List(values) | ast.Tuple(values):
                return Combination("any", tuple(self._comparison(left, "=", v) for v in values))
            case ast.NotIn() | ast.NotEq(), ast.List() | ast.Tuple():
                return _negated(self._step(ast.In(), left, right))
        if type(sign) not in _SIGNS:
            raise self._unreadable(right)
        written = _SIGNS[type(sign)]
        if self._is_column(right) and not self._is_column(left):
            return self._comparison(right, written.translate(_MIRRORED), left)
        if self._is_column(right):
            return self._between_columns(self._column(left), written, self._column(right))
        return self._comparison(left, written, right)

    def _missing(self, subject: ast.expr) -> Selection:
        return Rule((Condition(self._column(subject), "is missing"),))

    def _between_columns(self, left: str, sign: str, right: str) -> Selection:
        pair = self.frame[left], self.frame[right]
        if sign not in ("=", "!=") and not any(
            all(map(is_kind, pair)) for is_kind in (is_number_column, is_date_column)
        ):
            raise InputError(f"{sign} compares two columns of numbers, or two of dates.")
        return ColumnComparison((left, right), sign)

    def _comparison(self, subject: ast.expr, sign: str, given: ast.expr) -> Selection:
        column = self._column(subject)
        if sign == "!=":
            return _negated(self._comparison(subject, "=", given))
        if sign == "=" and is_date_column(self.frame[column]):
            ends = (self._comparison(subject, each, given) for each in (">=", "<="))
            return Combination("all", tuple(ends))
        value, is_literal = self._value(given, is_number_column(self.frame[column]))
        # A bare word may be a misspelled column, so it must be among the column's values.
        condition = parse_condition(self.frame, column, sign, value, self.text, not is_literal)
        return Rule((condition,))

    def _value(self, node: ast.expr, is_number: bool) -> tuple[str, bool]:
        """A value's text, and whether it is a number or stands in quotes."""
        match node:
            case ast.Constant(bool(flag)) if is_number:
                return str(int(flag)), True
            case ast.Constant(str() | int() | float() as value):
                return as_text(value), True
            case ast.UnaryOp(ast.USub(), ast.Constant(int() | float() as value)):
                return as_text(-value), True
            case ast.Call(ast.Name("date"), [ast.Constant(str(day))], []):
                return day, True
        if not re.fullmatch(r"[\w./-]+", word := self._written(node)):
            raise self._unreadable(node)
        return word, False

    def _is_column(self, node: ast.expr) -> bool:
        match node:
            case ast.Name(name):
                return name_key(name) in map(name_key, self.frame.columns)
            case ast.Call(ast.Name("col")):
                return True
        return False

    def _column(self, node: ast.expr) -> str:
        match node:
            case (
                ast.Name(name)
                | ast.Constant(str(name))
                | ast.Call(ast.Name("col"), [ast.Constant(str(name))], [])
            ):
                return find_column(name, self.frame.columns, f"rule {self.text!r}")
        if (written := self._written(node)) in self.frame.columns:
            return written
        raise self._unreadable(node)

    def _written(self, node: ast.expr) -> str:
        return ast.get_source_segment(self.python, node) or ""

    def _unreadable(self, node: ast.expr) -> InputError:
        return InputError(f"cannot read {self._written(node)!r}. {_ADVICE}")
