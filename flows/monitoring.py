"""New rows against what a model was trained on."""

from typing import Any

from prefect import State, flow

from fairsieve.config import load_monitoring
from fairsieve.flows.context import is_scheduled
from fairsieve.flows.events import announce, prefect_tags
from fairsieve.flows.parameters import settings_of_run
from fairsieve.flows.wiring import conclude
from fairsieve.results import Result
from fairsieve.tasks import pipeline as tasks


@flow(name="fairsieve-monitor", persist_result=False)
def monitor_flow(
    config: str | None = None,
    model: str | None = None,
    sources: list[str] | None = None,
    target: str | None = None,
    settings: str | dict[str, Any] | None = None,
) -> Result | State[Any]:
    """Compare new rows with what the model stored of its training rows, and raise alerts.

    Args:
        config: The absolute path of a configuration. It is read anew for each run.
        model: A model's folder, or a models:/ URI, in place of the configuration's.
        sources: Files, folders or patterns of new rows.
        target: The column of outcomes, if they are known.
        settings: Any other keys of `monitor`, as YAML such as `ignore: age`. Null unsets a key.
    """
    loaded = settings_of_run(
        load_monitoring,
        config=config,
        model=model,
        sources=sources,
        target=target,
        settings=settings,
    )

    def perform(out: str | None) -> Result:
        result = tasks.check_new_rows(loaded, out, is_scheduled(), prefect_tags())
        announce(result, loaded.experiment)
        return result

    return conclude(perform, loaded.out)
