"""The result record, `result.json`. Fields may be added; none is ever removed or redefined."""

import json
import math
from importlib.metadata import version
from typing import Annotated, Any, Literal

from pydantic import BaseModel, BeforeValidator, ConfigDict, JsonValue, model_serializer

from fairsieve.checks.findings import Action
from fairsieve.errors import require_known_format
from fairsieve.version import __version__

RESULT, REPORT, CARD = "result.json", "report.html", "model_card.html"
"""The files that hold the record and its pages, in a run's folder and in MLflow."""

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

Standing = Literal["trusted", "trimmed", "rejected", "quarantined"]
Status = Literal["completed", "no_majority", "gate_failed", "unchanged", "alert"]
Measured = Annotated[float, BeforeValidator(lambda value: math.nan if value is None else value)]
"""It is undefined where there are no outcomes."""


class Record(BaseModel):
    # An undefined figure is NaN in memory and null in JSON.
    model_config = ConfigDict(frozen=True, extra="allow", ser_json_inf_nan="null")


class ExpectationRecord(Record):
    """An expectation that a source was validated against, whether or not it was met."""

    expectation: str
    column: str | None = None
    severity: Literal["hard", "soft"]
    passed: bool
    message: str = ""


class FileRecord(Record):
    path: str
    rows: int
    sha256: str


class FindingRecord(Record):
    """A finding in words. That of a source has `rule` and `rows`, and an alert has `group` and
    `source`. With none of `rule`, `group` and `source`, it is about all rows."""

    kind: str
    column: str | None = None
    """The column at fault: the target, if the labels are."""
    rule: str | None = None
    rows: int = 0
    group: str | None = None
    source: str | None = None
    action: Action | None = None
    """What was done about a source's finding: the least that removes its harm."""
    outcomes: dict[str, int] = {}
    """If the labels of two classes are at fault, how many of those rows have each."""
    detail: str
    for_partner: str = ""
    what_to_check: str = ""
    """What the source's own page says, which names no other source."""
    since: str | None = None
    until: str | None = None
    """An alert's first time, and its last if the rows show it to have ended."""
    state: Literal["new", "standing", "over"] | None = None
    figure: str | None = None
    """The figure or the fairness criterion that an alert is about."""
    decisions_changed: int | None = None
    symptoms: list[str] = []
    """The kinds of the other alerts that this one explains."""
    sources: list[str] = []
    last: str | None = None
    """The sources of an alert's rows, and the latest time in the check that raised it."""

    @model_serializer(mode="wrap")
    def _given_fields(self, dump: Any) -> Any:
        return {key: value for key, value in dump(self).items() if key in self.model_fields_set}


class SourceRecord(Record):
    name: str
    rows: int
    sha256: str
    verdict: Standing
    reason: str
    cause: str = ""
    """The first of the reasons, in brief, if the source is not trusted."""
    path: str = ""
    encoding: str | None = None
    files: list[FileRecord] = []
    """Where there are several, `path` names the first and `sha256` covers them all."""
    rows_used: int | None = None
    """In any part of the split."""
    rows_outvoted: int = 0
    """Those of the used rows that no majority of sources supports."""
    rows_without_target: int = 0
    rows_unripe: int = 0
    """Set aside because their outcome is not final, by `outcome_delay`."""
    rows_with_sentinel: int = 0
    """Set aside because their numeric target is a code for unknown, or absurd."""
    warnings: list[str] = []
    """Soft expectations that failed, and rows that could not be used."""
    notes: list[str] = []
    """How the file was read, and what the filter noticed without rejecting it."""
    highlights: list[str] = []
    """Those of the notes that the summary shows."""
    for_partner: list[str] = []
    """What its own page says beside the findings, which names no other source."""
    checks: list[ExpectationRecord] = []
    findings: list[FindingRecord] = []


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


class RefitRecord(Record):
    """The model that ships, where that is the selected learner fitted again on all usable rows.
    Every figure of the record is of the tested fit."""

    rows: int
    rules: list[str]


class BacktestPeriod(Record):
    start: str
    rows: int
    losses: dict[str, float]
    """Of each way to learn from the earlier rows: the log loss, or a quantity's bounded loss."""


class BacktestRecord(Record):
    chosen: Literal["alike", "level", "weights"]
    """All rows alike, the level from recent rows, or also more weight for recent rows."""
    periods: list[BacktestPeriod]


