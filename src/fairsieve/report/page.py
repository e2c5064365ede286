"""The report, the model card and the partners' pages. Each is one file that needs no network."""

import io
import json
from base64 import b64encode
from collections.abc import Mapping
from functools import cache
from importlib import import_module

import jinja2
import matplotlib
import pandas as pd
from matplotlib.figure import Figure

from fairsieve.errors import counted
from fairsieve.report import card, partner, wording
from fairsieve.report.answers import Answer, answers
from fairsieve.results import Result, SourceRecord

_CALLED = (
    *("alternatives", "card", "charts", "columns", "curves", "explorer"),
    *("fairness", "grids", "headlines", "partner", "periods", "tables", "wording"),
)
"""The modules of this package that the templates call."""


@cache
def _templates() -> jinja2.Environment:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("fairsieve.report"),
        autoescape=True,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.globals |= {name: import_module(f"fairsieve.report.{name}") for name in _CALLED}
    environment.globals |= {"counted": counted, "settings_in_force": _settings}
    environment.filters["embedded"] = _embedded
    return environment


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


def _settings(result: Result) -> dict[str, str]:
    given = {key: each for key, each in result.settings.items() if each not in (None, [], "")}
    if not given.get("fairness"):
        given.pop("tolerance", None)  # Its default, which is not in force.
    return {key: json.dumps(value, ensure_ascii=False) for key, value in given.items()}


def _page(template: str, result: Result, title: str, top: list[Answer], **more: object) -> str:
    page = _templates().get_template(template)
    return page.render(result=result, title=title, answers=top, **more)


def render(result: Result) -> str:
    """The report."""
    return _page("report.html", result, _title(result), answers(result))


def render_card(result: Result) -> str:
    promotion = result.promotion
    subject = f"{promotion.model}, version {promotion.version}" if promotion else _title(result)
    return _page("card.html", result, f"Model card: {subject}", card.summary(result))


def render_for_partner(
    result: Result, source: SourceRecord, name: str, listings: Mapping[str, pd.DataFrame]
) -> str:
    """A source's own page. `listings` has its lists of rows, whose files have this name."""
    title, top = f"Your data: {source.name}", partner.answers(result, source)
    return _page("partner.html", result, title, top, source=source, name=name, listings=listings)
