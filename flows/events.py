"""What Prefect is told of a run: its summary, and events that an automation can act on."""

from collections.abc import Collection

from prefect import runtime
from prefect.artifacts import create_markdown_artifact
from prefect.events import emit_event
from prefect.settings import get_current_settings

from fairsieve.errors import without_credentials
from fairsieve.report.summary import markdown
from fairsieve.results import Result
from fairsieve.tracking.runs import PREFECT_PAGE, PREFECT_RUN, page_of_run

_MOST_ALERTS = 50


def prefect_tags() -> dict[str, str]:
    """The tags that lead from an MLflow run to this flow run. A server that was started for this
    run alone has no page."""
    tags, settings = {PREFECT_RUN: str(runtime.flow_run.id)}, get_current_settings()
    if settings.ui_url and settings.server.ui.enabled:
        tags[PREFECT_PAGE] = without_credentials(runtime.flow_run.ui_url)
    return tags


def link_to_mlflow(result: Result) -> dict[str, str]:
    return {"the run in MLflow": page_of_run(result.mlflow_run_id)} if result.mlflow_run_id else {}


def announce(result: Result, experiment: str, excluded: Collection[str] = ()) -> None:
    create_markdown_artifact(
        markdown(result, link_to_mlflow(result)), key=f"fairsieve-{result.command}"
    )
    if result.status == "unchanged":
        return

    def emit(kind: str, what: str, name: str, **details: object) -> None:
        resource = {
            "prefect.resource.id": f"fairsieve.{kind}.{name}",
            "prefect.resource.name": name,
            "fairsieve.experiment": experiment,
        }
        payload = details | {"mlflow_run_id": result.mlflow_run_id, "out": result.out}
        emit_event(f"fairsieve.{kind}.{what}", resource, payload=payload)

    alerts = {
        "alert": result.alerts,
        "alert-new": [each for each in result.alerts if each.state == "new"],
        "alert-over": [each for each in result.earlier_alerts if each.state == "over"],
    }
    for what, found in alerts.items():
        if found:
            shown = [each.model_dump() for each in found[:_MOST_ALERTS]]
            model = str(result.settings["model"])
            emit("model", what, model, reason=found[0].detail, count=len(found), alerts=shown)
    if result.command == "monitor":
        return
    changed = {change.name for change in result.changes if change.kind != "worse group"}
    for source in result.sources:
        if source.verdict != "trusted" and source.name not in excluded:
            is_new = source.name in changed or not result.previous_run_id
            emit("source", source.verdict, source.name, reason=source.reason, is_new=is_new)
    if promotion := result.promotion:
        about = {"model": promotion.model, "version": promotion.version}
        for gate in promotion.gates:
            if not gate.passed:
                emit("gate", "failed", gate.name, reason=gate.detail, **about)
        if promotion.promoted:
            emit("model", "promoted", promotion.model, **about)