class UnripeRecord(Record):
    """A fall of the rarest outcome at the end of the history, as if it were not yet recorded."""

    since: str
    span: float
    """From then to the latest row, in days or in a numeric time's units."""
    label: str
    rate: float
    rate_before: float


class SampleRecord(Record):
    of: Literal["screening", "training", "validation", "test", "monitoring"]
    rows: int
    total: int


class Figures(Record):
    """Of some rows. There are more, which `group_report` lists, as further fields."""

    rows: int
    risk: Measured = math.nan
    low: Measured = math.nan
    high: Measured = math.nan
    rows_with_outcome: int | None = None
    """If only some rows have one."""
    effective_rows: float | None = None
    """The number of independent rows of equal weight that they are worth."""
    auc: float | None = None
    log_loss: float | None = None
    precision: float | None = None
    rmse: float | None = None
    mae: float | None = None

    def figure(self, name: str) -> float:
        """NaN if it is undefined, or was not measured."""
        value = getattr(self, name, None)
        return math.nan if value is None else float(value)


class SourceFigures(Figures):
    source: str
    log_loss_alone: float | None = None
    rmse_alone: float | None = None
    """That of a quick model which learned from this source's training rows alone."""
    gain: float | None = None
    gain_low: float | None = None
    gain_high: float | None = None
    """The share of that model's log loss, or of its squared error, that the joint model saves."""


class NewSiteRecord(Record):
    """What a site that the model never saw can expect to measure, from leaving sites out."""

    figure: str
    typical: float
    low: float
    high: float
    sites: int
    """How many sites were large enough to count."""


class Baseline(Record):
    """Of predicting the same for everyone: the training rows' shares of the classes, or mean."""

    risk: float
    log_loss: float | None = None
    brier: float | None = None
    rmse: float | None = None
    mae: float | None = None


class Skill(Record):
    value: float | None
    """The share of the baseline's loss that the model removes."""
    error: float | None = None
    """Its standard error."""


class Decisions(Record):
    selection_rate: float
    recall: float | None
    precision: float | None


class GapRecord(Record):
    gap: float | None
    low: float | None
    high: float | None
    ratio: float | None = None
    ratio_low: float | None = None
    ratio_high: float | None = None
    """The lowest rate over the highest."""


class LearnerRecord(Record):
    name: str
    risk: Measured
    worst_group_risk: Measured
    max_excess_risk: float | None = None
    worst_group: str
    auc: float | None = None
    log_loss: float | None = None
    brier: float | None = None
    rmse: float | None = None
    mae: float | None = None
    r2: float | None = None
    max_excess_loss: float | None = None
    neglected_group: str | None = None
    """The group with the most loss that could surely be mended, if any has some."""
    skill: dict[str, Skill] = {}
    """By each loss: `log`, `brier` and `error`, or `squared`."""
    threshold: float | None = None
    cutoffs: dict[str, list[float]] = {}
    """Those that protected values get in place of `threshold`, by each value's rule."""
    decisions: Decisions | None = None
    decisions_without_fairness: Decisions | None = None
    validation_score: float | None = None
    rules: list[str] = []
    fairness: dict[str, GapRecord] = {}
    """By criterion, for the first of the record's `protected` columns."""
    fairness_by_column: dict[str, dict[str, GapRecord]] = {}
    """The same for each protected column, and for each pair that has enough people."""
    tolerance_met: bool | None = None
    """On test rows, where fairness was asked for. It is never met by shutting a value out."""
    tolerance_status: Literal["met", "missed", "inconclusive", "vacuous"] | None = None
    """The same, by the gap's interval."""


class GroupRecord(Figures):
    learner: str
    group: str
    depth: int | None = None
    """How many columns its rule spans. It is 0 for everyone."""
    stratum: bool = False
    """Whether the search found it, and nobody declared it."""
    excess_risk: float | None = None
    excess_low: float | None = None
    excess_high: float | None = None
    benchmark: str | None = None
    """The pool member that the excess is measured against."""
    excess_loss: float | None = None
    """Like `excess_risk`, but by the run's proper loss, and against the best member by that."""
    mendable_loss: float | None = None
    """What that member, or recalibrating the group, would save."""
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
    excess_loss: float | None = None
    excess_loss_before: float | None = None
    calibration_ratio: float | None = None
    calibration_ratio_before: float | None = None
    finding: Literal["hard", "neglected", "repaired"] | None = None


