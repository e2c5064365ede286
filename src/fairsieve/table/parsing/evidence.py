"""What a new table shows of its own conventions, beside what the model assumed of them."""

from collections import defaultdict
from dataclasses import dataclass, field

from fairsieve.errors import InputError
from fairsieve.io.marks import OTHER_MARK

_OPPOSITES = OTHER_MARK | {"day_first": "month_first", "month_first": "day_first"}


@dataclass(frozen=True)
class Assumption:
    """The decimal mark or the date order under which cells with two meanings were read."""

    column: str
    value: str
    is_settled: bool
    """Whether training settles it. Otherwise the table must show it too."""
    is_set: bool = False
    """Whether a setting gives it, so that other columns have no say."""


@dataclass
class Evidence:
    """What all the batches of one file have shown, and what was assumed in reading them."""

    assumptions: dict[Assumption, str] = field(default_factory=dict)
    """The assumptions that were made, each with the place of the first cell that needed it."""
    shown: dict[str, set[str]] = field(default_factory=lambda: defaultdict(set))
    """By column, the marks and orders of the cells that have only one meaning."""
    unexpected: dict[str, set[str]] = field(default_factory=lambda: defaultdict(set))
    """The marks and orders that a column has shown here, and did not show in training."""
    has_guessed: bool = False
    """Whether a mark was only suggested, as by 52.000 beside 800. That settles nothing."""

    def note(self, column: str, shown: set[str], expected: set[str]) -> None:
        self.shown[column] |= shown
        self.unexpected[column] |= shown - expected

    def only_shown(self, column: str, value: str) -> str | None:
        """Which of the value and its opposite the column shows, or else the table, if just one."""
        pair = {value, _OPPOSITES[value]}
        found = pair & self.shown[column] or pair & set().union(*self.shown.values())
        return found.pop() if len(found) == 1 else None

    def has_doubt(self) -> bool:
        return any(map(self._is_in_doubt, self.assumptions))

    def require_no_doubt(self) -> None:
        for assumption, place in self.assumptions.items():
            if self._is_in_doubt(assumption):
                raise unclear(assumption.column, place, assumption.value in OTHER_MARK)

    def _is_in_doubt(self, assumption: Assumption) -> bool:
        column, value = assumption.column, assumption.value
        if _OPPOSITES[value] in self.unexpected[column]:
            return True
        if value in self.shown[column] or assumption.is_set:
            return False
        if any(_OPPOSITES[value] in each for each in self.unexpected.values()):
            return True
        return not assumption.is_settled and not any(value in each for each in self.shown.values())


def unclear(column: str, place: str, is_number: bool) -> InputError:
    doubt = "the date may have its day or its month first"
    setting, plainly = "`date_order` to day_first or month_first", "dates as 2024-03-01"
    if is_number:
        doubt = "the mark in the number may stand before decimals or between thousands"
        setting, plainly = "`decimal` to ',' or '.'", "numbers as 1234.5"
    return InputError(
        f"{place}, column {column!r}: {doubt}, and this table may not be written as the training "
        f"files were. Set {setting} under `read` in a configuration, or write {plainly}."
    )
