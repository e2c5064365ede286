"""What changed since the last run."""

import hashlib
import json
from collections.abc import Iterator

import numpy as np

from fairsieve.evaluation.comparison import Measurement, compare
from fairsieve.io.spelling import name_key
from fairsieve.promotion.settings import PromotionSettings
from fairsieve.results import GroupRecord, Result, SourceRecord, Standing, versions
from fairsieve.screening.admission.agree import Agreed

_WITHOUT_EFFECT = {"out", "schedule", "runner", "dask_address", "storage", "storage_limit_gb"}


def inputs_sha256(agreed: Agreed, config: PromotionSettings) -> str:
    """The hash of all that decides a result: the files, the settings and the versions."""
    given = filter(None, (agreed.agreement.test, agreed.agreement.reference))
    files = [(each.source.name, each.source.sha256) for each in agreed.sources]
    files += [(each.path, each.sha256) for each in given]
    settings = config.model_dump(mode="json", exclude=_WITHOUT_EFFECT)
    inputs = [files, settings, versions()]
    return hashlib.sha256(json.dumps(inputs, sort_keys=True).encode()).hexdigest()


def is_comparable(previous: Result, result: Result) -> bool:
    """Whether two runs have the same target, without which verdicts and risks do not compare."""
    return name_key(previous.settings.get("target")) == name_key(result.settings.get("target"))


SourceChange = tuple[str, Standing | None, SourceRecord | None]
"""A source's name, its last verdict and its record now, each None where the source is absent."""


def source_changes(previous: Result, result: Result) -> Iterator[SourceChange]:
    """The sources that are new or have another verdict, and then those that are missing."""
    before = {source.name: source.verdict for source in previous.sources}
    for source in result.sources:
        if (was := before.pop(source.name, None)) != source.verdict:
            yield source.name, was, source
    for name, was in before.items():
        yield name, was, None


def worse_groups(previous: Result, result: Result) -> Iterator[tuple[GroupRecord, GroupRecord]]:
    """The groups whose risk rose by more than noise explains, each as it was and as it is."""
    before = {group.group: group for group in previous.groups_of(previous.selected)}
    pairs = [(before[g.group], g) for g in result.groups_of(result.selected) if g.group in before]
    for pair in pairs:
        risks = np.array([group.risk for group in pair])
        sizes = np.array([group.effective_rows or group.rows for group in pair])
        # The standard errors of a rate, which bound those of any other loss between 0 and 1.
        pooled = np.average(risks, weights=sizes)
        old, new = map(Measurement.of, risks, np.sqrt(pooled * (1 - pooled) / sizes))
        if compare(new, old).is_higher(tests=len(pairs)):
            yield pair
