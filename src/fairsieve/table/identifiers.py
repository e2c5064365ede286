"""Columns that identify people or rows. A model could only memorise them."""

import re
from collections.abc import Sequence

import numpy as np
import pandas as pd

from fairsieve.arrays import Indices, Keys, Mask, sums_by
from fairsieve.io.spelling import distinct, is_number_column, name_key
from fairsieve.table.frames import looks_like_id
from fairsieve.table.rare import MIN_HOLDERS, count_holders
from fairsieve.table.rows import Rows

_MIN_VALUES = 20
"""A column of fewer values is a category, whatever its name."""
_MOSTLY = 0.8
_CROWD_PEOPLE, _CROWD_SHARE = 30, 0.01
"""A value that so many people and such a share of the rows have is surely no one person's."""
_MOST_ROWS_OF_A_PERSON = 100
_LONG_NUMBER = 10_000
_LEAST_REPEATS, _LEAST_REPEATED_SHARE = 10, 0.02
_BEYOND_THE_USUAL = 10

_NUMBERED = "( ?(id|key|code|name|nbr|no|num|number))"
_NAME_OF_A_PERSON = re.compile(
    f"(applicant|borrower|client|customer|participant|patient|person|respondent){_NUMBERED}?"
    f"|(account|employee|member|student|subject|user){_NUMBERED}"
    "|ssn|mrn|(tele)?phone( number)?"
)
_NAME_OF_A_KEY = re.compile(r"(.* )?(id|key|nbr|uuid)|index|row( number)?|unnamed: \d+")
_NAME_OF_AN_OWNER = re.compile(r"(.* )?(id|key|nbr|uuid|e-?mail)|(full )?name")
_NAME_OF_A_NUMBER = re.compile(r"(.* )?(no|num|number|(tele)?phone|mobile|tel|fax|card|passport)")
_NAME_OF_AN_ORDER = re.compile(r"\b(rank|age|time|period|year|quarter|month|week|day|hour)s?\b")
_EMAIL = re.compile(r"[^@\s]+@[^@\s]+\.\w+")


def identifies(values: pd.Series, people: Keys, sources: Indices) -> bool:
    """Whether a column of text or of whole numbers stands for a person or a row.

    `people` and `sources` number each row's person and source. Each source has one vote, so that
    no single partner can cost everyone a feature by filling it with junk.
    """
    is_number = is_number_column(values)
    known = values.notna().to_numpy()

    def in_most_sources(holds: Mask) -> bool:
        """Whether this holds of most of a source's known values."""
        filled = np.bincount(sources[known])
        shares = sums_by(sources[known], holds)[filled > 0] / filled[filled > 0]
        return bool(np.mean(shares > _MOSTLY) > 0.5)

    if not known.any() or not (is_number or values.dtype == "category"):
        return False
    if is_number and not in_most_sources(values.to_numpy()[known] % 1 == 0):
        return False
    codes, found = distinct(values)
    if len(found) < _MIN_VALUES:
        return False
    rows, holders = np.bincount(codes[known]), count_holders(codes, people, len(found))
    name = _in_words(str(values.name))
    if _NAME_OF_A_PERSON.fullmatch(name) and np.median(rows) < _MOST_ROWS_OF_A_PERSON:
        return True

    are_rare = in_most_sources(holders[codes[known]] < MIN_HOLDERS)
    if is_number:
        is_long = values.median() >= _LONG_NUMBER and _NAME_OF_A_NUMBER.fullmatch(name)
        if are_rare and (is_long or _NAME_OF_A_KEY.fullmatch(name)):
            return True
        return not _NAME_OF_AN_ORDER.search(name) and _numbers_people(values, people, sources)
    # One crowded value may stand for "unknown". With two, the column is a category with a tail.
    crowds = np.sum((holders >= _CROWD_PEOPLE) & (rows >= _CROWD_SHARE * known.sum()))
    if are_rare and crowds < 2:
        return True
    is_address = np.array([_EMAIL.fullmatch(text) is not None for text in found])
    return in_most_sources(is_address[codes[known]])


def person_column(rows: Rows, identifiers: Sequence[str], sampled_share: float) -> str | None:
    """The identifier that shows which rows are one person's, if people repeat.

    It must be named like one. Of several, a person's comes first, and then the one that joins the
    most rows. The rows may be a sample, in which repeats are rarer by the `sampled_share`.
    """
    # A row that is delivered twice shows nothing about its person.
    rows = rows[~rows.meta.duplicated(["source", "content"]).to_numpy()]
    least = max(_LEAST_REPEATS, _LEAST_REPEATED_SHARE * len(rows) * sampled_share)
    ranked = []
    for column in identifiers:
        is_person = bool(_NAME_OF_A_PERSON.fullmatch(name := _in_words(column)))
        if not is_person and not _NAME_OF_AN_OWNER.fullmatch(name):
            continue
        # Within each source, since every partner may number its own rows from 1.
        pairs = {"source": rows.meta["source"].array, "value": rows.frame[column].array}
        sizes = pd.DataFrame(pairs).groupby(list(pairs), observed=True).size()
        # A crowded value stands for "unknown", and its rows are not one person's.
        is_crowded = sizes.max() > max(_BEYOND_THE_USUAL * sizes.median(), _CROWD_SHARE * len(rows))
        if (repeats := int((sizes - 1).sum())) >= least and not is_crowded:
            ranked.append((is_person, repeats, column))
    return max(ranked)[-1] if ranked else None


def _in_words(column: str) -> str:
    return name_key(re.sub("(?<=[a-z])(?=[A-Z])", " ", column))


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
    about n² / 2r pairs are equal. So they must be dense enough for ten such pairs."""
    whole = numbers[numbers % 1 == 0]
    return looks_like_id(whole) and bool(len(whole) ** 2 > 20 * (whole.max() - whole.min()))
