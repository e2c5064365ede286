"""Rules from text such as `race = Black and 25 <= age < 45`."""

import json
import re
from collections.abc import Iterable
from typing import cast

import numpy as np
import pandas as pd

from fairsieve.errors import InputError, suggestion
from fairsieve.groups.rules import Condition, Operator, Rule
from fairsieve.io.dates import looks_like_date
from fairsieve.io.spelling import (
    as_text,
    categorical,
    find_column,
    is_date_column,
    is_number_column,
    name_key,
    value_key,
)

_SIGNS = {"==": "=", "above": ">", "below": "<"}
_QUOTED = r'"(?:[^"\\]|\\.)*"'
_WORDS = rf"{_QUOTED}|[^\"=<>!&]+?"
_CONDITION = re.compile(
    rf"\s*(?:(?P<low>[-+\d.e]+)\s*(?P<low_operator><=?)\s*(?=(?:{_WORDS})\s*<))?"
    rf"(?P<column>{_WORDS})"
    r"(?:\s+is missing|\s*(?P<operator>[<>!=]=|[<>=]|(?<=\s)(?:above|below)(?=\s-?\d))"
    rf"\s*(?P<value>{_WORDS}))"
    r"(?:\s+and\s+(?=\S)|\s*&\s*(?=\S)|\s*$)",
    re.IGNORECASE,
)
_ADVICE = (
    "Write conditions such as `age >= 45`, `race = Black` or `income is missing`, joined by `and`; "
    "put double quotes around a name or value that holds one of those signs or words."
)


def is_rule(text: str) -> bool:
    return re.search(r"[=<>]| is missing| (above|below) -?\d", text) is not None


def column_of(text: str, columns: Iterable[str]) -> str:
    """The column that a name, or a rule on one column, is about."""
    if name_key(text) in map(name_key, columns) or not is_rule(text):
        return text
    match = _CONDITION.match(text.strip())
    return _unquoted(match["column"]) if match else text


def binarised(frame: pd.DataFrame, text: str) -> pd.DataFrame:
    """If `text` is a rule such as `stage > 0`, replace its column by yes or no."""
    name = column_of(text, frame.columns)
    if name == text or name_key(name) not in map(name_key, frame.columns):
        return frame
    rule = parse_rule(text, frame, must_occur=False)
    values = frame[rule.columns[0]]
    codes = np.where(values.isna(), -1, rule.holds(frame))
    return frame.assign(**{rule.columns[0]: categorical([(codes, ["no", "yes"])])})


def _unquoted(text: str) -> str:
    if text.startswith('"'):
        try:
            return str(json.loads(text, strict=False))
        except ValueError:
            raise InputError(f"in the rule's {text}, write each backslash twice.") from None
    return text[1:-1] if len(text) > 1 and text[0] == text[-1] == "'" else text


def parse_rule(
    text: str, frame: pd.DataFrame, must_occur: bool = True, advice: str = _ADVICE
) -> Rule:
    """Parse a rule. Its names and values are checked against `frame`, and take its spelling."""
    text, conditions, position = text.strip(), [], 0
    while position < len(text):
        if (match := _CONDITION.match(text, position)) is None:
            raise InputError(f"cannot read the rule {text!r}. {advice}")
        position = match.end()
        column = find_column(_unquoted(match["column"]), frame.columns, f"rule {text!r}")
        if match["low"]:
            flipped = match["low_operator"].replace("<", ">")
            conditions.append(parse_condition(frame, column, flipped, match["low"], text))
        if match["operator"]:
            sign = _SIGNS.get(match["operator"].lower(), match["operator"])
            value = _unquoted(match["value"])
            conditions.append(parse_condition(frame, column, sign, value, text, must_occur))
        else:
            conditions.append(Condition(column, "is missing"))
    return Rule(tuple(conditions))


def parse_condition(
    frame: pd.DataFrame, column: str, sign: str, value: str, rule: str, must_occur: bool = True
) -> Condition:
    """One comparison of the text `rule`, with its value as `frame` spells it."""
    values, operator = frame[column], cast(Operator, sign)
    is_dated = is_date_column(values) or f"{column}.month" in frame
    if operator in ("=", "!="):
        known = [as_text(each) for each in values.dropna().unique().tolist()]
        matches = [text for text in known if value_key(text) == value_key(value)]
        if not matches and must_occur:
            hint = suggestion(value, known)
            raise InputError(
                f"rule {rule!r}: column {column!r} has no value {value!r}. {hint}", known
            )
        spelled = value if value in matches or not matches else matches[0]
        if operator == "=":
            return Condition.of_value(column, spelled, known)
        return Condition(column, operator, spelled)
    if is_dated and looks_like_date(value):
        return Condition(column, operator, _day(value, rule))
    number = pd.to_numeric(pd.Series([value]), errors="coerce").iloc[0]
    if not is_number_column(values) or pd.isna(number):
        raise InputError(
            f"rule {rule!r}: {operator} compares a column of numbers with a number, or a column of "
            "dates with a day such as 2024-03-01."
        )
    return Condition(column, operator, float(number))


def _day(text: str, rule: str) -> str:
    """Parse a day. It must start with its year, since no other dates beside it show an order."""
    day = pd.to_datetime(text, format="%Y-%m-%d", errors="coerce")
    if pd.isna(day):
        raise InputError(f"rule {rule!r}: write {text!r} as year-month-day, such as 2024-03-01.")
    return day.date().isoformat()
