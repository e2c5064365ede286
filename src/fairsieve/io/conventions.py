"""The ways in which files were seen to write their columns."""

from collections.abc import Iterable, Mapping
from typing import Literal, NamedTuple

Aspect = Literal["decimal", "thousands", "order", "unit", "cells"]


class Convention(NamedTuple):
    """One thing that a file showed about one of its columns. It never holds a cell's value."""

    aspect: Aspect
    value: str
    """The decimal mark, the mark between thousands, the order of day and month, the unit that
    stood with the numbers, or what became of the cells."""
    within: str = ""
    """What the convention depends on: a mark's file separator, or the sign between day and
    month."""


VERBATIM = Convention("cells", "verbatim")
"""The cells were kept as text."""
PARSED = Convention("cells", "parsed")
"""The cells were text, and were read as numbers or dates."""
YES_OR_NO = Convention("cells", "yes_or_no")
UNRECORDED = Convention("cells", "unrecorded")
"""The model is of an earlier format, and does not say how the column was written."""

Formats = Mapping[str, tuple[Convention, ...]]
"""Each column's conventions, by the key of its name."""


def combined_formats(files: Iterable[Formats]) -> dict[str, tuple[Convention, ...]]:
    """Every convention that any of the files showed."""
    shown: dict[str, set[Convention]] = {}
    for formats in files:
        for column, conventions in formats.items():
            shown.setdefault(column, set()).update(conventions)
    return {column: tuple(sorted(found)) for column, found in sorted(shown.items())}


def values_of(conventions: Iterable[Convention], aspect: Aspect) -> set[str]:
    return {each.value for each in conventions if each.aspect == aspect}


def only_value(conventions: Iterable[Convention], aspect: Aspect) -> str | None:
    """The value on which all conventions of this aspect agree, if there is one."""
    found = values_of(conventions, aspect)
    return found.pop() if len(found) == 1 else None
