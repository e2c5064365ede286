"""Who gets what, in the target's own words."""

from typing import cast

from fairsieve.errors import named
from fairsieve.evaluation.impact import FOUR_FIFTHS
from fairsieve.report.wording import (
    as_sentence,
    outcome_name,
    percent,
    quantity,
    span,
    tolerance_in_words,
    two_places,
)
from fairsieve.results import AdverseImpact, Disparity, Result

_TREATMENTS = {
    "selection_rate": "Of everyone, it selects",
    "true_positive_rate": "Of those who truly have {}, it finds",
    "false_positive_rate": "Of those who do not have {}, it wrongly selects",
    "mean_prediction": "On average it predicts",
    "mean_error": "On average it overshoots by",
}
_WIDEST = {
    "selection_rate": "It selects more of {} than of {}",
    "true_positive_rate": "It finds more of the true cases of {} than of {}",
    "false_positive_rate": "It wrongly selects more of {} than of {}",
    "mean_prediction": "It predicts more for {} than for {}",
    "mean_error": "It overshoots more for {} than for {}",
}
_NO_GOOD_DECISION = "It was not told which decision is the good one (--favourable)."
HEADINGS = {
    "positive_rate": "outcome rate",
    "mean_outcome": "mean outcome",
    "selection_rate": "share selected",
    "true_positive_rate": "recall",
    "false_positive_rate": "false positive rate",
    "mean_prediction": "mean prediction",
    "mean_error": "mean overshoot",
}


def treatment_gaps(result: Result) -> list[Disparity]:
    """The gaps in what the model does, and not in the outcomes themselves. Those that are surely
    real come first, and then the largest."""
    own = (each for each in result.disparities if each.figure in _TREATMENTS)
    return sorted(own, key=lambda each: (not each.low > 0, -each.gap))


def amount(gap: Disparity, value: float | None) -> str:
    return (quantity if gap.label is None else percent)(value)


def size(gap: Disparity, difference: float) -> str:
    """A difference between two values' figures, without its unit."""
    return quantity(difference) if gap.label is None else f"{100 * difference:.1f}"


def distance(gap: Disparity, difference: float) -> str:
    return size(gap, difference) + ("" if gap.label is None else " points")


def _value(gap: Disparity, rule: str) -> str:
    """The protected value alone, if it is a word that speaks for itself, and otherwise its rule."""
    value = gap.values.get(rule, "")
    return value if len(value) > 3 and value[0].isalpha() and " and " not in value else rule


def _who_gets_what(gap: Disparity, lead: Disparity, result: Result) -> str:
    """A sentence with the figures of the highest and the lowest value, and of the largest value
    between them, which most people will compare with."""
    between = [name for name in gap.by_value if name not in (gap.highest, gap.lowest)][:1]
    high, *lower = (
        f"{amount(gap, gap.by_value[name])} for {_value(gap, name)}"
        for name in (gap.highest, *between, gap.lowest)
    )
    subject = _TREATMENTS[gap.figure].format(outcome_name(result, gap.label))
    if gap.figure == "selection_rate" and gap.label != lead.label:
        subject += f" as {gap.label}"
    return f"{subject} {high}, against {' and '.join(lower)}."


def use_of_protected(result: Result, is_answer: bool = True) -> list[str]:
    """Whether scores or decisions depend on a protected column. An audit cannot know."""
    if result.command == "audit" or not result.protected:
        return []
    told = [f"its scores use {named(result.scores_use)}"] if result.scores_use else []
    if result.cutoffs_by:
        told.append(f"its decisions depend on {result.cutoffs_by}, which sets the cut-off")
    if told:
        return [as_sentence(("Yes: " if is_answer else "") + ", and ".join(told))]
    return [f"No score or decision reads {named(result.protected)}."]


def _ratio(impact: AdverseImpact) -> str:
    return f"{two_places(impact.ratio)} ({span(two_places, impact.low, impact.high)})"


