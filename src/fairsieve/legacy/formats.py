"""Format 2 kept one decimal mark or one date order for a column, where format 3 keeps all the
conventions that the training files showed."""

from collections.abc import Iterable, Mapping

from fairsieve.io.conventions import UNRECORDED, Convention, Formats
from fairsieve.io.spelling import name_key

_SEPARATORS = ";\t|"
_CONVENTIONS = {
    ".": tuple(Convention("decimal", ".", separator) for separator in f",{_SEPARATORS}"),
    # Beside a decimal comma, format 2 read a point as standing between thousands.
    ",": (
        *(Convention("decimal", ",", separator) for separator in f",{_SEPARATORS}"),
        *(Convention("thousands", ".", separator) for separator in _SEPARATORS),
    ),
    "day_first": tuple(Convention("order", "day_first", sign) for sign in "-/."),
    "month_first": tuple(Convention("order", "month_first", sign) for sign in "-/."),
}


def read_formats(stored: Mapping[str, str], columns: Iterable[str]) -> Formats:
    """The columns' conventions. Format 1 stored none, nor format 2 where the files differed."""
    return {
        key: _CONVENTIONS[stored[key]] if key in stored else (UNRECORDED,)
        for key in map(name_key, columns)
    }
