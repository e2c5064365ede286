"""Parsing a column in which a model expects numbers."""

import re
from collections.abc import Collection
from dataclasses import dataclass
from math import isfinite, nan
from numbers import Real

import numpy as np
import pandas as pd

from fairsieve.arrays import Floats
from fairsieve.errors import InputError
from fairsieve.io.conventions import UNRECORDED, Convention, values_of
from fairsieve.io.dtypes import EXACT_INTEGERS, has_long_integers
from fairsieve.io.durations import parse_duration
from fairsieve.io.marks import OTHER_MARK, UNCLEAR, learned_mark, suggest_thousands
from fairsieve.io.numbers import DURATION, parse_amount, plain_numbers
from fairsieve.io.raw import place_of
from fairsieve.io.spelling import (
    MISSING_AMONG_NUMBERS,
    as_text,
    distinct,
    is_number_column,
    value_key,
)
from fairsieve.table.parsing.evidence import Assumption, Evidence

_LAST_MARK = re.compile(r".*(?<![a-z])([.,])\d")
_FLAGS = {"true": 1.0, "false": 0.0}
_SAME_CURRENCY = (
    {"$", "US$", "USD"},
    {"$", "C$", "CAD"},
    {"$", "A$", "AUD"},
    {"$", "NZD"},
    {"$", "MXN"},
    {"R$", "BRL"},
    {"€", "EUR"},
    {"£", "GBP"},
    {"¥", "JPY"},
    {"¥", "CNY"},
    {"₹", "INR", "Rs", "Rs."},
    *({"kr", "kr.", code} for code in ("SEK", "NOK", "DKK")),
    {"zł", "PLN"},
    {"Kč", "CZK"},
)
_PROBED_CELLS = 50


