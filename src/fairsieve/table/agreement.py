"""The vote on the schema. Each source has one vote, so no single file can retype a column."""

import re
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence
from math import isfinite
from typing import TypeVar

import numpy as np
import pandas as pd

from fairsieve.arrays import Indices
from fairsieve.errors import InputError, listing
from fairsieve.io.dates import looks_like_date
from fairsieve.io.numbers import parse_number
from fairsieve.io.spelling import (
    as_text,
    distinct,
    exact_key,
    is_among_codes,
    is_date_column,
    is_number_column,
    is_numeral,
    name_key,
    other_spellings,
    value_key,
)
from fairsieve.io.unstructured import (
    is_prose_column,
    is_unstructured,
    is_vector_column,
    vector_length,
)
from fairsieve.table.profiles import Profile
from fairsieve.table.schema import Column, Kind, Schema
from fairsieve.table.target import MAX_CLASSES, Target, Task, infer_task, sorted_labels

_Ballot = TypeVar("_Ballot", bound=str)
_MAX_VOCABULARY = 50
_LETTER_CODE = re.compile(r"[A-Z]\d+(\.\d+)?")
_MIN_LETTER_CODES = 3


def _winner(votes: Iterable[_Ballot]) -> _Ballot:
    """Return the commonest vote. Ties go by spelling, so that the sources' order never matters."""
    tally = Counter(votes)
    return min(tally, key=lambda vote: (-tally[vote], vote))


def agree_on_schema(
    sources: Sequence[Sequence[Profile]], categorical: Collection[str] = ()
) -> Schema:
    """The columns that more than half of the sources have, in the order of their names.

    A source may have several files. They vote among themselves on how it votes.
    """
    holders: dict[str, list[list[pd.Series]]] = defaultdict(list)
    for files in sources:
        own: dict[str, list[pd.Series]] = defaultdict(list)
        for file in files:
            for name in file.sample.columns:
                own[name_key(name)].append(file.values(name))
        for key, versions in own.items():
            if 2 * len(versions) > len(files):
                holders[key].append(versions)
    forced = set(map(name_key, categorical))
    return Schema(
        tuple(
            _agree_on_column(by_source, is_text=key in forced)
            for key, by_source in sorted(holders.items())
            if 2 * len(by_source) > len(sources)
        )
    )


def _agree_on_column(by_source: list[list[pd.Series]], is_text: bool) -> Column:
    name = _winner(_winner(str(values.name) for values in own) for own in by_source)
    filled = [[values for values in own if not values.array.isna().all()] for own in by_source]
    votes = [] if is_text else [_winner(map(_kind, own)) for own in filled if own]
    kind: Kind = _winner(votes) if votes else "text"
    if any(is_prose_column(values) for own in by_source for values in own):
        return Column(name, "prose")
    if kind == "vector":
        lengths = ([str(vector_length(v)) for v in own if is_vector_column(v)] for own in filled)
        return Column(name, kind, length=int(_winner(map(_winner, filter(None, lengths)))))
    return Column(name, kind, _agree_on_spellings(filled) if kind == "text" else {})


def _kind(values: pd.Series) -> Kind:
    """Return a column's kind. A few stray values do not make it text, and are reported as
    faults."""
    if is_unstructured(values):
        return "vector" if is_vector_column(values) else "prose"
    if is_number_column(values):
        return "number"
    if is_date_column(values):
        return "date"
    codes, found = distinct(values)
    rows = np.bincount(codes[codes >= 0])
    are_numbers = [isfinite(parse_number(value)) for value in found]
    if all(are_numbers) and len(found) <= MAX_CLASSES and _codes_told_apart([[values]]):
        return "text"  # It would have been read as numbers, had the user not called it classes.
    if _nearly_all(rows, are_numbers):
        # Diagnoses are mostly numbers, with a few such as V57 and E888 among them.
        lettered = sum(_LETTER_CODE.fullmatch(str(value)) is not None for value in found)
        return "text" if lettered >= _MIN_LETTER_CODES else "number"
    return "date" if _nearly_all(rows, list(map(looks_like_date, found))) else "text"


def _nearly_all(rows: Indices, matches: list[bool]) -> bool:
    return sum(matches) >= 0.9 * len(rows) or bool(rows[matches].sum() >= 0.99 * rows.sum())


def _winners(spellings: Iterable[tuple[str, str]]) -> dict[str, str]:
    votes: dict[str, list[str]] = defaultdict(list)
    for key, text in spellings:
        votes[key].append(text)
    return {key: texts[0] if len(texts) == 1 else _winner(texts) for key, texts in votes.items()}


