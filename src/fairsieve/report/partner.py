"""What a source's own page says. It is sent to that partner, so nothing here may name another
source, give another's figures, or show a folder."""

import numpy as np
import pandas as pd

from fairsieve.errors import counted, named
from fairsieve.io.locations import short_names
from fairsieve.report import columns, grids
from fairsieve.report.answers import Answer, answered
from fairsieve.report.grids import Cell, Row, count
from fairsieve.report.wording import as_sentence, percent
from fairsieve.results import FindingRecord, Result, SourceFigures, SourceRecord

_MOST_STRETCHES = 20
_VERDICTS = {
    "trusted": "Yes.",
    "trimmed": "Yes, apart from the cells and rows that are named below.",
    "rejected": "No.",
    "quarantined": "No, because they did not pass the first checks.",
}
_ACTIONS = {
    "note": "Nothing. They differ from the usual, but do no clear harm.",
    "blank": "The column was read as empty in these rows.",
    "set_aside": "These rows were left out.",
    "reject": "None of your rows was used.",
}


def answers(result: Result, source: SourceRecord) -> list[Answer]:
    names = list(short_names(each.path for each in source.files).values())
    received = f"{counted(source.rows, 'row')} in {named(names, 3)}."
    if source.verdict == "quarantined" and not source.rows:
        received = f"{named(names, 3)}, from which no row could be read."
    used = [_VERDICTS[source.verdict]]
    if source.rows_used:
        used.append(f"{source.rows_used:,} of the {counted(source.rows, 'row')} count.")
    faults = [each for each in source.findings if each.action != "note"]
    wrong = [as_sentence(each.for_partner) for each in faults[:3]]
    if not faults:
        is_used = source.verdict == "trusted"
        wrong = ["No fault was found."] if is_used else list(map(as_sentence, source.for_partner))
    found = {
        "What was received?": [received],
        "Were your rows used?": used,
        "What is wrong?": wrong,
        "What should you check?": list(dict.fromkeys(each.what_to_check for each in faults[:3])),
        "What do you gain?": _gain(_figures(result, source)),
    }
    return answered(found)


def _figures(result: Result, source: SourceRecord) -> SourceFigures | None:
    return next((each for each in result.by_source if each.source == source.name), None)


def _gain(own: SourceFigures | None) -> list[str]:
    if own is None or np.isnan(gain := own.figure("gain")):
        return []
    is_sure = own.figure("gain_low") > 0 or own.figure("gain_high") < 0
    told = (
        f"On your rows, the joint model's loss is {percent(abs(gain))} "
        f"{'lower' if gain >= 0 else 'higher'} than that of a quick model of your rows alone."
    )
    return [told, *([] if is_sure else ["That difference may be noise."])]


def accounts(source: SourceRecord) -> list[Row]:
    """Counts that add up to the rows received."""
    parts = {
        "used": source.rows_used or 0,
        "without an outcome": source.rows_without_target,
        "with an outcome that is not final yet": source.rows_unripe,
        "with an outcome that is a code for unknown": source.rows_with_sentinel,
    }
    parts["left out for the reasons on this page"] = source.rows - sum(parts.values())
    shown = {"received": source.rows} | {k: n for k, n in parts.items() if n or k == "used"}
    return [{"rows that were": Cell(name), "count": count(rows)} for name, rows in shown.items()]


def files(source: SourceRecord) -> list[Row]:
    names = short_names(each.path for each in source.files)
    return [
        {"file": Cell(names[f.path]), "rows": count(f.rows), "SHA-256": Cell(f.sha256, "code")}
        for f in source.files
    ]


def findings(source: SourceRecord, listing: pd.DataFrame | None) -> list[list[Answer]]:
    def described(each: FindingRecord) -> list[Answer]:
        rows = f"{counted(each.rows, 'row')}: those where {each.rule}."
        if not each.rule:
            rows = f"It concerns the whole delivery, of {counted(source.rows, 'row')}."
        lines = stretches(_lines_of(each, listing)) if each.rule and listing is not None else []
        if counts := [f"{n:,} have {each.column} = {label}" for label, n in each.outcomes.items()]:
            lines.insert(0, f"Of these, {' and '.join(counts)}.")
        return [
            Answer("What was found?", [as_sentence(each.for_partner)]),
            Answer("In which rows?", [rows, *lines]),
            Answer("What was done?", [_ACTIONS[each.action or "note"]]),
            Answer("What should you check?", [each.what_to_check]),
        ]

    return list(map(described, source.findings))


def _lines_of(finding: FindingRecord, listing: pd.DataFrame) -> pd.DataFrame:
    keys = ("kind", "column", "rule")
    is_own = [listing[key] == value for key in keys if (value := getattr(finding, key))]
    return listing[np.all(is_own, axis=0)]


def stretches(listing: pd.DataFrame) -> list[str]:
    """A sentence for each of the first files, with its first stretches of lines."""

    def of_file(name: object, lines: pd.Series) -> str:
        numbers = np.unique(lines)
        breaks = np.flatnonzero(np.diff(numbers) > 1)
        firsts, lasts = numbers[np.r_[0, breaks + 1]], numbers[np.r_[breaks, -1]]
        pairs = zip(firsts[:_MOST_STRETCHES], lasts, strict=False)
        told = ", ".join(f"{a}" if a == b else f"{a} to {b}" for a, b in pairs)
        more = np.sum(numbers > lasts[:_MOST_STRETCHES][-1])
        return f"Lines of {name}: {told}" + (f", and {more:,} more." if more else ".")

    by_file = listing.groupby("file", sort=False, observed=True)["line"]
    return [of_file(name, lines) for name, lines in list(by_file)[:_MOST_STRETCHES]]


def performance(result: Result, source: SourceRecord) -> list[Row]:
    own = _figures(result, source)
    return grids.one_by_one(own, columns.of_sources(result)) if own and own.rows else []
