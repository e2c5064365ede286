"""The threshold rule of disclosure control: a text that few people have is never published.

Such a text may be a name, an address or an uncommon diagnosis. Wherever values are stored or
shown, a column's rare ones are pooled into one, which is called `RARE`. Codes that begin alike
mostly mean alike, so a rare code first joins those neighbours: 4321 may become "43** (rare)".
"""

import re
from collections.abc import Collection, Container, Mapping

import numpy as np
import pandas as pd

from fairsieve.arrays import Indices, Keys
from fairsieve.io.spelling import (
    MISSING_AMONG_NUMBERS,
    as_text,
    distinct,
    is_date_column,
    is_number_column,
    respell,
    value_key,
)
from fairsieve.io.unstructured import structured
from fairsieve.table.hashing import person_keys

MIN_HOLDERS = 10
"""A value that fewer people have is rare."""
RARE = "(rare)"
_LONGEST_CODE = 8
_CODE = re.compile(rf"([a-z]{{0,2}}\d[\d.]*)(\**)( {re.escape(RARE)})?")
_MIN_CODES = 20
"""The fewest distinct values with which a column's codes are pooled by their beginnings."""
_LEAST_CODE = 10_000
_STOCK_WORDS = MISSING_AMONG_NUMBERS | {
    *("yes", "no", "true", "false", "unknown", "inf", "-inf"),
    *("#div/0!", "#name?", "#null!", "#num!", "#ref!", "#value!"),
}
"""The words that programs write into cells, which say nothing about anyone."""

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


def vocabulary_of(values: pd.Series, *people: Keys) -> frozenset[str]:
    """The common values, and the narrowest pools of rare codes that are common in turn."""
    shown = set(common_values(values, *people))
    codes, texts = distinct(respell(values, as_text))
    pools = {code: _pools_of(text) for code, text in enumerate(texts) if text not in shown}
    for stars in range(_LONGEST_CODE if len(texts) >= _MIN_CODES else 0):
        if not (next_pool := {code: own[stars] for code, own in pools.items() if own[stars:]}):
            break
        rows = np.isin(codes, list(next_pool))
        candidates = pd.Series(codes[rows]).map(next_pool)
        shown.update(common_values(candidates, *(each[rows] for each in people)))
        pools = {code: pools[code] for code, pool in next_pool.items() if pool not in shown}
    return frozenset(shown)


def _pools_of(text: str) -> list[str]:
    """The ever wider pools of a code, or of such a pool: 432*, 43** and 4***."""
    match = _CODE.fullmatch(value_key(text))
    if not match or (length := len(match[1] + match[2])) > _LONGEST_CODE:
        return []
    start = match[1].upper()
    return [f"{start[:end]:*<{length}} {RARE}" for end in range(len(start) - 1, 0, -1)]


def is_pool(text: object) -> bool:
    return str(text).endswith(RARE)


def shown_as(text: str, shown: Container[str]) -> str:
    """The value itself if it may be shown, or else the narrowest pool that holds it."""
    if text in shown:
        return text
    return next((pool for pool in _pools_of(text) if pool in shown), RARE)


def quotable(values: pd.Series, ids: pd.Series | None) -> set[str]:
    """The texts that a stored message about a column may quote, given any IDs of its rows."""
    people = person_keys(ids, np.arange(len(values), dtype=np.uint64), seed=0)
    if is_number_column(values):
        # An amount may be quoted. A long whole number may be an account or a telephone number.
        is_amount = (values % 1 != 0) | (values.abs() < _LEAST_CODE)
        return {*map(as_text, values[is_amount].unique()), *common_values(values, people)}
    texts = map(as_text, distinct(values)[1])
    stock = (text for text in texts if text.lower() in _STOCK_WORDS)
    return {str(values.name), *stock, *common_values(values, people)}


def pooled(values: pd.Series, shown: Collection[str]) -> pd.Series:
    """The column as categories, with a pool in place of every value but those shown."""
    kept = shown if isinstance(shown, frozenset) else frozenset(shown)
    return respell(values, lambda value: shown_as(as_text(value), kept))


def pool_rare(frame: pd.DataFrame, vocabulary: Vocabulary) -> pd.DataFrame:
    """The table, in which each column of the vocabulary is `pooled`."""
    columns = {
        name: pooled(frame[name], shown) for name, shown in vocabulary.items() if name in frame
    }
    return frame.assign(**columns) if columns else frame


def with_rare_pooled(frame: pd.DataFrame, people: Keys) -> pd.DataFrame:
    """The table, with each column of text `pooled` by what its own rows show."""
    texts = (
        (str(name), values)
        for name, values in structured(frame).items()
        if not is_number_column(values) and not is_date_column(values)
    )
    return pool_rare(frame, {name: vocabulary_of(values, people) for name, values in texts})
