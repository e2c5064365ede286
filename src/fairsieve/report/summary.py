"""The short summary of a run, for the terminal and as Markdown."""

from collections import Counter, defaultdict

from fairsieve.errors import counted
from fairsieve.report.sections import Section, as_markdown
from fairsieve.report.tables import stress_tables
from fairsieve.report.wording import percent, points, promotion_outcome, risk_name, split_in_words
from fairsieve.results import GroupRecord, LearnerRecord, Promotion, Result

_MAX_SOURCE_LINES = 12
_WORST_GROUPS = 5
_STRESS_HEADINGS = {
    "accuracy": "Accuracy under attack",
    "fairness": "Fairness under attack (1 − parity gap)",
}


def worst_groups(result: Result, learner: str | None) -> list[GroupRecord]:
    """By risk, among those that are large enough to mean something."""
    groups = [group for group in result.groups_of(learner) if not group.stratum]
    least = min(int(str(result.settings.get("min_group_rows", 30))), groups[0].rows)
    return sorted((g for g in groups if g.rows >= least), key=lambda group: -group.risk)


def _unless_empty(section: Section) -> list[Section]:
    return [section] if section.rows else []


def _shortened(rows: list[list[str]]) -> list[list[str]]:
    if (more := len(rows) - _MAX_SOURCE_LINES) <= 1:
        return rows
    return [*rows[:_MAX_SOURCE_LINES], ["", "", f"and {more} more, in result.json"]]


def _some(names: list[str]) -> str:
    return ", ".join(names) if len(names) < 4 else f"{names[0]} and {len(names) - 1} more"


def _sources(result: Result) -> Section:
    tally = Counter(source.verdict for source in result.sources)
    kinds = [f"{tally[v]} {v}" for v in ("trusted", "rejected", "quarantined") if tally[v]]
    rows = [[s.verdict, s.name, s.reason] for s in result.sources if s.verdict != "trusted"]
    trusted = [source for source in result.sources if source.verdict == "trusted"]
    remarks = [("warning", text, s.name) for s in trusted for text in s.warnings]
    remarks += [("note", text, s.name) for s in trusted for text in s.highlights]
    shared = defaultdict(list)
    for kind, text, name in remarks:
        shared[kind, text].append(name)
    rows += [[kind, _some(names), text] for (kind, text), names in shared.items()]
    heading = f"{counted(len(result.sources), 'source')}: {', '.join(kinds)}"
    return Section(heading, _shortened(rows), ["verdict", "source", "reason"])


def _learners(result: Result) -> Section:
    rows = [
        [
            f"{learner.name} (selected)" if learner.name == result.selected else learner.name,
            percent(learner.risk),
            percent(learner.worst_group_risk),
            points(learner.max_excess_risk),
        ]
        for learner in result.learners
    ]
    heading = f"Learners ({result.task}), on {counted(result.groups[0].rows, 'test row')}"
    return Section(heading, rows, ["learner", risk_name(result), "worst group", "max excess"])


def _groups(result: Result, learner: str | None) -> Section:
    rows = [
        [
            group.group,
            f"{group.rows:,}",
            percent(group.risk),
            f"{percent(group.low)} to {percent(group.high)}",
            points(group.excess_risk),
        ]
        for group in worst_groups(result, learner)[:_WORST_GROUPS]
    ]
    columns = ["group", "rows", risk_name(result), "95% interval", "excess"]
    if result.command == "audit":
        columns, rows = columns[:-1], [row[:-1] for row in rows]
    if result.task == "regression":
        columns += ["RMSE", "MAE"]
        for row, group in zip(rows, worst_groups(result, learner), strict=False):
            row += [f"{group.rmse:,.4g}", f"{group.mae:,.4g}"]
    return Section(f"Worst groups under {learner}", rows, columns)


def _by_source(result: Result) -> list[Section]:
    """Those whose risk is most surely high, so that a source of a few rows does not lead."""
    if len(result.by_source) < 2:
        return []
    shown = sorted(result.by_source, key=lambda each: -each.low)[:_WORST_GROUPS]
    rows = [
        [
            each.source,
            f"{each.rows:,}",
            percent(each.risk),
            f"{percent(each.low)} to {percent(each.high)}",
        ]
        for each in sorted(shown, key=lambda each: -each.risk)
    ]
    heading = f"Test rows by source ({len(shown)} of {len(result.by_source)})"
    return [Section(heading, rows, ["source", "rows", risk_name(result), "95% interval"])]


