"""The result record, `result.json`. Fields may be added; none is ever removed or redefined."""

from typing import Literal

from pydantic import BaseModel, ConfigDict, JsonValue

FORMAT = 1

Status = Literal["completed", "no_majority"]


class Record(BaseModel):
    # An undefined figure is NaN in memory and null in JSON.
    model_config = ConfigDict(frozen=True, extra="allow", ser_json_inf_nan="null")


class Check(Record):
    expectation: str
    column: str | None = None
    severity: Literal["hard", "soft"]
    passed: bool
    message: str = ""


class SourceRecord(Record):
    name: str
    rows: int
    sha256: str
    verdict: Literal["trusted", "rejected", "quarantined"]
    reason: str
    path: str = ""
    encoding: str | None = None
    rows_without_target: int = 0
    warnings: list[str] = []
    """Soft expectations that failed."""
    notes: list[str] = []
    """How the file was read, and what the filter noticed without rejecting it."""
    checks: list[Check] = []


class GapRecord(Record):
    gap: float | None
    low: float | None
    high: float | None


class LearnerRecord(Record):
    name: str
    risk: float
    worst_group_risk: float
    max_excess_risk: float
    worst_group: str
    validation_score: float
    rules: list[str]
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
    excess_risk: float
    excess_low: float
    excess_high: float
    benchmark: str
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


class StressRecord(Record):
    attack: str
    filter: str
    seed: int
    accuracy: float | None
    fairness: float | None
    bad_admitted: int
    honest_rejected: int


class Result(Record):
    format: int = FORMAT
    status: Status = "completed"
    mlflow_run_id: str | None = None
    selected: str | None = None
    task: str
    out: str | None = None
    notes: list[str] = []
    sources: list[SourceRecord] = []
    learners: list[LearnerRecord] = []
    groups: list[GroupRecord] = []
    strata: list[StratumRecord] = []
    stress: list[StressRecord] = []
    distances: dict[str, dict[str, dict[str, float]]] = {}
    """For each kind of distance, a table by column and then by row."""
    settings: dict[str, JsonValue] = {}
    versions: dict[str, str] = {}

    def groups_of(self, learner: str | None) -> list[GroupRecord]:
        return [group for group in self.groups if group.learner == learner]
