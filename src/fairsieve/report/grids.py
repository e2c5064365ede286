"""The report's tables as data. Each cell knows its heading, so a phone can show a row as a card."""

import math
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Literal

import pandas as pd

from fairsieve.io.locations import short_names
from fairsieve.report import columns, fairness, wording
from fairsieve.report.columns import Figure
from fairsieve.report.tables import stress_tables
from fairsieve.report.wording import decimal, four_places, percent, quantity, span, two_places
from fairsieve.results import (
    Disparity,
    Figures,
    FindingRecord,
    GroupRecord,
    NewSiteRecord,
    Record,
    Result,
)

_VERDICT_ORDER = ["rejected", "quarantined", "trimmed", "trusted"]
LEAST_DISTANCE_SCALE = 0.3
"""The least top of a scale of distances. Stretched to fit, the sampling noise between clean sources
would look alarming."""


@dataclass(frozen=True)
class Cell:
    text: str
    kind: Literal["name", "prose", "number", "badge", "code"] = "name"
    small: Sequence[str] = ()
    value: float | None = None
    """What it is sorted by."""
    bar: float | None = None
    """The length of a bar to draw in the cell, from 0 to 1."""


Write = Callable[[float], str]
"""A way to write a figure, such as `percent`."""
Row = dict[str, Cell]
"""A row's cells, by their headings."""


def count(number: int) -> Cell:
    return Cell(f"{number:,}", "number", value=number)


def number(value: float | None, write: Write, small: str = "") -> Cell:
    return Cell("" if value is None else write(value), "number", [small] if small else [], value)


def _bar(value: float, top: float, write: Write) -> Cell:
    return replace(number(value, write), bar=min(value / top, 1) if top else 0)


def figure_cells(record: Record, figures: Iterable[Figure]) -> Row:
    return {f.heading: number(f.value(record), f.write, f.interval(record)) for f in figures}


def of_figures(key: str, records: Sequence[Figures], figures: Sequence[Figure]) -> list[Row]:
    """A row for each record, named by its field `key`, with the figures that any record has."""
    known = columns.measured(figures, records)
    return [
        {key: Cell(getattr(each, key)), "rows": count(each.rows)} | figure_cells(each, known)
        for each in records
        if known
    ]


def one_by_one(record: Figures, figures: Sequence[Figure]) -> list[Row]:
    """A row for each figure of one record."""
    cells = {"test rows": count(record.rows)} | figure_cells(
        record, columns.measured(figures, [record])
    )
    return [{"figure": Cell(heading), "value": cell} for heading, cell in cells.items()]


def sources(result: Result) -> list[Row]:
    def verdict(name: str) -> Row:
        return {} if result.command == "monitor" else {"verdict": Cell(name, "badge")}

    return [
        {"source": Cell(each.name)}
        | verdict(each.verdict)
        | {"rows": count(each.rows), "used": count(each.rows_used or 0)}
        | ({"outvoted": count(each.rows_outvoted)} if result.vote_bags else {})
        | {"reason": Cell(each.reason, "prose", [*each.warnings, *each.notes])}
        for each in sorted(result.sources, key=lambda each: _VERDICT_ORDER.index(each.verdict))
    ]


def findings(result: Result) -> list[Row]:
    return [
        {
            "source": Cell(source.name),
            "kind": Cell(each.kind),
            "column": Cell(each.column or ""),
            "rows": count(each.rows),
            "action": Cell((each.action or "").replace("_", " ")),
            "where": Cell(each.rule or "all rows", "prose", [each.detail]),
        }
        for source in result.sources
        for each in source.findings
    ]


def distances(result: Result) -> list[Row]:
    """Each source's median distance to the others, the farthest first."""
    medians = pd.DataFrame(
        {
            kind: pd.DataFrame(
                {a: {b: d for b, d in own.items() if b != a} for a, own in by.items()}
            ).median(axis=1)
            for kind, by in result.distances.items()
        }
    ).dropna()
    if medians.empty:
        return []
    verdicts = {each.name: each.verdict for each in result.sources}
    top = max(LEAST_DISTANCE_SCALE, medians.to_numpy().max())
    return [
        {"source": Cell(str(name)), "verdict": Cell(verdicts.get(str(name), "reference"), "badge")}
        | {str(kind): _bar(value, top, decimal) for kind, value in row.items()}
        for name, row in medians.sort_values([*medians], ascending=False).iterrows()
    ]


def backtest(result: Result) -> list[Row]:
    if not (record := result.backtest):
        return []
    headings = dict(wording.WAYS_TO_LEARN)
    headings[record.chosen] += " (chosen)"
    return [
        {"from": Cell(period.start), "rows": count(period.rows)}
        | {headings[way]: number(loss, four_places) for way, loss in period.losses.items()}
        for period in record.periods
    ]


def new_site(result: Result) -> list[Row]:
    def row(record: NewSiteRecord) -> Row:
        figure = columns.OF_A_NEW_SITE[record.figure]
        return {
            "figure": Cell(figure.heading),
            "typical": number(record.typical, figure.write),
            "likely range": Cell(span(figure.write, record.low, record.high)),
            "sites left out": count(record.sites),
        }

    return list(map(row, result.new_site))


def gates(result: Result) -> list[Row]:
    return [
        {
            "gate": Cell(each.name),
            "result": Cell(wording.gate_outcome(each), "badge"),
            "detail": Cell(each.detail, "prose"),
        }
        for each in (result.promotion.gates if result.promotion else ())
    ]


def changes(result: Result) -> list[Row]:
    return [
        {"of": Cell(each.name), "change": Cell(each.kind), "detail": Cell(each.detail, "prose")}
        for each in result.changes
    ]


