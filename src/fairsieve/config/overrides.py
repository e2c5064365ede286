"""How flags, and the settings of a deployment's run, change those of a configuration's file."""

from collections.abc import Mapping
from typing import Any

from pydantic import BaseModel

from fairsieve.config.settings import Schedule
from fairsieve.io.options import ReadOptions
from fairsieve.learners.settings import Estimator
from fairsieve.promotion.settings import Card, Gates
from fairsieve.table.reading.entries import SourceFile

SECTIONS: dict[str, type[BaseModel]] = {
    "card": Card,
    "estimator": Estimator,
    "gates": Gates,
    "read": ReadOptions,
    "reference": SourceFile,
    "schedule": Schedule,
    "sources": SourceFile,
    "test": SourceFile,
}
"""The keys that hold settings of their own."""

_NAMING_KEYS = {"class", "path", "query", "cron", "interval"}
"""A section with one of these names another thing, to which the file's settings do not apply."""

_DEPENDENTS = {
    "registered_model": ("gates",),
    "fairness": ("tolerance", "fairness_method", "equalise"),
    "runner": ("dask_address",),
}
"""For a key, those that have no effect without it, and so are unset together with it."""


def keys_of(kind: type[BaseModel]) -> list[str]:
    return [field.alias or name for name, field in kind.model_fields.items()]


def overridden(
    settings: Mapping[str, Any], overrides: Mapping[str, Any], kind: type[BaseModel]
) -> dict[str, Any]:
    """The settings with the overrides applied. A section changes key by key, and null unsets a key.

    A null for an unknown key stays, so that validation refuses the misspelling.
    """
    merged = dict(settings)
    for key, dependents in _DEPENDENTS.items():
        if key in overrides and overrides[key] is None:
            merged = {name: value for name, value in merged.items() if name not in dependents}
    for key, value in overrides.items():
        if value is None and key in keys_of(kind):
            merged.pop(key, None)
        elif key == "sources" and isinstance(value, list):
            merged[key] = [_source(each, settings.get(key)) for each in value]
        elif key in SECTIONS and isinstance(value, dict):
            merged[key] = _section(settings.get(key), value, SECTIONS[key])
        else:
            merged[key] = value
    return merged


def _section(section: object, changes: dict[str, Any], kind: type[BaseModel]) -> dict[str, Any]:
    is_another = any(changes.get(key) for key in _NAMING_KEYS)
    if is_another and kind is Estimator:
        # None is a real value of many parameters, such as `max_depth`.
        return {k: v for k, v in changes.items() if v is not None or k not in keys_of(kind)}
    return _changed(None if is_another else section, changes, kind)


def _source(entry: object, listed: object) -> object:
    """A source's entry, on top of the settings that the configuration gives the same file."""
    if not isinstance(entry, dict):
        return entry
    same = (
        each
        for each in (listed if isinstance(listed, list) else [])
        if isinstance(each, dict) and "path" in entry and each.get("path") == entry["path"]
    )
    return _changed(next(same, None), entry, SourceFile)


def _changed(section: object, changes: dict[Any, Any], kind: type[BaseModel]) -> dict[Any, Any]:
    unknown = {key: value for key, value in changes.items() if key not in keys_of(kind)}
    return _patched(section, changes) | unknown


def _patched(target: object, patch: dict[Any, Any]) -> dict[Any, Any]:
    """A JSON merge patch (RFC 7386). JSON's keys are text, so "0" stands for YAML's 0 too."""
    merged = dict(target) if isinstance(target, dict) else {}
    spelled = {str(key): key for key in merged}
    for given, value in patch.items():
        key = spelled.get(str(given), given)
        if value is None:
            merged.pop(key, None)
        else:
            merged[key] = _patched(merged.get(key), value) if isinstance(value, dict) else value
    return merged
