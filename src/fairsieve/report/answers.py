"""The questions that a reviewer comes with, answered in few enough words for a phone's screen."""

from collections.abc import Mapping
from dataclasses import dataclass
from math import isnan
from textwrap import shorten

from fairsieve.errors import capitalised, counted, named
from fairsieve.io.spelling import name_key
from fairsieve.report.columns import (
    AUC,
    IN_UNITS,
    LOG_LOSS,
    RECALL,
    baseline,
    measured,
    risk,
    served_worst,
    service,
)
from fairsieve.report.fairness import use_of_protected, whether_noise, whom_it_favours
from fairsieve.report.periods import estimates_in_words
from fairsieve.report.wording import (
    checked_in_words,
    new_rows,
    outcome_name,
    percent,
    promotion_outcome,
    quantity,
    unripe_in_words,
)
from fairsieve.results import Result

_EXPLAINED, _CHARACTERS = 3, 330
"""How many sources, gates or alerts get their reason, and how long all of those may be."""
_CLEARLY = 1.96


@dataclass(frozen=True)
class Answer:
    question: str
    sentences: list[str]


def answered(found: Mapping[str, list[str]]) -> list[Answer]:
    """The questions that have any sentence for an answer."""
    return [Answer(question, sentences) for question, sentences in found.items() if sentences]


def answers(result: Result) -> list[Answer]:
    found = {}
    if result.status == "unchanged":
        found["What happened?"] = [
            "The files and settings are unchanged, so this repeats the result of the last run."
        ]
    if result.command == "monitor":
        found["Is anything wrong?"] = _alerts(result)
        found["What was checked?"] = [checked_in_words(result)]
    elif result.command == "stress":
        found["What was tested?"] = ["Each filter, under attacks planted in the sources."]
    elif result.command != "audit":
        found["Which partners were left out, and why?"] = _left_out(result)
    found["Can the figures be trusted?"] = doubts_of(result)
    if result.learners:
        question = "How good is the model?" if result.has_outcomes else "What does the model do?"
        found[question] = [*_quality(result), *_decisions(result)]
        found["Who is served worst?"] = _served_worst(result)
        found["Does it use a protected column?"] = use_of_protected(result)
        found["Whom does it favour?"] = whom_it_favours(result)
        found["Could that be noise?"] = whether_noise(result)
    if result.command == "run":
        found["Was it promoted?"] = _promotion(result)
    return answered(found)