class StressRecord(Record):
    attack: str
    filter: str
    seed: int
    accuracy: float | None
    fairness: float | None
    bad_admitted: int
    honest_rejected: int
    success: float | None = None
    """Of a targeted attack: the share of its victims who get the label that it wants."""
    victim_loss: float | None = None
    """The model's log loss on the victims, or its squared error for a quantity."""
    plan: str | None = None


class GuardRecord(Record):
    sources: int
    """K"""
    bags: list[list[str]]
    risk_without: float
    log_loss_without: float | None = None
    """The selected learner's, on the same test rows, were its scores not clipped."""
    certified: float | None = None
    """The share of the test rows whose decision no K sources could change."""


class Change(Record):
    kind: Literal["new source", "missing source", "changed verdict", "worse group"]
    name: str
    detail: str


class GateRecord(Record):
    name: str
    passed: bool
    detail: str
    rows_needed: int | None = None
    """If it failed for lack of evidence: about how many rows would settle it."""


class Promotion(Record):
    model: str
    version: int
    promoted: bool
    previous_champion: int | None
    gates: list[GateRecord]


class Disparity(Record):
    """One figure for each protected value that is large enough to compare, the largest first."""

    column: str | None = None
    figure: str
    label: str | None
    """The class that it counts."""
    by_value: dict[str, float]
    highest: str
    lowest: str
    gap: float
    low: Measured
    high: Measured
    left_out: list[str]
    values: dict[str, str] = {}
    """The protected value itself, for each of those rules that names just one."""


class AdverseImpact(Record):
    """How much less often one protected value gets a decision than another does."""

    column: str
    """A protected column, or two, as in `race and sex`."""
    is_intersection: bool
    decision: str
    lowest: str
    highest: str
    """The values that get it least and most often, among those with 30 people or more."""
    lowest_rate: float
    highest_rate: float
    ratio: float
    low: Measured
    high: Measured


class Proxy(Record):
    """How well the features give a protected column away."""

    column: str
    value: str
    auc: float
    """That of the value which is easiest to tell from the rest."""
    shares: dict[str, float]
    """The features that tell most, each with its share of the trees' gain."""


class Alternative(Record):
    """A model and a cut-off that need no protected column, measured on the test rows."""

    kind: Literal["selected", "learner", "cut-off", "penalty", "without proxies"]
    setting: dict[str, JsonValue]
    """What to change in this run's settings in order to ship it."""
    log_loss: float
    risk: float
    favourable_rate: float
    ratios: dict[str, float]
    """The adverse impact in each protected column."""


class Curves(Record):
    """What each cut-off would do in one group. Rates are weighted, and counts are not."""

    group: str
    column: str | None = None
    """The column that the group is a value of."""
    rows: int = 0
    cases: int = 0
    """The rows that truly have the positive class."""
    cutoffs: list[float]
    selected: list[int] = []
    found: list[int] = []
    """The rows, and the cases, that score at least each cut-off."""
    selection_rate: list[float] = []
    recall: list[Measured]
    false_positive_rate: list[Measured]
    precision: list[Measured]
    predicted: list[float]
    observed: list[float]
    """The mean score and the outcome rate in bins of about equal weight."""


class Timeline(Record):
    source: str
    times: list[str] | list[float]
    outcomes: list[Measured]
    """The rate or the mean in the period around each time."""


class Drift(Record):
    """Of one column or output in all new rows: the values whose share has moved most."""

    column: str
    is_output: bool
    size: float
    """Cohen's h."""
    values: str
    share: float
    share_before: float
    mean: float | None
    mean_before: float | None
    size_in_alert: float | None = None
    """Cohen's h in the source and the time of the column's alert."""


class PeriodRecord(Figures):
    """The figures of some new rows. Those that begin with `expected_` need no outcomes."""

    start: str
    last: str | None = None
    doubt: str | None = None
    """The column whose alert says that the expected figures cannot be believed."""
    shifts: dict[str, float] = {}
    """Cohen's h of each column."""


