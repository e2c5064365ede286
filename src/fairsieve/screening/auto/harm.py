"""Whether a column's fault does harm: a different population is predicted best as it is."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from fairsieve.arrays import Floats, Indices, Mask
from fairsieve.checks.findings import Action, Finding
from fairsieve.checks.hazards import explained
from fairsieve.io.spelling import as_text
from fairsieve.screening.auto.binned import BinnedRows
from fairsieve.screening.auto.consensus import BaggedTrees, Consensus
from fairsieve.screening.auto.constants import CLEAR, GIVEN_AWAY, HARM


@dataclass(frozen=True)
class Fault:
    """A finding in a column, with its source and its rows."""

    source: int
    finding: Finding
    rows: Indices


def judged(
    fault: Fault, rows: BinnedRows, consensuses: Sequence[Consensus], protected: Sequence[str]
) -> Fault:
    """The fault with its action. Its cells are blanked if they harm, and else it is a note."""
    finding = fault.finding
    if finding.kind == "missing":  # Its cells are blank already.
        return replace(fault, finding=replace(finding, action="note"))
    # Such a fault puts people into the wrong group, whether or not the labels depend on it.
    misplaces = any(name in _columns(finding) for name in protected) and (
        finding.kind == "swapped" or finding.test == "exchanged codes"
    )
    if misplaces or _harms(fault, rows, consensuses):
        return replace(fault, finding=replace(finding, action="blank"))
    if finding.kind == "units":
        finding = replace(finding, kind="shifted", test="multiple")
    return replace(fault, finding=replace(finding, action="note"))


def forged_labels(fault: Fault, rows: BinnedRows, core: Mask, target: str) -> Finding | None:
    """A finding on the labels, if a column that is to be blanked gives them away, unlike in the
    core. Either may have been made from the other, and blanking would only hide that."""
    if fault.finding.action != "blank":
        return None
    column, indicators = str(fault.finding.column), rows.sources.indicators
    labels = indicators.astype(int) @ np.arange(1, indicators.shape[1] + 1)
    bins = rows.codes[:, rows.places([column])[0]].astype(int)
    others = np.flatnonzero(core[rows.source_of_row] & (rows.source_of_row != fault.source))
    own, usual = (
        explained(labels[each], bins[each], rows.in_first_half[each]) if len(each) else 0.0
        for each in (fault.rows, others)
    )
    if 1 - own >= (1 - GIVEN_AWAY) * (1 - usual):
        return None
    rule, facts = fault.finding.rule, {"feature": column}
    action: Action = "set_aside" if rule else "reject"
    return Finding("labels", target, facts, rule=rule, test="given away", action=action)


def unknown_cells(faults: Sequence[Fault], rows: BinnedRows) -> Mask:
    """The cells that are blanked, or missing where other sources have them: (rows, columns)."""
    unknown = np.zeros(rows.frame.shape, bool)
    for fault in faults:
        column = str(fault.finding.column)
        if fault.finding.action == "blank":
            cells = fault.rows
        elif fault.finding.kind == "missing":
            cells = fault.rows[rows.frame[column].isna().to_numpy()[fault.rows]]
        else:
            continue
        unknown[cells[:, None], list(rows.places([column]))] = True
    return unknown


def _columns(finding: Finding) -> list[str]:
    return [str(finding.column), *filter(None, [finding.facts.get("partner")])]


def _harms(fault: Fault, rows: BinnedRows, consensuses: Sequence[Consensus]) -> bool:
    """Whether the other sources' trees predict the source's labels clearly better once the fault is
    undone. The gain in log likelihood, as a mean over the indicators, must pass the bars of `HARM`.
    """
    own = rows.rows_of[fault.source]
    inside = np.isin(own, fault.rows)
    gains, loss = np.zeros(len(own)), 0.0
    for consensus in consensuses:
        delivered = consensus.trees.odds(rows.codes[own], fault.source)
        undone = delivered.copy()
        undone[inside] = _undone_odds(fault, rows, consensus.trees)
        before, after = (consensus.losses(rows, own, each) for each in (delivered, undone))
        gains += (before - after) / len(consensuses)
        loss += before[inside].sum() / len(consensuses)
    errors, share = HARM
    error = np.sqrt(np.sum((gains - gains.mean()) ** 2))
    return bool(gains.sum() > max(CLEAR, errors * error, share * loss))


def _undone_odds(fault: Fault, rows: BinnedRows, trees: BaggedTrees) -> Floats:
    """Other units are rescaled, and two columns or codes change places again. A column with any
    other fault is left out."""
    finding, values = fault.finding, rows.frame.iloc[fault.rows]
    columns = _columns(finding)
    repaired: dict[str, pd.Series] = {}
    if finding.kind == "units":
        repaired = {columns[0]: values[columns[0]] / finding.facts["factor"]}
    elif finding.kind == "swapped":
        repaired = {one: values[other] for one, other in (columns, columns[::-1])}
    elif finding.test == "exchanged codes":
        column, codes = values[columns[0]], [finding.facts["one"], finding.facts["other"]]
        value_of = {as_text(each): each for each in rows.frame[columns[0]].dropna().unique()}
        one, other = (value_of[code] for code in codes)
        repaired = {columns[0]: column.mask(column == one, other).mask(column == other, one)}
    else:
        trees = trees.without(rows.places(columns))
    return trees.odds(rows.recoded(fault.rows, repaired), fault.source)
