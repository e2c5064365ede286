import csv

import pandas as pd
from markdown_it import MarkdownIt
from mlflow.utils.validation import _validate_metric_name
from rich.console import Console

from fairsieve.io.export import write_csv
from fairsieve.report.sections import Section, as_markdown, for_terminal
from fairsieve.tracking.reporting import key_for

NAMES = ["<b>x</b>", "=1+1", "a|b", "[red]x[/red]", "![i](http://x/y)", "हिन्दी", "中文", "x" * 300]


def test_metric_keys_are_valid_and_distinct():
    keys = [key_for(name) for name in [*NAMES, "x" * 301, "a < 1", "a > 1", "A < 1", "../.."]]
    assert len(set(keys)) == len(keys)
    for key in keys:
        _validate_metric_name(f"excess_risk_by_group/{key}")


def test_exported_text_is_never_a_formula(tmp_path):
    cells = ["=1+1", "@cmd", "+A1", "-A1", "-1.5", "a,b", 'say "x"']
    write_csv(pd.DataFrame({"=name": cells, "n": -1}), tmp_path / "out.csv")
    with (tmp_path / "out.csv").open() as file:
        first = [row[0] for row in csv.reader(file)]
    assert first == ["'=name", "'=1+1", "'@cmd", "'+A1", "'-A1", "-1.5", "a,b", 'say "x"']


def test_markdown_renders_names_as_they_are():
    text = as_markdown([Section("h", [[name] for name in NAMES], ["name"])])
    cells = [token for token in MarkdownIt().enable("table").parse(text) if token.type == "inline"]
    assert [[part.content for part in cell.children] for cell in cells[2:]] == [
        [f"{n}\u2003"] for n in NAMES
    ]


def test_the_terminal_shows_markup_and_runs_no_control_codes():
    console = Console(width=400, record=True)
    console.print(for_terminal([Section("h", [["[red]x[/red]\x1b[2J"]])]))
    assert "[red]x[/red] [2J" in console.export_text()
