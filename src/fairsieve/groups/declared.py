"""The groups that a user's columns and rules stand for."""

from collections.abc import Sequence
from itertools import combinations

import pandas as pd

from fairsieve.arrays import Floats
from fairsieve.errors import InputError
from fairsieve.groups.bands import Bands, fit_bands, levels_of
from fairsieve.groups.parsing import is_rule, parse_rule
from fairsieve.groups.rules import EVERYONE, Rule
from fairsieve.io.spelling import find_column, name_key
from fairsieve.io.unstructured import structured, unstructured_columns
from fairsieve.table.partitions import RowTable
from fairsieve.table.roles import Roles

MAX_GROUPS = 1000


def split_declarations(
    frame: pd.DataFrame, declared: Sequence[str], must_occur: bool = True
) -> tuple[list[str], list[Rule]]:
    """The columns and the rules among what a user gave as groups."""
    columns, rules = [], []
    frame = _with_values(frame, declared)
    for text in declared:
        if text not in frame.columns and is_rule(text):
            rules.append(parse_rule(text, frame, must_occur))
        else:
            columns.append(find_column(text, frame.columns, "groups"))
    return list(dict.fromkeys(columns)), rules


def named_values(table: RowTable, roles: Roles, keep: Sequence[str]) -> dict[str, list[str]]:
    """The columns that define groups or are to be kept, each with the values that a rule names."""
    frame = roles.features(table.partitions[0].frame[:1])
    columns, rules = split_declarations(frame, roles.declared, must_occur=False)
    columns += [find_column(name, frame.columns, "keep") for name in keep]
    named: dict[str, list[str]] = {name: [] for name in columns}
    for condition in (each for rule in rules for each in rule.conditions):
        named.setdefault(condition.column, []).append(str(condition.value))
    return named


def _with_values(frame: pd.DataFrame, declared: Sequence[str]) -> pd.DataFrame:
    for name in unstructured_columns(frame):
        if name_key(name) in map(name_key, declared):
            raise InputError(f"groups: {name!r} holds prose or vectors. Name another column.")
    return structured(frame)


def declared_bands(frame: pd.DataFrame, declared: Sequence[str], weights: Floats) -> Bands:
    """The bands of the columns among what a user gave as groups."""
    frame = _with_values(frame, declared)
    names = (text for text in declared if text in frame.columns or not is_rule(text))
    return fit_bands(frame, (find_column(n, frame.columns, "groups") for n in names), weights)


def declare_groups(
    frame: pd.DataFrame,
    declared: Sequence[str],
    depth: int = 2,
    nested: bool = False,
    bands: Bands | None = None,
    must_occur: bool = True,
) -> list[Rule]:
    """Everyone, each value of each column, their intersections in `frame`, and the given rules.

    With `nested`, the columns are a hierarchy, outermost first, and `depth` plays no part.
    Without `bands`, they are fitted on `frame`. A sample may lack a value that a rule names, so
    `must_occur` is for whole tables.
    """
    columns, rules = split_declarations(frame, declared, must_occur)
    bands = fit_bands(frame, columns) if bands is None else bands
    levels = {column: levels_of(frame[column], bands) for column in columns}
    if nested:
        families = [tuple(columns[: size + 1]) for size in range(len(columns))]
    else:
        families = [each for size in range(1, depth + 1) for each in combinations(columns, size)]
    groups = [EVERYONE]
    for family in families:
        present = pd.DataFrame({name: levels[name][1] for name in family}).drop_duplicates()
        if len(groups) + len(present) + len(rules) > MAX_GROUPS:
            widest = max(columns, key=lambda column: len(levels[column][0]))
            raise InputError(
                f"groups: these columns make more than {MAX_GROUPS:,} groups, the limit; "
                f"{widest!r} has {len(levels[widest][0]):,} values. Leave it out, merge its "
                "values, or lower the depth of intersections."
            )
        for codes in sorted(present.itertuples(index=False, name=None)):
            parts = (levels[name][0][code] for name, code in zip(family, codes, strict=True))
            groups.append(Rule(tuple(each for part in parts for each in part.conditions)))
    return list(dict.fromkeys(groups + rules))
