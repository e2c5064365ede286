"""Which settings a command has no use for. One configuration serves every command,
so these get a note and no refusal."""

_RULES = ("threshold", "recall", "capacity", "miss_cost")
_FIGURES = ("loss", "min_group_rows", "max_strata")
_LEARNING = (
    "fairness",
    "tolerance",
    "fairness_method",
    "equalise",
    "gap_penalty",
    "search_alternatives",
    "monotone",
    "reason_wording",
    "learners",
    "base",
    "estimator",
    "slack",
    "refit",
)
_PROMOTION = ("registered_model", "gates", "card")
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
UNUSED = {
    "run": ("prediction", "repeats"),
    "screen": (*_NOT_TRAINING, "blind", "use_protected", "favourable", "guard", "repeats"),
    "stress": (*_NOT_TRAINING, "favourable", "filter", "trust", "split", "outcome_delay"),
    "audit": (
        *_LEARNING,
        *_PROMOTION,
        *_VERDICTS,
        *_SOURCES,
        "blind",
        "use_protected",
        "guard",
        "split",
        "outcome_delay",
        "repeats",
    ),
}
