"""What else a run found, in a few sentences for a reader who does not write code."""

from fairsieve.errors import counted, named
from fairsieve.report.answers import answers
from fairsieve.report.columns import goes_by_probabilities, strata_are_miscalibrated
from fairsieve.report.wording import guard_in_words, percent, risk_name
from fairsieve.results import Result

_FINDINGS = {
    "repaired": "One global model neglects {}, which the selected one repairs.",
    "neglected": "A better model exists for {}, which the selected one still neglects.",
}
_CHANGES = {
    "new source": "{} is new",
    "missing source": "{} is missing",
    "changed verdict": "the verdict on {} changed",
    "worse group": "the {risk} rose for {}",
}


def headlines(result: Result) -> list[str]:
    """The answers and the further findings, as running text."""
    answered = (" ".join([each.question, *each.sentences]) for each in answers(result))
    return [*answered, *further_findings(result)]


def further_findings(result: Result) -> list[str]:
    sentences = []
    if result.has_outcomes:
        sentences += [*_about_groups(result), *_about_strata(result), *guard_in_words(result)]
    if result.changes:
        changed = [
            _CHANGES[change.kind].format(change.name, risk=risk_name(result))
            for change in result.changes
        ]
        sentences.append(f"Since the last run: {named(changed)}.")
    elif result.previous_run_id and result.status != "unchanged":
        sentences.append("Since the last run, no verdict changed and no group got clearly worse.")
    return sentences


def _about_groups(result: Result) -> list[str]:
    model, everyone = result.chosen, result.everyone
    if goes_by_probabilities(result):
        if model.neglected_group:
            return [
                "Another model, or recalibrating, would improve the probabilities for "
                f"{model.neglected_group}."
            ]
        return ["The probabilities are not clearly off for any declared group."]
    if model.worst_group == everyone.group:
        return []
    sentence = (
        f"Of the declared groups with enough rows, {model.worst_group} has the highest "
        f"{risk_name(result)}: {percent(model.worst_group_risk)}, against "
        f"{percent(model.risk)} overall."
    )
    worst = max(result.strata, key=lambda each: each.risk, default=None)
    if worst and worst.risk > model.worst_group_risk:
        sentence += f" The undeclared slice {worst.rule} is worse still: {percent(worst.risk)}."
    return [sentence]


def _about_strata(result: Result) -> list[str]:
    trouble = "probabilities that are off" if strata_are_miscalibrated(result) else "a higher loss"
    if not result.strata:
        searched = result.settings.get("max_strata")
        return [f"The search found no other slice with {trouble}."] if searched else []
    slices = counted(len(result.strata), "undeclared slice")
    if result.command == "audit":
        return [
            f"The search found {trouble} in {slices}: {named([s.rule for s in result.strata], 1)}."
        ]
    sentences = [f"On training rows, the search found {trouble} in {slices}."]
    for finding, sentence in _FINDINGS.items():
        if rules := [each.rule for each in result.strata if each.finding == finding]:
            sentences.append(sentence.format(named(rules, 1)))
    if hard := sum(each.finding == "hard" for each in result.strata):
        sentences.append(f"In {hard} of them no model does clearly better on test rows.")
    return [" ".join(sentences)]
