"""From the members' terms to those of their blend.

A row's members count by their shares, and calibration scales their margins by its slope. Its groups
also add a term: what the blend makes of members that all stand at their base. That goes
to the columns which define those groups. So does half of what the groups change in the other
columns' terms, since that takes both. The terms add up exactly where one member has the row.
"""

from dataclasses import replace

import numpy as np

from fairsieve.arrays import Floats, Indices, Mask
from fairsieve.groups.cells import Cells
from fairsieve.learners.correction import Correction
from fairsieve.learners.ensemble import Ensemble
from fairsieve.learners.pool import MemberScores
from fairsieve.learners.views import EncodedFrame
from fairsieve.model.reasons.members import MemberExplainer
from fairsieve.model.reasons.terms import Terms


def blend_terms(ensemble: Ensemble, predictions: MemberScores, explainer: MemberExplainer) -> Terms:
    pool, cells, table = ensemble.pool, predictions.cells, predictions.table
    shares = ensemble.combiner.shares(cells.membership, pool) * _slopes(ensemble, cells)[:, None]
    by_column = np.zeros((len(table), len(explainer.columns), explainer.link.width))
    ungrouped = Cells(np.zeros(1, int), np.arange(len(pool.groups))[None] == 0)
    plain_shares = ensemble.combiner.shares(ungrouped.membership, pool)[0] * _slopes(
        ensemble, ungrouped
    )
    plain = np.zeros_like(by_column)  # The terms that the rows would have in no group.
    members, bases, of_global = pool.needed_by(ensemble.combiner.members), {}, None
    for member in sorted(members):
        predictor, own = pool.members[member].predictor, predictions.rows_of(member)
        # Any row shows a member's base, which is needed even if none of these is in its group.
        rows: Indices = own if len(own) else np.zeros(1, int)
        if of_global and isinstance(predictor.model, Correction):
            start = replace(of_global, by_column=of_global.by_column[rows])
            terms = explainer.corrected(predictor.model, start, table, rows)
        else:
            terms = explainer.terms(predictor, table, rows)
        of_global, bases[member] = of_global or terms, explainer.link.scores(terms.base[None])
        by_column[own] += (
            shares[cells.of_row[own], member, None, None] * terms.by_column[: len(own)]
        )
        if not pool.members[member].group:
            plain += plain_shares[member] * terms.by_column
    routes = _routes(ensemble, cells, shares, explainer.group_columns)[cells.of_row]
    half = routes.sum(axis=1)[:, None, None] * (by_column - plain) / 2
    by_column += routes[:, :, None] * half.sum(axis=1, keepdims=True) - half
    starts = _group_terms(ensemble, cells.membership, bases, table, explainer)
    terms = Terms(starts.base, by_column + starts.by_column[cells.of_row])
    return terms.summing_to(explainer.link.margins(ensemble.blend(predictions)))


def _slopes(ensemble: Ensemble, cells: Cells) -> Floats:
    slopes = np.full(len(cells), ensemble.calibration.slope if ensemble.calibration else 1.0)
    for patch in ensemble.patches:
        slopes[cells.membership[:, patch.group]] *= patch.calibration.slope
    return slopes


def _routes(ensemble: Ensemble, cells: Cells, shares: Floats, needs: Mask) -> Floats:
    """Each column's share in sending each cell to a group's model or calibration: (cells, d)."""
    alike = needs / np.maximum(needs.sum(axis=1, keepdims=True), 1)
    patched = [each.group for each in ensemble.patches]
    routes = shares @ alike[[each.group for each in ensemble.pool.members]]
    routes += cells.membership[:, patched] @ alike[patched]
    return np.asarray(routes / np.maximum(routes.sum(axis=1, keepdims=True), 1e-12))


def _group_terms(
    ensemble: Ensemble,
    membership: Mask,
    bases: dict[int, Floats],
    table: EncodedFrame,
    explainer: MemberExplainer,
) -> Terms:
    """The terms that each cell gets for lying in its groups. The columns are revealed one by one,
    forwards and then backwards, and a group counts once all of its columns are known."""
    pool, link, count = ensemble.pool, explainer.link, len(membership)
    needs = explainer.group_columns
    stand_in = EncodedFrame(table.frame.iloc[:count], pool.encoder)

    def margins(known: list[int]) -> Floats:
        cells = Cells(np.arange(count), membership & ~np.delete(needs, known, 1).any(axis=1))
        rows = {member: cells.rows_in(pool.members[member].group) for member in bases}
        scores = {member: base.repeat(len(rows[member]), 0) for member, base in bases.items()}
        return link.margins(ensemble.blend(MemberScores(pool, stand_in, cells, scores)))

    columns = np.flatnonzero(needs.any(axis=0)).tolist()
    by_column = np.zeros((count, len(explainer.columns), link.width))
    for order in (columns, columns[::-1]):
        steps = np.stack([margins(order[:known]) for known in range(len(order) + 1)], axis=1)
        by_column[:, order] += np.diff(steps, axis=1) / 2
    return Terms(steps[0, 0], by_column)
