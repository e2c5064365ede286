"""From the sources' tests to their verdicts."""

from collections.abc import Sequence
from dataclasses import replace
from functools import lru_cache

import numpy as np
import pandas as pd

from fairsieve.arrays import Floats, Indices
from fairsieve.checks.findings import Finding, note, warning
from fairsieve.groups.declared import split_declarations
from fairsieve.screening.auto.binned import BinnedRows
from fairsieve.screening.auto.camps import coefficient_vectors, find_camps, is_majority
from fairsieve.screening.auto.checks import CheckResults, run_checks, severity
from fairsieve.screening.auto.column_findings import check_columns
from fairsieve.screening.auto.consensus import Consensus
from fairsieve.screening.auto.constants import SHARES
from fairsieve.screening.auto.harm import Fault, forged_labels, judged, unknown_cells
from fairsieve.screening.auto.label_findings import LabelChecks
from fairsieve.screening.auto.populations import Populations
from fairsieve.screening.auto.reasons import linear_finding
from fairsieve.screening.auto.relations import Relation, relations_of
from fairsieve.screening.discrepancy import discrepancies, discrepancies_to
from fairsieve.screening.drawn import MAX_ROWS
from fairsieve.screening.encoded import MIN_ROWS_TO_VOTE, EncodedSources
from fairsieve.screening.verdicts import MIN_VOTERS, TOO_SMALL, FilterResult, Verdict, unfiltered
from fairsieve.table.roles import Roles

_MAX_SQUARE_TABLE = 100


class _LinearTests:
    """Tests one column of every source against the consensus of any core: a set of sources that
    agree. The column is the target, or the protected one."""

    def __init__(self, relations: Sequence[Relation], column: str, alpha: float) -> None:
        self.relations, self.column, self.alpha = relations, column, alpha / len(relations)
        self._cached = lru_cache(maxsize=2)(self._run)

    def _run(self, members: tuple[int, ...]) -> list[CheckResults]:
        return [run_checks(each, np.array(members), self.alpha) for each in self.relations]

    def results(self, core: Indices) -> list[CheckResults]:
        return self._cached(tuple(core.tolist()))

    def severity(self, core: Indices) -> Floats:
        return severity(self.results(core))

    def camps(self, voters: Indices) -> list[Indices]:
        return find_camps(coefficient_vectors(self.relations), voters, self.severity)

    def findings(self, core: Indices) -> dict[int, Finding]:
        results, harms = self.results(core), self.severity(core) > 1
        found = {s: linear_finding(s, results, self.column, harms[s]) for s in range(len(harms))}
        return {source: each for source, each in found.items() if each}


def auto(
    sources: EncodedSources, roles: Roles, originals: Indices, false_alarm_rate: float
) -> FilterResult:
    names = sources.names
    distinct = np.unique(originals)
    large = np.intersect1d(distinct, sources.voters)
    voters = large if len(large) >= MIN_VOTERS else distinct
    if len(voters) < MIN_VOTERS:
        result = unfiltered(names, len(voters))
        return replace(result, verdicts=_naming_copies(result.verdicts, names, originals))

    populations = Populations(sources, roles.first_protected)
    of_labels, of_protected = relations_of(sources, populations, roles)
    alpha = false_alarm_rate * SHARES["linear"] / (2 * len(names))
    tests = _LinearTests(of_labels, roles.target_column, alpha)
    if not is_majority(camps := tests.camps(voters), voters):
        return replace(_no_majority(camps, tests, sources), distances=_distances(sources, voters))
    core, protected = camps[0], {}
    if of_protected:
        protected = _of_protected(
            _LinearTests(of_protected, str(roles.first_protected), alpha), voters
        )
    found, notes = _findings(
        sources, roles, core, tests.findings(core), protected, false_alarm_rate
    )

    acting = [[each for each in own if each.action != "note"] for own in found]
    agrees, verdicts = note("agrees", majority=sum(not acting[s] for s in core.tolist())), {}
    for source, (constants, shifts) in enumerate(populations.notes(core)):
        if not found[source] and sources.samples[source].rows < MIN_ROWS_TO_VOTE:
            verdicts[names[source]] = TOO_SMALL
            continue
        named = {each.column for each in found[source]}
        remarks = [each for each in constants if each.column not in named]
        remarks += _worth_showing(found[source]) + ([] if acting[source] else shifts)
        reasons = sorted(acting[source], key=lambda each: each.action != "reject") or [agrees]
        verdicts[names[source]] = Verdict(
            not acting[source], reasons, remarks, findings=found[source]
        )
    verdicts = _naming_copies(verdicts, names, originals)
    return FilterResult(verdicts, _distances(sources, core), notes)


def _worth_showing(findings: Sequence[Finding]) -> list[Finding]:
    """A harmless finding that looks like a broken export is still worth a partner's attention."""
    stark = ("missing", "constant", "swapped", "range")
    return [
        warning("harmless", found=f) for f in findings if f.action == "note" and f.kind in stark
    ]