class Result(Record):
    format: int = FORMAT
    command: Literal["run", "screen", "stress", "audit", "monitor"] = "screen"
    status: Status = "completed"
    repeated_status: Status | None = None
    """For a run that was skipped as unchanged, the status of the run whose result it repeats."""
    mlflow_run_id: str | None = None
    selected: str | None = None
    task: str
    out: str | None = None
    notes: list[str] = []
    sources: list[SourceRecord] = []
    vote_bags: list[list[str]] = []
    """The sources of each bag in the vote on rows. There are none if there was no vote."""
    split: SplitRecord | None = None
    refit: RefitRecord | None = None
    backtest: BacktestRecord | None = None
    unripe: UnripeRecord | None = None
    leaks: list[FindingRecord] = []
    """The columns that were probably filled in after the outcome."""
    samples: list[SampleRecord] = []
    """Where there were more rows than `sample_rows`."""
    baseline: Baseline | None = None
    positive: str | None = None
    """The class that rates count."""
    threshold: float | None = None
    """The cut-off that ships, before any adjustment for fairness."""
    guard: GuardRecord | None = None
    learners: list[LearnerRecord] = []
    groups: list[GroupRecord] = []
    by_source: list[SourceFigures] = []
    """The selected model on each source's test rows."""
    new_site: list[NewSiteRecord] = []
    strata: list[StratumRecord] = []
    protected: list[str] = []
    """The protected columns. One that fairness was asked for comes first."""
    scores_use: list[str] = []
    """Those that the scores may depend on."""
    cutoffs_by: str | None = None
    """The one whose values have cut-offs of their own."""
    favourable: str | None = None
    disparities: list[Disparity] = []
    adverse_impact: list[AdverseImpact] = []
    """On the favourable decision, or on each decision if that is not known. The columns come before
    their pairs, and the lowest ratio first."""
    alternatives: list[Alternative] = []
    proxies: list[Proxy] = []
    curves: list[Curves] = []
    importance: dict[str, float] = {}
    """Each column's mean absolute attribution, the largest first."""
    timelines: list[Timeline] = []
    alerts: list[FindingRecord] = []
    drift: list[Drift] = []
    earlier_alerts: list[FindingRecord] = []
    """The alerts of earlier checks that this one did not raise again."""
    ignored: list[str] = []
    estimates: PeriodRecord | None = None
    """The figures of all new rows together, with those that can be expected."""
    period: str | None = None
    periods: list[PeriodRecord] = []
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
    def outcome(self) -> Status:
        """The status of the run that did the work."""
        return self.repeated_status or self.status

    @property
    def is_accepted(self) -> bool:
        return self.outcome in ("completed", "unchanged")

    @property
    def has_outcomes(self) -> bool:
        return bool(self.learners) and not math.isnan(self.chosen.risk)

    @property
    def protected_columns(self) -> list[str]:
        """`protected`, or the one column that the settings of an earlier release's record name."""
        named = self.settings.get("protected")
        return self.protected or ([named] if isinstance(named, str) and named else [])

    @property
    def gaps_by_column(self) -> dict[str, dict[str, GapRecord]]:
        """The selected model's gaps, also from an earlier release's record."""
        first = dict.fromkeys(self.protected_columns[:1], self.chosen.fairness)
        return self.chosen.fairness_by_column or first

    @property
    def open_alerts(self) -> list[FindingRecord]:
        """This check's alerts, and the earlier ones that still stand."""
        return [*self.alerts, *(each for each in self.earlier_alerts if each.state != "over")]

    def noting(self, *notes: str) -> "Result":
        return self.model_copy(update={"notes": list(dict.fromkeys([*self.notes, *notes]))})

    @property
    def chosen(self) -> LearnerRecord:
        return next(learner for learner in self.learners if learner.name == self.selected)

    @property
    def everyone(self) -> GroupRecord:
        """The selected learner's figures on all rows."""
        return self.groups_of(self.selected)[0]

    def names_of(self, verdict: str) -> list[str]:
        return [source.name for source in self.sources if source.verdict == verdict]

    def groups_of(self, learner: str | None) -> list[GroupRecord]:
        return [group for group in self.groups if group.learner == learner]

    def declared_groups(self, learner: str | None) -> list[GroupRecord]:
        """Everyone, and then the groups that the user declared."""
        return [group for group in self.groups_of(learner) if not group.stratum]


def versions() -> dict[str, str]:
    return {"fairsieve": __version__} | {name: version(name) for name in _LIBRARIES}
