"""One run of a flow: what it begins with, what it can call, and how it ends."""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field, replace
from pathlib import Path

from prefect import runtime

from fairsieve.config import Config, Pipeline
from fairsieve.config.usage import unused_settings
from fairsieve.flows.runners import Runner
from fairsieve.results import Result
from fairsieve.steps import history
from fairsieve.steps.admit import Admitted
from fairsieve.steps.agree import Agreed, Agreement
from fairsieve.steps.ingest import find_files
from fairsieve.steps.publish import RunOutput
from fairsieve.tasks import pipeline as tasks
from fairsieve.tracking.runs import TrackedRun

_ALREADY_READ: ContextVar[Agreed | None] = ContextVar("already_read", default=None)


@contextmanager
def already_read(agreed: Agreed) -> Iterator[None]:
    """Hand the flow sources that a command has read, to refuse bad input before it started any
    server. A flow's parameters cannot carry them."""
    token = _ALREADY_READ.set(agreed)
    try:
        yield
    finally:
        _ALREADY_READ.reset(token)


class Unchanged(Exception):
    """A scheduled run has the files and settings of the last one, whose record this holds."""


@dataclass
class RunContext:
    command: Pipeline
    config: Config
    runner: Runner
    tracked: TrackedRun
    folder: Path
    previous: Result | None
    notes: list[str]
    inputs_sha256: str = field(default="", init=False)

    def read_sources(self) -> Agreed:
        """Read every file, and bring them all into the schema that most sources have."""
        if not (agreed := _ALREADY_READ.get()):
            runner, config = self.runner, self.config
            read = runner.fan_out("Reading files", tasks.ingest_source, find_files(config), config)
            sources = [source for each in read for source in each]
            agreed = runner.call("Agreeing on the schema", tasks.agree_on_schema, sources, config)
        self.inputs_sha256 = history.inputs_sha256(agreed, self.config)
        is_scheduled = "auto-scheduled" in runtime.flow_run.tags
        if is_scheduled and self.previous and self.previous.inputs_sha256 == self.inputs_sha256:
            raise Unchanged(history.unchanged_since(self.previous))
        return agreed

    def validate(self, agreed: Agreed) -> tuple[list[Admitted], Agreement]:
        """Quarantine the broken sources, and admit the others' rows to the table."""
        shared = agreed.agreement, self.config
        admitted = self.runner.fan_out(
            "Validating sources", tasks.validate_source, agreed.sources, *shared
        )
        return admitted, agreed.agreement

    def publish(self, output: RunOutput) -> Result:
        """Compare with the last run, log to MLflow, apply the gates, and write the folder."""
        about = {"command": self.command, "inputs_sha256": self.inputs_sha256}
        result = output.result.model_copy(update=about).noting(
            *self.notes, *unused_settings(self.config, self.command)
        )
        if self.previous:
            result = history.compared_with(self.previous, result)
        arguments = replace(output, result=result), self.tracked, self.folder, self.config
        return self.runner.call("Publishing", tasks.publish_results, *arguments)
