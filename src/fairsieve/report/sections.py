"""A summary's sections, drawn for the terminal or as Markdown. Users' text stays text in both."""

import re
from dataclasses import dataclass, field

from rich.console import Group, RenderableType
from rich.table import Table
from rich.text import Text


@dataclass(frozen=True)
class Section:
    heading: str
    rows: list[list[str]] = field(default_factory=list)
    columns: list[str] = field(default_factory=list)


def _printable(text: str) -> Text:
    return Text(re.sub(r"[\x00-\x1f\x7f-\x9f]", " ", text))


def for_terminal(parts: list[Section]) -> RenderableType:
    shown: list[RenderableType] = []
    for part in parts:
        shown.append(Text.assemble("\n", _printable(part.heading), style="bold"))
        if part.rows:
            table = Table(box=None, show_header=bool(part.columns), header_style="dim")
            for name in part.columns or [""] * len(part.rows[0]):
                table.add_column(_printable(name), overflow="fold")
            for row in part.rows:
                table.add_row(*map(_printable, row))
            shown.append(table)
    return Group(*shown)


def _escaped(text: str) -> str:
    """The text with its signs as character references, which no dialect of Markdown acts on."""
    return re.sub(
        r"[\\`*_\[\]<>|&~#$@!]|:(?=//)", lambda c: f"&#{ord(c[0])};", " ".join(text.split())
    )


def as_markdown(parts: list[Section]) -> str:
    lines = []
    for part in parts:
        lines += [f"**{_escaped(part.heading)}**", ""]
        if part.rows and part.columns:
            # MLflow draws tables without padding, so each cell brings its own.
            padded = ([f"{_escaped(c)}&emsp;" for c in row] for row in (part.columns, *part.rows))
            head, *body = padded
            rule = [":--"] * len(head)
            lines += [*(f"| {' | '.join(row)} |" for row in (head, rule, *body)), ""]
        elif part.rows:
            lines += [*(f"- {_escaped(' '.join(row))}" for row in part.rows), ""]
    return "\n".join(lines)
