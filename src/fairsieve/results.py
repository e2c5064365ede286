"""The result record, `result.json`. Fields may be added; none is ever removed or redefined."""

import json
from importlib.metadata import version
from typing import Literal

from pydantic import BaseModel, ConfigDict, JsonValue

from fairsieve import __version__
from fairsieve.errors import require_known_format

FORMAT = 1
_LIBRARIES = (
    "numpy",
    "pandas",
    "scikit-learn",
    "lightgbm",
    "great-expectations",
    "mlflow",
    "prefect",
)

Standing = Literal["trusted", "rejected", "quarantined"]
Status = Literal["completed", "no_majority", "gate_failed", "unchanged"]


class Record(BaseModel):
    # An undefined figure is NaN in memory and null in JSON.
    model_config = ConfigDict(frozen=True, extra="allow", ser_json_inf_nan="null")


class Check(Record):
    expectation: str
    column: str | None = None
    severity: Literal["hard", "soft"]
    passed: bool
    message: str = ""


class FileRecord(Record):
    path: str
    rows: int
    sha256: str


class SourceRecord(Record):
    name: str
    rows: int
    sha256: str
    verdict: Standing
    reason: str
    path: str = ""
    encoding: str | None = None
    files: list[FileRecord] = []
    """Where there are several, `path` names the first and `sha256` covers them all."""
    rows_used: int | None = None
    """In any part of the split."""
    rows_without_target: int = 0
    warnings: list[str] = []
    """Soft expectations that failed, and rows that could not be used."""
    notes: list[str] = []
    """How the file was read, and what the filter noticed without rejecting it."""
    highlights: list[str] = []
    """Those of the notes that the summary shows."""
    checks: list[Check] = []


class SplitRecord(Record):
    kind: Literal["rows", "time", "sources"]
    train: int
    validation: int
    test: int
    """Numbers of rows."""
    validation_from: str | None = None
    test_from: str | None = None
    """For a split by time, the earliest time in each of those parts."""
    test_sources: list[str] = []
    """For a split by sources."""


class SourceRisk(Record):
    source: str
    rows: int
    risk: float
    low: float
    high: float


class GapRecord(Record):
    gap: float | None
    low: float | None
    high: float | None


class LearnerRecord(Record):
    name: str
    risk: float
    worst_group_risk: float
    max_excess_risk: float | None = None
    worst_group: str
    validation_score: float | None = None
    rules: list[str] = []
    fairness: dict[str, GapRecord] = {}
    tolerance_met: bool | None = None
    """On test rows, where fairness was asked for."""


class GroupRecord(Record):
    learner: str
    group: str
    rows: int
    risk: float
    low: float
    high: float
    effective_rows: float | None = None
    """The number of independent rows of equal weight that its rows are worth."""
    depth: int | None = None
    """How many columns its rule spans. It is 0 for everyone."""
    stratum: bool = False
    """Whether the search found it, and nobody declared it."""
    excess_risk: float | None = None
    excess_low: float | None = None
    excess_high: float | None = None
    benchmark: str | None = None
    """The pool member that the excess is measured against."""
    rmse: float | None = None
    mae: float | None = None
    fairness_price: float | None = None
    """The risk that the adjustment for fairness added."""


class StratumRecord(Record):
    rule: str
    rows: int
    risk: float
    low: float
    high: float
    excess_risk: float | None = None
    risk_before: float | None = None
    excess_before: float | None = None
    """Before is under the global model."""
    finding: Literal["hard", "neglected", "repaired"] | None = None


class StressRecord(Record):
    attack: str
    filter: str
    seed: int
    accuracy: float | None
    fairness: float | None
    bad_admitted: int
    honest_rejected: int


class Change(Record):
    kind: Literal["new source", "missing source", "changed verdict", "worse group"]
    name: str
    detail: str


class GateRecord(Record):
    name: str
    passed: bool
    detail: str


class Promotion(Record):
    model: str
    version: int
    promoted: bool
    previous_champion: int | None
    gates: list[GateRecord]


class Result(Record):
    format: int = FORMAT
    command: Literal["run", "screen", "stress", "audit"] = "screen"
    status: Status = "completed"
    mlflow_run_id: str | None = None
    selected: str | None = None
    task: str
    out: str | None = None
    notes: list[str] = []
    sources: list[SourceRecord] = []
    split: SplitRecord | None = None
    learners: list[LearnerRecord] = []
    groups: list[GroupRecord] = []
    by_source: list[SourceRisk] = []
    """The selected model on each source's test rows."""
    strata: list[StratumRecord] = []
    stress: list[StressRecord] = []
    previous_run_id: str | None = None
    changes: list[Change] = []
    """Since that run."""
    promotion: Promotion | None = None
    inputs_sha256: str = ""
    """Of all that decides the result: the files, the settings and the versions."""
    distances: dict[str, dict[str, dict[str, float]]] = {}
    """For each kind of distance, a table by column and then by row."""
    settings: dict[str, JsonValue] = {}
    versions: dict[str, str] = {}

    @classmethod
    def parse(cls, text: str, origin: str) -> "Result":
        fields = json.loads(text)
        require_known_format(f"the record of {origin}", fields["format"], FORMAT)
        return cls.model_validate(fields)

    @property
    def is_accepted(self) -> bool:
        return self.status in ("completed", "unchanged")

    def noting(self, *notes: str) -> "Result":
        return self.model_copy(update={"notes": [*self.notes, *notes]})

    @property
    def chosen(self) -> LearnerRecord:
        return next(learner for learner in self.learners if learner.name == self.selected)

    def names_of(self, verdict: str) -> list[str]:
        return [source.name for source in self.sources if source.verdict == verdict]

    def groups_of(self, learner: str | None) -> list[GroupRecord]:
        return [group for group in self.groups if group.learner == learner]


def versions() -> dict[str, str]:
    return {"fairsieve": __version__} | {name: version(name) for name in _LIBRARIES}