@dataclass(frozen=True)
class NumberParser:
    """Reads one column of one batch as numbers, by the conventions that it had in training."""

    name: str
    seen: Collection[Convention]
    """What the column showed in training."""
    decimal: str | None
    """The setting, which decides where `seen` holds no decimal mark."""
    takes_flags: bool
    """Whether yes is 1 and no is 0."""
    separator: str
    spells_numbers: bool
    """Whether the text was made from real numbers, so that a point is a decimal mark."""
    evidence: Evidence

    def parse(self, values: pd.Series) -> pd.Series:
        """Return floats or, if some cell is no number, text in which the schema points at it."""
        if is_number_column(values) and not has_long_integers(values):
            return values.astype(float)
        if (plain := self._plain(values)) is not None:
            return pd.Series(plain, values.index, copy=False)
        codes, found = distinct(values)
        texts = {n: cell.strip() for n, cell in enumerate(found) if isinstance(cell, str)}
        marks = self._marks(texts, values)
        amounts = [self._amount(cell, marks.get(n, ".")) for n, cell in enumerate(found)]
        self._require_known_units([unit for _, unit in amounts], values)
        read = np.array([*(number for number, _ in amounts), nan])
        wrong = [
            n
            for n in np.flatnonzero(~np.isfinite(read[:-1])).tolist()
            if as_text(found[n]).lower() not in MISSING_AMONG_NUMBERS
        ]
        numbers = pd.Series(read[codes], values.index)
        if not wrong:
            return numbers
        if flags := [n for n in wrong if value_key(found[n]) in _FLAGS]:
            raise self._refusal(values, flags[0], "yes or no, where the model expects a number")
        return numbers.astype("str").mask(np.isin(codes, wrong), values.astype("str"))

    def _plain(self, values: pd.Series) -> Floats | None:
        """Quickly convert a column of numbers such as -1.5, or of such as -1,5, or return None."""
        if values.dtype != "str":
            return None
        probed = [text for text in values.array[:_PROBED_CELLS].tolist() if isinstance(text, str)]
        mark = "," if any("," in text for text in probed) else "."
        if self._assumption(mark).value != mark:
            return None
        if mark == "," and values.str.contains(".", regex=False).any():
            return None
        pointed = values.str.replace(",", ".", regex=False) if mark == "," else values
        if (numbers := plain_numbers(pointed)) is None:
            return None
        marked = [text for text in probed if mark in text]
        if all(map(UNCLEAR.fullmatch, marked)) and len(values) > _PROBED_CELLS:
            cells = values[values.str.contains(mark, regex=False)]
            marked = cells[~cells.str.fullmatch(UNCLEAR.pattern)][:1].tolist() or cells[:1].tolist()
        if not all(map(UNCLEAR.fullmatch, marked)):
            self._note({mark})
        elif marked:
            self._marks(dict(enumerate(distinct(values)[1])), values)
        return numbers

    def _marks(self, texts: dict[int, str], values: pd.Series) -> dict[int, str]:
        """The decimal mark of each text that needs one, by its place among the distinct values."""
        marks, shown = {}, set()
        assumed: dict[str, Assumption] = {}
        for place, text in texts.items():
            if match := UNCLEAR.fullmatch(text):
                if (sign := match[1]) not in assumed:
                    assumed[sign] = self._assumption(sign)
                    if not (sign == "." and self.spells_numbers):
                        where = _first_with(place, values)
                        self.evidence.assumptions.setdefault(assumed[sign], where)
                marks[place] = assumed[sign].value
            elif (match := _LAST_MARK.match(text)) and ":" not in text:
                # A mark that comes twice, as in 1,234,567, stands between thousands.
                in_unit = 1 if match[1] == "." and ("kr." in text or "Rs." in text) else 0
                is_single = text.count(match[1]) - in_unit == 1
                marks[place] = match[1] if is_single else OTHER_MARK[match[1]]
                shown.add(marks[place])
        if "." in assumed and not assumed["."].is_set and suggest_thousands(texts.values()):
            self.evidence.has_guessed |= "," not in shown
            shown.add(",")
        self._note(shown)
        return marks

    def _note(self, shown: set[str]) -> None:
        alike = (each for each in self.seen if self.separator and each.within == self.separator)
        expected = values_of(alike, "decimal") or values_of(self.seen, "decimal")
        shown = shown - {"."} if self.spells_numbers else shown
        self.evidence.note(self.name, shown, expected or set(self.decimal or ""))

    def _assumption(self, sign: str) -> Assumption:
        if self.decimal and not values_of(self.seen, "decimal"):
            return Assumption(self.name, self.decimal, is_settled=True, is_set=True)
        if sign == "." and self.spells_numbers and self.decimal != ",":
            return Assumption(self.name, ".", is_settled=True)
        mark, is_settled = learned_mark(sign, self.seen, self.separator)
        if not is_settled and (UNRECORDED in self.seen or not self.evidence.has_guessed):
            mark = self.evidence.only_shown(self.name, mark) or mark
        is_set = mark == self.decimal
        return Assumption(self.name, mark, is_settled or is_set, is_set)

    def _amount(self, cell: object, decimal: str) -> tuple[float, str]:
        if isinstance(cell, Real) and not isinstance(cell, bool):
            is_long = isinstance(cell, int) and abs(cell) >= EXACT_INTEGERS
            return nan if is_long else float(cell), ""
        number, unit = parse_amount(cell, decimal)
        if isfinite(number):
            return number, unit
        if isfinite(seconds := parse_duration(str(cell).strip())):
            return seconds, DURATION
        return _FLAGS.get(value_key(cell), nan) if self.takes_flags else nan, ""

    def _require_known_units(self, units: list[str], values: pd.Series) -> None:
        """Refuse a currency that training did not have, or a duration if it had none."""
        known = values_of(self.seen, "unit")
        for unit in dict.fromkeys(filter(None, units)):
            if unit == DURATION and DURATION not in known:
                raise self._refusal(values, units.index(unit), "a duration, and training had none")
            known = known or {unit}
            if not any(_is_same(unit, each) for each in known):
                fault = f"{_named(unit)}, where the column is in {_named(min(known))}"
                raise self._refusal(values, units.index(unit), fault)

    def _refusal(self, values: pd.Series, place: int, fault: str) -> InputError:
        return InputError(
            f"{_first_with(place, values)}, column {self.name!r}: it holds {fault}. Write it as a "
            "plain number, in the units of the training files."
        )


def _first_with(place: int, values: pd.Series) -> str:
    """Where the distinct value at this place first stands."""
    return place_of(values, int(np.argmax(distinct(values)[0] == place)))


def _is_same(unit: str, other: str) -> bool:
    return unit == other or any({unit, other} <= each for each in _SAME_CURRENCY)


def _named(unit: str) -> str:
    return "seconds" if unit == DURATION else unit
