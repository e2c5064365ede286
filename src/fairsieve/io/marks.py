"""Which of point and comma marks a number's decimals, and which its thousands."""

import re
from collections.abc import Collection, Iterable, Mapping
from math import isfinite

import pandas as pd

from fairsieve.errors import InputError
from fairsieve.io.conventions import Convention, only_value, values_of
from fairsieve.io.numbers import parse_number

OTHER_MARK = {".": ",", ",": "."}
UNCLEAR = re.compile(r"(?:[^\d.,]|Rs\.|kr\.)*[1-9]\d{0,2}([.,])\d{3}(?:[^\d.,]|kr\.)*")
"""A number such as 1,234, whose one mark may stand before its decimals or between its thousands."""

_PADDED = re.compile(r"\D*\d+\.\d\d0\D*")
_WHOLE = re.compile(r"[^\d.,]*\d{1,3}[^\d.,]*")
_SAMPLE_ROWS = 2000


def suggest_thousands(texts: Collection[str]) -> bool:
    """Whether texts look like 52.000 beside 800. A program that pads the decimals of one number
    with zeros would pad those of the other, so the points probably stand between thousands."""
    pointed = [text for text in texts if "." in text]
    return (
        all(map(UNCLEAR.fullmatch, pointed))
        and any(map(_PADDED.fullmatch, pointed))
        and any(map(_WHOLE.fullmatch, texts))
    )


def decimal_marks(
    texts: Mapping[str, pd.Series], separator: str | None, usual: Mapping[str, str]
) -> dict[str, str]:
    """The decimal mark of each column that has one: from its own values, or else from the rest
    of the file, or else the `usual` mark of that column in other files."""
    marks, undecided, suspects = {}, {}, set()
    for name, values in texts.items():
        sample = values.array[:: len(values) // _SAMPLE_ROWS + 1].dropna().unique().tolist()
        marked = [text for text in sample if "," in text or "." in text]
        with_point, with_comma = (
            sum(isfinite(parse_number(t, mark)) for t in marked) for mark in ".,"
        )
        if with_point != with_comma:
            marks[name] = "." if with_point > with_comma else ","
        elif with_point and (unclear := next(filter(UNCLEAR.fullmatch, marked), None)):
            undecided[name] = unclear
            if suggest_thousands(sample):
                suspects.add(name)
    shown = set(marks.values())
    if shown == {","} or (shown == {"."} and not suspects):
        return dict.fromkeys(texts, shown.pop())
    for name, text in undecided.items():
        # Formats that are written for machines never use a point between thousands.
        if name in usual and ("," in text or separator not in (",", None)):
            marks[name] = usual[name]
        elif name in suspects or separator == ";" or (separator != "," and "," in text):
            line = (texts[name] == text).idxmax()
            raise InputError(
                f"line {line}, column {name!r}: the {'comma' if ',' in text else 'point'} in "
                f"{text!r} may mark decimals or thousands. Set `decimal` to ',' or '.' for this "
                "source.",
                cells=[text],
            )
    return marks


def usual_mark(conventions: Iterable[Convention]) -> str | None:
    """The decimal mark of other files, not counting those that machines write with a point."""
    by_choice = (each for each in conventions if each.value == "," or each.within not in ("", ","))
    return only_value(by_choice, "decimal")


def learned_mark(sign: str, seen: Collection[Convention], separator: str) -> tuple[str, bool]:
    """The decimal mark under which a model reads an `UNCLEAR` number that has this sign, and
    whether that is settled. If it is not, the file must show the same mark, or be refused.

    `seen` is what the column showed in training. The separator is empty outside delimited files.
    """
    alike = [each for each in seen if separator and each.within == separator]
    if sign == "." and separator == "," and "." not in values_of(alike, "thousands"):
        return ".", True
    if mark := only_value(alike, "decimal"):
        return mark, True
    marks_decimals = sign in values_of(alike or seen, "decimal")
    marks_thousands = sign in values_of(alike or seen, "thousands")
    is_ordinary_point = sign == "." and separator != ";"
    if marks_decimals and not marks_thousands:
        return sign, bool(alike) or not separator or is_ordinary_point
    if marks_thousands and not marks_decimals:
        return OTHER_MARK[sign], bool(alike) or not separator
    # Training showed this sign in both uses, or in neither.
    if sign == "," and separator in ("", ","):
        return ".", not marks_decimals
    return sign, is_ordinary_point and not marks_decimals
