"""What becomes of earlier checks' alerts. One stands until a check shows that its fault is gone."""

from collections.abc import Collection

from fairsieve.io.spelling import name_key
from fairsieve.results import FindingRecord, Result

_ON_OUTCOMES = ("loss", "ranking", "calibration")
_ON_THE_MODEL = (*_ON_OUTCOMES, "fairness", "score", "selection")
_ON_FILES = ("missing column", "unreadable")
_ENOUGH_ROWS = 200
"""A check with fewer of a source's rows ends an alert only if that was raised on as few."""


def with_states(result: Result, previous: Result | None, known: Collection[str]) -> Result:
    """The record with each of its alerts as new or standing, and each earlier alert that it did not
    raise again as standing or over. `known` are the sources that the model was trained on."""
    earlier = previous.open_alerts if previous else []
    is_same_model = bool(previous) and _model(previous) == _model(result)
    alerts = []
    for alert in result.alerts:
        old = next((each for each in earlier if _is_same(each, alert, known)), None)
        update: dict[str, object] = {"state": "new"}
        if old:
            update = {"state": "standing", "since": alert.since or old.since}
        alerts.append(alert.model_copy(update=update))
    others = []
    for old in earlier:
        waiting = (
            _unchecked(old, result, known) if is_same_model or old.kind not in _ON_THE_MODEL else []
        )
        if again := [each for each in alerts if _is_same(old, each, known)]:
            waiting = [n for n in waiting if n in known and all(n not in a.sources for a in again)]
        if waiting or not again:
            update = {"state": "standing", "sources": waiting} if waiting else {"state": "over"}
            others.append(old.model_copy(update=update))
    return result.model_copy(update={"alerts": alerts, "earlier_alerts": others})


def _model(result: Result | None) -> object:
    return result and result.settings.get("model_sha256")


def _is_same(old: FindingRecord, new: FindingRecord, known: Collection[str]) -> bool:
    """Whether two alerts are of one cause. A fault's kind is a guess, and may change. A source that
    the model does not know may be a batch, whose name changes every day."""

    def subject(alert: FindingRecord) -> tuple[str | None, str | None]:
        return alert.column, alert.figure

    theirs, ours = ({n if n in known else "" for n in each.sources} for each in (old, new))
    has_ended = old.until is not None and new.since is not None and _is_later(new.since, old.until)
    return subject(old) == subject(new) and bool(theirs & ours) and not has_ended


def _unchecked(old: FindingRecord, result: Result, known: Collection[str]) -> list[str]:
    """The alert's sources that this check does not clear."""
    ignored = map(name_key, result.ignored)
    if old.until is not None or name_key(old.column or old.kind) in ignored:
        return []
    latest = result.estimates.last if result.estimates else None
    is_older = latest is not None and old.last is not None and _is_later(old.last, latest)
    if is_older or not _is_measured(old, result):
        return old.sources
    least = (
        1 if old.kind in _ON_FILES else min(_ENOUGH_ROWS, old.rows / len(old.sources or [0]) / 2)
    )
    cleared = {each.name for each in result.sources if (each.rows_used or 0) >= max(least, 1)}
    is_later = latest is not None and old.last is not None and _is_later(latest, old.last)
    if is_later and cleared - {*known}:
        cleared |= {*old.sources} - {*known}
    return [name for name in old.sources if name not in cleared]


def _is_measured(alert: FindingRecord, result: Result) -> bool:
    """Whether a check had the outcomes and the columns that it takes to raise this alert."""
    if alert.group and alert.group not in {each.group for each in result.groups}:
        return False
    if alert.kind == "fairness":
        return bool(result.learners) and alert.figure in result.gaps_by_column.get(
            str(alert.column), {}
        )
    return result.has_outcomes or alert.kind not in _ON_OUTCOMES


def _is_later(one: str, other: str) -> bool:
    """Times are days, whose texts sort, or numbers."""
    try:
        return float(one) > float(other)
    except ValueError:
        return one > other
