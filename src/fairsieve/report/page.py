"""`report.html`: one file that needs no network."""

import io
import json
from base64 import b64encode
from functools import cache

import jinja2
import matplotlib
import pandas as pd
from matplotlib.figure import Figure

from fairsieve.report import charts
from fairsieve.report.headlines import headlines
from fairsieve.report.summary import worst_groups
from fairsieve.report.tables import stress_tables
from fairsieve.report.wording import percent, points, risk_name, split_in_words
from fairsieve.results import Result

_VERDICT_ORDER = ["rejected", "quarantined", "trusted"]
_RATES = {
    "selection_rate": "selected",
    "true_positive_rate": "true positive rate",
    "false_positive_rate": "false positive rate",
}


@cache
def _template() -> jinja2.Template:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("fairsieve.report"),
        autoescape=True,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters |= {"percent": percent, "points": points, "thousands": "{:,}".format}
    return environment.get_template("report.html")


def _embedded(figure: Figure) -> str:
    """As an image, so that nothing in it can run; with real text, so that every script shows."""
    drawing = io.BytesIO()
    with matplotlib.rc_context({"svg.fonttype": "none", "svg.hashsalt": "fairsieve"}):
        figure.savefig(drawing, format="svg", metadata={"Date": None})
    return f"data:image/svg+xml;base64,{b64encode(drawing.getvalue()).decode()}"


def render(result: Result) -> str:
    images, groups = {}, []
    if result.distances:
        images["distances"] = _embedded(charts.distances(result))
    if result.stress:
        images["stress"] = _embedded(charts.stress(result))
    if result.learners:
        everyone, *others = (g for g in result.groups_of(result.selected) if not g.stratum)
        sizeable = {group.group for group in worst_groups(result, result.selected)}
        others.sort(key=lambda group: (group.group not in sizeable, -group.risk))
        groups = [group.model_dump() for group in (everyone, *others)]
    shown = pd.DataFrame(groups).dropna(axis=1, how="all").columns
    settings = {k: v for k, v in result.settings.items() if v not in (None, [])}
    return _template().render(
        result=result,
        headlines=headlines(result),
        split=result.split and split_in_words(result.split),
        files={file.path: file.sha256 for source in result.sources for file in source.files},
        sources=sorted(result.sources, key=lambda source: _VERDICT_ORDER.index(source.verdict)),
        groups=groups,
        shown=set(shown),
        rates={key: name for key, name in _RATES.items() if key in shown},
        scale=max((group["high"] for group in groups), default=1) or 1,
        risk=risk_name(result),
        stress=stress_tables(result),
        images=images,
        settings={key: json.dumps(value, ensure_ascii=False) for key, value in settings.items()},
    )
