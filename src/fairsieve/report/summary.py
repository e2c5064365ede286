"""The short summary of a run, for the terminal and as Markdown."""

from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from typing import get_args

import numpy as np

from fairsieve.errors import counted
from fairsieve.report import alternatives, columns, grids
from fairsieve.report.answers import answers, doubts_of
from fairsieve.report.columns import Figure
from fairsieve.report.fairness import (
    use_of_protected,
    whether_noise,
    who_gets_what,
    whom_it_favours,
)
from fairsieve.report.periods import estimates_in_words
from fairsieve.report.sections import Section, as_markdown, of_grid, of_sentences
from fairsieve.report.tables import STRESS_HEADINGS
from fairsieve.report.wording import (
    CRITERIA,
    cutoff,
    distinct_cutoffs,
    finding,
    fits_in_words,
    gate_outcome,
    guard_in_words,
    new_rows,
    outcome_name,
    percent,
    points,
    promotion_outcome,
    risk_name,
    span,
    split_in_words,
    tolerance_in_words,
    two_places,
)
from fairsieve.results import Figures, FindingRecord, LearnerRecord, Promotion, Result, Standing

_MAX_SOURCE_LINES = 12
_WORST_GROUPS = 5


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
    kinds = [f"{tally[v]} {v}" for v in get_args(Standing) if tally[v]]
    rows = [[s.verdict, s.name, s.reason] for s in result.sources if s.verdict != "trusted"]
    used = [source for source in result.sources if source.verdict in ("trusted", "trimmed")]
    remarks = [("warning", text, s.name) for s in used for text in s.warnings]
    remarks += [("note", text, s.name) for s in used for text in s.highlights]
    shared = defaultdict(list)
    for kind, text, name in remarks:
        shared[kind, text].append(name)
    rows += [[kind, _some(names), text] for (kind, text), names in shared.items()]
    heading = f"{counted(len(result.sources), 'source')}: {', '.join(kinds)}"
    if outvoted := sum(source.rows_outvoted for source in result.sources):
        heading += f"; {counted(outvoted, 'row')} outvoted"
    return Section(heading, _shortened(rows), ["verdict", "source", "reason"])


def _learners(result: Result) -> Section:
    figures = columns.learner_figures(result)
    rows = []
    for each in result.learners:
        mark = " (selected)" if result.split and each is result.chosen else ""
        rows.append([each.name + mark, *(f.text(each) for f in figures)])
    if baseline := columns.baseline(result):
        cells = grids.figure_cells(baseline, figures).values()
        rows.append(["the same for everyone", *(cell.text for cell in cells)])
    among = counted(
        result.everyone.rows_with_outcome or result.everyone.rows,
        "test row" if result.split else "row",
    )
    subject = "Learners" if result.split else "Predictions"
    return Section(
        f"{subject} ({result.task}), on {among}", rows, ["", *(f.heading for f in figures)]
    )


def _decisions(result: Result) -> list[Section]:
    chosen, everyone = result.chosen, result.everyone
    if recalls := columns.class_recalls(everyone):
        rows = [[each.heading, each.text(everyone), each.interval(everyone)] for each in recalls]
        return [Section("Each class", _shortened(rows), ["", "", "95% interval"])]
    if not chosen.decisions or not result.split:
        return []
    rules = {"test rows": chosen.decisions}
    if chosen.decisions_without_fairness:
        rules = {"with fairness": chosen.decisions, "without it": chosen.decisions_without_fairness}
    rows = [
        [name, *map(percent, (d.selection_rate, d.recall, d.precision))]
        for name, d in rules.items()
    ]
    scores = distinct_cutoffs(result)
    heading = f"Decisions: select for {outcome_name(result)}"
    heading += f" from a probability of {' or '.join(scores)}" if scores else ""
    if result.cutoffs_by:
        heading += f", by {result.cutoffs_by}"
    elif result.threshold is not None and result.threshold != chosen.threshold:
        heading += f", and {cutoff(result.threshold)} in the model that ships"
    return [Section(heading, rows, ["", "selected", "recall", "precision"])]


def _table(
    heading: str, first: str, records: Mapping[str, Figures], figures: Sequence[Figure]
) -> Section:
    """A table of these records by name, which gives the interval of the first figure."""
    lead, *others = columns.measured(figures, list(records.values())) or figures[:1]
    rows = []
    for name, each in records.items():
        known = each.rows if each.rows_with_outcome is None else each.rows_with_outcome
        texts = [lead.text(each), lead.interval(each), *(f.text(each) for f in others)]
        rows.append([name, f"{known:,}", *texts])
    names = [first, "rows", lead.heading, "95% interval", *(f.heading for f in others)]
    return Section(heading, rows, names)


