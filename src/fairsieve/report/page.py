"""`report.html`: one file that needs no network."""

import io
import json
from base64 import b64encode
from functools import cache
from typing import Any

import jinja2
import matplotlib
from matplotlib.figure import Figure

from fairsieve.report import charts, columns, wording
from fairsieve.report.headlines import headlines
from fairsieve.report.tables import STRESS_HEADINGS, stress_tables
from fairsieve.report.wording import percent, risk_name, split_in_words
from fairsieve.results import Result

_VERDICT_ORDER = ["rejected", "quarantined", "trimmed", "trusted"]
_OF_SCORES = (
    columns.OUTCOME_RATE,
    columns.AUC,
    columns.LOG_LOSS,
    columns.BRIER,
    columns.CALIBRATION,
    columns.SLOPE,
)
_OF_DECISIONS = (columns.SELECTED, columns.RECALL, columns.FALSE_POSITIVES, columns.PRECISION)


@cache
def _template() -> jinja2.Template:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("fairsieve.report"),
        autoescape=True,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.globals |= {"wording": wording}
    environment.filters |= {"percent": percent, "thousands": "{:,}".format}
    return environment.get_template("report.html")


def _embedded(figure: Figure) -> str:
    """As an image, so that nothing in it can run; with real text, so that every script shows."""
    drawing = io.BytesIO()
    with matplotlib.rc_context({"svg.fonttype": "none", "svg.hashsalt": "fairsieve"}):
        figure.savefig(drawing, format="svg", metadata={"Date": None})
    return f"data:image/svg+xml;base64,{b64encode(drawing.getvalue()).decode()}"


def _model_tables(result: Result) -> dict[str, Any]:
    """Each table of figures: its rows, and the figures that any of them has."""
    everyone, *others = (g for g in result.groups_of(result.selected) if not g.stratum)
    rank = {
        g.group: place for place, g in enumerate(columns.ranked_groups(result, result.selected))
    }
    groups = [everyone, *sorted(others, key=lambda g: (rank.get(g.group, len(rank)), -g.rows))]
    risk, recalls = columns.risk(result), columns.class_recalls(everyone)
    of_scores = columns.measured([*_OF_SCORES, columns.MENDABLE, *columns.IN_UNITS], groups)
    of_decisions = columns.measured(
        [*_OF_DECISIONS, *recalls, risk, columns.EXCESS, columns.PRICE], groups
    )
    by_source = [
        columns.OUTCOME_RATE,
        columns.AUC,
        columns.LOG_LOSS,
        columns.CALIBRATION,
        columns.RECALL,
        columns.PRECISION,
        *columns.IN_UNITS,
        risk,
    ]
    return {
        "groups": groups,
        "of_scores": of_scores,
        "of_decisions": of_decisions,
        "of_sources": columns.measured(by_source, result.by_source),
        "of_learners": columns.learner_figures(result),
        "of_strata": columns.stratum_figures(result),
        "by_probabilities": columns.goes_by_probabilities(result),
        "baseline": result.baseline and result.baseline.model_copy(update={"auc": 0.5}),
    }


def render(result: Result) -> str:
    images = {}
    if result.distances:
        images["distances"] = _embedded(charts.distances(result))
    if result.stress:
        images["stress"] = _embedded(charts.stress(result))
    settings = {k: v for k, v in result.settings.items() if v not in (None, [])}
    return _template().render(
        result=result,
        headlines=headlines(result),
        split=result.split and split_in_words(result.split),
        files={file.path: file.sha256 for source in result.sources for file in source.files},
        sources=sorted(result.sources, key=lambda source: _VERDICT_ORDER.index(source.verdict)),
        **(_model_tables(result) if result.learners else {}),
        risk=risk_name(result),
        stress=stress_tables(result),
        stress_headings=STRESS_HEADINGS,
        images=images,
        settings={key: json.dumps(value, ensure_ascii=False) for key, value in settings.items()},
    )
