"""Attributions as text, in the names and values that the user gave."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from fairsieve.arrays import Floats, Indices, Mask
from fairsieve.io.spelling import MISSING, as_text, distinct, name_key
from fairsieve.io.unstructured import holds_lists

_LONGEST_VALUE = 60
_NEGLIGIBLE = 1e-9


def are_against(effects: Floats) -> Mask:
    return effects < -_NEGLIGIBLE


@dataclass(frozen=True)
class Topics:
    """What a reason can be about: a column with its values, or a text that stands for some."""

    names: Sequence[str]
    values: Sequence[pd.Series | None]
    of_column: Indices
    index: pd.Index

    @classmethod
    def of(cls, given: Sequence[pd.Series], wording: Mapping[str, str]) -> "Topics":
        texts = {name_key(name): text for name, text in wording.items()}
        keys = [texts.get(name_key(each.name), place) for place, each in enumerate(given)]
        topics = list(dict.fromkeys(keys))
        values = [given[each] if isinstance(each, int) else None for each in topics]
        names = [each if isinstance(each, str) else str(given[each].name) for each in topics]
        return cls(names, values, np.array([*map(topics.index, keys)]), given[0].index)

    def summed(self, terms: Floats) -> Floats:
        """Each topic's effect, (n, topics), from the columns' terms, (n, d)."""
        effects = np.zeros((len(self.names), len(terms)))
        np.add.at(effects, self.of_column, terms.T)
        return effects.T

    def table(self, effects: Floats, count: int, in_parts: bool = False) -> pd.DataFrame:
        """`reason_1` and so on, such as `age = 81 (+1.24)`, the largest first, each with its
        `_column` and `_effect`. A row with fewer topics that moved it has empty ones at the end."""
        ranked = np.argsort(-np.abs(effects), axis=1, kind="stable")[:, :count]
        amounts = np.full((len(effects), count), np.nan)
        amounts[:, : ranked.shape[1]] = np.take_along_axis(effects, ranked, axis=1)
        amounts[np.abs(amounts) <= _NEGLIGIBLE] = np.nan
        texts, topics = np.full((2, len(effects), count), "", object)
        for place in np.unique(ranked).tolist():
            name, values = self.names[place], self.values[place]
            rows, ranks = np.nonzero((ranked == place) & ~np.isnan(amounts[:, : ranked.shape[1]]))
            stated = [name] * len(rows) if values is None else _stated(values.iloc[rows])
            pairs = zip(stated, amounts[rows, ranks].tolist(), strict=True)
            texts[rows, ranks] = [f"{each} ({_signed(amount)})" for each, amount in pairs]
            topics[rows, ranks] = name
        columns = {}
        for rank in range(count):
            name = f"reason_{rank + 1}"
            columns[name] = pd.Series(texts[:, rank], self.index, "str")
            if in_parts:
                columns[f"{name}_column"] = pd.Series(topics[:, rank], self.index, "str")
                columns[f"{name}_effect"] = pd.Series(amounts[:, rank], self.index)
        return pd.DataFrame(columns, self.index)


def _stated(values: pd.Series) -> list[str]:
    name = str(values.name)
    if holds_lists(values):
        return [f"{name} is missing" if is_null else name for is_null in values.isna()]

    def state(text: str) -> str:
        text = re.sub(r"^(-?\d+)\.0$", r"\1", text)  # So a file's 7.0 reads as a frame's does.
        text = re.sub(r"^(\d{4}-\d\d-\d\d)[ T]00:00:00$", r"\1", text)  # And so does a day.
        shown = text if len(text) <= _LONGEST_VALUE else f"{text[: _LONGEST_VALUE - 1]}…"
        return f"{name} is missing" if text.lower() in MISSING else f"{name} = {shown}"

    codes, found = distinct(values)
    return list(np.array([*(state(as_text(each)) for each in found), state("")], object)[codes])


def _signed(amount: float) -> str:
    if abs(amount) >= 100:
        return f"{amount:+.0f}"
    return f"{amount:+.3f}" if abs(amount) >= 0.01 else f"{amount:+.2g}"