def _groups(result: Result, learner: str | None) -> Section:
    shown = {g.group: g for g in columns.ranked_groups(result, learner)[:_WORST_GROUPS]}
    if not columns.goes_by_probabilities(result):
        figures = [columns.risk(result), columns.EXCESS, columns.AUC, *columns.IN_UNITS]
        return _table(f"Worst declared groups under {learner}", "group", shown, figures)
    is_neglected = next(each.neglected_group for each in result.learners if each.name == learner)
    heading = (
        "Groups whose probabilities could be better, worst first"
        if is_neglected
        else "No group's probabilities are clearly off. These come nearest"
    )
    figures = [columns.CALIBRATION, columns.AUC] if result.positive else [columns.LOG_LOSS]
    return _table(heading, "group", shown, [*figures, columns.MENDABLE, columns.SURELY_MENDABLE])


def _served_worst(result: Result) -> list[Section]:
    """Where the risk says how a group is served, the table of `_groups` may say it all."""
    figure, worst = columns.service(result), columns.served_worst(result)[:_WORST_GROUPS]
    if not worst or (figure.key == "risk" and not columns.goes_by_probabilities(result)):
        return []
    shown = {each.group: each for each in (*worst, result.everyone)}
    figures = [figure, columns.SELECTED, columns.PRECISION]
    return [_table("The groups that are served worst", "group", shown, figures)]


def _by_source(result: Result) -> list[Section]:
    """The sources that most surely do badly, so that a source of a few rows does not lead."""
    if len(result.by_source) < 2:
        return []
    if columns.measured([columns.AUC], result.by_source):
        ranked = sorted(
            result.by_source, key=lambda each: np.nan_to_num(each.figure("auc_high"), nan=2)
        )
        figures = [columns.AUC, columns.CALIBRATION, columns.RECALL]
    else:
        ranked = sorted(result.by_source, key=lambda each: -each.low)
        figures = [columns.risk(result), columns.LOG_LOSS, *columns.IN_UNITS]
    shown = {each.source: each for each in ranked[:_WORST_GROUPS]}
    heading = f"{'Test rows by' if result.split else 'By'} source ({len(shown)} of {len(ranked)})"
    return [_table(heading, "source", shown, [*figures, columns.GAIN])]


def _fairness(result: Result) -> list[Section]:
    chosen, asked = result.chosen, result.settings.get("fairness")
    names = ["in", "gap", "95% interval", "lowest / highest"]
    if chosen.tolerance_status:
        names.append("tolerance")
    found = []
    for place, column in enumerate(result.protected_columns):
        rows = []
        for criterion, gap in result.gaps_by_column.get(column, {}).items():
            interval = span(percent, gap.low, gap.high)
            row = [CRITERIA[criterion], percent(gap.gap), interval, two_places(gap.ratio)]
            if chosen.tolerance_status:
                status = f"{result.settings.get('tolerance')}: {tolerance_in_words(chosen)}"
                row.append(status if criterion == asked and not place else "")
            rows.append(row)
        found += _unless_empty(Section(f"Gaps between the values of {column}", rows, names))
    if chosen.decisions_without_fairness:
        everyone, *large = columns.sizeable_groups(result, chosen.name)
        paying = [group for group in large if (group.fairness_price or 0) > 0]
        paying.sort(key=lambda group: -(group.fairness_price or 0))
        rows = [
            [g.group, f"{g.rows:,}", points(g.fairness_price or 0)] for g in (everyone, *paying)
        ]
        found.append(
            Section("The price of fairness", rows[:_WORST_GROUPS], ["group", "rows", "added error"])
        )
    return found


def _rates(result: Result) -> list[Section]:
    """The rates of the groups that are one value of one column."""
    groups = [group for group in result.groups if (group.depth or 0) <= 1][: 2 * _MAX_SOURCE_LINES]
    figures = [columns.SELECTED, *columns.RATIOS, columns.RECALL, columns.FALSE_POSITIVES]
    figures += [columns.PRECISION]
    if not result.has_outcomes:
        figures += [*columns.class_shares(groups[0]), *columns.SPREAD[1:]]
    figures = columns.measured(figures, groups)
    rows = [[g.group, f"{g.rows:,}", *(each.text(g) for each in figures)] for g in groups]
    headings = ["group", "rows", *(each.heading for each in figures)]
    return [Section("Rates", rows, headings)] if figures else []


def _alerts(result: Result) -> list[Section]:
    def rows(alerts: Sequence[FindingRecord]) -> list[list[str]]:
        shown = []
        for each in alerts[:_MAX_SOURCE_LINES]:
            state = "" if each.state in (None, "new") else f"({each.state}) "
            shown.append([each.kind, state + each.detail])
        if more := len(alerts) - len(shown):
            shown.append(["", f"and {more:,} more, in the report"])
        return shown

    heading = f"{counted(len(result.alerts), 'alert')} in {new_rows(result)}"
    names = ["kind", "alert"]
    estimates = [] if result.has_outcomes else estimates_in_words(result)
    return [
        Section(heading, rows(result.alerts), names),
        *_unless_empty(Section("Alerts of earlier checks", rows(result.earlier_alerts), names)),
        *of_sentences("Estimates, without outcomes", estimates),
    ]