def _briefly(texts: list[str]) -> list[str]:
    shown = texts[:_EXPLAINED]
    brief = (shorten(each, _CHARACTERS // len(shown), placeholder="…") for each in shown)
    return [each if each.endswith((".", "…")) else f"{each}." for each in brief]


def _left_out(result: Result) -> list[str]:
    if result.outcome == "no_majority":
        return ["All. The sources disagree and no side has a majority, so none is trusted."]
    out = [each for each in result.sources if each.verdict in ("rejected", "quarantined")]
    sentences = [
        f"{len(out) or 'None'} of {counted(len(result.sources), 'source')}.",
        *_briefly([f"{each.name}: {each.cause or each.reason}" for each in out]),
    ]
    if others := [each.name for each in out[_EXPLAINED:]]:
        sentences.append(f"Also {named(others, 3)}: see Sources.")
    if trimmed := result.names_of("trimmed"):
        sentences.append(f"Used in part, without what is at fault: {named(trimmed, 3)}.")
    return sentences


def doubts_of(result: Result) -> list[str]:
    """Likely leaks that the user has not vouched for, and outcomes that look unripe."""
    gates = result.settings.get("gates")
    accepted = gates.get("accept_columns") if isinstance(gates, dict) else None
    vouched = set(map(name_key, accepted if isinstance(accepted, list) else ()))
    leaks = [each.detail for each in result.leaks if name_key(each.column) not in vouched]
    doubts = leaks[:1] + ([f"So do {counted(len(leaks) - 1, 'more column')}."] if leaks[1:] else [])
    if result.unripe:
        told = unripe_in_words(result.unripe, str(result.settings.get("target")))
        doubts.append(f"{capitalised(told)}.")
    return ["Perhaps not.", *doubts] if doubts else []


def _alerts(result: Result) -> list[str]:
    rows = new_rows(result)
    standing = [each.detail for each in result.open_alerts[len(result.alerts) :]]
    still = f"Still standing from earlier checks: {counted(len(standing), 'alert')}."
    earlier = [still] if standing else []
    if standing and not result.alerts:
        return [*earlier, *_briefly(standing[:2]), f"These {rows} raise none, and do not end them."]
    if not result.alerts:
        return [f"No alert in {rows}: no change is both sure and large enough to matter."]
    lead = f"Yes: {counted(len(result.alerts), 'alert')} in {rows}."
    return [lead, *_briefly([each.detail for each in result.alerts[:2]]), *earlier]


def _quality(result: Result) -> list[str]:
    model, rows = result.chosen, counted(result.everyone.rows, "row")
    if not (same := baseline(result)):
        unknown = f"There are no outcomes for its {rows}, so its errors are unknown."
        return [unknown, *estimates_in_words(result)]
    figures = measured([AUC, LOG_LOSS, IN_UNITS[0]], [model]) or [risk(result)]
    ours, theirs = ([each.text(record) for each in figures] for record in (model, same))
    own = " and ".join(
        f"{each.heading} is {text}" + (" (0.5 is guessing, 1 is perfect)" if each is AUC else "")
        for each, text in zip(figures, ours, strict=True)
    )
    if figures[-1] is not AUC:
        own += " (lower is better)"
    return [
        *_beside_the_baseline(result),
        f"{_among(result, rows)} its {own}, against "
        f"{' and '.join(theirs)} for predicting the same for everyone.",
    ]


def _beside_the_baseline(result: Result) -> list[str]:
    if result.everyone.figure("auc_high") < 0.5:
        return ["Worse than guessing: the scores may be reversed."]
    skill = result.chosen.skill.get("log") or result.chosen.skill.get("squared")
    if not skill or skill.value is None or skill.error is None:
        return []
    is_better = skill.value > _CLEARLY * skill.error
    return [f"{'Clearly' if is_better else 'Not clearly'} better than the baseline."]


def _among(result: Result, rows: str) -> str:
    if not (split := result.split):
        known = result.groups[0].rows_with_outcome
        return f"On the {counted(known, 'row')} with an outcome," if known else f"On {rows},"
    fit = "the tested fit" if result.refit else "it"
    if split.test_from:
        return f"On {rows} from {split.test_from} on, later than any that {fit} learned from,"
    origin = f" from {counted(len(split.test_sources), 'source')}" if split.test_sources else ""
    return f"On {rows}{origin} that {fit} was not trained on,"


def _decisions(result: Result) -> list[str]:
    if not (decisions := result.chosen.decisions):
        mean = result.everyone.figure("mean_score")
        is_all = not result.has_outcomes and not isnan(mean)
        return [f"On average it predicts {quantity(mean)}."] if is_all else []
    sentence = (
        f"It selects {percent(decisions.selection_rate)} of the rows, by predicting "
        f"{outcome_name(result)} for them"
    )
    if result.has_outcomes and decisions.recall is not None:
        sentence += f", and so finds {percent(decisions.recall)} of the true cases"
    return [f"{sentence}."]


def _served_worst(result: Result) -> list[str]:
    """The worst group, and the worst value of one column if that is another."""
    if not (ranked := served_worst(result)):
        return []
    figure, everyone, worst = service(result), result.everyone, ranked[0]
    if figure.text(worst) == figure.text(everyone):
        return [f"No group has a worse {figure.heading} than all rows together."]
    lead = next((each for each in ranked if each.depth == 1), worst)
    overall, sign = everyone.figure(figure.key), -1 if figure is RECALL else 1
    if sign * lead.figure(figure.key) <= sign * overall:
        lead = worst
    own = f"its {figure.heading} is {figure.text(lead)}"
    if figure is RECALL:
        own = f"it finds {figure.text(lead)} of the true cases"
    is_sure = all(end is not None and sign * end > sign * overall for end in figure.ends(lead))
    doubt = "" if is_sure else ", which may be noise"
    sentences = [f"For {lead.group}, {own}, against {figure.text(everyone)} overall{doubt}."]
    if figure.text(worst) != figure.text(lead):
        sentences.append(f"For {worst.group} it is {figure.text(worst)}.")
    return sentences


def _promotion(result: Result) -> list[str]:
    if not result.learners:
        return ["No: no model was trained."]
    if not (promotion := result.promotion):
        is_named = result.settings.get("registered_model")
        return [f"No: {'the run did not complete' if is_named else 'no promotion was asked for'}."]
    failed = [gate.detail for gate in promotion.gates if not gate.passed]
    lead = f"{'Yes' if promotion.promoted else 'No'}. {promotion_outcome(promotion)}"
    if not failed:
        if result.chosen.tolerance_met is False:
            return [f"{lead}.", "It missed the tolerance by no more than noise explains."]
        return [f"{lead}."]
    cause = shorten(failed[0], _CHARACTERS // 3, placeholder="…").rstrip(".")
    return [f"{lead}. It failed {counted(len(failed), 'check')}: {cause}."]
