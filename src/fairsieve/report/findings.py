"""The sentence for each finding, and for the reasons of a verdict.

A sentence is a template for `str.format` over the finding's facts, its `column` and its `rule`. It
is listed under the finding's `test`, or else its `kind`. A pair is the cause, which the answers
quote alone, and the rest of the sentence. A field may also use the formats in `_FORMS`. A source's
own page names no other source, and has what to check in place of the advice on settings.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from string import Formatter
from typing import Any

import numpy as np

from fairsieve.checks.findings import Finding
from fairsieve.errors import counted, listing
from fairsieve.report.wording import quantity
from fairsieve.results import FindingRecord

_FAULTS_IN_A_REASON = 2
_TOO_FEW = "too few sources to vote ({voters}, and it takes {needed})"
_LACKS = "it lacks {absent:list}, which most sources have"

SENTENCES: dict[str, str | tuple[str, str]] = {
    # The checks of a column.
    "units": (
        "{column} seems to be in other units",
        ": its values are {factor:.3g} times the usual ones",
    ),
    "missing": "{column} is missing in {share:.0%} of the rows, where {usual:.0%} is usual",
    "constant": "{column} is {value} in {share:.0%} of the rows, where {usual:.0%} is usual",
    "range": "{column} is outside its usual range in {outside:.0%} of the rows",
    # Validation.
    "no rows": "it has no rows",
    "no values": "column {column!r} has no values",
    "unusable": "{error}",
    "absent": _LACKS,
    "renamed": _LACKS,
    "no header": _LACKS,
    "other median": (
        "column {column!r} may be in other units: its median is {median:amount}, where most "
        "sources have about {usual:amount}"
    ),
    "far median": (
        "the median of {column!r} is {median:amount}, where most sources have about {usual:amount}"
    ),
    "other values": (
        "column {column!r} has {found} in {rows:rows}{first:first}, where most sources have {usual}"
    ),
    "unexpected values": "{expectation}{column:on} failed: {found} in {rows:rows}{first:first}",
    "unexpected figure": "{expectation}{column:on} failed: found {found}",
    "not checked": "{expectation}{column:on} could not be checked: {error}",
    # Files that a model cannot score.
    "missing column": "it lacks {column!r}, so its rows cannot be scored or checked.{extra:also}",
    "unreadable": "{error}",
    # Columns that would flatter a model.
    "prose": "Column {column!r} looks like free text, which teaches nothing as a category. Name it "
    "with --text.",
    "leak": "Column {column!r} gives the target away{given_away:given_away}, as if it were filled "
    "in after the outcome. Drop it, unless it is known when a decision is made.",
    "source": "Column {column!r} merely names the source, and would be new for every new one. "
    "Consider dropping it.",
    # The faults that screening finds.
    "labels": ("{labels} disagree with the other sources{rule:where}", ": {facts:rates}"),
    "unrelated": ("its outcomes seem unrelated to its rows{rule:where}", ": {facts:rates}"),
    "protected": (
        "the protected column disagrees with the other sources{rule:where}",
        ": {facts:rates}",
    ),
    "level": ("its outcomes are at another level than the other sources'", ": {facts:rates}"),
    "blurred": ("{labels} follow the rows less closely than elsewhere", ": {facts:rates}"),
    "given away": "{feature} gives {labels} away{rule:where}, unlike in the other sources",
    "multiple": "{column} has {factor:.3g} times the usual values, and dividing them by that does "
    "not clearly help to predict the labels",
    "swapped": "{column} seems to be swapped with {partner}",
    "moved alone": "{column} has other values than usual in {share:.0%} of the rows, while the "
    "columns that go with it have not moved",
    "shuffled": (
        "{column} does not belong with the rest of its rows",
        ": it has {kept:.0%} of its usual relation to the other columns",
    ),
    "remapped": (
        "{column} seems to have other codes",
        ": they go with the other columns, but not in the usual way",
    ),
    "exchanged codes": (
        "{column} seems to have other codes",
        ": the rows with {one} look like the usual rows with {other}, and the reverse",
    ),
    "wild": "it has rows with {rule}, where most sources range from {low:,.7g} to {high:,.7g}",
    "distance": "{reasons:reasons}",
    # The other reasons for a verdict.
    "agrees": "agrees with the majority of {majority} sources",
    "too small": "too small to judge",
    "excluded": "excluded by the user",
    "trusted": "trusted by the user",
    "filter off": "not screened: the filter is off",
    "no vote": f"not screened: {_TOO_FEW}",
    "in no camp": "no majority, and it is in none of the camps",
    "in a camp": "no majority: it is in the camp of {camp:camp}",
    "against a camp": "against the camp of {camp:camp}, {found}",
    "bad copy": "it is the same data as {original:source}",
    "all copied": "the same data as {facts:holders}, so its rows count once",
    "mostly at fault": "not salvaged, since its findings cover most of its rows",
    "flea kept": "among the {kept} closest sources: {distance:.2f} from the majority "
    "({parts:each})",
    "flea dropped": (
        "{distance:.2f} from the majority",
        " ({parts:each}), where the {kept} sources kept are within {limit:.2f}",
    ),
    "no such rows": "it has no rows where {where}",
    "discrepancy": (
        "agrees with {close} of {others} other sources, and {needed} are needed",
        " (median discrepancy {median:.2f}, threshold {limit:.2f})",
    ),
    "weighted": "its discrepancy to the reference is {distance:.2f}, so it gets {share:.1%} of the "
    "weight",
    "no weight": "its discrepancy to the reference is {distance:.2f}, so it gets no weight",
    # Notes on a source.
    "harmless": "{found}; that does no clear harm",
    "one value": "every {column} value is {value}, unlike in most sources",
    "population": "a different population, in {columns:names}",
    "copy": "much the same data as {original:source}, so it has no vote of its own",
    "copied rows": "set aside {rows:rows} also in {facts:holders}, to count once",
    "blanked": "read {columns:list} as missing in the rows of its findings",
    "trimmed": "set aside the {rows:rows} of its findings, and used the rest",
    "not trimmed": "the filter would trim it: {reasons:reasons}",
    "overruled": "the filter would reject it: {reasons:reasons}",
    "heavy weights": "its weights are {factor:,.0f} times those of most sources, and count as "
    "{cap} times in learning",
    # Notes on the screening as a whole.
    "unfiltered": f"There are {_TOO_FEW}, so the run goes on unfiltered.",
    "camps": "The sources fall into camps with no majority: {camps:camps}. If you know which are "
    "right, name them under `trust`, or use the weights filter with a reference.",
    "drift": "Most sources change over time together, in {columns:list}. That is drift, and no "
    "fault of any one.",
    "no history": "Most rows were not compared with their source's history. That takes {periods} "
    "periods, with {rows} rows of a source in each.",
    "sampled": "Screening judged a random {judged:,} of {total:,} rows, at most {most:,} of a "
    "source. It can miss a fault in a few rows of a large source, such as a trigger.",
    "flea": "flea drops {dropped} of {voters} voting sources even if they are clean. Set max_bad "
    "to the most that can be bad.",
    "reference": "The reference has {rows:,} rows and gets {share:.1%} of the weight.",
    "small reference": "The reference is too small to judge by: give it {needed} rows or more.",
}

_SETTINGS_THAT_MEND = {
    "units": "For these rows, `scale: {{{column}: {factor:inverse}}}` would give the column back",
    "renamed": "If {extra:list} is the same, `rename` it for this source",
    "no header": "`rename` this source's columns, or set `columns` if it has no header",
    "other median": "Set `scale` for this source to the factor that converts it, or to 1 if it is "
    "right",
    "far median": "If that is due to its units, set `scale` for this source",
    "other values": "If they mean the same, map them with `values` for this source",
    "heavy weights": "Set `scale` for it if they are in other units, or `trust` it",
}
_WHAT_TO_CHECK = {
    ("units", "multiple", "other median", "far median"): "Check the units of {column}.",
    ("missing", "no values"): "Check why {column} is empty, and whether it can be filled in.",
    ("constant", "one value"): "Check whether a default took the place of {column}.",
    ("range", "wild"): "Check these values of {column} for typing errors and codes for unknown.",
    ("absent", "renamed", "no header"): "Check the file's header, and the names of its columns.",
    ("other values", "remapped", "exchanged codes", "protected"): "Check how {column} is coded.",
    ("labels", "level", "blurred"): "Check how {column} is defined and coded in these rows.",
    ("unrelated", "shuffled"): "Check whether {column} was sorted, or joined to the wrong rows.",
    ("swapped",): "Check the order of the columns {column} and {partner}.",
    ("given away",): "Check whether {feature} is filled in after the outcome is known.",
    ("no rows", "unusable"): "Check that the export finished, and send the file again.",
}
_CHECKS = {test: advice for tests, advice in _WHAT_TO_CHECK.items() for test in tests}
_UNRELATED = 0.25
"""Outcomes seem unrelated to the rows if they show under this share of the expected contrast."""


def sentence(finding: Finding) -> str:
    return _Writer().write(finding)


def cause(finding: Finding) -> str:
    """The finding in brief, for a reader who does not write code."""
    return _Writer(is_brief=True).write(finding)


def for_partner(finding: Finding) -> str:
    """The sentence for the source's own page."""
    return _Writer(is_for_partner=True).write(finding)


