"""The groups that a user's columns and rules stand for."""

from collections.abc import Sequence
from itertools import combinations, pairwise

import numpy as np
import pandas as pd

from fairsieve.arrays import Floats, Indices
from fairsieve.data.frames import numbers_of
from fairsieve.data.spelling import as_text, find_column, is_number_column, respell
from fairsieve.errors import InputError
from fairsieve.groups.parsing import is_rule, parse_rule
from fairsieve.groups.rules import EVERYONE, Condition, Rule

MAX_GROUPS = 1000
_MAX_NUMBERS_UNBANDED = 10
_BANDS = 4


def round_quantiles(numbers: Floats, parts: int) -> list[float]:
    """Cuts near the quantiles, each with as few digits as leave it about where it was."""
    ordered = np.sort(numbers)
    cuts = set()
    for exact in np.quantile(ordered, np.arange(1, parts) / parts, method="higher"):
        if exact == ordered[0]:
            # A pile at the minimum, such as zero counts, gets a band to itself.
            exact = ordered[min(np.searchsorted(ordered, exact, "right"), len(ordered) - 1)]
        for digits in range(1, 18):
            cut = float(f"{exact:.{digits}g}")
            below, below_exact = np.searchsorted(ordered, [cut, exact])
            if below and abs(below - below_exact) <= len(ordered) / parts / 5:
                cuts.add(cut)
                break
    return sorted(cuts)


def partition(values: pd.Series) -> tuple[list[Rule], Indices]:
    """A column's values or bands as rules, and the position of each row's rule among them."""
    column = str(values.name)
    if is_number_column(values) and values.nunique() > _MAX_NUMBERS_UNBANDED:
        numbers = numbers_of(values)
        cuts = round_quantiles(numbers[~np.isnan(numbers)], _BANDS)
        above = [Condition(column, ">=", cut) for cut in cuts]
        below = [Condition(column, "<", cut) for cut in cuts]
        inner = [(above[low], below[high]) for low, high in pairwise(range(len(cuts)))]
        rules = [Rule(band) for band in [tuple(below[:1]), *inner, tuple(above[-1:])]]
        codes = np.searchsorted(cuts, numbers, side="right")
    else:
        codes, distinct = pd.factorize(
            values if is_number_column(values) else respell(values, as_text), sort=True
        )
        rules = [Rule((Condition(column, "=", as_text(value)),)) for value in distinct.tolist()]
    if values.isna().any():
        codes = np.where(values.isna(), len(rules), codes)
        rules.append(Rule((Condition(column, "is missing"),)))
    return rules, codes


def split_declarations(
    frame: pd.DataFrame, declared: Sequence[str]
) -> tuple[list[str], list[Rule]]:
    """The columns and the rules among what a user gave as groups."""
    columns, rules = [], []
    for text in declared:
        if text not in frame.columns and is_rule(text):
            rules.append(parse_rule(text, frame))
        else:
            columns.append(find_column(text, frame.columns, "groups"))
    return list(dict.fromkeys(columns)), rules


def declare_groups(
    frame: pd.DataFrame, declared: Sequence[str], depth: int = 2, nested: bool = False
) -> list[Rule]:
    """Everyone, each value of each column, their intersections in `frame`, and the given rules.

    With `nested`, the columns are a hierarchy, outermost first, and `depth` plays no part.
    """
    columns, rules = split_declarations(frame, declared)
    partitions = {column: partition(frame[column]) for column in columns}
    if nested:
        families = [tuple(columns[: size + 1]) for size in range(len(columns))]
    else:
        families = [each for size in range(1, depth + 1) for each in combinations(columns, size)]
    groups = [EVERYONE]
    for family in families:
        present = pd.DataFrame({name: partitions[name][1] for name in family}).drop_duplicates()
        if len(groups) + len(present) + len(rules) > MAX_GROUPS:
            widest = max(columns, key=lambda column: len(partitions[column][0]))
            raise InputError(
                f"groups: these columns make more than {MAX_GROUPS:,} groups, the limit; "
                f"{widest!r} has {len(partitions[widest][0]):,} values. Leave it out, merge its "
                "values, or lower the depth of intersections."
            )
        for codes in sorted(present.itertuples(index=False, name=None)):
            parts = (partitions[name][0][code] for name, code in zip(family, codes, strict=True))
            groups.append(Rule(tuple(each for part in parts for each in part.conditions)))
    return list(dict.fromkeys(groups + rules))
