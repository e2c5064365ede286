"""Writes reference.md from the code: `python -m docs.reference`."""

import ast
import inspect
import re
from itertools import pairwise, starmap
from pathlib import Path
from types import ModuleType
from typing import Any

from pydantic import BaseModel
from typer.main import get_command

import fairsieve
from fairsieve.checks import columns as column_checks
from fairsieve.cli import app
from fairsieve.config.settings import Config, Monitoring, Schedule
from fairsieve.learners.settings import Estimator
from fairsieve.promotion.settings import Card, Gates
from fairsieve.screening import vote
from fairsieve.screening.admission.declared import Expectation
from fairsieve.screening.auto import constants as auto_constants
from fairsieve.table.reading.entries import SourceFile

PAGE = Path(__file__).with_suffix(".md")


def keys(model: type[BaseModel]) -> str:
    lines = ["| key | default | meaning |", "| --- | --- | --- |"]
    for name, field in model.model_fields.items():
        default = field.get_default(call_default_factory=True)
        shown = ", ".join(default) if isinstance(default, tuple) else default
        is_plain = isinstance(shown, str | int | float) and shown != ""
        cell = "required" if field.is_required() else f"`{shown}`" if is_plain else ""
        lines.append(
            f"| `{field.alias or name}` | {cell} | {' '.join(field.description.split())} |"
        )
    return "\n".join(lines)


def command(name: str, thing: Any) -> str:
    lines = [f"### fairsieve {name}", "", thing.help, "", "| argument | meaning |", "| --- | --- |"]
    for each in thing.params:
        is_flag = each.param_type_name == "option"
        words = [each.opts[0], each.metavar] if is_flag else [each.name.upper()]
        lines.append(f"| `{' '.join(filter(None, words))}` | {each.help} |")
    return "\n".join(lines)


def python_name(name: str) -> str:
    thing = getattr(fairsieve, name)
    parameters = [] if name.endswith("Error") else inspect.signature(thing).parameters.values()
    call = inspect.Signature([each.replace(annotation=each.empty) for each in parameters])
    return (
        f"### {name}\n\n```text\n{name}{call if parameters else ''}\n\n{inspect.getdoc(thing)}\n```"
    )


def constants(module: ModuleType) -> str:
    """Each constant that the module assigns, with the docstring that follows it."""
    rows = (
        f"| `{ast.unparse(line.targets[0])}` | {ast.unparse(line.value)} | "
        f"{' '.join(text.value.value.split())} |"
        for line, text in pairwise(ast.parse(inspect.getsource(module)).body)
        if isinstance(line, ast.Assign)
        and re.fullmatch("[A-Z][A-Z_]*", ast.unparse(line.targets[0]))
    )
    return "\n".join(
        ["| constant | value | what it is, and what it trades |", "| --- | --- | --- |", *rows]
    )


def render() -> str:
    parts = [
        "# Reference",
        "Generated from the code: [configuration](#configuration), [commands](#commands), "
        "[Python](#python) and [the constants of `auto`](#the-constants-of-auto).",
        "## Configuration",
        keys(Config),
        "## A source, and `read`",
        "`read` takes all of these keys but `path`, `name`, `query` and `url_variable`.",
        keys(SourceFile),
        "## An expectation",
        keys(Expectation),
        "## `estimator`",
        keys(Estimator),
        "## `schedule`",
        keys(Schedule),
        "## `gates`",
        keys(Gates),
        "## `card`",
        keys(Card),
        "## `monitor`",
        keys(Monitoring),
        "## Commands",
        *starmap(command, get_command(app).commands.items()),
        "## Python",
        *map(python_name, fairsieve.__all__),
        "## The constants of `auto`",
        "These are not settings. Effects on labels are in log odds.",
        constants(auto_constants),
        "The checks of a column, which validation and monitoring use too, add these.",
        constants(column_checks),
        "The vote on rows has these.",
        constants(vote),
    ]
    return "\n\n".join(parts) + "\n"


if __name__ == "__main__":
    PAGE.write_text(render())
