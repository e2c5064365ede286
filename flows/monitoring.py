"""New rows against what a model was trained on."""

from pathlib import Path
from typing import Any

from prefect import State, flow

from fairsieve.config import load_monitoring
from fairsieve.flows.context import is_scheduled
from fairsieve.flows.events import announce
from fairsieve.flows.wiring import conclude
from fairsieve.results import Result
from fairsieve.tasks import pipeline as tasks


@flow(name="fairsieve-monitor", persist_result=False)
def monitor_flow(
    config: str | None = None,
    model: str | None = None,
    sources: list[str] | None = None,
    target: str | None = None,
    settings: dict[str, Any] | None = None,
) -> Result | State[Any]:
    """Compare new rows with what the model stored of its training rows, and raise alerts.

    Args:
        config: The absolute path of a configuration. It is read anew for each run.
        model: A model's folder, or a models:/ URI, in place of the configuration's.
        sources: Files, folders or patterns of new rows.
        target: The column of outcomes, if they are known.
        settings: Any other keys of the configuration's `monitor`, to override them.
    """
    named = {"model": model, "sources": sources, "target": target}
    given = (settings or {}) | {key: value for key, value in named.items() if value is not None}
    path = Path(config).absolute() if config else None
    loaded = load_monitoring(path, given, path and path.parent)

    def perform(out: str | None) -> Result:
        result = tasks.check_new_rows(loaded, out, is_scheduled())
        announce(result, loaded.experiment)
        return result

    return conclude(perform, loaded.out)
