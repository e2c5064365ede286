"""The settings of learning and deciding."""

from typing import Annotated, Literal, Self, get_args

from pydantic import BeforeValidator, ConfigDict, Field, JsonValue, model_validator

from fairsieve.errors import InputError
from fairsieve.evaluation.fairness import Criterion
from fairsieve.evaluation.losses import LossName
from fairsieve.evaluation.strata.confirm import MAX_STRATA
from fairsieve.io.options import Settings
from fairsieve.learners.catalogue import LearnerName
from fairsieve.learners.combiners.risks import Slack
from fairsieve.learners.crossfit import MIN_GROUP_ROWS, Base
from fairsieve.learners.decision.policy import Policy
from fairsieve.learners.fair.constraint import BLIND_THRESHOLDS, PENALISED_ODDS, TOLERANCE
from fairsieve.learners.foreign import Foreign, build_estimator
from fairsieve.table.settings import TableSettings, comma_separated
from fairsieve.table.target import Target


def _underscored(value: object) -> object:
    return value.replace("-", "_") if isinstance(value, str) else value


class Estimator(Settings):
    model_config = ConfigDict(serialize_by_alias=True)

    path: str = Field(alias="class")
    """A class of scikit-learn, LightGBM, XGBoost or CatBoost, such as lightgbm.LGBMClassifier."""
    params: dict[str, JsonValue] = Field(default_factory=dict)
    """Its parameters."""


class LearningSettings(TableSettings):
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

    learners: Annotated[tuple[LearnerName, ...], BeforeValidator(comma_separated)] = Field(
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
    max_strata: int = Field(MAX_STRATA, ge=0, le=50)
    """The most hidden strata to look for. 0 turns the search off."""

    @model_validator(mode="after")
    def _learning_has_what_it_needs(self) -> Self:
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
        return self

    @property
    def adjusts_by(self) -> str:
        return self.fairness_method or ("penalty" if self.blind else "thresholds")

    def pool_base(self, target: Target) -> Base | Foreign:
        if not self.estimator:
            return self.base
        return build_estimator(self.estimator.path, self.estimator.params, target)

    def decision_policy(self, target: Target) -> tuple[Policy | None, list[str]]:
        """The rule by which a run decides, and notes on what the target leaves without effect."""
        policy, notes = Policy.of(self), []
        if not target.classes and self.loss != LearningSettings.model_fields["loss"].default:
            notes.append("loss was not used: a quantity has a loss of its own.")
        if policy is None:
            return None, notes
        if len(target.classes) != 2:
            raise InputError(
                f"{policy.kind} is a rule for a target with two classes, and {self.target!r} is "
                "not one. Leave it out, or give a rule as the target, such as `stage > 0`."
            )
        if policy.kind == "threshold" and not 0 <= policy.value <= 1:
            raise InputError(
                f"threshold cannot be {policy.value:g}: in a run it is a probability, from 0 to 1. "
                "If it is meant for an audit, pass it to that command as --threshold."
            )
        return policy, notes

    def require_fit(self, target: Target) -> None:
        if self.fairness and len(target.classes) != 2:
            raise InputError(
                f"fairness can be enforced for a target with two classes, and {self.target!r} is "
                "not one. Leave fairness out, or recode the target with `values`."
            )
        self.decision_policy(target)
        self.pool_base(target)  # Refuses an estimator that cannot serve.