def _what_to_check(finding: Finding) -> str:
    advice = _CHECKS.get(_test_of(finding), "Check these rows against your own records.")
    return advice.format(column=finding.column, **finding.facts)


def _test_of(finding: Finding) -> str:
    test, halves = finding.test or finding.kind, finding.facts.get("rates", ())
    if test == "labels" and len(halves) == 2:
        seen, expected = np.subtract(*halves)
        return "unrelated" if abs(seen) < _UNRELATED * expected else test
    return test


def reason(findings: Sequence[Finding]) -> str:
    """Why a source got its verdict: the first few faults, and then all other reasons."""
    faults = [sentence(each) for each in findings if each.severity == "fault"]
    if (more := len(faults) - _FAULTS_IN_A_REASON) > 0:
        faults[_FAULTS_IN_A_REASON:] = [f"and {more} more"]
    return "; ".join(faults + [sentence(each) for each in findings if each.severity != "fault"])


def finding_record(finding: Finding, rows: int) -> FindingRecord:
    """A finding about so many of a source's rows, as `result.json` holds it."""
    rule, detail = str(finding.rule) if finding.rule else None, sentence(finding)
    return FindingRecord(
        kind=finding.kind,
        column=finding.column,
        rule=rule,
        rows=rows,
        action=finding.action,
        detail=detail,
        for_partner=for_partner(finding),
        what_to_check=_what_to_check(finding),
    )


