"""What changed since the last run."""

import hashlib
import json
from collections.abc import Iterator
from typing import Any, get_args

import numpy as np

from fairsieve.evaluation.comparison import Measurement, compare
from fairsieve.io.spelling import name_key
from fairsieve.learners.decision.policy import PolicyKind
from fairsieve.promotion.settings import PromotionSettings
from fairsieve.results import GroupRecord, Result, SourceRecord, Standing, versions
from fairsieve.screening.admission.agree import Agreed

_WITHOUT_EFFECT = {"out", "schedule", "runner", "dask_address", "storage", "storage_limit_gb"}

_ABOUT_DECISIONS = ("target", *get_args(PolicyKind), "fairness", "gap_penalty", "blind")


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
    """The groups whose risk rose by more than noise explains, each as it was and as it is. Under
    another decision rule, risks do not compare."""
    if rule_changes(previous, result).keys() & {*get_args(PolicyKind), "fairness", "tolerance"}:
        return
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


def rule_changes(previous: Result, result: Result) -> dict[str, tuple[Any, Any]]:
    """Each setting that gives decisions another meaning, as it was and as it is."""
    now, before = _what_is_decided(result), _what_is_decided(previous)
    before["positive"] = before["positive"] or now["positive"]  # The first release recorded none.
    return {key: (before[key], each) for key, each in now.items() if _differs(each, before[key])}


def _what_is_decided(record: Result) -> dict[str, Any]:
    """The settings that say what a model's decisions mean."""
    settings = record.settings
    found = {key: settings.get(key) or None for key in _ABOUT_DECISIONS}
    tolerance = settings.get("tolerance") if found["fairness"] else None
    protected = record.protected_columns
    equalised = protected[0] if found["fairness"] and protected else None
    found |= {"protected": ", ".join(sorted(protected)) or None, "equalise": equalised}
    return found | {"tolerance": tolerance, "positive": record.positive}


def _differs(now: Any, before: Any) -> bool:
    """Whether a setting has changed in more than its spelling."""
    return name_key(now).replace(" ", "") != name_key(before).replace(" ", "")
