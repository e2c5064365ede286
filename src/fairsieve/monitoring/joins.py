"""Alerts on columns that no longer belong with the rest of their rows."""

from collections.abc import Collection, Iterator

import numpy as np
from scipy.special import ndtri

from fairsieve.arrays import Floats
from fairsieve.checks.findings import Finding
from fairsieve.checks.relations import FEWEST_ROWS, LEAST_STRENGTH, Variables
from fairsieve.model.summary import Summary
from fairsieve.monitoring.scan import Scan
from fairsieve.monitoring.windows import Windows

_MOST_KEPT = 0.4
"""The share of its usual relations that a column may keep, and still count as cut off."""
_WEAKEST_USUAL, _FEWEST_PEOPLE, _MOST_ALERTS = 0.5, 50, 5
_FOR_ONE_SOURCE = 0.85


def relation_alerts(
    summary: Summary, scan: Scan, chance: float, faulty: Collection[str]
) -> Iterator[Finding]:
    """The column whose loss of relations explains most is named and left out, and so on. The
    `faulty` columns are left out from the start."""
    if not (relations := summary.relations) or not relations.correlations.any():
        return
    rows, r, without = scan.sample(), relations.correlations, {*faulty}
    variables = Variables.of(summary.columns, rows.frame, scan.source_codes)
    windows = Windows.of(scan.periods, scan.source_codes, rows.sampling, with_whole=True)
    if not len(windows):
        return
    usual, links = _usual(summary, scan)[scan.source_codes], variables.between_columns(r)
    # What is usual was measured too, on a source's training rows or, last, on everyone's.
    stored = dict(zip(summary.sources, summary.columns.rows[len(summary.groups) :], strict=True))
    past = np.array([stored.get(name, 0) for name in scan.sources] + [0])
    past = np.where(past >= FEWEST_ROWS, past, summary.columns.rows[0])
    needed = -ndtri(chance / len(windows) / len(variables.names))
    for _ in range(_MOST_ALERTS):
        kept = variables.kept(r, without) / usual
        is_known = ~np.isnan(kept)
        lost = np.where(is_known, 1 - kept, 0)
        covered = windows.means(is_known.astype(np.float32)).clip(1e-9)
        means, sizes = windows.means(lost) / covered, covered * windows.sizes[:, None]
        # A cell's own variance may be low by chance, so that of all rows is a floor.
        variances = windows.means(lost**2) / covered - means**2
        variances = np.maximum(variances, variances[0]).clip(1e-9)
        errors = np.sqrt(variances * (1 / sizes + 1 / past[windows.sources, None]))
        is_cut = (means > 1 - _MOST_KEPT) & (means > needed * errors)
        evidence = is_cut * (sizes >= _FEWEST_PEOPLE) * sizes * (means - 0.5) / variances
        evidence[windows.sources >= 0] *= _FOR_ONE_SOURCE
        cell, column = map(int, np.unravel_index(evidence.argmax(), evidence.shape))
        if not evidence[cell, column]:
            return

        source = int(windows.sources[cell])
        among = is_known[:, column] & ((scan.source_codes == source) | (source < 0))
        stretch = scan.periods.stretch(lost[:, column], among, windows.rows_in(cell), rows.sampling)
        open_links = links * [name not in without for name in variables.names]
        partner = int(open_links[column].argmax())
        others = open_links[[column, partner]].sum(axis=1) - links[column, partner]
        is_either = bool(others.max() < LEAST_STRENGTH / 3)
        for own, other in [(column, partner), (partner, column)][: 1 + is_either]:
            facts = {
                "kept": float(kept[stretch.rows, column].mean()),
                "is_either": is_either,
                "goes_with": variables.names[other],
                "evidence": evidence[cell, column],
            }
            finding = Finding("shuffled", variables.names[own], facts, test="relations")
            yield scan.placed(finding, stretch, scan.sources[source] if source >= 0 else None)
            without.add(variables.names[own])


def _usual(summary: Summary, scan: Scan) -> Floats:
    """What each new source keeps of each column's relations if nothing is wrong: (sources,
    columns). One without a past may keep as little as a known one, or as all of them pooled."""
    assert summary.relations
    stored, pooled = summary.relations.usual[:-1], summary.relations.usual[-1]
    least = np.fmin.reduce(stored, axis=0, initial=1).clip(_WEAKEST_USUAL)
    known = dict(zip(summary.sources, stored, strict=True))
    usual = np.array([known.get(name, np.fmin(least, pooled)) for name in scan.sources])
    usual = np.where(np.isnan(usual), least, usual.clip(max=1))
    return np.where(usual < _WEAKEST_USUAL, np.nan, usual).astype(np.float32)
