"""What a command shows while it works, and how it ends."""

import errno
import io
import logging
import signal
import sys
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING

import typer
from rich.console import Console
from rich.progress import Progress, SpinnerColumn, TextColumn, TimeElapsedColumn

from fairsieve import progress
from fairsieve.environment import home, set_defaults
from fairsieve.errors import InputError, ServiceError

if TYPE_CHECKING:
    from fairsieve.results import Result

OUR_FAULT, BAD_INPUT, NOT_ACCEPTED = 1, 2, 3

_FOR_PROGRAMMERS = (DeprecationWarning, PendingDeprecationWarning, FutureWarning, ResourceWarning)

stdout = Console(markup=False, highlight=False, emoji=False)
stderr = Console(markup=False, highlight=False, emoji=False, stderr=True)


class _ProgressHandler(logging.Handler):
    """A live bar on a terminal, and a line for each stage anywhere else."""

    def __init__(self, bar: Progress) -> None:
        super().__init__()
        self.bar = bar
        self.line = bar.add_task("Starting", total=None)

    def emit(self, record: logging.LogRecord) -> None:
        done, total = record.__dict__["done"], record.__dict__["total"]
        if not self.bar.disable:
            count = f" {done}/{total}" if total else ""
            self.bar.update(self.line, description=record.getMessage() + count)
        elif not done:
            stderr.print(f"{record.getMessage()} ({total})" if total else record.getMessage())


@contextmanager
def working(verbose: bool = False, shows_progress: bool = True) -> Iterator[None]:
    """Show progress, and turn errors into a message and an exit status."""
    _show_warnings(verbose)
    if not verbose:
        _silence_libraries()
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # For terminals that lack a script.
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    columns = SpinnerColumn(), TextColumn("{task.description}"), TimeElapsedColumn()
    is_live = shows_progress and stderr.is_terminal and not verbose
    bar = Progress(*columns, console=stderr, transient=True, disable=not is_live)
    progress.logger.handlers = [_ProgressHandler(bar)]
    progress.logger.setLevel(logging.DEBUG)
    progress.logger.propagate = False
    try:
        with bar:
            yield
    except (InputError, ServiceError) as error:
        stderr.print(f"Error: {error}", style="red", soft_wrap=True)
        raise typer.Exit(BAD_INPUT if isinstance(error, InputError) else OUR_FAULT) from None
    except Exception as error:
        if isinstance(error, OSError) and error.errno in (errno.ENOSPC, errno.EDQUOT):
            full = f"Error: The disk that holds {error.filename or home()} is full."
            stderr.print(full, style="red", soft_wrap=True)
            raise typer.Exit(OUR_FAULT) from None
        if verbose:
            raise
        failure = f"fairsieve failed: {error!r}. Run again with --verbose to see where."
        stderr.print(failure, soft_wrap=True)
        raise typer.Exit(OUR_FAULT) from None


def _show_warnings(verbose: bool) -> None:
    """Show each warning once, as a sentence. Those for programmers wait for --verbose."""
    shown: set[str] = set()

    def show(message: Warning | str, *_: object, **__: object) -> None:
        if (text := " ".join(str(message).split())) not in shown:
            shown.add(text)
            stderr.print(f"Warning: {text}", style="yellow", soft_wrap=True)

    if not verbose:
        # Great Expectations makes this call as it is imported, which would send every later
        # warning to a silenced log. Once it has been made, making it again changes nothing.
        logging.captureWarnings(True)
        warnings.showwarning = show
        for category in _FOR_PROGRAMMERS:
            warnings.simplefilter("ignore", category)


def _silence_libraries() -> None:
    logging.lastResort = logging.NullHandler()
    set_defaults(
        {
            "DASK_LOGGING__DISTRIBUTED": "critical",
            "MLFLOW_ENABLE_ARTIFACTS_PROGRESS_BAR": "false",
            "MLFLOW_LOGGING_LEVEL": "CRITICAL",
            "MLFLOW_SUPPRESS_PRINTING_URL_TO_STDOUT": "true",
            "PREFECT_LOGGING_HANDLERS_CONSOLE_LEVEL": "CRITICAL",
            "PYTHONWARNINGS": "ignore::DeprecationWarning,ignore::FutureWarning",
        }
    )


def finish(result: "Result", as_json: bool) -> None:
    from fairsieve.report.sections import for_terminal
    from fairsieve.report.summary import sections

    if as_json:
        print(result.model_dump_json(indent=2, ensure_ascii=True))
    else:
        stdout.print(for_terminal(sections(result)))
        if result.out:
            stdout.print(f"\nResults, with report.html: {result.out}", soft_wrap=True)
        if result.mlflow_run_id:
            stdout.print(f"MLflow run {result.mlflow_run_id}: see it with `fairsieve ui`")
    raise typer.Exit(0 if result.is_accepted else NOT_ACCEPTED)
