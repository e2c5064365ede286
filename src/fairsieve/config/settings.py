"""A run's settings. Flags mirror these keys and override them."""

from collections.abc import Sequence
from contextlib import AbstractContextManager
from importlib.util import find_spec
from typing import Annotated, Any, Literal, Self, get_args

from pydantic import (
    BeforeValidator,
    ConfigDict,
    Field,
    JsonValue,
    field_validator,
    model_validator,
)

from fairsieve.config.expectations import Expectation
from fairsieve.config.files import SourceFile, listed, without_secret
from fairsieve.config.production import Gates, Schedule
from fairsieve.evaluation.fairness import Criterion
from fairsieve.evaluation.losses import LossName
from fairsieve.evaluation.strata.confirm import MAX_STRATA
from fairsieve.io.options import ReadOptions, Settings
from fairsieve.io.spelling import name_key
from fairsieve.learners.catalogue import LearnerName
from fairsieve.learners.crossfit import MIN_GROUP_ROWS, Base
from fairsieve.learners.decision.policy import Policy
from fairsieve.learners.fair.constraint import BLIND_THRESHOLDS, PENALISED_ODDS, TOLERANCE
from fairsieve.learners.foreign import Foreign, build_estimator
from fairsieve.learners.guard import MAX_GUARDED
from fairsieve.learners.risks import Slack
from fairsieve.screening.verdicts import FALSE_ALARM_RATE, Filter, FilterName
from fairsieve.table.roles import Roles
from fairsieve.table.samples import SAMPLE_ROWS
from fairsieve.table.splits import SplitKind
from fairsieve.table.storage.store import RunStore, open_store
from fairsieve.table.target import Target, Task


def _comma_separated(value: object) -> object:
    if isinstance(value, str):
        return [part.strip() for part in value.split(",") if part.strip()]
    return value


def _underscored(value: object) -> object:
    return value.replace("-", "_") if isinstance(value, str) else value


Names = Annotated[tuple[str, ...], BeforeValidator(_comma_separated)]


class Estimator(Settings):
    model_config = ConfigDict(serialize_by_alias=True)

    path: str = Field(alias="class")
    """A class of scikit-learn, LightGBM, XGBoost or CatBoost, such as lightgbm.LGBMClassifier."""
    params: dict[str, JsonValue] = Field(default_factory=dict)
    """Its parameters."""


