"""A summary's sections, drawn for the terminal or as Markdown. Users' text stays text in both."""

import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from textwrap import shorten

from rich.console import Group, RenderableType
from rich.table import Table
from rich.text import Text

from fairsieve.report.grids import Row

_SHORTEST = 20


@dataclass(frozen=True)
class Section:
    heading: str
    rows: list[list[str]] = field(default_factory=list)
    columns: list[str] = field(default_factory=list)


def of_grid(heading: str, grid: list[Row]) -> list[Section]:
    """A section with the texts of one of the report's tables, unless that is empty."""
    rows = [[cell.text for cell in row.values()] for row in grid]
    return [Section(heading, rows, list(grid[0]))] if grid else []


def of_sentences(heading: str, sentences: Iterable[str]) -> list[Section]:
    """A section with a line for each sentence, unless there are none."""
    rows = [[each] for each in sentences]
    return [Section(heading, rows)] if rows else []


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


def as_markdown(parts: list[Section], links: Mapping[str, str] | None = None) -> str:
    """The sections, with our own links, by their text, before the first heading."""
    lines = []
    for part in parts:
        if links and part.heading:
            lines += [" · ".join(f"[{text}](<{url}>)" for text, url in links.items()), ""]
            links = None
        lines += [f"**{_escaped(part.heading)}**", ""] if part.heading else []
        if part.rows and part.columns:
            # MLflow draws tables without padding, so each cell brings its own.
            padded = ([f"{_escaped(c)}&emsp;" for c in row] for row in (part.columns, *part.rows))
            head, *body = padded
            rule = [":--"] * len(head)
            lines += [*(f"| {' | '.join(row)} |" for row in (head, rule, *body)), ""]
        elif part.rows:
            bullet = "- " if part.heading else ""
            lines += [*(bullet + _escaped(" ".join(row)) for row in part.rows), ""]
    return "\n".join(lines)


def fitted_markdown(parts: list[Section], links: Mapping[str, str], most: int) -> str:
    """Markdown of at most so many characters. The longest texts give way, and no table is cut."""
    width = max(len(cell) for part in parts for row in part.rows for cell in row)
    while len(text := as_markdown(parts, links)) > most and width > _SHORTEST:
        width = width * 3 // 4
        parts = [
            replace(part, rows=[[shorten(c, width, placeholder="…") for c in r] for r in part.rows])
            for part in parts
        ]
    return text
