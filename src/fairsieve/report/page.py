"""`report.html`: one file that needs no network."""

import io
import json
from base64 import b64encode
from functools import cache

import jinja2
import matplotlib
from matplotlib.figure import Figure

from fairsieve.errors import counted
from fairsieve.report import alternatives, charts, columns, curves, grids, periods, wording
from fairsieve.report.answers import answers
from fairsieve.report.headlines import further_findings
from fairsieve.report.tables import STRESS_HEADINGS
from fairsieve.results import Result


@cache
def _template() -> jinja2.Template:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("fairsieve.report"),
        autoescape=True,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    modules = {"charts": charts, "columns": columns, "curves": curves, "grids": grids}
    environment.globals |= modules | {
        "alternatives": alternatives,
        "periods": periods,
        "wording": wording,
        "counted": counted,
    }
    environment.filters["embedded"] = _embedded
    return environment.get_template("report.html")


def _embedded(figure: Figure) -> str:
    """The chart as an image, in which nothing can run. Its text is real, so any script shows."""
    drawing = io.BytesIO()
    with matplotlib.rc_context({"svg.fonttype": "none", "svg.hashsalt": "fairsieve"}):
        figure.savefig(drawing, format="svg", metadata={"Date": None})
    return f"data:image/svg+xml;base64,{b64encode(drawing.getvalue()).decode()}"


def _title(result: Result) -> str:
    settings = result.settings
    if result.command == "monitor":
        return f"Monitoring {wording.model_name(str(settings['model']))}"
    if result.command == "audit":
        return f"An audit of {result.selected}"
    return f"Predicting {settings.get('target')}"


def render(result: Result) -> str:
    settings = {key: each for key, each in result.settings.items() if each not in (None, [], "")}
    if not settings.get("fairness"):
        settings.pop("tolerance", None)  # Its default, which is not in force.
    return _template().render(
        result=result,
        title=_title(result),
        answers=answers(result),
        further_findings=further_findings(result),
        stress_headings=STRESS_HEADINGS,
        settings={key: json.dumps(value, ensure_ascii=False) for key, value in settings.items()},
    )
