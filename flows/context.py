"""One run of a flow: what it begins with, what it can call, and how it ends."""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field, replace
from pathlib import Path

from prefect import runtime

from fairsieve.config import Config, Pipeline
from fairsieve.errors import counted
from fairsieve.flows.runners import Runner
from fairsieve.promotion import history
from fairsieve.report.changes import compared_with, unchanged_since
from fairsieve.results import Result
from fairsieve.runtime.publish import RunOutput
from fairsieve.screening.admission.admit import Admitted
from fairsieve.screening.admission.agree import Agreed, Agreement
from fairsieve.screening.trusted import TrustedRows
from fairsieve.table.reading.sources import find_files
from fairsieve.table.storage.cache import Cache
from fairsieve.tasks import pipeline as tasks
from fairsieve.tracking.runs import TrackedRun


@dataclass(frozen=True)
class Handover:
    """What a command gives its flow directly, since parameters are small and plain."""

    config: Config
    agreed: Agreed | None
    """The sources, if the command has read them to refuse bad input before any server starts."""


_HANDOVER: ContextVar[Handover | None] = ContextVar("handover", default=None)


@contextmanager
def handing_over(handover: Handover) -> Iterator[None]:
    token = _HANDOVER.set(handover)
    try:
        yield
    finally:
        _HANDOVER.reset(token)


def handed_over() -> Handover | None:
    return _HANDOVER.get()


def is_scheduled() -> bool:
    return "auto-scheduled" in runtime.flow_run.tags


class Unchanged(Exception):
    """A scheduled run has the files and settings of the last one, whose record this holds."""


@dataclass
class RunContext:
    """What a flow's stages need in one run, and the stages that all flows share."""

    command: Pipeline
    config: Config
    runner: Runner
    cache: Cache
    tracked: TrackedRun
    folder: Path
    previous: Result | None
    notes: list[str]
    inputs_sha256: str = field(default="", init=False)

    def read_sources(self) -> Agreed:
        """Read every file, and bring them all into the schema that most sources have."""
        if not (handover := handed_over()) or not (agreed := handover.agreed):
            runner, config, files = self.runner, self.config, find_files(self.config)
            read = runner.fan_out("Reading files", tasks.ingest_source, files, config, self.cache)
            sources = [source for each in read for source in each]
            stage = "Agreeing on the schema"
            agreed = runner.call(stage, tasks.agree_on_schema, sources, config, self.cache)
        self.inputs_sha256 = history.inputs_sha256(agreed, self.config)
        if is_scheduled() and self.previous and self.previous.inputs_sha256 == self.inputs_sha256:
            raise Unchanged(unchanged_since(self.previous))
        return agreed

    def validate(self, agreed: Agreed) -> tuple[list[Admitted], Agreement]:
        """Quarantine the broken sources, and admit the others' rows to the table, where
        nothing that could identify a person shows."""
        rows = sum(file.rows for each in agreed.sources for file in each.source.files)
        stage, shared = f"Validating {counted(rows, 'row')}", (self.config, self.cache)
        admitted = self.runner.fan_out(stage, tasks.validate_source, agreed.sources, *shared)
        found, call = (admitted, agreed.agreement), self.runner.call
        if not agreed.agreement.roles.target.classes:
            found = call("Looking for sentinels", tasks.set_aside_sentinels, *found, self.config)
        found = call("Hiding rare values", tasks.hide_rare_values, *found, self.config)
        if person := found[1].person:
            stage = "Keeping each person's rows together"
            return self.validate(call(stage, tasks.agree_on_person, agreed, person, *shared))
        return found

    def screen(self, sources: list[Admitted], agreement: Agreement) -> TrustedRows:
        """Judge the sources, and then let those that are used vote on their rows."""
        call, config = self.runner.call, self.config
        trusted = call("Screening sources", tasks.screen_sources, sources, agreement, config)
        return call("Voting on rows", tasks.vote_on_rows, trusted, agreement.roles, config)

    def publish(self, output: RunOutput) -> Result:
        """Compare with the last run, log to MLflow, apply the gates, and write the folder."""
        about = {"command": self.command, "inputs_sha256": self.inputs_sha256}
        notes = [*self.notes, *self.config.unused_by(self.command)]
        result = output.result.model_copy(update=about).noting(*notes)
        if self.previous:
            result = compared_with(self.previous, result)
        arguments = replace(output, result=result), self.tracked, self.folder, self.config
        return self.runner.call("Publishing", tasks.publish_results, *arguments)
