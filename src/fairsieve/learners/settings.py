"""The settings of learning and deciding."""

from typing import Annotated, Literal, Self, get_args

import pandas as pd
from pydantic import BeforeValidator, ConfigDict, Field, JsonValue, model_validator

from fairsieve.errors import InputError
from fairsieve.evaluation.fairness import Criterion
from fairsieve.evaluation.losses import LossName
from fairsieve.evaluation.strata.confirm import MAX_STRATA
from fairsieve.io.options import Settings
from fairsieve.io.spelling import find_column
from fairsieve.learners.catalogue import LearnerName
from fairsieve.learners.combiners.risks import Slack
from fairsieve.learners.crossfit import MIN_GROUP_ROWS, Base
from fairsieve.learners.decision.policy import Policy
from fairsieve.learners.fair.constraint import BLIND_THRESHOLDS, PENALISED_ODDS, TOLERANCE
from fairsieve.learners.foreign import Foreign, build_estimator
from fairsieve.learners.monotone import (
    constraint_parameter,
    directions_of,
    require_monotone_decisions,
)
from fairsieve.learners.protected import among_protected, column_to_equalise, require_features
from fairsieve.table.roles import Roles, listed_columns
from fairsieve.table.settings import Columns, TableSettings, comma_separated
from fairsieve.table.target import Target


def _underscored(value: object) -> object:
    return value.replace("-", "_") if isinstance(value, str) else value


def _pairs(value: object) -> object:
    """A mapping, from one or from a text such as `a=up,b=down`."""
    if isinstance(value, dict):
        return {name: str(way).strip().lower() for name, way in value.items()}
    if not isinstance(parts := comma_separated(value), list):
        return value
    pairs = [str(each).rpartition("=") for each in parts]
    if odd := [way for name, _, way in pairs if not name.strip()]:
        raise ValueError(f"{odd[0]!r} has no direction. Write it as `{odd[0]}=up` or `=down`")
    if len({name.strip() for name, *_ in pairs}) < len(pairs):
        raise ValueError("a column is given twice. Keep one")
    return _pairs({name.strip(): way for name, _, way in pairs})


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
    equalise: str | None = None
    """Of several protected columns, the one that `fairness` is for."""
    blind: bool = False
    """No decision may depend on a protected column, so `fairness` takes the penalty method."""
    use_protected: Columns = None
    """The protected columns that scores may use after all."""
    gap_penalty: float | None = Field(None, gt=0, le=1000)
    """The strength of a blind penalty on every protected column's gaps in the shares selected. 0.3
    is mild, and 100 closes most of what the features allow."""
    search_alternatives: bool = True
    """With `protected` and `favourable`, look for a less discriminatory alternative."""
    monotone: Annotated[dict[str, Literal["up", "down"]], BeforeValidator(_pairs)] = Field(
        default_factory=dict
    )
    """Columns of numbers, each with `up` if the score may never fall as it rises, or `down`."""
    reason_wording: dict[str, str] = Field(default_factory=dict)
    """For some columns, the text that stands for them among the reasons. Columns with the same text
    are one reason."""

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
        for setting in ("fairness", "blind", "use_protected", "gap_penalty"):
            if getattr(self, setting) and not self.protected:
                raise ValueError(f"{setting} needs a protected column. Name it with --protected")
        if self.blind and self.use_protected:
            raise ValueError("blind forbids what use_protected allows; keep one")
        if self.gap_penalty and self.fairness:
            raise ValueError("gap_penalty and fairness both adjust the decisions; keep one")
        require_monotone_decisions(self.monotone, self.fairness, self.is_penalised)
        if self.blind and self.fairness_method == "thresholds":
            raise ValueError(BLIND_THRESHOLDS)
        if self.fairness == "equalized_odds" and self.adjusts_by == "penalty":
            raise ValueError(PENALISED_ODDS)
        if self.estimator and self.base != "stack":
            raise ValueError("base and estimator both choose the global model; keep one")
        Policy.of(self)  # Refuses two rules, or one out of its range.
        if not self.fairness and (self.tolerance != TOLERANCE or self.fairness_method):
            raise ValueError("tolerance and fairness_method have no effect without --fairness")
        if not self.fairness and self.equalise:
            raise ValueError("equalise has no effect without --fairness")
        return self

    @property
    def adjusts_by(self) -> str:
        return self.fairness_method or ("penalty" if self.blind else "thresholds")

    @property
    def adjusts(self) -> bool:
        """Whether the decisions are adjusted for fairness in any way."""
        return bool(self.fairness or self.gap_penalty)

    @property
    def is_penalised(self) -> bool:
        """Whether a penalty alters the scores."""
        return bool(self.gap_penalty or (self.fairness and self.adjusts_by == "penalty"))

    def used_protected(self, roles: Roles) -> list[str]:
        """The protected columns that scores may use."""
        names = listed_columns(self.use_protected, roles.protected)
        return [among_protected(name, roles.protected, "use_protected") for name in names]

    def hidden_columns(self, roles: Roles) -> list[str]:
        """The protected columns that are no features, and route no row."""
        return [name for name in roles.protected if name not in self.used_protected(roles)]

    def equalised_column(self, roles: Roles) -> str | None:
        return column_to_equalise(self.equalise, roles.protected) if self.fairness else None

    def protected_in_order(self, roles: Roles) -> list[str]:
        """The protected columns, with the one that is to be equalised first."""
        return sorted(roles.protected, key=lambda name: name != self.equalised_column(roles))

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

    def require_fit(self, roles: Roles, features: pd.DataFrame) -> None:
        target, setting = roles.target, "fairness" if self.fairness else "gap_penalty"
        if getattr(self, setting) and len(target.classes) != 2:
            raise InputError(
                f"fairness can be enforced for a target with two classes, and {self.target!r} is "
                f"not one. Leave {setting} out, or recode the target with `values`."
            )
        self.decision_policy(target)
        self.equalised_column(roles)
        base, hidden = self.pool_base(target), self.hidden_columns(roles)
        if self.monotone and isinstance(base, Foreign):
            constraint_parameter(base.estimator)
        require_features(features, hidden, directions_of(self.monotone, features, target))
        for name in self.reason_wording:
            find_column(name, [*features, *filter(None, [self.source_column])], "reason_wording")