def _fairness(result: Result) -> list[Section]:
    chosen = result.chosen
    asked, tolerance = result.settings.get("fairness"), result.settings.get("tolerance")
    status = f"{tolerance}: {'met' if chosen.tolerance_met else 'NOT MET'}"
    rows = [
        [
            criterion.replace("_", " "),
            percent(gap.gap),
            f"{percent(gap.low)} to {percent(gap.high)}",
            status if criterion == asked else "none set",
        ]
        for criterion, gap in chosen.fairness.items()
    ]
    heading = f"Gaps between the values of {result.settings.get('protected')}"
    found = _unless_empty(Section(heading, rows, ["criterion", "gap", "95% interval", "tolerance"]))
    if asked:
        groups = sorted(worst_groups(result, chosen.name), key=lambda g: -(g.fairness_price or 0))
        paying = [result.groups_of(chosen.name)[0]]
        paying += [g for g in groups if (g.fairness_price or 0) > 0 and g is not paying[0]]
        rows = [
            [g.group, f"{g.rows:,}", points(g.fairness_price or 0)] for g in paying[:_WORST_GROUPS]
        ]
        found.append(Section("The price of fairness", rows, ["group", "rows", "added error"]))
    return found


def _rates(result: Result) -> list[Section]:
    """For an audit, the rates of the groups that are one value of one column."""
    rates = ("selection_rate", "true_positive_rate", "false_positive_rate")
    rows = [
        [group.group, f"{group.rows:,}", *(percent(getattr(group, rate)) for rate in rates)]
        for group in result.groups
        if hasattr(group, rates[0]) and (group.depth or 0) <= 1
    ]
    columns = ["group", "rows", "selected", "true positive rate", "false positive rate"]
    return _unless_empty(Section("Rates", rows[: 2 * _MAX_SOURCE_LINES], columns))


def _strata(result: Result) -> list[Section]:
    if result.command == "audit":
        rows = [[each.rule, f"{each.rows:,}", percent(each.risk)] for each in result.strata]
        columns = ["slice", "rows", risk_name(result)]
    else:
        notable_first = sorted(result.strata, key=lambda each: each.finding == "hard")
        rows = [
            [
                each.rule,
                f"{each.rows:,}",
                percent(each.risk_before),
                percent(each.risk),
                each.finding or "",
            ]
            for each in notable_first
        ]
        columns = ["slice", "rows", "global", "selected", "finding"]
    heading = f"{counted(len(rows), 'undeclared slice')} with a high {risk_name(result)}"
    return _unless_empty(Section(heading, rows[:_WORST_GROUPS], columns))


def _stress(result: Result) -> list[Section]:
    found = []
    for figure, table in stress_tables(result).items():
        rows = [[str(attack), *map(percent, row)] for attack, row in table.iterrows()]
        found.append(Section(_STRESS_HEADINGS[figure], rows, ["attack", *table.columns]))
    return found


def _changes(result: Result) -> list[Section]:
    if not result.previous_run_id or result.status == "unchanged":
        return []
    rows = [[change.kind, change.name, change.detail] for change in result.changes]
    heading = f"{counted(len(rows), 'change')} since MLflow run {result.previous_run_id}"
    return [Section(heading, _shortened(rows), ["change", "of", "detail"])]


def _promotion(promotion: Promotion) -> Section:
    rows = [[g.name, "passed" if g.passed else "FAILED", g.detail] for g in promotion.gates]
    return Section(promotion_outcome(promotion), rows, ["gate", "result", "detail"])


def sections(result: Result) -> list[Section]:
    is_audit = result.command == "audit"
    found = _rates(result) if is_audit else [_sources(result)]
    if result.split:
        found.append(Section(split_in_words(result.split)))
    if result.learners:
        found += [] if is_audit else [_learners(result)]
        found += [_groups(result, result.selected), *_by_source(result)]
        found += [*_strata(result), *_fairness(result)]
    found += _stress(result) + _changes(result)
    if result.promotion:
        found.append(_promotion(result.promotion))
    if result.status == "no_majority":
        found.append(Section("No majority of the sources agrees, so no model was trained."))
    return found + _unless_empty(Section("Notes", [[note] for note in result.notes]))


def markdown(result: Result) -> str:
    return as_markdown(sections(result))


def learner_markdown(result: Result, learner: LearnerRecord) -> str:
    rules = Section("Rules", [[rule] for rule in learner.rules])
    return as_markdown([_groups(result, learner.name), rules])