def _agree_on_spellings(by_source: list[list[pd.Series]]) -> dict[str, str | None]:
    ballots = (
        _winners(
            (value_key(v), as_text(v))
            for values in own
            if not is_unstructured(values)
            for v in distinct(values)[1]
        )
        for own in by_source
    )
    spellings: dict[str, str | None] = {**_winners(pair for own in ballots for pair in own.items())}
    if "na" in spellings and not is_among_codes(spellings):
        spellings["na"] = None
    spellings |= _codes_told_apart(by_source)
    return spellings | _with_commas(spellings)


def _with_commas(spellings: Mapping[str, str | None]) -> dict[str, str | None]:
    """Return the spellings that make 0,5 the same value as 0.5, and 1,200 the same as 1200."""
    return {
        key: spellings[twin]
        for key in spellings
        if "," in key
        for other in other_spellings(key)
        for twin in (value_key(other), exact_key(other))
        if twin in spellings
    }


def _codes_told_apart(by_source: list[list[pd.Series]]) -> dict[str, str]:
    """Return exact keys for codes such as 250.1 and 250.10, where one file has both."""
    typed, split = defaultdict(set), set()
    for values in (each for own in by_source for each in own if each.dtype == "category"):
        in_file = defaultdict(set)
        for text in filter(is_numeral, distinct(values)[1]):
            in_file[value_key(text)].add(text.removesuffix(".0"))
            typed[value_key(text)].add(text)
        split |= {key for key, texts in in_file.items() if len(texts) > 1}
    texts = sorted(text for key in split for text in typed[key])
    return {exact_key(text): text.removesuffix(".0") for text in texts}


def agree_on_target(
    by_source: Mapping[str, pd.Series], task: Task | None = None, positive: object = None
) -> Target:
    """The task that most sources show, and the classes that at least half of them have."""
    name = next(iter(by_source.values())).name
    holders_of = {source: each.dropna() for source, each in by_source.items() if each.notna().any()}
    filled = list(holders_of.values())
    if not filled:
        raise InputError(f"target: the column {name!r} has no values. Choose another column.")
    pooled = pd.concat(filled)
    if pooled.nunique() == 1:
        raise InputError(
            f"target: every row of {name!r} is {as_text(pooled.iloc[0])!r}, so there is nothing "
            "to learn. Choose another column, or add rows with another outcome."
        )
    # A tiny source of quantities can look like a few classes, so rows vote along with sources.
    votes = [infer_task(values) for values in filled if len(values) >= 30] or [infer_task(pooled)]
    if (task or _winner(votes)) == "regression":
        return Target.of(pooled, "regression")
    held = [set(values.unique().tolist()) for values in filled]
    holders = Counter(label for labels in held for label in labels)
    if len(held) == 2 and min(map(len, held)) > 1 and not held[0] & held[1]:
        first, second = holders_of
        raise InputError(
            f"target: {first} spells {name!r} as {listing(sorted(held[0]))} and {second} as "
            f"{listing(sorted(held[1]))}. Map one to the other with `values` for that source.",
            cells=[*held[0], *held[1]],
        )
    shared = [label for label, count in holders.items() if 2 * count >= len(filled)]
    return Target.of_classes(sorted_labels(shared if len(shared) > 1 else [*holders]), positive)


def usual_magnitude(versions: Sequence[pd.Series]) -> tuple[float, float] | None:
    """The median and the spread that most sources give a measurement, if they agree on them."""
    found = np.array([each for values in versions if (each := magnitude(values))]).reshape(-1, 2)
    if len(found) < 2:
        return None
    usual = np.quantile(found, 0.5, axis=0, method="lower")
    alike = (np.abs(np.log2(found / usual)) < 1).all(axis=1)
    # Between two sources there is no majority, but a mismatch still needs a message.
    is_agreed = 2 * alike.sum() > len(versions) or len(versions) == 2
    return (float(usual[0]), float(usual[1])) if is_agreed else None


def magnitude(values: pd.Series) -> tuple[float, float] | None:
    """The median and the interquartile range, where both are above zero and well measured."""
    numbers = values.to_numpy(float)[:: len(values) // 10_000 + 1]
    if len(numbers := numbers[~np.isnan(numbers)]) < 30:
        return None
    low, median, high = np.quantile(numbers, [0.25, 0.5, 0.75]).tolist()
    return (median, high - low) if 0 < low < high else None


def shared_vocabulary(versions: Sequence[pd.Series]) -> list[str]:
    """The few values that most sources fill a text column with; none if they have no such set."""
    filled = [values.dropna() for values in versions if values.notna().any()]
    holders = Counter(value for values in filled for value in values.unique().tolist())
    shared = sorted(value for value, count in holders.items() if 2 * count > len(filled))
    if not 2 <= len(shared) <= _MAX_VOCABULARY:
        return []
    covered = sum(values.isin(shared).mean() >= 0.95 for values in filled)
    return shared if 2 * covered > len(filled) else []
