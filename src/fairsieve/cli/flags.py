"""Flags that mirror the configuration's keys, declared once for every command."""

import inspect
from collections import Counter
from collections.abc import Callable
from pathlib import Path
from typing import Annotated, Any

import typer
from typer.core import TyperCommand, TyperOption

_COLUMNS, _SCREENING, _LEARNING, _OUTPUT = "Columns", "Screening", "Learning", "Output"
_DECIDING, _COMPUTE = "Deciding", "Compute"


def _flag(kind: Any, panel: str, metavar: str, text: str) -> Any:
    return Annotated[kind | None, typer.Option(help=text, metavar=metavar, rich_help_panel=panel)]


_FLAGS = {
    "target": _flag(str, _COLUMNS, "COL", "The column to predict."),
    "positive": _flag(str, _COLUMNS, "VALUE", "The class that rates count."),
    "task": _flag(str, _COLUMNS, "TASK", "classification or regression; inferred by default."),
    "period": _flag(str, _COLUMNS, "UNIT", "day, week, month or year; by the span by default."),
    "outcomes": _flag(str, _COLUMNS, "FILE", "Outcomes that came later, joined by the ID."),
    "ignore": _flag(list[str], _COLUMNS, "A,B", "Columns that are known to move."),
    "favourable": _flag(str, _COLUMNS, "VALUE", "The decision that is good for a person."),
    "protected": _flag(list[str], _COLUMNS, "A,B", "Protected columns, which reach no score."),
    "use_protected": _flag(list[str], _COLUMNS, "A,B", "Protected columns that scores may use."),
    "monotone": _flag(
        list[str], _LEARNING, "A=up,B=down", "The way the score moves as each rises."
    ),
    "groups": _flag(list[str], _COLUMNS, "A,B", "Columns or rules that define groups."),
    "source_column": _flag(str, _COLUMNS, "COL", "For one table, the column naming the source."),
    "id_column": _flag(str, _COLUMNS, "COL", "The person of each row; their rows stay together."),
    "time_column": _flag(str, _COLUMNS, "COL", "Dates or increasing numbers that order the rows."),
    "weight_column": _flag(str, _COLUMNS, "COL", "Each row's weight, in learning and figures."),
    "split": _flag(str, _LEARNING, "KIND", "What to test on: rows, time or sources."),
    "drop": _flag(list[str], _COLUMNS, "A,B", "Columns to leave out."),
    "keep": _flag(list[str], _COLUMNS, "A,B", "Columns that only look like IDs."),
    "keep_extremes": _flag(bool, _COLUMNS, "", "Use targets that look like codes, such as 999999."),
    "categorical": _flag(list[str], _COLUMNS, "A,B", "Number columns that are categories."),
    "text": _flag(list[str], _COLUMNS, "A,B", "Columns of free text."),
    "filter": _flag(str, _SCREENING, "NAME", "auto (default), flea, discrepancy, weights, none."),
    "false_alarm_rate": _flag(float, _SCREENING, "RATE", "For auto; 0.05 by default."),
    "salvage": _flag(bool, _SCREENING, "", "Leave out only what harms (default), or its source."),
    "guard": _flag(int, _SCREENING, "K", "Bound what any K sources can do to a score."),
    "trust": _flag(list[str], _SCREENING, "A,B", "Sources to keep whatever the filter finds."),
    "exclude": _flag(list[str], _SCREENING, "A,B", "Sources to leave out."),
    "max_bad": _flag(int, _SCREENING, "N", "How many sources flea drops."),
    "reference": _flag(str, _SCREENING, "FILE", "Rows that you trust, for the weights filter."),
    "repeats": _flag(int, _SCREENING, "N", "How often to run each attack."),
    "fairness": _flag(
        str, _DECIDING, "NAME", "demographic_parity, equal_opportunity or equalized_odds."
    ),
    "tolerance": _flag(float, _DECIDING, "GAP", "The largest acceptable gap; 0.05 by default."),
    "equalise": _flag(str, _DECIDING, "COL", "The protected column that --fairness is for."),
    "blind": _flag(bool, _DECIDING, "", "Keep the protected columns out of every decision."),
    "gap_penalty": _flag(float, _DECIDING, "S", "Narrow the gaps without a protected column."),
    "refit": _flag(bool, _LEARNING, "", "Ship a fit on all rows (default), or the tested fit."),
    "outcome_delay": _flag(
        float, _COLUMNS, "N", "An outcome is final N days after its row's time."
    ),
    "test": _flag(str, _LEARNING, "FILE", "Evaluate on this file."),
    "learners": _flag(
        list[str],
        _LEARNING,
        "A,B",
        "Of global, multigroup, prepend, tree, sleeping_experts, group_vote.",
    ),
    "base": _flag(str, _LEARNING, "NAME", "The pool: stack (default), mixed, linear or trees."),
    "prediction": _flag(str, _COLUMNS, "COL", "Predicted labels, probabilities or scores."),
    "loss": _flag(
        str, _LEARNING, "NAME", "What models are compared by: log (default), brier, error."
    ),
    "threshold": _flag(float, _DECIDING, "SCORE", "Select from this score up; 0.5 by default."),
    "recall": _flag(float, _DECIDING, "SHARE", "Or find this share of the positives."),
    "capacity": _flag(float, _DECIDING, "SHARE", "Or select this share of the rows."),
    "miss_cost": _flag(float, _DECIDING, "COST", "Or count a miss as this many false alarms."),
    "registered_model": _flag(
        str, _OUTPUT, "NAME", "Register the model; promote it if gates pass."
    ),
    "experiment": _flag(str, _OUTPUT, "NAME", "The MLflow experiment."),
    "runner": _flag(str, _COMPUTE, "NAME", "threads (default) or dask."),
    "dask_address": _flag(str, _COMPUTE, "URL", "An existing Dask scheduler."),
    "seed": _flag(int, _OUTPUT, "N", "The same inputs and seed give the same result."),
    "out": _flag(str, _OUTPUT, "DIR", "The output folder; a new one in the home by default."),
}
_ABOUT_ROWS = ("id_column", "time_column", "weight_column")
_COMMON = (
    "target",
    "positive",
    "task",
    "protected",
    "groups",
    *_ABOUT_ROWS,
    "drop",
    "keep",
    "keep_extremes",
    "categorical",
    "text",
    "seed",
    "out",
)
_SOURCES = ("source_column", "false_alarm_rate", "exclude", "max_bad", "reference")
_FLOW = ("guard", "test", "blind", "use_protected", "experiment", "runner", "dask_address")
_JUDGING = ("loss", "threshold", "recall", "capacity", "miss_cost")
INIT = (
    "target",
    "favourable",
    "protected",
    "groups",
    "source_column",
    *_ABOUT_ROWS,
    "drop",
    "text",
)
AUDIT = (*_COMMON, "favourable", "prediction", *_JUDGING)
MONITOR = (
    "protected",
    "favourable",
    "source_column",
    "id_column",
    "weight_column",
    "time_column",
    "period",
    "outcomes",
    "ignore",
    "keep_extremes",
    "experiment",
    "out",
)
SCREENING = (*_COMMON, "filter", "trust", "salvage", "split", "outcome_delay", *_SOURCES)
STRESS = (*_COMMON, "salvage", *_SOURCES, "repeats", *_FLOW)
TRAINING = (
    *SCREENING,
    "learners",
    "base",
    "refit",
    *_JUDGING,
    "favourable",
    "monotone",
    "fairness",
    "tolerance",
    "equalise",
    "gap_penalty",
    "registered_model",
    *_FLOW,
)