def _of_protected(tests: _LinearTests, voters: Indices) -> dict[int, Finding]:
    """With no majority on how the protected column follows from a row, the sites just differ."""
    found = tests.findings((camps := tests.camps(voters))[0])
    if is_majority(camps, voters):
        return found
    return {source: replace(each, action="note") for source, each in found.items()}


def _findings(
    sources: EncodedSources,
    roles: Roles,
    core: Indices,
    labels: dict[int, Finding],
    protected: dict[int, Finding],
    false_alarm_rate: float,
) -> tuple[list[list[Finding]], list[Finding]]:
    """Each source's findings, given those of the linear tests, and notes on all sources. Columns
    come first, since a broken column makes sound labels look wrong."""
    rows = BinnedRows.of(sources)
    is_core = np.isin(np.arange(rows.source_count), core)
    consensuses = [Consensus.fit(rows, core, place) for place in sources.commonest_indicators]
    gains = pd.concat([each.trees.gains for each in consensuses], axis=1).sum(axis=1)
    faults, notes = check_columns(rows, is_core, gains, roles, false_alarm_rate * SHARES["columns"])
    faults = [judged(each, rows, consensuses, roles.protected) for each in faults]
    # A broken column also blurs what a row says of its label and of its protected value.
    faulty = {each.source for each in faults}
    labels, protected = (
        {s: each for s, each in linear.items() if each.action != "note" or s not in faulty}
        for linear in (labels, protected)
    )
    explained = {each.source for each in faults if each.finding.action == "blank"}
    explained |= {source for source, each in labels.items() if each.action == "reject"}
    faults += [Fault(s, f, rows.rows_of[s]) for s, f in protected.items() if s not in explained]

    unknown = unknown_cells(faults, rows)
    faults += [
        replace(each, finding=forged)
        for each in faults
        if (forged := forged_labels(each, rows, is_core, roles.target_column))
    ]
    if unknown.any():
        rows = rows.blanked(unknown)
        consensuses = [each.given(rows, unknown) for each in consensuses]

    mended = set(rows.source_of_row[unknown.any(axis=1)].tolist())
    columns, rules = split_declarations(rows.frame, roles.declared, must_occur=False)
    declared = {*columns, *(name for rule in rules for name in rule.columns)}
    # A source that lacks a column cannot speak for the slices that are made of it.
    peers = is_core & ~np.isin(np.arange(rows.source_count), list(mended))
    peers = peers if 2 * peers.sum() > len(core) and peers.sum() >= MIN_VOTERS else is_core
    checks = LabelChecks(rows, consensuses, peers, roles.target_column)
    found = checks.findings(labels, mended, declared, false_alarm_rate * SHARES["slices"])
    for fault in reversed(faults):
        found[fault.source].insert(0, fault.finding)
    return list(found.values()), notes


def _no_majority(
    camps: Sequence[Indices], tests: _LinearTests, sources: EncodedSources
) -> FilterResult:
    names = sources.names
    members = [[names[source] for source in camp] for camp in camps]
    verdicts = dict.fromkeys(names, Verdict(False, [note("in no camp")]))
    for place, camp in enumerate(camps):
        rival = int(place == 0 and len(camps) > 1)
        against = tests.findings(camps[rival])
        for source in camp:
            reasons = [note("in a camp", camp=members[place])]
            if (found := against.get(source)) and found.action == "reject":
                reasons.append(note("against a camp", camp=members[rival], found=found))
            verdicts[names[source]] = Verdict(False, reasons)
    return FilterResult(verdicts, notes=[note("camps", camps=members)], has_majority=False)


def _naming_copies(
    verdicts: dict[str, Verdict], names: Sequence[str], originals: Indices
) -> dict[str, Verdict]:
    verdicts = dict(verdicts)
    for name, original in zip(names, (names[each] for each in originals), strict=True):
        own = verdicts[name]
        if name != original and own.trusted:
            verdicts[name] = own.noting(note("copy", original=original))
        elif name != original:
            verdicts[name] = replace(
                own, reasons=[*own.reasons, note("bad copy", original=original)]
            )
    return verdicts


def _distances(sources: EncodedSources, core: Indices) -> dict[str, pd.DataFrame]:
    """The discrepancies between the sources, for the report. No verdict rests on them."""
    names = sources.names
    if len(names) <= _MAX_SQUARE_TABLE:
        return {"discrepancy": pd.DataFrame(discrepancies(sources.samples, steps=2), names, names)}
    rows = np.flatnonzero(np.isin(sources.source_of_row, core))
    consensus = sources.sample(rows[:: 10 * len(rows) // MAX_ROWS + 1])
    return {
        "discrepancy": pd.DataFrame(
            {"consensus": discrepancies_to(consensus, sources.samples)}, names
        )
    }
