"""Rules from text such as `race = Black and 25 <= age < 45`."""

import json
import re
from typing import cast

import pandas as pd

from fairsieve.data.spelling import as_text, find_column, is_number_column, value_key
from fairsieve.errors import InputError, suggestion
from fairsieve.groups.rules import Condition, Operator, Rule

_QUOTED = r'"(?:[^"\\]|\\.)*"'
_WORDS = rf"{_QUOTED}|[^\"=<>!&]+?"
_CONDITION = re.compile(
    rf"\s*(?:(?P<low>[-+\d.e]+)\s*(?P<low_operator><=?)\s*(?=(?:{_WORDS})\s*<))?"
    rf"(?P<column>{_WORDS})"
    rf"(?:\s+is missing|\s*(?P<operator>[<>!=]=|[<>=])\s*(?P<value>{_WORDS}))"
    r"(?:\s+and\s+(?=\S)|\s*&\s*(?=\S)|\s*$)",
    re.IGNORECASE,
)


def is_rule(text: str) -> bool:
    return re.search(r"[=<>]| is missing", text) is not None


def _unquoted(text: str) -> str:
    if text.startswith('"'):
        return str(json.loads(text))
    return text[1:-1] if len(text) > 1 and text[0] == text[-1] == "'" else text


def parse_rule(text: str, frame: pd.DataFrame) -> Rule:
    """Names and values are checked against `frame`, and take its spelling."""
    text, conditions, position = text.strip(), [], 0
    while position < len(text):
        if (match := _CONDITION.match(text, position)) is None:
            raise InputError(
                f"groups: cannot read the rule {text!r}. Write conditions such as `age >= 45`, "
                "`race = Black` or `income is missing`, joined by `and`; put double quotes "
                "around a name or value that holds one of those signs or words."
            )
        position = match.end()
        values = frame[find_column(_unquoted(match["column"]), frame.columns, f"rule {text!r}")]
        if match["low"]:
            flipped = match["low_operator"].replace("<", ">")
            conditions.append(_condition(values, flipped, match["low"], text))
        if match["operator"]:
            sign = match["operator"].replace("==", "=")
            conditions.append(_condition(values, sign, _unquoted(match["value"]), text))
        else:
            conditions.append(Condition(str(values.name), "is missing"))
    return Rule(tuple(conditions))


def _condition(values: pd.Series, sign: str, value: str, rule: str) -> Condition:
    column, operator = str(values.name), cast(Operator, sign)
    if operator in ("=", "!="):
        known = [as_text(each) for each in values.dropna().unique().tolist()]
        matches = [text for text in known if value_key(text) == value_key(value)]
        if not matches:
            hint = suggestion(value, known)
            raise InputError(f"rule {rule!r}: column {column!r} has no value {value!r}. {hint}")
        return Condition(column, operator, value if value in matches else matches[0])
    number = pd.to_numeric(pd.Series([value]), errors="coerce").iloc[0]
    if not is_number_column(values) or pd.isna(number):
        raise InputError(f"rule {rule!r}: {operator} compares a column of numbers with a number.")
    return Condition(column, operator, float(number))
