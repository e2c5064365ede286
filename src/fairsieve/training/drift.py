"""The rolling backtest, which chooses how far recent rows count for more."""

from dataclasses import dataclass, replace
from typing import get_args

import numpy as np

from fairsieve.arrays import Floats
from fairsieve.evaluation.comparison import RowLosses, compare
from fairsieve.evaluation.losses import loss_for
from fairsieve.evaluation.predictions import Predictions
from fairsieve.groups.cells import Cells
from fairsieve.groups.means import GroupMeans
from fairsieve.groups.samples import stratified_sample
from fairsieve.io.numbers import day_as_text
from fairsieve.io.spelling import as_text
from fairsieve.learners.glm import Glm, Link
from fairsieve.learners.levels import Levels
from fairsieve.learners.predictors import takes_weights
from fairsieve.learners.quick import QuickModel
from fairsieve.learners.recency import Recency, RecencyKind, period_starts
from fairsieve.learners.views import plainly_encoded
from fairsieve.results import BacktestPeriod, BacktestRecord, UnripeRecord
from fairsieve.screening.admission.agree import Agreement
from fairsieve.screening.trusted import TrustedRows
from fairsieve.table.examples import Examples
from fairsieve.table.target import Target
from fairsieve.threads import parallel_map
from fairsieve.training.ripeness import find_fall
from fairsieve.training.settings import TrainingSettings

_ORIGINS = np.array([0.6, 0.7, 0.8, 0.9])
"""The shares of the history after which a period of the backtest begins."""
_MOST_ROWS, _MIN_ROWS = 60_000, 100
LEAST_GAIN = 0.005
"""The share of the loss that a less simple way must save."""
_KINDS: tuple[RecencyKind, ...] = get_args(RecencyKind)


@dataclass(frozen=True)
class History:
    """What the rows' times show, and how a fit is to allow for it."""

    kind: RecencyKind = "alike"
    unripe_from: float | None = None
    backtest: BacktestRecord | None = None
    unripe: UnripeRecord | None = None

    def recency(self, rows: Examples, levels: Levels | None, target: Target) -> Recency | None:
        """What moves these rows, whose sources have these levels, to the level of their latest."""
        if self.kind == "alike":
            return None
        rows, link = levels.removed(rows) if levels else rows, Link(len(target.classes))
        fitted = Recency.fit(rows, plainly_encoded(rows), link, self.unripe_from)
        return fitted.of_kind(self.kind, rows)


def study_history(trusted: TrustedRows, agreement: Agreement, config: TrainingSettings) -> History:
    """Look for unripe outcomes, and run the backtest on the rows before any."""
    roles, history = agreement.roles, History()
    if not roles.time_column or trusted.reference is not None or not trusted.table.sources:
        return history
    drawn = stratified_sample(trusted.table, config.sample_rows, roles).in_order()
    rows = Examples.to_learn_from(drawn, roles).supported().condensed().in_blocks()
    rows = trusted.levels.removed(rows) if trusted.levels else rows
    target = roles.target.fitted(rows.outcomes, rows.weights)
    write = day_as_text if agreement.schema[roles.time_column].kind == "date" else as_text
    if config.outcome_delay is None and (fall := find_fall(rows, target)):
        is_late = np.asarray(rows.times) >= fall.since
        unripe = UnripeRecord(
            since=write(fall.since),
            span=float(np.asarray(rows.times).max() - fall.since),
            label=as_text(target.classes[fall.label]),
            rate=fall.rate,
            rate_before=fall.rate_before,
        )
        history, rows = History(unripe_from=fall.since, unripe=unripe), rows[~is_late]
    # Test rows from all of the history would be misjudged by a fit that has moved to its end.
    is_by_time = config.split_kind == "time" or bool(config.test)
    if not is_by_time or (target.classes and not takes_weights(config.pool_base(target))):
        return history
    # The rows are in the order of their people's keys, so the first are a random sample.
    rows = rows[np.arange(min(len(rows), _MOST_ROWS))]
    starts, losses = _backtest(rows, target, config.seed)
    if not len(starts):
        return history
    periods = losses["alike"].means
    kind, by_period = _simplest(losses), {k: periods.mean(own.values) for k, own in losses.items()}
    records = [
        BacktestPeriod(
            start=write(start),
            rows=int(periods.rows[place]),
            losses={name: float(own[place]) for name, own in by_period.items()},
        )
        for place, start in enumerate(starts.tolist(), start=1)
    ]
    return replace(history, kind=kind, backtest=BacktestRecord(chosen=kind, periods=records))


