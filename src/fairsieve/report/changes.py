"""What changed since the last run, in the words of the record."""

from pathlib import PurePath

from fairsieve.promotion.history import SourceChange, is_comparable, source_changes, worse_groups
from fairsieve.report.wording import percent, risk_name
from fairsieve.results import Change, Result


def unchanged_since(previous: Result) -> Result:
    """The record of a skipped run, which repeats the last one's, since that still holds."""
    note = (
        f"The files and settings are those of MLflow run {previous.mlflow_run_id}, so nothing was "
        f"done again. That run's status is {previous.status}, and it wrote {previous.out}."
    )
    about = {"status": "unchanged", "repeated_status": previous.status}
    return previous.model_copy(update=about | {"changes": [], "notes": [note, *previous.notes]})


def compared_with(previous: Result, result: Result) -> Result:
    """The result with its changes since the previous one, if the two can be compared."""
    if not is_comparable(previous, result):
        return result
    changes = list(map(_of_source, source_changes(previous, result)))
    for before, now in worse_groups(previous, result):
        detail = (
            f"its {risk_name(result)} rose to {percent(now.risk)}, from {percent(before.risk)} in "
            f"the run {PurePath(previous.out or 'before').name}"
        )
        changes.append(Change(kind="worse group", name=now.group, detail=detail))
    return result.model_copy(update={"previous_run_id": previous.mlflow_run_id, "changes": changes})


def _of_source(change: SourceChange) -> Change:
    name, was, source = change
    if source is None:
        return Change(kind="missing source", name=name, detail=f"was {was}")
    now = source.verdict if source.verdict == "trusted" else f"{source.verdict}: {source.reason}"
    if was is None:
        return Change(kind="new source", name=name, detail=now)
    return Change(kind="changed verdict", name=name, detail=f"was {was}, now {now}")
