"""The sentence of each gate, from the facts that `promotion/gates.py` returns."""

from collections.abc import Callable
from typing import Any

from fairsieve.errors import counted, listing
from fairsieve.promotion.calibration import Miscalibration
from fairsieve.promotion.gates import Outcome
from fairsieve.report.wording import percent, unripe_in_words
from fairsieve.results import GateRecord

_WAY_OUT = "To promote without the comparison, set `compare_with_champion: false` under `gates`."


def _limited(subject: str, value: float | None, limit: float) -> str:
    return f"{subject} is {percent(value)}, and the limit is {percent(limit)}"


def _skills(skill: float, before: float) -> str:
    return (
        f"it removes {percent(skill)} of the baseline's loss, and the champion removed "
        f"{percent(before)} when it was promoted"
    )


def _losses(loss: str, group: str | None, ours: float, theirs: float) -> str:
    where = f"where {group}" if group else "overall"
    return f"{where}, its {loss} is {ours:.4g} against the champion's {theirs:.4g}"


def _losses_with_margin(margin: float, **facts: Any) -> str:
    return f"{_losses(**facts)}, with a margin of {percent(margin)}"


def _new_rule(changes: dict[str, tuple[Any, Any]], is_accepted: bool) -> str:
    def shown(value: Any) -> str:
        return "not set" if value is None else str(value)

    told = "; ".join(
        f"{k} is {shown(now)}, and was {shown(then)}" for k, (then, now) in changes.items()
    )
    if is_accepted:
        return f"{told} for the champion; the user accepts that"
    return (
        f"its rule is not the champion's: {told}. If that is meant, set "
        "`accept_new_rule: true` under `gates`"
    )


def _tolerance(criterion: str, gap: float | None, limit: float, status: str) -> str:
    if status == "vacuous":
        return "some protected value has nobody selected, or everyone is. Change the decision rule"
    told = _limited(f"the {criterion.replace('_', ' ')} gap", gap, limit)
    ends = {"missed": ". To accept that, raise --tolerance", "inconclusive": ", within noise"}
    return told + ends.get(status, "")


def _calibration(worst: Miscalibration, margin: float, target: str) -> str:
    where = {
        "everyone": "overall",
        "group": f"where {worst.scope}",
        "source": f"in the source {worst.scope!r}",
    }
    if worst.label is None:
        told = f"{target} is {worst.size:+.2f} standard deviations from what is predicted"
    else:
        told = f"there are {worst.size:.2f} times as many rows with {worst.label!r} as expected"
    lead = "" if worst.is_beyond else "nothing is surely beyond the margin; "
    return f"{lead}{where[worst.kind]}, {told}, with a margin of {margin:g}"


def _agreement(loss: str, ours: float, theirs: float, correlation: float) -> str:
    return (
        f"on the test rows, the fit that ships has a {loss} of {ours:.4g} against the tested fit's "
        f"{theirs:.4g}, and their scores have a correlation of {correlation:.2f}"
    )


SENTENCES: dict[str, Callable[..., str]] = {
    "min_trusted_share": lambda trusted, sources, limit: (
        f"{trusted} of {sources} sources are trusted or trimmed, and {percent(limit)} must be"
    ),
    "no_likely_leak": lambda accepted, unneeded: (
        (
            "no column gives the target away"
            if not accepted
            else f"the user vouches for {listing(accepted)}"
        )
        + (f"; `accept_columns` was not needed for {listing(unneeded)}" if unneeded else "")
    ),
    "likely_leak": lambda columns: (
        f"{listing(columns)} may have been filled in after the outcome. Leave it out with --drop "
        "or, if it is known when a decision is made, list it in `accept_columns` under `gates`"
    ),
    "outcomes_are_final": lambda delay: (
        "the rarest outcome does not fall away at the end of the history"
        if delay is None
        else f"the user gave an outcome_delay of {delay:g}"
    ),
    "unripe": unripe_in_words,
    "same_rule": lambda: (
        "the target, the decision rule and the protected columns are the champion's"
    ),
    "new_rule": _new_rule,
    "meets_tolerance": _tolerance,
    "calibrated": _calibration,
    "miscalibrated": lambda **facts: (
        f"{_calibration(**facts)}. To accept that, raise `calibration_margin` under `gates`"
    ),
    "refit_agrees": _agreement,
    "other_fit": lambda **facts: f"{_agreement(**facts)}. To ship the tested fit, pass --no-refit",
    "max_worst_group_risk": lambda group, risk, limit: _limited(
        f"the risk of {group}", risk, limit
    ),
    "max_fairness_gap": lambda criterion, column, gap, limit: _limited(
        f"the {criterion.replace('_', ' ')} gap in {column}", gap, limit
    ),
    "beats_baseline": lambda loss, skill: (
        f"its {loss} is {percent(abs(skill))} {'below' if skill > 0 else 'above'} that of "
        "predicting the same for everyone"
    ),
    "one_outcome": lambda rare: f"all but {rare} of the test rows have the same outcome",
    "perfect_baseline": lambda loss: (
        f"the baseline has no {loss} on the test rows, so it cannot be beaten"
    ),
    "tells_rows_apart": lambda share: (
        f"the decision rule selects {percent(share)} of the test rows"
    ),
    "keeps_skill": _skills,
    "accepted_change": lambda **facts: f"{_skills(**facts)}; the user accepts a change",
    "lost_skill": lambda **facts: (
        f"{_skills(**facts)}. Look for a fault that all sources share. If the world has really "
        "changed, set `accept_change: true` under `gates`"
    ),
    "no_worse_than_champion": _losses_with_margin,
    "worse": lambda **facts: f"worse: {_losses_with_margin(**facts)}",
    "within_margin": lambda margin, large_groups, rows, **facts: (
        f"within {percent(margin)}, overall and in {counted(large_groups, 'large group')}, on "
        f"{counted(rows, 'row')} that neither tested fit saw; {_losses(**facts)}"
    ),
    "too_few_rows": lambda rows, needed: (
        f"there are {counted(rows, 'row')} that neither tested fit saw, and it takes {needed:,}. "
        f"{_WAY_OUT}"
    ),
    "not_comparable": lambda version, error: (
        f"cannot compare with version {version}: {error} {_WAY_OUT}"
    ),
}
"""Each sentence, under its gate's name or under the `kind` of the outcome that it is for."""


def gate_record(name: str, outcome: Outcome) -> GateRecord:
    detail, needed = SENTENCES[outcome.kind or name](**outcome.facts), outcome.rows_needed
    if needed and outcome.rows:
        detail = (
            f"too little evidence: {detail}. About {needed:,} rows would settle it, and there are "
            f"{outcome.rows:,}"
        )
    return GateRecord(name=name, passed=outcome.passed, detail=detail, rows_needed=needed)
