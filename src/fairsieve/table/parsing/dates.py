"""Parsing a column in which a model expects dates."""

from collections.abc import Collection

import numpy as np
import pandas as pd

from fairsieve.io.conventions import Convention, only_value, values_of
from fairsieve.io.dates import YEAR_LAST, plain_dates, to_dates
from fairsieve.io.options import ReadOptions
from fairsieve.io.raw import place_of
from fairsieve.io.spelling import as_text, distinct, is_date_column
from fairsieve.table.parsing.evidence import Assumption, Evidence


def read_dates(
    values: pd.Series, seen: Collection[Convention], options: ReadOptions, evidence: Evidence
) -> pd.Series:
    """Return timestamps or, if some cell is no date, text in which the schema will point at it."""
    if is_date_column(values):
        return plain_dates(values, options.timezone)
    texts = _day_first(values, seen, options.date_order, evidence)
    dates = to_dates(texts, options.model_copy(update={"date_order": "day_first"}))
    return (
        dates.values.astype("str").mask(dates.wrong, texts) if dates.wrong.any() else dates.values
    )


def _day_first(
    values: pd.Series, seen: Collection[Convention], setting: str | None, evidence: Evidence
) -> pd.Series:
    """Return the cells as text, in which each date that ends in its year starts with its day."""
    name, (codes, found) = str(values.name), distinct(values)
    texts, shown = list(map(as_text, found)), set()
    assumed: dict[str, str] = {}
    for place, text in enumerate(texts):
        if not (match := YEAR_LAST.fullmatch(text)) or int(match[1]) == int(match[3]):
            continue
        first, sign, second = match[1], match[2], match[3]
        if max(int(first), int(second)) > 12:
            order = "day_first" if int(first) > 12 else "month_first"
            shown.add(order)
        else:
            if sign not in assumed:
                where = place_of(values, int(np.argmax(codes == place)))
                assumption = _assumption(name, sign, seen, setting, evidence)
                evidence.assumptions.setdefault(assumption, where)
                assumed[sign] = assumption.value
            order = assumed[sign]
        if order == "month_first":
            texts[place] = f"{second}{sign}{first}{text[match.end(3) :]}"
    evidence.note(name, shown, values_of(seen, "order") or {setting or ""})
    if values.dtype == "str" and texts == found:
        return values
    cells = np.array([*texts, None], object)[codes]
    return pd.Series(cells, values.index, "str", name)


def _assumption(
    name: str, sign: str, seen: Collection[Convention], setting: str | None, evidence: Evidence
) -> Assumption:
    """The order of a date such as 01/02/2024, which has this sign between its parts. Where training
    does not settle it, the table must show it."""
    alike = [each for each in seen if each.aspect == "order" and each.within == sign]
    if order := only_value(alike, "order") or setting:
        return Assumption(name, order, is_settled=True, is_set=order == setting)
    return Assumption(name, evidence.only_shown(name, "day_first") or "day_first", False)
