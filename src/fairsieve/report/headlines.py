"""What a run found, in a few sentences for a reader who does not write code."""

from fairsieve.errors import counted
from fairsieve.report.wording import percent, promotion_outcome, risk_name
from fairsieve.results import Result, SplitRecord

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
    sentences = [f"{subject} {percent(model.risk)} {risk_name(result)} on {among}."]
    if model.worst_group != everyone.group:
        sentences.append(
            f"The group served worst is {model.worst_group}: {percent(model.worst_group_risk)}."
        )
    return sentences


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
        if gap.gap is not None and gap.gap == gap.gap
    ]
    if not gaps:
        return []
    sentence = f"Between the values of {result.settings['protected']}, {', and '.join(gaps)}."
    if (met := result.chosen.tolerance_met) is not None:
        sentence += (
            f" The tolerance of {result.settings['tolerance']} is {'met' if met else 'not met'}."
        )
    return [sentence]


def _about_strata(result: Result) -> list[str]:
    if not result.strata:
        searched = result.settings.get("max_strata")
        return ["The search found no other slice with a clearly higher loss."] if searched else []
    slices = counted(len(result.strata), "undeclared slice")
    sentences = [f"The search found a higher loss in {slices}."]
    if result.command == "audit":
        worst = result.strata[0]
        return [f"{sentences[0]} The worst is {worst.rule}, with {percent(worst.risk)}."]
    for each in result.strata:
        change = f"from {percent(each.risk_before)} to {percent(each.risk)}"
        if each.finding == "repaired":
            sentences.append(
                f"One global model neglects {each.rule}; the selected one repairs it, {change}."
            )
        elif each.finding == "neglected":
            sentences.append(f"A better model exists for {each.rule}, which is still neglected.")
    if hard := sum(each.finding == "hard" for each in result.strata):
        sentences.append(f"In {hard} of them no model does clearly better: they are simply hard.")
    return [" ".join(sentences)]
