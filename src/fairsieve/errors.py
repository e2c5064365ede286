"""The errors that users are meant to see, and the wording they share."""

import re
import sys
from collections.abc import Container, Iterable, Iterator, Sequence
from contextlib import contextmanager
from difflib import get_close_matches

WITHHELD = "(withheld)"


class InputError(ValueError):
    """Data or settings are at fault. The message names the cause and the fix.

    Examples
    --------
    >>> from fairsieve import group_report
    >>> group_report([0, 1, 1], [0, 1])
    Traceback (most recent call last):
    fairsieve.errors.InputError: y_pred has 2 rows, but y_true has 3.
    """

    def __init__(self, message: str, cells: Iterable[object] = ()) -> None:
        """`cells` are the values from a table that the message quotes. An error that is raised
        while another is handled may repeat its message, and so takes over its cells."""
        super().__init__(message)
        cause = sys.exception()
        self.cells: list[object] = [*cells, *(cause.cells if isinstance(cause, InputError) else ())]

    def redacted(self, shown: Container[object] = ()) -> str:
        """The message as it may be stored: it quotes no cell but those that may be `shown`."""
        return withholding(str(self), (cell for cell in self.cells if cell not in shown))


class ServiceError(RuntimeError):
    """A server, the disk or a system library let the run down. The message names which."""


class TrackingError(ServiceError):
    """MLflow let the run down."""


class DataWarning(UserWarning):
    """The work went on, but the user should know what happened."""


@contextmanager
def errors_in(subject: str) -> Iterator[None]:
    """Begin the message of any `InputError` with what is at fault, such as a file's name."""
    try:
        yield
    except InputError as error:
        raise InputError(f"{subject}: {error}") from None


def named(names: Sequence[str], limit: int = 5) -> str:
    """Give the first few names, and count the rest."""
    rest = f" and {len(names) - limit:,} more" if len(names) > limit else ""
    return ", ".join(names[:limit]) + rest


def listing(items: Iterable[object], limit: int = 8) -> str:
    """Quote the first few items, and count the rest."""
    return named([repr(item) for item in items], limit)


def capitalised(text: str) -> str:
    """The text with a capital first letter. The rest keeps its case."""
    return text[:1].upper() + text[1:]


def such_as(examples: Sequence[object]) -> str:
    """A clause that gives the examples, if there are any."""
    return f", such as {listing(examples)}" if examples else ""


def withholding(message: str, cells: Iterable[object]) -> str:
    """The message with a placeholder wherever it quotes some of these cells."""
    for quoted in sorted(map(repr, cells), key=len, reverse=True):
        message = message.replace(quoted, WITHHELD)
    return re.sub(f"(, {re.escape(WITHHELD)})+", f", {WITHHELD}", message).replace(
        f"{WITHHELD}, {WITHHELD}", WITHHELD
    )


def suggestion(given: object, known: Iterable[object]) -> str:
    """A sentence that offers the nearest known name, or else lists them."""
    names = {str(name).casefold(): name for name in known}
    if nearest := get_close_matches(str(given).casefold(), names, n=1):
        return f"Did you mean {names[nearest[0]]!r}?"
    return f"Choose from {listing(names.values(), limit=20)}."


def require_choice(setting: str, given: object, allowed: Iterable[object]) -> None:
    choices = list(allowed)
    if given not in choices:
        raise InputError(f"{setting} cannot be {given!r}. {suggestion(given, choices)}")


def require_known_format(subject: str, found: int, newest: int) -> None:
    if found > newest:
        raise InputError(
            f"{subject} has format {found}, and this version of fairsieve reads up to {newest}. "
            "Upgrade fairsieve."
        )


def without_credentials(text: str) -> str:
    """The text, with the user and password taken out of every address in it."""
    return re.sub(r"://[^/\s]*@", "://", text)


def as_stored(error: BaseException) -> str:
    """Why a run failed, in words that others may read. An unforeseen error may quote any cell."""
    if isinstance(error, InputError):
        return without_credentials(error.redacted())
    if isinstance(error, ServiceError | OSError):
        return without_credentials(str(error))
    return type(error).__name__


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"