def alerts(found: Sequence[FindingRecord]) -> list[Row]:
    return [
        {
            "kind": Cell(each.kind),
            "state": Cell(each.state or ""),
            "alert": Cell(each.detail, "prose"),
        }
        for each in found
    ]


def drift(result: Result) -> list[Row]:
    has_alerts = any(each.size_in_alert for each in result.drift)

    def now_and_before(
        now: float | None, before: float | None, write: Callable[[float | None], str]
    ) -> Cell:
        return number(now, write, "" if now is None else f"was {write(before)}")

    return [
        {
            "column": Cell(
                f"the model's {each.column}" if each.is_output else each.column,
                small=["ignored"] * (each.column in result.ignored),
            ),
            "shift": _bar(each.size, 1, two_places),
            **({"in its alert": number(each.size_in_alert, two_places)} if has_alerts else {}),
            "values that moved most": Cell(each.values),
            "their share": now_and_before(each.share, each.share_before, percent),
            "mean": now_and_before(each.mean, each.mean_before, quantity),
        }
        for each in result.drift
    ]


def stress(result: Result) -> Mapping[str, list[Row]]:
    def cell(figure: str, value: float) -> Cell:
        return number(value, decimal if figure == "victim_loss" else percent)

    return {
        figure: [
            {"attack": Cell(str(attack))} | {str(k): cell(figure, v) for k, v in row.items()}
            for attack, row in table.iterrows()
        ]
        for figure, table in stress_tables(result).items()
    }


def learners(result: Result) -> list[Row]:
    figures, has_choice = columns.learner_figures(result), len(result.learners) > 1
    records: dict[str, Record] = {
        f"{each.name} (selected)" if has_choice and each is result.chosen else each.name: each
        for each in result.learners
    }
    if baseline := columns.baseline(result):
        records["the same for everyone"] = baseline
    return [{"learner": Cell(name)} | figure_cells(each, figures) for name, each in records.items()]


def declared_groups(result: Result) -> list[GroupRecord]:
    """Everyone, the groups from the worst on, and then those that are too small to rank."""
    everyone, *others = result.declared_groups(result.selected)
    rank = {g.group: n for n, g in enumerate(columns.served_worst(result))}
    return [everyone, *sorted(others, key=lambda g: (rank.get(g.group, len(rank)), -g.rows))]


def adverse_impact(result: Result) -> list[Row]:
    return [
        {
            "in": Cell(each.column),
            "decision": Cell(each.decision),
            "ratio": number(each.ratio, two_places, span(two_places, each.low, each.high)),
            "least often": Cell(each.lowest, small=[percent(each.lowest_rate)]),
            "most often": Cell(each.highest, small=[percent(each.highest_rate)]),
        }
        for each in result.adverse_impact
    ]


def by_protected_value(result: Result, column: str) -> list[Row]:
    order = list(fairness.HEADINGS)
    own = (each for each in result.disparities if each.column in (None, column))
    gaps = sorted(own, key=lambda each: order.index(each.figure))
    by_heading = {
        fairness.HEADINGS[each.figure]
        + ("" if each.label == result.positive else f" of {each.label}"): each
        for each in gaps
    }
    groups = {each.group: each for each in result.groups_of(result.selected)}
    values = dict.fromkeys(name for each in gaps for name in [*each.by_value, *each.left_out])
    rows = [
        {"value": Cell(name)}
        | {
            heading: number(each.by_value[name], partial(fairness.amount, each))
            if name in each.by_value
            else _too_few(groups.get(name), each)
            for heading, each in by_heading.items()
        }
        for name in values
    ]
    widest = {
        heading: number(
            each.gap,
            partial(fairness.distance, each),
            span(partial(fairness.size, each), each.low, each.high),
        )
        for heading, each in by_heading.items()
    }
    return [*rows, {"value": Cell("the largest gap")} | widest] if rows else []


def _too_few(group: GroupRecord | None, gap: Disparity) -> Cell:
    """The cell of a value that is left out of a gap, with the rate that the other tables show."""
    keys = [gap.figure, *[f"recall_{gap.label}"] * (gap.figure == columns.RECALL.key)]
    rates = [rate for key in keys if group and not math.isnan(rate := group.figure(key))]
    return Cell(percent(rates[0]) if rates else "", "number", ["too few to compare"])


def criteria(result: Result) -> list[Row]:
    return [
        ({"between": Cell(column)} if len(result.protected) > 1 else {})
        | {
            "equal in": Cell(wording.CRITERIA[criterion]),
            "gap": number(gap.gap, percent, span(percent, gap.low, gap.high)),
            "lowest / highest": number(gap.ratio, two_places),
        }
        for column, gaps in result.gaps_by_column.items()
        for criterion, gap in gaps.items()
    ]


def _to_three_digits(size: float) -> str:
    return quantity(float(f"{size:.3g}"))


def importance(result: Result) -> list[Row]:
    top = max(result.importance.values(), default=0)
    return [
        {"column": Cell(name), "mean effect": _bar(size, top, _to_three_digits)}
        for name, size in result.importance.items()
    ]


def strata(result: Result) -> list[Row]:
    figures = columns.stratum_figures(result) if result.strata else []
    return [
        {"slice": Cell(each.rule), "rows": count(each.rows)}
        | figure_cells(each, figures)
        | ({"finding": Cell(wording.finding(each, result), "badge")} if each.finding else {})
        for each in result.strata
    ]


def files(result: Result, with_folders: bool = True) -> list[Row]:
    hashes = {file.path: file.sha256 for source in result.sources for file in source.files}
    if not with_folders:
        hashes = {name: hashes[path] for path, name in short_names(hashes).items()}
    return [{"file": Cell(k, "code"), "SHA-256": Cell(v, "code")} for k, v in hashes.items()]
