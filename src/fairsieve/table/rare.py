"""The threshold rule of disclosure control: a text that few people have is never published.

Such a text may be a name, an address or an uncommon diagnosis. Wherever values are stored or
shown, all of a column's rare ones are pooled into one, which is called `RARE`.
"""

from collections.abc import Collection, Mapping

import numpy as np
import pandas as pd

from fairsieve.arrays import Indices, Keys
from fairsieve.io.spelling import (
    MISSING_AMONG_NUMBERS,
    as_text,
    distinct,
    is_number_column,
    respell,
)
from fairsieve.table.hashing import person_keys

MIN_HOLDERS = 10
"""A value that fewer people have is rare."""
RARE = "(rare)"
_LEAST_CODE = 10_000
_STOCK_WORDS = MISSING_AMONG_NUMBERS | {
    *("yes", "no", "true", "false", "unknown", "inf", "-inf"),
    *("#div/0!", "#name?", "#null!", "#num!", "#ref!", "#value!"),
}
"""What programs write into cells. They say nothing about anyone."""

Vocabulary = Mapping[str, Collection[str]]
"""For some columns of text, the values that may be shown."""


def count_holders(codes: Indices, people: Keys, size: int) -> Indices:
    """How many people have each of the codes 0 to `size` − 1. A negative code is no value."""
    known = codes >= 0
    pairs = pd.factorize(people[known])[0] * size + codes[known]
    return np.bincount(pd.unique(pairs) % max(size, 1), minlength=size)


def common_values(values: pd.Series, *people: Keys) -> list[str]:
    """The texts of the values that are not rare, in order.

    Each of `people` is one way to tell whose each row is, and the lowest count stands. Without
    any, every row is another person.
    """
    codes, texts = distinct(respell(values, as_text))
    rows = np.bincount(codes[codes >= 0], minlength=len(texts))
    holders = np.min([rows, *(count_holders(codes, each, len(texts)) for each in people)], axis=0)
    return [texts[code] for code in np.flatnonzero(holders >= MIN_HOLDERS) if texts[code] != RARE]


def quotable(values: pd.Series, ids: pd.Series | None) -> set[str]:
    """The texts that a stored message about a column may quote, given any IDs of its rows."""
    if is_number_column(values):
        # An amount may be quoted. A long whole number may be an account or a telephone number.
        is_amount = (values % 1 != 0) | (values.abs() < _LEAST_CODE)
        return {*map(as_text, values[is_amount].unique()), *common_values(values)}
    people = person_keys(ids, np.arange(len(values), dtype=np.uint64), seed=0)
    texts = map(as_text, distinct(values)[1])
    stock = (text for text in texts if text.lower() in _STOCK_WORDS)
    return {str(values.name), *stock, *common_values(values, people)}


def pooled(values: pd.Series, shown: Collection[str]) -> pd.Series:
    """The column as categories, with `RARE` in place of every value but those shown."""
    kept = shown if isinstance(shown, frozenset) else frozenset(shown)
    return respell(values, lambda value: text if (text := as_text(value)) in kept else RARE)


def pool_rare(frame: pd.DataFrame, vocabulary: Vocabulary) -> pd.DataFrame:
    """The table, in which each column of the vocabulary is `pooled`."""
    columns = {
        name: pooled(frame[name], shown) for name, shown in vocabulary.items() if name in frame
    }
    return frame.assign(**columns) if columns else frame
