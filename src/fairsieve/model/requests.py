"""A request's columns, matched to those of the model."""

import warnings
from difflib import get_close_matches

import pandas as pd

from fairsieve.errors import DataWarning, InputError, counted, listing
from fairsieve.io.spelling import name_key
from fairsieve.model.model import Model

_LEAST_CHANCE = 1e-4
_LIKE_A_TYPO = 0.7


def former_names(model: Model) -> dict[str, str]:
    """The names that reading replaces, each with the model's column that it becomes."""
    columns = {name_key(name): name for name in model.schema.names}
    renames = model.reading.rename.items()
    return {old: columns[name_key(new)] for old, new in renames if name_key(new) in columns}


def optional_names(model: Model) -> list[str]:
    """The columns that a request may lack. A renamed one may come under either name."""
    former = former_names(model)
    return [*former, *former.values(), *filter(None, [model.sources.column])]


def input_names(model: Model) -> list[str]:
    return list(dict.fromkeys([*model.schema.names, *optional_names(model)]))


def matched(table: pd.DataFrame, model: Model, may_omit_nulls: bool) -> pd.DataFrame:
    """The model's columns, in its own spelling. JSON often leaves out what is null, so there a
    column that no row has may count as missing."""
    spelled = {name_key(name): name for name in input_names(model)}
    others = [name for name in table.columns if name_key(name) not in spelled]
    has_others = table[others].notna()
    table = table.drop(columns=others).rename(columns=lambda name: spelled[name_key(name)])
    if twice := {*table.columns[table.columns.duplicated()]}:
        raise InputError(f"the request has {listing(sorted(twice))} twice. Keep one.")
    former = former_names(model)
    present = {former.get(name, name) for name in table.columns} | {*table.columns}
    absent = [name for name in model.schema.names if name not in present]
    for name in absent:
        _refuse_typo(name, others, model)
    if may_omit_nulls and others:
        # Only some records may hold the typo. It then stands in the very rows that lack the column.
        for column, is_null in table.isna().items():
            instead = has_others.any() & ~has_others[~is_null].any()
            _refuse_typo(str(column), list(instead.index[instead]), model)
    if not absent:
        return table

    if not may_omit_nulls or not present & {*model.schema.names}:
        besides = f" It has {listing(others)} besides." if others else ""
        raise InputError(f"the request lacks {listing(absent)}. Add or rename columns.{besides}")
    if unlikely := [name for name in absent if not _may_be_null(name, len(table), model)]:
        raise InputError(
            f"none of the request's {counted(len(table), 'row')} has {listing(unlikely)}. Add "
            "the values, or send null where they are unknown."
        )
    warnings.warn(
        f"a request leaves out {listing(absent)}, which is scored as missing. Send null if that "
        "is meant.",
        DataWarning,
        stacklevel=4,
    )
    return table.assign(**dict.fromkeys(absent))


def _refuse_typo(absent: str, others: list[str], model: Model) -> None:
    names = model.summary and model.summary.names
    known: tuple[str | None, ...] = (
        (names.target, names.source_column, names.id_column, names.weight_column) if names else ()
    )
    known += tuple(each.name for each in names.protected) if names else ()
    unknown = {name_key(n): n for n in others if name_key(n) not in map(name_key, known)}
    if like := get_close_matches(name_key(absent), unknown, n=1, cutoff=_LIKE_A_TYPO):
        raise InputError(
            f"the request lacks {absent!r}, and has {unknown[like[0]]!r}. Rename that, or send "
            f"{absent!r} too, as null if it is unknown."
        )


def _may_be_null(column: str, rows: int, model: Model) -> bool:
    """Whether chance could leave a column null in every row of a request. In one row anything may
    be null. In n rows the chance is pⁿ, if a share p of the training rows had no value."""
    histogram = model.summary and model.summary.columns[:1].histograms.get(column)
    share = histogram.shares[0, -1] if histogram else 0.0
    return rows == 1 or bool(share**rows >= _LEAST_CHANCE)