Files = Annotated[
    list[str] | None,
    typer.Argument(
        help="Files, folders or patterns: one file for each source.", show_default=False
    ),
]
ConfigFile = Annotated[
    Path | None, typer.Option(metavar="FILE", help="A YAML file of settings; flags override it.")
]
Port = Annotated[int, typer.Option(min=1, max=65535, help="The port, on this machine only.")]
Json = Annotated[
    bool, typer.Option("--json", help="Print the result record alone.", rich_help_panel=_OUTPUT)
]
Verbose = Annotated[
    bool,
    typer.Option("--verbose", "-v", help="Show the libraries' logs.", rich_help_panel=_OUTPUT),
]


def with_settings(*names: str) -> Callable[[Callable[..., None]], Callable[..., None]]:
    """Give a command these flags, which it receives through its `**settings`."""

    def decorate(command: Callable[..., None]) -> Callable[..., None]:
        signature = inspect.signature(command)
        *own, rest = signature.parameters.values()
        added = [
            inspect.Parameter(name, rest.KEYWORD_ONLY, default=None, annotation=_FLAGS[name])
            for name in names
        ]
        command.__signature__ = signature.replace(parameters=[*own, *added])  # type: ignore[attr-defined]
        command.__annotations__ |= {name: _FLAGS[name] for name in names}
        return command

    return decorate


def overrides(files: list[str] | None, settings: dict[str, Any]) -> dict[str, Any]:
    """The flags that were given. A list may be `--groups a,b` or `--groups a --groups b`."""
    given = {key: value for key, value in settings.items() if value not in (None, [])}
    joined = {k: ",".join(v) if isinstance(v, list) else v for k, v in given.items()}
    return joined | ({"sources": files} if files else {})


class Command(TyperCommand):
    """A command that refuses a flag of one value if it is given twice. The parser would keep the
    last value in silence."""

    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        *_, given = self.make_parser(ctx).parse_args(list(args))
        for flag, times in Counter(given).items():
            if times == 1 or not isinstance(flag, TyperOption) or flag.multiple:
                continue
            # A switch without an opposite, such as --verbose, says the same each time.
            if not flag.is_flag or flag.secondary_opts:
                names = " or ".join([*flag.opts, *flag.secondary_opts])
                ctx.fail(f"{names} is given {times} times, and takes one value. Keep one.")
        return super().parse_args(ctx, args)
