"""Which settings a command or a target has no use for. One configuration serves every command,
so these get a note and no refusal."""

from fairsieve.config.settings import Config
from fairsieve.errors import InputError
from fairsieve.learners.decision.policy import Policy
from fairsieve.table.target import Target

_RULES = ("threshold", "recall", "capacity", "miss_cost")
_FIGURES = ("loss", "min_group_rows", "max_strata")
_LEARNING = ("fairness", "tolerance", "fairness_method", "learners", "base", "estimator", "slack")
_PROMOTION = ("registered_model", "gates")
_VERDICTS = ("filter", "trust", "salvage")
_SOURCES = (
    "source_column",
    "expectations",
    "false_alarm_rate",
    "exclude",
    "max_bad",
    "max_discrepancy",
    "reference",
    "test",
    "storage",
    "storage_limit_gb",
    "sample_rows",
)
_NOT_TRAINING = (*_RULES, *_FIGURES, *_LEARNING, *_PROMOTION, "prediction")
_UNUSED = {
    "run": ("prediction", "repeats"),
    "screen": (*_NOT_TRAINING, "blind", "guard", "repeats"),
    "stress": (*_NOT_TRAINING, *_VERDICTS, "split"),
    "audit": (*_LEARNING, *_PROMOTION, *_VERDICTS, *_SOURCES, "blind", "guard", "split", "repeats"),
}


def unused_settings(config: Config, command: str) -> list[str]:
    """A sentence that names them, if there are any."""
    given = [
        key for key in _UNUSED[command] if getattr(config, key) != Config.model_fields[key].default
    ]
    return [f"{command} does not use the settings {', '.join(given)}."] if given else []


def decision_policy(config: Config, target: Target) -> tuple[Policy | None, list[str]]:
    """The rule by which a run decides, and notes on what the target leaves without effect."""
    policy, notes = Policy.of(config), []
    if not target.classes and config.loss != Config.model_fields["loss"].default:
        notes.append("loss was not used: a quantity has a loss of its own.")
    if policy is None:
        return None, notes
    if policy.kind != "threshold" and len(target.classes) != 2:
        raise InputError(
            f"{policy.kind} is a rule for a target with two classes, and {config.target!r} is not "
            "one. Leave it out, or give a rule as the target, such as `stage > 0`."
        )
    # A configuration may hold the threshold of an audit, whose scores have another scale.
    if len(target.classes) != 2:
        return None, [*notes, "threshold was not used: it is for a target with two classes."]
    if policy.kind == "threshold" and not 0 <= policy.value <= 1:
        return None, [*notes, "threshold was not used: in a run it is a probability, from 0 to 1."]
    return policy, notes
