"""From a YAML file and flags to settings, with errors that name the key."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any, TypeVar

from pydantic import BaseModel, ValidationError

from fairsieve.config.overrides import SECTIONS, keys_of, overridden
from fairsieve.config.settings import INHERITED, Config, Monitoring, Schedule
from fairsieve.config.yaml_file import read_yaml, underscored, with_values
from fairsieve.errors import InputError, suggestion
from fairsieve.io.locations import is_model_uri, is_remote
from fairsieve.io.options import ReadOptions
from fairsieve.table.reading.entries import SourceFile, listed
from fairsieve.table.reading.sources import files_to_score

_Settings = TypeVar("_Settings", bound=BaseModel)


def load_config(
    path: Path | None,
    overrides: Mapping[str, Any],
    folder: Path | None = None,
    defaults: Mapping[str, Any] | None = None,
) -> Config:
    """The file's settings under the overrides, with every path made absolute.

    An override of None unsets its key. Paths among the overrides start from `folder`, or else
    from the working directory.
    """
    settings = {**(defaults or {}), **(read_yaml(path) if path else {})}
    settings = _overridden(Config, settings, path, overrides, folder)
    return _validated(Config, settings, path, "", overrides)


def load_monitoring(
    path: Path | None, overrides: Mapping[str, Any], folder: Path | None = None
) -> Monitoring:
    """Load the section `monitor`, with overrides as in `load_config`."""
    whole = read_yaml(path) if path else {}
    if unknown := sorted(whole.keys() - Config.model_fields.keys()):
        hint = suggestion(unknown[0], Config.model_fields)
        raise InputError(f"{path}: unknown key {unknown[0]!r}. {hint}")
    if not isinstance(own := whole.get("monitor", {}), dict):
        raise InputError(f"{path}: monitor must hold settings, such as `sources: new/`.")
    settings = {key: whole[key] for key in INHERITED if key in whole}
    if "schedule" in whole:
        schedule = _validated(Schedule, whole["schedule"], path, "schedule")
        if "monitor" in schedule.flows or "sources" not in whole:
            settings["schedule"] = schedule.model_dump(exclude={"flows"})
    settings |= with_values(underscored(own))
    settings = _overridden(Monitoring, settings, path, overrides, folder)
    if "registered_model" in whole:
        settings.setdefault("model", f"models:/{whole['registered_model']}@champion")
    return _validated(Monitoring, settings, path, "monitor", overrides)


def load_served(path: Path) -> tuple[Config | None, Monitoring | None]:
    """The settings of the pipeline and of `monitor`. A configuration may have either alone."""
    keys = read_yaml(path).keys()
    return (
        load_config(path, {}) if "sources" in keys or "monitor" not in keys else None,
        load_monitoring(path, {}) if "monitor" in keys else None,
    )


def _overridden(
    kind: type[BaseModel],
    settings: dict[str, Any],
    path: Path | None,
    overrides: Mapping[str, Any],
    folder: Path | None,
) -> dict[str, Any]:
    settings = anchored(settings, path.absolute().parent) if path else settings
    return overridden(settings, anchored(underscored(overrides), folder or Path.cwd()), kind)


def _validated(
    kind: type[_Settings],
    settings: object,
    path: Path | None,
    section: str = "",
    overrides: Mapping[str, Any] | None = None,
) -> _Settings:
    """The settings, or an error that blames the file for all but the keys that were overridden."""
    try:
        return kind.model_validate(settings)
    except ValidationError as error:
        faults = dict(_explain(dict(fault), kind) for fault in reversed(_causes(error)))
        origin = "" if path is None else f"{path}, under `{section}`: " if section else f"{path}: "
        given = underscored(overrides or {})
        lines = (
            text if key.split(".")[0] in given else origin + text for key, text in faults.items()
        )
        raise InputError("\n".join(reversed(list(lines)))) from None


def load_prediction(file: str, path: Path | None) -> tuple[list[SourceFile], ReadOptions | None]:
    """Return the files that `predict` is to score, and the configuration's `read` section."""
    given = _validated(SourceFile, {"path": file, "name": file}, None)
    if not path:
        return files_to_score(given, []), None
    whole = anchored(read_yaml(path), path.absolute().parent)
    settings = {"sources": whole.get("sources") or [file], "read": whole.get("read", {})}
    config = load_config(None, settings | {"target": ""})
    return files_to_score(given, config.sources), config.read


def anchored(settings: dict[str, Any], folder: Path) -> dict[str, Any]:
    """The settings, with each relative path made to start from the folder."""

    def absolute(path: str | Path) -> str:
        if is_remote(str(path)):
            return str(path)
        return str((folder / Path(path).expanduser()).absolute())

    def file(entry: Any) -> Any:
        entry = {"path": str(entry)} if isinstance(entry, str | Path) else entry
        has_path = isinstance(entry, dict) and isinstance(entry.get("path"), str)
        return entry | {"path": absolute(entry["path"])} if has_path else entry

    moved = dict(settings)
    for key in ("sources", "outcomes"):
        if isinstance(entries := listed(settings.get(key)), list):
            moved[key] = [file(entry) for entry in entries]
    moved |= {key: file(settings[key]) for key in ("test", "reference") if key in settings}
    for key in ("out", "storage"):
        if isinstance(settings.get(key), str | Path):
            moved[key] = absolute(settings[key])
    if isinstance(model := settings.get("model"), str) and not is_model_uri(model):
        moved["model"] = absolute(model)
    return moved


def _causes(error: ValidationError) -> list[Any]:
    """The faults to show. A list whose items are refused is also too short, which adds nothing."""
    faults = error.errors()
    return [fault for fault in faults if fault["type"] != "too_short"] or faults


def _explain(fault: dict[str, Any], kind: type[BaseModel]) -> tuple[str, str]:
    """A setting's name, and what is wrong with it. Of a union's faults, the first one stands."""
    place = [str(part) for part in fault["loc"] if str(part).isidentifier()]
    key = ".".join(part for part in place if part not in ("float", "str", "bool"))
    if fault["type"] == "extra_forbidden":
        section = kind if len(place) == 1 else SECTIONS.get(place[0], SourceFile)
        return key, f"unknown key {key!r}. {suggestion(place[-1], keys_of(section))}"
    if key == "sources" and fault["type"] == "missing":
        return key, "no sources. Name the files, or list them under `sources` in a configuration."
    if key == "model" and fault["type"] == "missing":
        return key, "no model. Give its folder or its models:/ URI, or set `model` under `monitor`."
    if fault["type"] == "missing":
        flag = f"Pass --{key}, or set" if key == "target" else "Set"
        return key, f"{key} is required. {flag} `{place[-1]}` in the configuration."
    if fault["type"] == "value_error":
        return key, f"{key}: {fault['ctx']['error']}." if key else f"{fault['ctx']['error']}."
    if fault["type"] == "string_pattern_mismatch":
        return key, f"{key} cannot be {fault['input']!r}. Use letters, digits, spaces and . _ -"
    reason = "It is a gap from 0 to 1, such as 0.05" if key == "tolerance" else fault["msg"]
    return key, f"{key} cannot be {fault['input']!r}. {reason}."