class Config(Settings):
    sources: Annotated[tuple[SourceFile, ...], BeforeValidator(listed)] = Field(min_length=1)
    """The partners' files. Each is a path, or a `path` with its own reading settings."""
    read: ReadOptions = ReadOptions()
    """Reading settings for every file. A source's own are added, and win where they conflict."""
    source_column: str | None = None
    """For a single table, the column that names each row's source."""
    test: SourceFile | None = None
    """A file to evaluate on, in place of the trusted sources' test rows."""

    target: str
    """The column to predict, or a rule on it such as `stage > 0`."""
    positive: str | bool | None = None
    """The class that rates count. For two classes, the default is yes, true or the later one."""
    task: Task | None = None
    """Inferred from the target by default."""
    protected: str | None = None
    """The protected column. Its values are groups too."""
    groups: Names = ()
    """Columns whose values are groups, or rules such as `age >= 60 and sex = F`."""
    depth: int = Field(2, ge=1)
    """How many columns an intersection of groups may span."""
    id_column: str | None = None
    """The person of each row. A person's rows stay together, and count as one draw in every
    interval. It is not a feature."""
    time_column: str | None = None
    """Dates or increasing numbers that order the rows. It is not a feature."""
    weight_column: str | None = None
    """Each row's weight, in learning and in every figure. It is not a feature."""
    split: SplitKind | None = None
    """What the test rows are: a random fifth (`rows`), the latest fifth (`time`), or whole
    `sources`. The default is `time` with a time column, and otherwise `rows`."""
    drop: Names = ()
    """Columns to leave out."""
    keep: Names = ()
    """Columns that look as if they identified people or rows, and are features all the same."""
    keep_extremes: bool = False
    """Use the rows whose numeric target looks like a code for unknown, such as 999999, or is far
    beyond all other values. By default they are set aside."""
    categorical: Names = ()
    """Columns of numbers that stand for categories."""
    text: Names = ()
    """Columns of free text, whose words are learned from."""
    expectations: tuple[Expectation, ...] = ()
    """Checks for every source, besides those derived from the majority."""

    filter: FilterName = "auto"
    """How sources are screened."""
    false_alarm_rate: float = Field(FALSE_ALARM_RATE, gt=0, lt=1)
    """For `auto`, the share of runs on clean sources that its tests are set to reject any in."""
    salvage: bool = False
    """Use the rest of a source whose findings are confined. Its verdict is then `trimmed`."""
    guard: int = Field(0, ge=0, le=MAX_GUARDED)
    """Bound what any this many of the used sources can do to a score, detected or not."""
    trust: Names = ()
    """Sources that are kept whatever the filter finds."""
    exclude: Names = ()
    """Sources that are left out, and have no vote."""
    max_bad: int | None = Field(None, ge=0)
    """How many sources `flea` drops. The default is just under half."""
    max_discrepancy: Annotated[float, Field(gt=0, le=1)] | Literal["calibrated", "theory"] = (
        "calibrated"
    )
    """The largest discrepancy at which two sources agree, for the `discrepancy` filter."""

    reference: SourceFile | None = None
    """Rows that you trust, which the `weights` filter compares each source with."""

    threshold: float | None = None
    """A decision rule: the lowest score to select. Without any rule, it is a probability of 0.5."""
    recall: float | None = None
    """A decision rule: the share of the positives to find."""
    capacity: float | None = None
    """A decision rule: the share of the rows to select."""
    miss_cost: float | None = None
    """A decision rule: what a missed positive costs, in false alarms."""
    fairness: Annotated[Criterion, BeforeValidator(_underscored)] | None = None
    """Decide with equal selection rates (`demographic_parity`), equal true positive rates
    (`equal_opportunity`), or equal true and false positive rates (`equalized_odds`)."""
    tolerance: float = Field(TOLERANCE, ge=0, le=1)
    """The largest acceptable gap between any two protected values."""
    fairness_method: Literal["thresholds", "penalty"] | None = None
    """How decisions are made fair. The default is `thresholds`, or `penalty` if blind."""
    blind: bool = False
    """The protected column is no feature and routes no row. It still screens and is reported."""

    learners: Annotated[tuple[LearnerName, ...], BeforeValidator(_comma_separated)] = Field(
        get_args(LearnerName), min_length=1
    )
    """The learners to train and choose from."""
    base: Base = "stack"
    """The pool. `stack` joins boosted trees and additive models, and corrects them for groups."""
    estimator: Estimator | None = None
    """Your own global model, in place of `base`."""
    slack: Slack = "auto"
    """A model takes over a group if it is better there by `slack / sqrt(rows)`."""
    loss: LossName = "log"
    """What learning, selection, strata and the champion comparison go by: `log`, `brier` or
    `error`. A quantity has a loss of its own."""
    min_group_rows: int = Field(MIN_GROUP_ROWS, ge=1)
    """Smaller groups are reported, but get no model and cannot be named the worst."""
    seed: int = Field(0, ge=0, lt=2**32)
    """Seeds the split and everything else that is random."""

    max_strata: int = Field(MAX_STRATA, ge=0, le=50)
    """The most hidden strata to look for. 0 turns the search off."""
    prediction: str | None = None
    """For `audit`, the column of predicted labels, probabilities or scores."""
    repeats: int = Field(3, ge=1, le=100)
    """How often `stress` runs each attack, on other sources each time."""

    out: str | None = None
    """The output folder. The default is a new one under the home. Served runs get subfolders."""
    experiment: str = Field("fairsieve", min_length=1, max_length=250)
    """The MLflow experiment. A run is compared with the last one in it, if of the same target."""
    registered_model: str | None = Field(None, pattern=r"^[\w][\w .-]*$", max_length=250)
    """The selected model becomes a version of this one, and its champion if the gates pass."""
    gates: Gates = Gates()
    """What a model must pass to become the champion."""
    schedule: Schedule | None = None
    """When `serve` runs the pipeline."""
    monitor: dict[str, Any] | None = Field(None, exclude=True)
    """The settings of `monitor`. With them, `serve` serves that flow too."""
    runner: Literal["threads", "dask"] = "threads"
    """What runs the parallel tasks. `dask` needs the extra of that name."""
    dask_address: str | None = None
    """An existing Dask scheduler, such as tcp://10.0.0.5:8786. The default is a local cluster."""
    storage: str | None = None
    """Where runs keep the partners' rows: a folder, or an address such as s3://bucket/work. Every
    Dask worker must reach it. The default is the home."""
    storage_limit_gb: float = Field(10, ge=0)
    """What is kept there between runs, so that unchanged sources are not read again. 0 keeps
    nothing."""
    sample_rows: int = Field(SAMPLE_ROWS, ge=1000)
    """The most rows that screening, or any part of the split, holds in one place. Beyond that they
    take a random sample, and only the stack's trees learn from all rows."""

    @field_validator("storage", "dask_address")
    @classmethod
    def _holds_no_secret(cls, address: str | None) -> str | None:
        return address and without_secret(address)

    @model_validator(mode="after")
    def _columns_have_one_role(self) -> Self:
        exclusive: dict[str, Sequence[str | None]] = {
            "target": [self.target],
            "id_column": [self.id_column],
            "time_column": [self.time_column],
            "weight_column": [self.weight_column],
            "drop": self.drop,
            "text": self.text,
            "source_column": [self.source_column],
            "protected or groups": [self.protected, *self.groups],
        }
        roles: dict[str, str] = {}
        for role, columns in exclusive.items():
            for column in filter(None, columns):
                if (other := roles.setdefault(name_key(column), role)) != role:
                    raise ValueError(f"{column!r} is given as both {other} and {role}; keep one")
        for column in self.keep:
            if (role := roles.get(name_key(column), "text")) not in ("text", "protected or groups"):
                raise ValueError(f"{column!r} is given as both {role} and keep; remove one")
        for column in self.categorical:
            if roles.get(name_key(column)) == "text":
                raise ValueError(f"{column!r} is given as both text and categorical; keep one")
        return self

    @model_validator(mode="after")
    def _settings_have_what_they_need(self) -> Self:
        if (self.fairness or self.blind) and not self.protected:
            setting = "fairness" if self.fairness else "blind"
            raise ValueError(f"{setting} needs a protected column. Name it with --protected")
        if self.blind and self.fairness_method == "thresholds":
            raise ValueError(BLIND_THRESHOLDS)
        if self.fairness == "equalized_odds" and self.adjusts_by == "penalty":
            raise ValueError(PENALISED_ODDS)
        if self.estimator and self.base != "stack":
            raise ValueError("base and estimator both choose the global model; keep one")
        Policy.of(self)  # Refuses two rules, or one out of its range.
        if not self.fairness and (self.tolerance != TOLERANCE or self.fairness_method):
            raise ValueError("tolerance and fairness_method have no effect without --fairness")
        if self.filter == "weights" and not self.reference:
            raise ValueError("the weights filter needs rows that you trust. Give --reference FILE")
        if self.guard and self.filter == "weights":
            raise ValueError(
                "guard needs sources that each teach alone, and the weights filter blends them. "
                "Keep one"
            )
        if self.guard and self.fairness and self.adjusts_by == "penalty":
            raise ValueError(
                "the penalty method alters the scores that guard has bounded. Leave out guard, "
                "or use fairness_method: thresholds, which cannot be blind"
            )
        if self.split == "time" and not self.time_column:
            raise ValueError("a split by time needs the rows' times. Name them with --time-column")
        if self.split == "sources" and self.test:
            raise ValueError(
                "split: sources chooses the test rows, and `test` gives them; keep one"
            )
        if self.split not in (None, "rows") and self.filter == "weights":
            raise ValueError(
                "under the weights filter the reference selects and evaluates the model, so the "
                "sources are not split. Leave `split` out"
            )
        if self.gates != Gates() and not self.registered_model:
            raise ValueError("gates decide on a promotion. Name the model as `registered_model`")
        if self.gates.max_fairness_gap is not None and not self.protected:
            raise ValueError("max_fairness_gap needs a protected column. Name it with --protected")
        if self.schedule and "monitor" in self.schedule.flows and not self.monitor:
            raise ValueError("to schedule monitor, give the new rows as `sources` under `monitor`")
        if self.runner == "dask" and not find_spec("prefect_dask"):
            raise ValueError("the dask runner is an extra. In a clone, run: pip install '.[dask]'")
        if self.dask_address and self.runner != "dask":
            raise ValueError("dask_address has no effect without --runner dask")
        return self

    @property
    def adjusts_by(self) -> str:
        return self.fairness_method or ("penalty" if self.blind else "thresholds")

    @property
    def filter_options(self) -> Filter:
        return Filter(
            self.filter,
            self.max_bad,
            self.max_discrepancy,
            self.false_alarm_rate,
            self.trust,
            self.exclude,
            self.salvage,
            self.sample_rows,
        )

    def open_store(self) -> AbstractContextManager[RunStore]:
        return open_store(self.storage, self.storage_limit_gb)

    def pool_base(self, target: Target) -> Base | Foreign:
        if not self.estimator:
            return self.base
        return build_estimator(self.estimator.path, self.estimator.params, target)

    def roles(self, target_column: str) -> Roles:
        """In the user's own spellings, and with the target's classes still unknown."""
        return Roles(
            target_column,
            protected=self.protected,
            groups=self.groups,
            depth=self.depth,
            id_column=self.id_column,
            time_column=self.time_column,
            weight_column=self.weight_column,
        )

    @property
    def split_kind(self) -> SplitKind:
        return self.split or ("time" if self.time_column and self.filter != "weights" else "rows")
