"""What a run found, in a few sentences for a reader who does not write code."""

from fairsieve.errors import counted
from fairsieve.report.columns import AUC, IN_UNITS, LOG_LOSS, goes_by_probabilities, measured, risk
from fairsieve.report.wording import (
    guard_in_words,
    outcome_name,
    percent,
    promotion_outcome,
    risk_name,
    tolerance_in_words,
)
from fairsieve.results import Record, Result, SplitRecord

_MAX_NAMES = 5
_GAP_WORDS = {
    "demographic_parity": "how often people are selected",
    "equal_opportunity": "how often truly positive cases are found",
}


def headlines(result: Result) -> list[str]:
    if result.status == "unchanged":
        return ["The files and settings are unchanged, so nothing was screened or trained."]
    sentences = [] if result.command == "audit" else _about_sources(result)
    if result.learners:
        sentences += _about_the_model(result) + _about_fairness(result) + _about_strata(result)
        sentences += guard_in_words(result)
    if result.changes:
        changed = [f"{change.kind} {change.name}" for change in result.changes]
        sentences.append(f"Since the last run: {_named(changed)}.")
    elif result.previous_run_id:
        sentences.append("Since the last run, no verdict changed and no group got clearly worse.")
    if promotion := result.promotion:
        failed = [gate.detail.rstrip(".") for gate in promotion.gates if not gate.passed]
        outcome = promotion_outcome(promotion)
        sentences.append(f"{outcome}: {'; '.join(failed)}." if failed else f"{outcome}.")
    return sentences


def _named(names: list[str]) -> str:
    rest = f" and {len(names) - _MAX_NAMES} more" if len(names) > _MAX_NAMES else ""
    return ", ".join(names[:_MAX_NAMES]) + rest


def _about_sources(result: Result) -> list[str]:
    if result.status == "no_majority":
        return ["The sources disagree and no side has a majority, so none is trusted."]
    trusted, rejected, broken = map(result.names_of, ("trusted", "rejected", "quarantined"))
    sentence = f"Of {counted(len(result.sources), 'source')}, {len(trusted)} can be used."
    if trimmed := result.names_of("trimmed"):
        sentence += f" Used in part, without the rows at fault: {_named(trimmed)}."
    if rejected:
        sentence += f" Rejected: {_named(rejected)}."
    if broken:
        sentence += f" Quarantined, because the data is broken: {_named(broken)}."
    return [sentence]


def _about_the_model(result: Result) -> list[str]:
    model, everyone = result.chosen, result.groups_of(result.selected)[0]
    subject = (
        f"The predictions in {model.name} have"
        if result.command == "audit"
        else f"The selected model, {model.name}, has"
    )
    among = counted(everyone.rows, "row")
    if result.split:
        among += f" {_test_rows(result.split)}"
    sentences = [f"{subject} {_quality(result)} on {among}."]
    if baseline := result.baseline:
        sentences[0] += f" Predicting the same for everyone has {_quality(result, baseline)}."
    if (decisions := model.decisions) and result.threshold is not None:
        sentences.append(
            f"It selects {percent(decisions.selection_rate)} of the rows, and so finds "
            f"{percent(decisions.recall)} of those with {outcome_name(result)}."
        )
    if goes_by_probabilities(result):
        sentences.append(
            f"Its probabilities could be better for {model.neglected_group}."
            if model.neglected_group
            else "Its probabilities are not clearly off for any declared group."
        )
    elif model.worst_group != everyone.group:
        sentences.append(
            f"The group served worst is {model.worst_group}: {percent(model.worst_group_risk)}."
        )
    return sentences


def _quality(result: Result, of: Record | None = None) -> str:
    """The figures that the selected model has, for it or for the baseline."""
    leading = measured([AUC, LOG_LOSS, IN_UNITS[0]], [result.chosen])
    record = result.chosen if of is None else of.model_copy(update={"auc": 0.5})
    figures = [f"{each.heading} {each.text(record)}" for each in leading]
    return " and ".join(figures) or f"{risk(result).text(record)} {risk_name(result)}"


def _test_rows(split: SplitRecord) -> str:
    if split.test_from:
        return f"from {split.test_from} on, which are later than any that it was trained on"
    if split.test_sources:
        return f"from {counted(len(split.test_sources), 'source')} that it was not trained on"
    return "that it was not trained on"


def _about_fairness(result: Result) -> list[str]:
    gaps = [
        f"{_GAP_WORDS[criterion]} differs by up to {100 * gap.gap:.1f} points"
        for criterion, gap in result.chosen.fairness.items()
        if criterion in _GAP_WORDS and gap.gap is not None and gap.gap == gap.gap
    ]
    if not gaps:
        return []
    sentence = f"Between the values of {result.settings['protected']}, {', and '.join(gaps)}."
    if result.chosen.tolerance_met is not None:
        criterion = str(result.settings["fairness"]).replace("_", " ")
        outcome = tolerance_in_words(result.chosen).lower()
        sentence += (
            f" The tolerance of {result.settings['tolerance']} for {criterion} is {outcome}."
        )
    return [sentence]


def _about_strata(result: Result) -> list[str]:
    trouble = "probabilities that are off" if goes_by_probabilities(result) else "a higher loss"
    if not result.strata:
        searched = result.settings.get("max_strata")
        return [f"The search found no other slice with {trouble}."] if searched else []
    sentences = [
        f"The search found {trouble} in {counted(len(result.strata), 'undeclared slice')}."
    ]
    if result.command == "audit":
        return [f"{sentences[0]} The worst is {result.strata[0].rule}."]
    for each in result.strata:
        if each.finding == "repaired":
            sentences.append(f"One global model neglects {each.rule}; the selected one repairs it.")
        elif each.finding == "neglected":
            sentences.append(f"A better model exists for {each.rule}, which is still neglected.")
    if hard := sum(each.finding == "hard" for each in result.strata):
        sentences.append(f"In {hard} of them no model does clearly better.")
    return [" ".join(sentences)]