def _rates(facts: dict[str, Any]) -> str:
    (seen, expected), *rest = facts["rates"]
    lead = f"{seen:.0%} have {facts['indicator']}, {expected:.0%} expected"
    if not rest:
        return lead
    others = f"of the others {rest[0][0]:.0%} do, {rest[0][1]:.0%} expected"
    return f"of the rows that look likelier {lead}; {others}"


def _holders(facts: dict[str, Any]) -> str:
    holders = ["an earlier file"] if facts["own"] else []
    return " or ".join([*holders, listing(facts["others"], 3)] if facts["others"] else holders)


_FORMS: dict[str, Callable[[Any], str]] = {
    "rows": lambda count: counted(count, "row"),
    "inverse": lambda factor: np.format_float_positional(1 / factor, 3, fractional=False, trim="-"),
    "amount": quantity,
    "list": listing,
    "names": ", ".join,
    "camp": lambda names: listing(names, 6),
    "camps": lambda camps: " against ".join(listing(names, 6) for names in camps),
    "each": lambda figures: ", ".join(f"{name} {each:.2f}" for name, each in figures.items()),
    "where": lambda rule: f" where {rule}" if rule else "",
    "on": lambda column: f" on {column!r}" if column else "",
    "first": lambda place: f", first at {place}" if place else "",
    "also": lambda names: f" It has {listing(names)} besides." if names else "",
    "given_away": lambda of: f" in {of[1]:.0%} of the rows where {of[0]}" if of else "",
    "reasons": reason,
    "rates": _rates,
    "holders": _holders,
    "source": repr,
}
_WITHOUT_NAMES: dict[str, Callable[[Any], str]] = {
    "camp": lambda names: counted(len(names), "source"),
    "holders": lambda facts: "another source's file" if facts["others"] else "an earlier file",
    "reasons": lambda findings: "; ".join(map(for_partner, findings)),
    "source": lambda _: "another source",
}


@dataclass
class _Writer(Formatter):
    """Fills in a template. A fact may itself be a finding."""

    is_brief: bool = False
    is_for_partner: bool = False

    def write(self, finding: Finding) -> str:
        template = SENTENCES[test := _test_of(finding)]
        if isinstance(template, tuple):
            template = template[0] if self.is_brief else "".join(template)
        is_for_manager = not self.is_brief and not self.is_for_partner
        if is_for_manager and test in _SETTINGS_THAT_MEND:
            template += f". {_SETTINGS_THAT_MEND[test]}"
        labels = (
            "labels" if is_for_manager else f"{'its' if self.is_brief else 'the'} recorded outcomes"
        )
        given = {"column": finding.column, "rule": finding.rule, "labels": labels}
        if "measured" in finding.facts:  # It was found in a source's periods.
            is_longer = finding.facts["measured"] and not self.is_brief
            template = "where {rule}, " * bool(finding.rule) + template
            template += " (measured in {measured})" if is_longer else ""
        return self.format(template, **given, **finding.facts, facts=finding.facts)

    def format_field(self, value: Any, format_spec: str) -> str:
        if isinstance(value, Finding):
            return self.write(value)
        forms = _FORMS | _WITHOUT_NAMES if self.is_for_partner else _FORMS
        return forms[format_spec](value) if format_spec in forms else format(value, format_spec)