def _impacts(result: Result) -> list[str]:
    """The lowest ratio in words, and then the others in short."""
    if not (impacts := [each for each in result.adverse_impact if not each.is_intersection]):
        return []
    lead, *others = impacts
    sentence = (
        f"{lead.lowest} gets {outcome_name(result, lead.decision)} in {percent(lead.lowest_rate)} "
        f"of the rows, and {lead.highest} in {percent(lead.highest_rate)}: a ratio of "
        f"{_ratio(lead)}"
    )
    sentences = [sentence + (", under four fifths." if lead.ratio < FOUR_FIFTHS else ".")]
    if sides := [each for each in others if each.column == lead.column][:1]:
        sentences.append(f"For {outcome_name(result, sides[0].decision)} it is {_ratio(sides[0])}.")
    lowest = {each.column: each for each in reversed(others) if each.column != lead.column}
    if rest := [f"{two_places(a.ratio)} in {name}" for name, a in reversed(lowest.items())]:
        sentences.append(f"The lowest ratio is {named(rest)}.")
    return sentences


def _favoured(result: Result, lead: Disparity) -> list[str]:
    if not result.favourable:
        return [] if lead.label is None else [_NO_GOOD_DECISION]
    return [f"{each.highest}." for each in result.adverse_impact[:1] if each.high < 1]


def whom_it_favours(result: Result) -> list[str]:
    if not (protected := named(result.protected_columns)):
        return ["That was not measured: no protected column was named."]
    if not (gaps := treatment_gaps(result)):
        return [f"No two values of {protected} can be compared."]
    lead = gaps[0]
    if not lead.gap:
        return [f"Nobody: every value of {protected} gets the same."]
    widest = _WIDEST[lead.figure].format(lead.highest, lead.lowest)
    if lead.label not in (None, result.positive):
        widest += f" for {outcome_name(result, lead.label)}"
    return [
        *_favoured(result, lead),
        *_impacts(result),
        f"{widest}, by {distance(lead, lead.gap)}.",
    ]


def who_gets_what(result: Result) -> list[str]:
    """Each figure of the protected column whose gap leads."""
    if not (gaps := treatment_gaps(result)) or not gaps[0].gap:
        return []
    lead, gaps = gaps[0], [each for each in gaps if each.column == gaps[0].column]
    sentences = [_who_gets_what(each, lead, result) for each in gaps if not _is_told(each, result)]
    if small := {name: _value(each, name) for each in gaps for name in each.left_out}:
        is_always = all({*small} == {*each.left_out} for each in gaps)
        where = "" if is_always else " in some of these"
        sentences.append(f"Too few to compare{where}: {named(list(small.values()), 3)}.")
    return sentences


def _is_told(gap: Disparity, result: Result) -> bool:
    """Whether the sentence on adverse impact has given all of these shares."""
    lead = next(iter(result.adverse_impact), None)
    is_lead = lead is not None and (lead.column, lead.decision) == (gap.column, gap.label)
    return is_lead and gap.figure == "selection_rate" and len(gap.by_value) == 2


def whether_noise(result: Result) -> list[str]:
    if not (gaps := treatment_gaps(result)):
        return []
    lead = gaps[0]
    verdict = "No" if lead.low > 0 else "Yes"
    bounds = f"{size(lead, lead.low)} to {distance(lead, lead.high)}"
    return [f"{verdict}: with 95% confidence, the true gap is {bounds}.", *_tolerance(result)]


def _tolerance(result: Result) -> list[str]:
    if result.chosen.tolerance_met is not None:
        criterion, tolerance = result.settings["fairness"], result.settings["tolerance"]
        name = str(criterion).replace("_", " ")
        points = f"{100 * cast(float, tolerance):g} points"
        return [f"The tolerance of {points} for {name} is {tolerance_in_words(result.chosen)}."]
    gates = result.promotion.gates if result.promotion else []
    has_limit = any(gate.name == "max_fairness_gap" for gate in gates)
    return (
        ["No tolerance was set for any gap."] if result.command == "run" and not has_limit else []
    )
