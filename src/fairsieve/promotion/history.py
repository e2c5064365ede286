"""What changed since the last run."""

import hashlib
import json
from collections.abc import Iterator

from scipy import special

from fairsieve.io.spelling import name_key
from fairsieve.promotion.settings import PromotionSettings
from fairsieve.report.wording import percent
from fairsieve.results import Change, GroupRecord, Result, versions
from fairsieve.screening.admission.agree import Agreed
from fairsieve.stats.intervals import CONFIDENCE

_WITHOUT_EFFECT = {"out", "schedule", "runner", "dask_address", "storage", "storage_limit_gb"}


def inputs_sha256(agreed: Agreed, config: PromotionSettings) -> str:
    given = filter(None, (agreed.agreement.test, agreed.agreement.reference))
    files = [(each.source.name, each.source.sha256) for each in agreed.sources]
    files += [(each.path, each.sha256) for each in given]
    settings = config.model_dump(mode="json", exclude=_WITHOUT_EFFECT)
    inputs = [files, settings, versions()]
    return hashlib.sha256(json.dumps(inputs, sort_keys=True).encode()).hexdigest()


def unchanged_since(previous: Result) -> Result:
    """The record of a skipped run. What the last run found still holds, so it is repeated."""
    note = (
        f"The files and settings are those of MLflow run {previous.mlflow_run_id}, so nothing was "
        f"done again. That run's status is {previous.status}, and it wrote {previous.out}."
    )
    about = {"status": "unchanged", "repeated_status": previous.status}
    return previous.model_copy(update=about | {"changes": [], "notes": [note, *previous.notes]})


def compared_with(previous: Result, result: Result) -> Result:
    """A run with another target is another problem, whose verdicts and risks do not compare."""
    if name_key(previous.settings.get("target")) != name_key(result.settings.get("target")):
        return result
    changes = [*_source_changes(previous, result), *_worse_groups(previous, result)]
    return result.model_copy(update={"previous_run_id": previous.mlflow_run_id, "changes": changes})


def _source_changes(previous: Result, result: Result) -> Iterator[Change]:
    before = {source.name: source.verdict for source in previous.sources}
    for source in result.sources:
        now = (
            source.verdict if source.verdict == "trusted" else f"{source.verdict}: {source.reason}"
        )
        if (was := before.pop(source.name, None)) is None:
            yield Change(kind="new source", name=source.name, detail=now)
        elif was != source.verdict:
            yield Change(kind="changed verdict", name=source.name, detail=f"was {was}, now {now}")
    for name, was in before.items():
        yield Change(kind="missing source", name=name, detail=f"was {was}")


def _worse_groups(previous: Result, result: Result) -> Iterator[Change]:
    """Those whose risk rose by more than noise explains, over all groups at once."""
    before = {group.group: group for group in previous.groups_of(previous.selected)}
    pairs = [(before[g.group], g) for g in result.groups_of(result.selected) if g.group in before]
    for old, new in pairs:
        if new.risk - old.risk > _noise(old, new) * -special.ndtri((1 - CONFIDENCE) / len(pairs)):
            detail = f"from {percent(old.risk)} to {percent(new.risk)}"
            yield Change(kind="worse group", name=new.group, detail=detail)


def _noise(old: GroupRecord, new: GroupRecord) -> float:
    """A rate's standard error, which bounds that of any other loss between 0 and 1."""
    then, now = (group.effective_rows or group.rows for group in (old, new))
    pooled = (old.risk * then + new.risk * now) / (then + now)
    return float((pooled * (1 - pooled) * (1 / then + 1 / now)) ** 0.5)
