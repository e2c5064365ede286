"""What a run shows in MLflow: the pipeline's figures, and a child run for each learner."""

import hashlib
import json
import re
import unicodedata
from pathlib import Path
from typing import get_args

import pandas as pd

from fairsieve.errors import named
from fairsieve.evaluation.evaluate import headline_figures
from fairsieve.io.export import write_csv
from fairsieve.report import charts, columns, summary
from fairsieve.report.fairness import treatment_gaps
from fairsieve.report.sections import fitted_markdown
from fairsieve.report.tables import finding_table, source_table, stress_tables
from fairsieve.report.wording import checked_files
from fairsieve.results import CARD, REPORT, RESULT, LearnerRecord, Result, Standing
from fairsieve.tracking.runs import MAX_VALUE_LENGTH, NOTE, OUT, STATUS, TrackedRun, run_name

NAME, _LONGEST_NAME = "mlflow.runName", 200
_MARKS = {
    "alert": "ALERT ",
    "gate_failed": "REFUSED ",
    "no_majority": "NO MAJORITY ",
    "unchanged": "unchanged ",
}
_GROUP_METRICS = ("risk", "excess_risk")
_OF_A_LEARNER = ("worst_group_risk", "max_excess_risk", "validation_score", "threshold")
_KEY_FIGURES = ("auc", "log_loss", "rmse", "recall", "selection_rate", "worst_group_risk")
_GAP_METRICS = {"gap": "gap", "low": "gap_low", "high": "gap_high", "ratio": "ratio"}
_SIGNS = {"<=": "le", ">=": "ge", "!=": "not", "<": "lt", ">": "gt"}


def log_learner(
    run: TrackedRun, result: Result, learner: LearnerRecord, groups: pd.DataFrame, model: Path
) -> str:
    """Log a learner as a child run, under keys that all share, and return its model's id."""
    keys = groups["group"].map(key_for)
    by_group = {
        f"{figure}_by_group/{key}": value
        for figure in _GROUP_METRICS
        for key, value in zip(keys, groups[figure], strict=True)
    }
    with run.child(learner.name) as child:
        model_id = child.log_model(model, learner.name, learner.name == result.selected)
        child.log(headline_metrics(learner), model_id=model_id)
        if learner.name == result.selected:
            run.log_output(model_id)
        child.log(
            by_group,
            {"learner": learner.name} | {k: result.settings[k] for k in ("base", "seed")},
            {
                "selected": learner.name == result.selected,
                "worst_group": learner.worst_group,
                NOTE: summary.learner_markdown(result, learner, {"the whole run": run.page}),
            },
        )
        with child.artifacts() as folder:
            write_csv(groups.assign(metric_key=keys), folder / "groups.csv")
            charts.group_risks(groups, learner.name).savefig(folder / "group_risk.png")
    return model_id


def log_result(run: TrackedRun, result: Result, out: Path) -> None:
    judged = {each: result.names_of(each) for each in get_args(Standing)}
    metrics: dict[str, float] = {f"sources_{v}": len(names) for v, names in judged.items()}
    metrics |= key_metrics(result)
    tags = result_tags(run, result) | {NAME: name_of(result)}
    tags |= {f"{v}_sources": ", ".join(judged[v]) or "none" for v in judged if v != "trusted"}
    if result.learners:
        metrics |= headline_metrics(result.chosen)
        tags |= {"selected_learner": result.selected, "worst_group": result.chosen.worst_group}
        if worst := columns.served_worst(result):
            tags["served_worst"] = worst[0].group
    if result.baseline:
        figures = result.baseline.model_dump(exclude_none=True)
        metrics |= {f"baseline_{key}": value for key, value in figures.items()}
    if guard := result.guard:
        figures = guard.model_dump(exclude={"sources", "bags"}, exclude_none=True)
        metrics |= {f"guard_{key}": value for key, value in figures.items()}
    if result.split:
        tags["split"] = result.split.kind
    if (promotion := result.promotion) and result.status != "unchanged":
        tags |= {"model_version": promotion.version, "promoted": promotion.promoted}
    for figure, table in stress_tables(result).items():
        metrics |= {f"worst_{figure}/{name}": table[name].iloc[-1] for name in table.columns}
    run.log(metrics, tags=tags)

    with run.artifacts() as folder:
        checks = {s.name: [check.model_dump() for check in s.checks] for s in result.sources}
        (folder / "validation.json").write_text(json.dumps(checks, indent=2))
        (folder / "config.json").write_text(json.dumps(result.settings, indent=2))
        write_csv(source_table(result), folder / "sources.csv")
        if len(findings := finding_table(result)):
            write_csv(findings, folder / "findings.csv")
        if result.by_source:
            write_csv(pd.DataFrame(map(dict, result.by_source)), folder / "by_source.csv")
        if result.distances:
            charts.distances(result).savefig(folder / "distances.png")
    for name in (RESULT, REPORT, CARD, "stress.csv", "stress.png"):
        if (out / name).exists():
            run.client.log_artifact(run.id, str(out / name))


def result_tags(run: TrackedRun, result: Result) -> dict[str, object]:
    has_card = result.split is not None and result.status != "unchanged"
    links = run.links(REPORT, *[CARD] * has_card)
    note = fitted_markdown(summary.in_brief(result), links, MAX_VALUE_LENGTH)
    return {STATUS: result.status, OUT: result.out, NOTE: note}


def name_of(result: Result) -> str:
    """A finished run's name, which begins with what sets it apart in a list."""
    name = run_name(result.command, result.out or "")
    if result.command == "monitor":
        name = f"{named(checked_files(result), 1)}, {name}"
    if (promotion := result.promotion) and result.status != "unchanged":
        name = f"v{promotion.version} {name}"
    return _MARKS.get(result.status, "") + name[:_LONGEST_NAME]


def key_metrics(result: Result) -> dict[str, float]:
    """Return the few metrics to compare first. Their prefix sorts them to the top in the UI."""
    left_out = [*result.names_of("rejected"), *result.names_of("quarantined")]
    figures: dict[str, float] = {"sources_left_out": len(left_out)}
    if result.command == "monitor":
        figures = {"alerts": len(result.alerts), "open_alerts": len(result.open_alerts)}
    if result.learners:
        own = headline_metrics(result.chosen)
        figures |= {key: own[key] for key in _KEY_FIGURES if key in own}
    if gaps := treatment_gaps(result):
        figures["largest_gap"] = max(each.gap for each in gaps)
    if result.adverse_impact:
        figures["lowest_impact_ratio"] = result.adverse_impact[0].ratio
    return {f"_key/{key}": value for key, value in figures.items()}


def headline_metrics(learner: LearnerRecord) -> dict[str, float]:
    gaps = {
        f"{criterion}_{key}": value
        for criterion, gap in learner.fairness.items()
        for field, key in _GAP_METRICS.items()
        if (value := getattr(gap, field)) is not None
    }
    figures = learner.model_dump(include={*headline_figures(), *_OF_A_LEARNER}, exclude_none=True)
    decisions = learner.decisions.model_dump(exclude_none=True) if learner.decisions else {}
    return figures | gaps | decisions


def key_for(name: str) -> str:
    """A metric's key for any name: a readable slug, and a hash that keeps different names apart."""
    spelled = re.sub("|".join(_SIGNS), lambda sign: f" {_SIGNS[sign[0]]} ", name)
    plain = unicodedata.normalize("NFKD", spelled).encode("ascii", "ignore").decode()
    slug = "_".join(re.findall(r"[A-Za-z0-9]+", plain))[:80]
    return f"{slug or 'name'}-{hashlib.sha256(name.encode()).hexdigest()[:10]}"