def _backtest(rows: Examples, target: Target, seed: int) -> tuple[Floats, dict[str, RowLosses]]:
    """Each period's start, and each way's losses on the periods' rows, from quick models of the
    rows before each period. The scopes are all periods together, and then each."""
    times, link = np.asarray(rows.times), Link(len(target.classes))
    starts = period_starts(times, _ORIGINS)
    starts = (
        starts[[np.sum(times < each) >= _MIN_ROWS for each in starts]] if len(starts) else starts
    )
    if not len(starts):
        return starts, {}
    table, period = plainly_encoded(rows), np.searchsorted(starts, times, "right") - 1
    quick, loss = QuickModel(table.encoder, link, seed), loss_for(target, "log")

    def losses_in(place: int) -> list[Floats]:
        known, new = rows[earlier := period < place], period == place
        recency = Recency.fit(known, table[np.flatnonzero(earlier)], link)
        ways = (recency.of_kind(kind, known) for kind in _KINDS)
        fits = (way.applied(known) if way else known for way in ways)
        scores = (quick.scores(each, table.codes[earlier], table.codes[new]) for each in fits)
        return [loss(rows.outcomes[new], each) for each in scores]

    by_period = parallel_map(losses_in, range(len(starts)))
    tested = np.concatenate([np.flatnonzero(period == place) for place in range(len(starts))])
    membership = np.column_stack([np.ones(len(starts), bool), np.eye(len(starts), dtype=bool)])
    means = GroupMeans(Cells(period[tested], membership), rows.sampling[tested])
    by_kind = zip(_KINDS, zip(*by_period, strict=True), strict=True)
    return starts, {kind: RowLosses(np.concatenate(own), means) for kind, own in by_kind}


def _simplest(losses: dict[str, RowLosses]) -> RecencyKind:
    """The simplest way that no other beats: surely and by a margin over all periods, and in at
    least half of them."""

    def is_beaten(kind: str, other: str) -> bool:
        compared = compare(losses[kind], losses[other])
        is_large = compared.excess[0] > LEAST_GAIN * compared.new[0]
        is_usual = np.mean(compared.excess[1:] > 0) >= 0.5
        return bool(compared.is_higher()[0] and is_large and is_usual)

    return next(
        k for k in _KINDS if not any(is_beaten(k, other) for other in _KINDS[_KINDS.index(k) + 1 :])
    )


def as_it_would_have_stood(test: Predictions, before: Predictions) -> Predictions:
    """The test rows' predictions, at the level of the latest quarter of the rows `before` them. A
    recipe that takes its level from recent rows would have had that level when they began."""
    assert test.scores is not None
    link, times = Link(len(test.target.classes)), np.asarray(before.rows.times)
    latest = before[times >= np.quantile(times, 0.75, method="lower")]
    rows, offsets = latest.rows, link.margins(np.asarray(latest.scores))
    no_columns, weights = np.empty((len(rows), 0)), rows.sampling.scaled(len(rows)).weights
    level = Glm(link, no_columns, link.targets(rows.outcomes), weights, offsets, 1.0).fit(1.0)
    scores = link.scores(link.margins(test.scores) + level.intercepts)
    return replace(test, scores=scores, decisions=test.decisions if link.classes else scores[:, 0])
