"""From the sources' tests to their verdicts."""

from collections.abc import Sequence
from dataclasses import replace
from functools import lru_cache

import numpy as np
import pandas as pd

from fairsieve.arrays import Floats, Indices
from fairsieve.checks.findings import Finding, note, warning
from fairsieve.groups.cells import Cells
from fairsieve.groups.declared import declare_groups, declared_bands
from fairsieve.screening.auto.binned import BinnedRows
from fairsieve.screening.auto.camps import coefficient_vectors, find_camps, is_majority
from fairsieve.screening.auto.checks import CheckResults, run_checks
from fairsieve.screening.auto.column_findings import SourceFindings, check_columns
from fairsieve.screening.auto.consensus import fit_consensus
from fairsieve.screening.auto.constants import SHARES
from fairsieve.screening.auto.label_findings import label_findings
from fairsieve.screening.auto.populations import Populations
from fairsieve.screening.auto.reasons import linear_finding
from fairsieve.screening.auto.relations import relations_of
from fairsieve.screening.auto.slices import SliceTests
from fairsieve.screening.discrepancy import discrepancies, discrepancies_to
from fairsieve.screening.drawn import MAX_ROWS
from fairsieve.screening.encoded import MIN_ROWS_TO_VOTE, EncodedSources
from fairsieve.screening.verdicts import MIN_VOTERS, TOO_SMALL, FilterResult, Verdict, unfiltered
from fairsieve.table.roles import Roles

_MAX_SQUARE_TABLE = 100


class _LinearTests:
    """Tests every source against the consensus of any core: a set of sources that agree."""

    def __init__(self, sources: EncodedSources, roles: Roles, false_alarm_rate: float) -> None:
        # Bands follow the rows, not the distinct rows, as they do in training.
        rows = sources.patterns.iloc[sources.pattern_of_row]
        bands = declared_bands(rows, roles.declared, sources.count_of_row)
        self.sources, self.roles = sources, roles
        self.groups = declare_groups(
            rows, roles.declared, roles.depth, bands=bands, must_occur=False
        )
        self.populations = Populations(sources, roles.protected)
        cells = Cells.of(sources.patterns, self.groups)
        self.relations = relations_of(sources, self.populations, cells)
        self.alpha = false_alarm_rate / len(sources.names)
        self.beside_protected = np.array([roles.protected not in g.columns for g in self.groups])
        self._cached = lru_cache(maxsize=2)(self._run)

    def _run(self, members: tuple[int, ...]) -> list[CheckResults]:
        core = np.array(members)
        kinds = [each.is_label for each in self.relations]
        return [
            run_checks(
                each,
                core,
                self.beside_protected | each.is_label,
                self.alpha / kinds.count(each.is_label),
            )
            for each in self.relations
        ]

    def results(self, core: Indices) -> list[CheckResults]:
        return self._cached(tuple(core.tolist()))

    def severity(self, core: Indices) -> Floats:
        return np.asarray(np.max([each.worst for each in self.results(core)], axis=0))

    def finding(self, source: int, core: Indices) -> Finding | None:
        if self.severity(core)[source] <= 1:
            return None
        return linear_finding(source, self.results(core), self.groups, self.sources, self.roles)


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

    tests = _LinearTests(sources, roles, false_alarm_rate * SHARES["linear"])
    camps = find_camps(coefficient_vectors(tests.relations), voters, tests.severity)
    if not is_majority(camps, voters):
        return replace(_no_majority(camps, tests, sources), distances=_distances(sources, voters))
    core = camps[0]
    report, verdicts = _findings(tests, core, false_alarm_rate), {}
    majority = sum(not report.findings[source] for source in core.tolist())
    for source, (constants, shifts) in enumerate(tests.populations.notes(core)):
        if findings := report.findings[source]:
            verdict = Verdict(False, findings, findings=findings)
        elif sources.samples[source].rows >= MIN_ROWS_TO_VOTE:
            verdict = Verdict(True, [note("agrees", majority=majority)])
        else:
            verdicts[names[source]] = TOO_SMALL
            continue
        fixed, faulty = ({each.column for each in own} for own in (constants, findings))
        notes = [warning("slight", found=f) for f in report.slight[source] if f.column not in fixed]
        notes += [each for each in constants if each.column not in faulty]
        if not findings:
            notes += shifts
        verdicts[names[source]] = verdict.noting(*notes)
    verdicts = _naming_copies(verdicts, names, originals)
    return FilterResult(verdicts, _distances(sources, core), report.notes)


def _findings(tests: _LinearTests, core: Indices, false_alarm_rate: float) -> SourceFindings:
    """Columns come first, since a broken column makes sound labels look wrong."""
    rows, target = BinnedRows.of(tests.sources), tests.roles.target_column
    consensuses = [fit_consensus(rows, core, place) for place in tests.sources.commonest_indicators]
    everyone = np.arange(rows.source_count)
    gains = pd.concat([each.gains for each in consensuses], axis=1).sum(axis=1)
    alpha = false_alarm_rate * SHARES["columns"]
    report = check_columns(rows, np.isin(everyone, core), gains, tests.roles, alpha)

    sound = np.flatnonzero([not report.findings[source] for source in range(len(everyone))])
    slices = []
    if len(peers := np.intersect1d(core, sound)) > 1 and rows.conditions.all:
        alpha = false_alarm_rate * SHARES["slices"]
        declared = {name for group in tests.groups for name in group.columns}
        slices = SliceTests(rows, np.isin(everyone, peers)).find(
            consensuses, sound, declared, alpha
        )
    for source in sound.tolist():
        linear = tests.finding(source, core)
        report.findings[source] = label_findings(rows, source, consensuses, slices, linear, target)
    return report


def _no_majority(
    camps: Sequence[Indices], tests: _LinearTests, sources: EncodedSources
) -> FilterResult:
    names = sources.names
    members = [[names[source] for source in camp] for camp in camps]
    verdicts = dict.fromkeys(names, Verdict(False, [note("in no camp")]))
    for place, camp in enumerate(camps):
        rival = int(place == 0 and len(camps) > 1)
        for source in camp:
            reasons = [note("in a camp", camp=members[place])]
            if found := tests.finding(source, camps[rival]):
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
