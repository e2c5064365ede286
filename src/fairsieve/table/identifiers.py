"""Columns that identify people or rows. A model could only memorise them."""

import re

import numpy as np
import pandas as pd

from fairsieve.arrays import Indices, Keys, Mask, sums_by
from fairsieve.io.spelling import distinct, is_number_column, name_key
from fairsieve.table.frames import looks_like_id
from fairsieve.table.rare import MIN_HOLDERS, count_holders

_MIN_VALUES = 20
"""A column of fewer values is a category, whatever its name."""
_MOSTLY = 0.8
_CROWD_PEOPLE, _CROWD_SHARE = 30, 0.01
"""A value that so many people and such a share of the rows have is surely no one person's."""
_MOST_ROWS_OF_A_PERSON = 100
_LONG_NUMBER = 1e8

_NUMBERED = "( ?(id|key|code|name|nbr|no|num|number))"
_NAME_OF_A_PERSON = re.compile(
    f"(applicant|borrower|client|customer|participant|patient|person|respondent){_NUMBERED}?"
    f"|(account|employee|member|student|subject|user){_NUMBERED}"
    "|ssn|mrn|(tele)?phone( number)?"
)
_NAME_OF_A_KEY = re.compile(r"(.* )?(id|key|nbr|uuid)|index|row( number)?|unnamed: \d+")
_NAME_OF_A_TIME = re.compile(r"\b(age|time|period|year|quarter|month|week|day|hour)s?\b")
_EMAIL = re.compile(r"[^@\s]+@[^@\s]+\.\w+")


def identifies(values: pd.Series, people: Keys, sources: Indices) -> bool:
    """Whether a column of text or of whole numbers stands for a person or a row.

    `people` and `sources` number each row's person and source. Each source has one vote, so that
    no single partner can cost everyone a feature by filling it with junk.
    """
    is_number = is_number_column(values)
    if (is_number and (values.dropna() % 1).any()) or not (is_number or values.dtype == "category"):
        return False
    codes, found = distinct(values)
    if len(found) < _MIN_VALUES:
        return False
    known = codes >= 0
    rows, holders = np.bincount(codes[known]), count_holders(codes, people, len(found))
    name = name_key(re.sub("(?<=[a-z])(?=[A-Z])", " ", str(values.name)))
    if _NAME_OF_A_PERSON.fullmatch(name) and np.median(rows) < _MOST_ROWS_OF_A_PERSON:
        return True

    def in_most_sources(holds: Mask) -> bool:
        """Whether most of a source's rows have one of these values."""
        filled = np.bincount(sources[known])
        shares = sums_by(sources[known], holds[codes[known]])[filled > 0] / filled[filled > 0]
        return bool(np.mean(shares > _MOSTLY) > 0.5)

    are_rare = in_most_sources(holders < MIN_HOLDERS)
    if is_number:
        if are_rare and _NAME_OF_A_KEY.fullmatch(name):
            return True
        return not _NAME_OF_A_TIME.search(name) and _numbers_people(values, people, sources)
    # One crowded value may stand for "unknown". With two, the column is a category with a tail.
    crowds = np.sum((holders >= _CROWD_PEOPLE) & (rows >= _CROWD_SHARE * known.sum()))
    if are_rare and crowds < 2:
        return True
    return in_most_sources(np.array([_EMAIL.fullmatch(text) is not None for text in found]))


def _numbers_people(values: pd.Series, people: Keys, sources: Indices) -> bool:
    """Whether most sources give each person or row a serial number of its own."""
    rows = pd.DataFrame({"value": values.to_numpy(), "person": people, "source": sources})
    by_source = rows.dropna().drop_duplicates().groupby("source")["value"]
    is_serial = by_source.agg(_is_serial).to_numpy(bool)
    # A source of a few rows cannot show it, and abstains.
    can_show = by_source.size().to_numpy() >= 50
    if not can_show.any():
        return _is_serial(by_source.obj)
    return bool(is_serial[can_show].mean() > 0.5)


def _is_serial(numbers: pd.Series) -> bool:
    """Whether numbers are serial. Amounts can all differ by chance: among n from a range of r,
    about n² / 2r pairs are equal. So they must be dense enough for ten such pairs, or be as long as
    telephone numbers."""
    if not looks_like_id(numbers):
        return False
    low, high = numbers.min(), numbers.max()
    return bool(len(numbers) ** 2 > 20 * (high - low) or _LONG_NUMBER <= low > high / 10)
