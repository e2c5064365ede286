"""Whether a column's fault does harm: a different population is predicted best as it is."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from fairsieve.arrays import Floats, Indices
from fairsieve.checks.findings import Finding
from fairsieve.io.spelling import as_text
from fairsieve.screening.auto.binned import BinnedRows
from fairsieve.screening.auto.consensus import BaggedTrees, Consensus
from fairsieve.screening.auto.constants import CLEAR, HARM


@dataclass(frozen=True)
class Fault:
    """A finding in a column, with its source and its rows."""

    source: int
    finding: Finding
    rows: Indices


def judged(
    fault: Fault, rows: BinnedRows, consensuses: Sequence[Consensus], protected: str | None
) -> Fault:
    """The fault with its action. Its cells are blanked if they harm, and else it is a note."""
    finding = fault.finding
    if finding.kind == "missing":  # Its cells are blank already.
        return replace(fault, finding=replace(finding, action="note"))
    # Such a fault puts people into the wrong group, whether or not the labels depend on it.
    misplaces = protected in _columns(finding) and (
        finding.kind == "swapped" or finding.test == "exchanged codes"
    )
    if misplaces or _harms(fault, rows, consensuses):
        return replace(fault, finding=replace(finding, action="blank"))
    if finding.kind == "units":
        finding = replace(finding, kind="shifted", test="multiple")
    return replace(fault, finding=replace(finding, action="note"))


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
