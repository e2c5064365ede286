"""From evidence to verdicts."""

from collections.abc import Sequence
from dataclasses import replace
from functools import lru_cache

import numpy as np
import pandas as pd

from fairsieve.arrays import Floats, Indices
from fairsieve.errors import listing
from fairsieve.groups.cells import Cells
from fairsieve.groups.declared import declare_groups
from fairsieve.sources.auto.camps import find_camps, is_majority, portraits
from fairsieve.sources.auto.checks import Assessment, assess
from fairsieve.sources.auto.populations import Populations
from fairsieve.sources.auto.reasons import reason_for
from fairsieve.sources.auto.relations import relations_of
from fairsieve.sources.discrepancy import discrepancies, discrepancies_to
from fairsieve.sources.evidence import MAX_ROWS, MIN_ROWS_TO_VOTE, Evidence, Roles
from fairsieve.sources.verdicts import MIN_VOTERS, TOO_SMALL, Ruling, Verdict, unfiltered

_MAX_SQUARE_TABLE = 100


class _Court:
    """Judges every source against any core."""

    def __init__(self, evidence: Evidence, roles: Roles, false_alarm_rate: float) -> None:
        # Bands follow the rows, not the distinct rows, so that they are the report's bands.
        rows = evidence.patterns.iloc[evidence.pattern_of_row]
        self.groups = declare_groups(rows, roles.declared, roles.depth)
        self.populations = Populations(evidence, roles.protected)
        cells = Cells.of(evidence.patterns, self.groups)
        self.relations = relations_of(evidence, self.populations, cells)
        self.alpha = false_alarm_rate / len(evidence.names)
        self.beside_protected = np.array([roles.protected not in g.columns for g in self.groups])
        self._cached = lru_cache(maxsize=2)(self._assess)

    def _assess(self, members: tuple[int, ...]) -> list[Assessment]:
        core = np.array(members)
        shifts, kinds = self.populations.shifts(core), [each.is_label for each in self.relations]
        return [
            assess(
                each,
                core,
                shifts,
                self.beside_protected | each.is_label,
                self.alpha / kinds.count(each.is_label),
            )
            for each in self.relations
        ]

    def assessments(self, core: Indices) -> list[Assessment]:
        return self._cached(tuple(core.tolist()))

    def severity(self, core: Indices) -> Floats:
        return np.asarray(np.max([each.worst for each in self.assessments(core)], axis=0))


def auto(evidence: Evidence, roles: Roles, originals: Indices, false_alarm_rate: float) -> Ruling:
    names = evidence.names
    distinct = np.unique(originals)
    large = np.intersect1d(distinct, evidence.voters)
    voters = large if len(large) >= MIN_VOTERS else distinct
    if len(voters) < MIN_VOTERS:
        ruling = unfiltered(names, len(voters))
        return replace(ruling, verdicts=_counted_once(ruling.verdicts, names, originals))

    court = _Court(evidence, roles, false_alarm_rate)
    camps = find_camps(portraits(court.relations), voters, court.severity)
    if not is_majority(camps, voters):
        return replace(_no_majority(camps, court, evidence), distances=_distances(evidence, voters))
    core = camps[0]
    severity, verdicts = court.severity(core), {}
    for source, notes in enumerate(court.populations.notes(core)):
        if severity[source] > 1:
            verdict = Verdict(
                False, reason_for(source, court.assessments(core), court.groups, evidence), notes
            )
        elif evidence.samples[source].rows < MIN_ROWS_TO_VOTE:
            verdict = TOO_SMALL
        else:
            verdict = Verdict(True, f"agrees with the majority of {len(core)} sources", notes)
        verdicts[names[source]] = verdict
    return Ruling(_counted_once(verdicts, names, originals), _distances(evidence, core))


def _no_majority(camps: Sequence[Indices], court: _Court, evidence: Evidence) -> Ruling:
    names = evidence.names
    described = [listing((names[source] for source in camp), limit=6) for camp in camps]
    verdicts = dict.fromkeys(names, Verdict(False, "no majority, and it is in none of the camps"))
    for place, camp in enumerate(camps):
        rival = int(place == 0 and len(camps) > 1)
        for source in camp:
            reason = f"no majority: it is in the camp of {described[place]}"
            if court.severity(camps[rival])[source] > 1:
                why = reason_for(source, court.assessments(camps[rival]), court.groups, evidence)
                reason += f"; against the camp of {described[rival]}, {why}"
            verdicts[names[source]] = Verdict(False, reason)
    note = (
        f"The sources fall into camps with no majority: {' against '.join(described)}. If you know "
        "which are right, name them under `trust`, or use the weights filter with a reference."
    )
    return Ruling(verdicts, notes=(note,), has_majority=False)


def _counted_once(
    verdicts: dict[str, Verdict], names: Sequence[str], originals: Indices
) -> dict[str, Verdict]:
    """A copy has no vote, and its rows are not used where its original's are."""
    verdicts = dict(verdicts)
    for name, original in zip(names, (names[each] for each in originals), strict=True):
        if name == original:
            continue
        own, same = verdicts[name], f"the same data as {original!r}"
        if own.trusted and verdicts[original].trusted:
            verdicts[name] = Verdict(
                True, f"{same}, so its rows count once", (*own.notes, same), 0.0
            )
        elif own.trusted:
            verdicts[name] = replace(own, notes=(*own.notes, f"much {same}"))
        else:
            verdicts[name] = replace(own, reason=f"{own.reason}; it is {same}")
    return verdicts


def _distances(evidence: Evidence, core: Indices) -> dict[str, pd.DataFrame]:
    """For the reader: no verdict rests on them."""
    names = evidence.names
    if len(names) <= _MAX_SQUARE_TABLE:
        return {"discrepancy": pd.DataFrame(discrepancies(evidence.samples, steps=2), names, names)}
    rows = np.flatnonzero(np.isin(evidence.source_of_row, core))
    consensus = evidence.sample(rows[:: 10 * len(rows) // MAX_ROWS + 1])
    return {
        "discrepancy": pd.DataFrame(
            {"consensus": discrepancies_to(consensus, evidence.samples)}, names
        )
    }
