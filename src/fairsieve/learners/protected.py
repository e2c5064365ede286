"""What the protected columns may be used for, as the flow and the estimators both check it."""

from collections.abc import Sequence

import pandas as pd

from fairsieve.errors import InputError, listing
from fairsieve.io.spelling import name_key
from fairsieve.table.encoding import Directions


def among_protected(name: str, protected: Sequence[str], setting: str) -> str:
    """The protected column that a setting names."""
    if found := [each for each in protected if name_key(each) == name_key(name)]:
        return found[0]
    raise InputError(
        f"{setting}: {name!r} is no protected column. Add it to those, or choose from "
        f"{listing(protected)}."
    )


def column_to_equalise(given: str | None, protected: Sequence[str]) -> str:
    if given is not None:
        return among_protected(given, protected, "equalise")
    if len(protected) > 1:
        raise InputError(
            f"fairness is for one column, and {listing(protected)} are protected. Name one as "
            "`equalise`."
        )
    return protected[0]


def require_features(features: pd.DataFrame, hidden: Sequence[str], directions: Directions) -> None:
    """Refuse a direction for a column that is hidden, and a table that has no other column."""
    if both := [name for name, _ in directions if name in hidden]:
        raise InputError(
            f"monotone: {both[0]!r} is protected, so it reaches no score. Leave it out, or allow "
            "it with `use_protected`."
        )
    if hidden and features.columns.isin(hidden).all():
        raise InputError(
            "every column is protected, so there is none to predict from. Add columns, or allow "
            "some with `use_protected`."
        )


def require_adoptable(name: str, reads_protected: bool, directions: Directions) -> None:
    """Refuse a model that was fitted elsewhere, where it cannot keep to what was asked."""
    if reads_protected:
        raise InputError(
            f"{name} was fitted on a protected column. Fit it without, or allow that with "
            "`use_protected`."
        )
    if directions:
        raise InputError(f"monotone: {name} is fitted already. Give an unfitted estimator.")
