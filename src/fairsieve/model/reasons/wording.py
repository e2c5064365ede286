"""Attributions as text, in the names and values that the user gave."""

import re
from collections.abc import Sequence

import numpy as np
import pandas as pd

from fairsieve.arrays import Floats
from fairsieve.io.spelling import MISSING, as_text, distinct
from fairsieve.io.unstructured import holds_lists

_LONGEST_VALUE = 60
_NEGLIGIBLE = 1e-9


def reason_table(terms: Floats, given: Sequence[pd.Series], count: int) -> pd.DataFrame:
    """`reason_1` and so on, such as `age = 81 (+1.24)`, from the terms, (n, d), of these columns.
    A row with fewer columns that moved it has empty ones at the end."""
    ranked = np.argsort(-np.abs(terms), axis=1, kind="stable")[:, :count]
    amounts = np.take_along_axis(terms, ranked, axis=1)
    texts = np.full((len(terms), count), "", object)
    for place, values in enumerate(given):
        rows, ranks = np.nonzero((ranked == place) & (np.abs(amounts) > _NEGLIGIBLE))
        pairs = zip(_stated(values.iloc[rows]), amounts[rows, ranks].tolist(), strict=True)
        texts[rows, ranks] = [f"{stated} ({_signed(amount)})" for stated, amount in pairs]
    names = [f"reason_{rank + 1}" for rank in range(count)]
    return pd.DataFrame(texts, given[0].index, names, dtype="str")


def _stated(values: pd.Series) -> list[str]:
    name = str(values.name)
    if holds_lists(values):
        return [name] * len(values)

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
