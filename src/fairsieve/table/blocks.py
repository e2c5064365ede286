"""Prose and vectors as numbers. Each gives a block of many, in rows of about unit length."""

import unicodedata
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse
from sklearn.feature_extraction.text import HashingVectorizer
from sklearn.preprocessing import normalize
from sklearn.utils.extmath import randomized_svd

from fairsieve.arrays import Floats, Indices, Keys
from fairsieve.io.unstructured import as_vectors, is_prose_column, matrix_of, texts_of
from fairsieve.table.rare import MIN_HOLDERS, count_holders

Matrix = Any
"""A NumPy array or a SciPy sparse array, with one row for each row of the table."""

MAX_TERMS = 50_000
_BUCKETS = 2**20
_COMPONENTS = 16
_ROWS_FOR_COMPONENTS = 10_000
_FARTHEST = 8.0
"""The standard deviations at which a number is clipped, so that wild vectors weigh little."""

# Thai, Lao, Myanmar, Khmer, kana and Chinese characters are written without spaces, so each
# character is a token, and the pairs stand in for words.
_UNSPACED = "\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\u3040-\u30ff\u3400-\u9fff"
# Python's \w leaves out combining marks, which are the vowels of Hebrew, Arabic and Indic scripts.
_MARKS = "\u0300-\u036f\u0591-\u05bd\u064b-\u065f\u0900-\u0963\u0966-\u0dff"
_EMOJI = "\u2600-\u27bf\U0001f300-\U0001faff"
_TOKEN = rf"[{_UNSPACED}{_EMOJI}]|(?:[^\W{_UNSPACED}]|[{_MARKS}])+"


def _hashed_terms(texts: Iterable[str]) -> sparse.csr_array:
    """Count words and pairs of words, by their hash. Stored models depend on every detail here."""
    hashing = HashingVectorizer(
        lowercase=False,
        token_pattern=_TOKEN,
        ngram_range=(1, 2),
        n_features=_BUCKETS,
        alternate_sign=False,
        norm=None,
    )
    folded = (unicodedata.normalize("NFKC", text).casefold() for text in texts)
    # scikit-learn refuses to hash no texts at all.
    return sparse.csr_array(hashing.transform([*folded, ""]))[:-1]


@dataclass(frozen=True)
class CountedTexts:
    """The term counts of some texts, for work that fits many encodings to the same rows. Counting
    is most of what an encoding costs, and depends on nothing but the text."""

    places: Mapping[str, int] = field(default_factory=dict)
    counts: Matrix = None

    @classmethod
    def of(cls, frames: Iterable[pd.DataFrame]) -> "CountedTexts":
        prose = (values for each in frames for _, values in each.items() if is_prose_column(values))
        texts = dict.fromkeys(text for values in prose for text in texts_of(values).fillna(""))
        return cls({text: place for place, text in enumerate(texts)}, _hashed_terms(texts))

    @contextmanager
    def reused(self) -> Iterator[None]:
        """Within this block, and on this thread, these texts are not counted again."""
        token = _COUNTED.set(self)
        try:
            yield
        finally:
            _COUNTED.reset(token)


_COUNTED: ContextVar[CountedTexts | None] = ContextVar("counted texts", default=None)


def _term_counts(values: pd.Series) -> sparse.csr_array:
    texts, known = texts_of(values).fillna("").tolist(), _COUNTED.get()
    if known and texts and all(text in known.places for text in texts):
        return known.counts[[known.places[text] for text in texts]]
    return _hashed_terms(texts)


@dataclass(frozen=True)
class Words:
    """TF-IDF: (1 + ln count) · idf. Terms are known by their hash, so no word is stored."""

    terms: Indices
    idf: Floats

    @classmethod
    def fit(cls, values: pd.Series, people: Keys | None) -> "Words":
        """The terms that two rows hold. A guessed word can be checked against its hash, so with
        each row's person among `people`, those that are rare are left out."""
        counts = _term_counts(values)
        rows = np.bincount(counts.indices, minlength=_BUCKETS)
        is_usable = rows > 1
        if people is not None:
            users = np.repeat(people, np.diff(counts.indptr))
            is_usable = count_holders(counts.indices, users, _BUCKETS) >= MIN_HOLDERS
        usable = np.flatnonzero(is_usable).astype(np.int32)
        terms = np.sort(usable[np.argsort(-rows[usable], kind="stable")[:MAX_TERMS]])
        return cls(terms, 1 + np.log((1 + len(values)) / (1 + rows[terms])))

    def matrix(self, values: pd.Series) -> sparse.csr_array:
        counts = _term_counts(values)[:, self.terms]
        counts.data = (1 + np.log(counts.data)) * self.idf[counts.indices]
        return sparse.csr_array(normalize(counts)) if counts.nnz else counts


@dataclass(frozen=True)
class Coordinates:
    """Each of a vector's d numbers, standardised and divided by √d. A missing one counts as 0."""

    centres: Floats
    scales: Floats

    @classmethod
    def fit(cls, values: pd.Series) -> "Coordinates":
        numbers = pd.DataFrame(matrix_of(values), dtype=float)
        low, centres, high = numbers.quantile([0.16, 0.5, 0.84]).fillna(0).to_numpy()
        deviations = numbers.std(ddof=0).where(lambda each: each > 0, 1)
        return cls(centres, np.where(high > low, (high - low) / 2, deviations))

    def matrix(self, values: pd.Series) -> Floats:
        numbers = matrix_of(as_vectors(values, len(self.centres)))
        scaled = np.nan_to_num((numbers - self.centres) / self.scales, copy=False)
        return np.asarray(scaled.clip(-_FARTHEST, _FARTHEST) / np.sqrt(len(self.centres)))


def fit_reading(values: pd.Series, people: Keys | None = None) -> Words | Coordinates:
    return Words.fit(values, people) if is_prose_column(values) else Coordinates.fit(values)


@dataclass(frozen=True)
class Block:
    """The encoding of one column of prose or vectors."""

    name: str
    reading: Words | Coordinates
    components: Floats
    """(width, c): the leading singular vectors, for models that cannot take the whole block."""

    @classmethod
    def fit(cls, values: pd.Series, people: Keys | None) -> "Block":
        reading = fit_reading(values, people)
        sample = reading.matrix(values.iloc[:: len(values) // _ROWS_FOR_COMPONENTS + 1])
        block = cls(str(values.name), reading, np.zeros((sample.shape[1], 1)))
        if not abs(sample).sum():
            return block
        _, sizes, axes = randomized_svd(sample, min(_COMPONENTS, *sample.shape), random_state=0)
        # The first component gets a mean square of 1, like a standardised number.
        return replace(block, components=axes.T * np.sqrt(sample.shape[0]) / sizes[0])

    @property
    def typical(self) -> str | list[float]:
        if isinstance(self.reading, Words):
            return "some words"
        return [float(f"{centre:.3g}") for centre in self.reading.centres]