def _strata(result: Result) -> list[Section]:
    figures = columns.stratum_figures(result)
    rows = []
    for each in sorted(result.strata, key=lambda each: each.finding == "hard"):
        texts = [each.rule, f"{each.rows:,}", *(f.text(each) for f in figures)]
        rows.append([*texts, finding(each, result)] if each.finding else texts)
    trouble = (
        "where the probabilities were off"
        if columns.strata_are_miscalibrated(result)
        else f"with a high {risk_name(result)}"
    )
    names = ["slice", "rows", *(each.heading for each in figures)]
    names += [] if result.command == "audit" else ["finding"]
    heading = f"{counted(len(rows), 'undeclared slice')} {trouble}"
    return _unless_empty(Section(heading, rows[:_WORST_GROUPS], names))


def _legend(result: Result) -> list[Section]:
    if not columns.goes_by_probabilities(result):
        return []
    lines = ["log loss: how far the probabilities are from the outcomes; lower is better"]
    if result.positive:
        lines.append(
            "observed / expected: the outcomes over what the probabilities add up to; 1 is right"
        )
    lines.append(
        "mendable or excess loss: the loss that another model would save on just those rows"
    )
    lines.append("95% interval: of a group, it is wide enough to hold for all groups at once")
    if any(source.rows_outvoted for source in result.sources):
        lines.append("outvoted: rows that few sources support, which train only their own scores")
    if any(each.finding for each in result.strata):
        lines.append(
            "repaired: the selected learner saves it; neglected: it does not; hard: no clear gain"
        )
    return of_sentences("How to read this", lines)


def _changes(result: Result) -> list[Section]:
    if not result.previous_run_id or result.status == "unchanged":
        return []
    rows = [[change.kind, change.name, change.detail] for change in result.changes]
    changes = counted(len(rows), "change")
    heading = f"{changes} in verdicts or groups' risks since MLflow run {result.previous_run_id}"
    return [Section(heading, _shortened(rows), ["change", "of", "detail"])]


def _promotion(promotion: Promotion) -> Section:
    rows = [
        [g.name, "passed" if g.passed else gate_outcome(g).upper(), g.detail]
        for g in promotion.gates
    ]
    return Section(promotion_outcome(promotion, is_now=True), rows, ["gate", "result", "detail"])


def sections(result: Result) -> list[Section]:
    found = _alerts(result) if result.command == "monitor" else []
    if result.command not in ("audit", "monitor"):
        found.append(_sources(result))
    elif result.learners:
        found += _rates(result)
    found += of_sentences("Can the figures be trusted?", doubts_of(result))
    if result.split:
        found += of_sentences(split_in_words(result.split), fits_in_words(result))
        found += of_grid("The backtest: each way's loss in the next period", grids.backtest(result))
    if result.has_outcomes:
        found += [_learners(result), *_decisions(result), *_served_worst(result)]
        found.append(_groups(result, result.selected))
        found += of_sentences("The guard", guard_in_words(result))
        found += _by_source(result)
        found += of_grid("What a new site can expect", grids.new_site(result))
        found += _strata(result)
    if result.learners:
        found += of_sentences("Does it use a protected column?", use_of_protected(result))
    if result.disparities:
        noise = (f"Could that be noise? {each}" for each in whether_noise(result)[:1])
        sentences = [*whom_it_favours(result), *noise, *who_gets_what(result)]
        found += of_sentences("Whom does it favour?", sentences)
    if result.learners:
        found += _fairness(result)
        found += of_grid("Blind alternatives, on the test rows", alternatives.table(result))
        found += of_grid("What gives each protected column away", alternatives.proxies(result))
        found += _legend(result)
    for figure, grid in grids.stress(result).items():
        found += of_grid(STRESS_HEADINGS[figure], grid)
    found += _changes(result)
    if result.promotion:
        found.append(_promotion(result.promotion))
    if result.outcome == "no_majority":
        found.append(Section("No majority of the sources agrees, so no model was trained."))
    return found + of_sentences("Notes", result.notes)


def in_brief(result: Result) -> list[Section]:
    """The answers alone."""
    parts = [Section(each.question, [[" ".join(each.sentences)]]) for each in answers(result)]
    return parts + ([Section("The results are in", [[result.out]])] if result.out else [])


def markdown(result: Result, links: Mapping[str, str] | None = None) -> str:
    """The answers lead, and the sections follow."""
    brief = in_brief(result)
    asked = {part.heading for part in brief}
    rest = [each for each in sections(result) if each.heading not in asked]
    return as_markdown(brief + rest, links)


def learner_markdown(result: Result, learner: LearnerRecord, links: Mapping[str, str]) -> str:
    rules = Section("Rules", [[rule] for rule in learner.rules])
    return as_markdown([_groups(result, learner.name), rules], links)
