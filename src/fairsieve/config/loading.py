"""From a YAML file and flags to settings, with errors that name the key."""

import warnings
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import yaml
from pydantic import BaseModel, ValidationError

from fairsieve.config.production import Gates, Schedule
from fairsieve.config.settings import Config, SourceFile, listed
from fairsieve.errors import DataWarning, InputError, suggestion
from fairsieve.io.locations import is_remote
from fairsieve.io.options import ReadOptions

_SECTIONS: dict[str, type[BaseModel]] = {"gates": Gates, "schedule": Schedule}


class _Loader(yaml.SafeLoader):
    """A date stays text, as it is in JSON and in a flag. A key that comes twice gets a warning."""

    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> dict[Any, Any]:
        seen = set()
        for key in (key for key, _ in node.value if isinstance(key, yaml.ScalarNode)):
            if (name := key.value.replace("-", "_")) in seen:
                warnings.warn(
                    f"Line {key.start_mark.line + 1} of the configuration sets {key.value!r} "
                    "again, and only that one counts. Keep one.",
                    DataWarning,
                    stacklevel=1,
                )
            seen.add(name)
        return super().construct_mapping(node, deep)


_Loader.add_constructor("tag:yaml.org,2002:timestamp", lambda _, node: node.value)


def load_config(
    path: Path | None, overrides: Mapping[str, Any], folder: Path | None = None
) -> Config:
    """The file's settings under the flags', with every path made absolute.

    Paths among the overrides start from `folder`, or else from the working directory.
    """
    settings = _anchored(_read_yaml(path), path.absolute().parent) if path else {}
    given = {key: value for key, value in overrides.items() if value not in (None, [])}
    given = _anchored(given, folder or Path.cwd())
    if isinstance(given.get("gates"), dict) and isinstance(settings.get("gates"), dict):
        given["gates"] = settings["gates"] | given["gates"]  # Changing one must not drop the rest.
    if "sources" in given:
        # Files named on the command line keep the reading settings that the file gives them.
        known = {each["path"]: each for each in settings.get("sources") or [] if _has_path(each)}
        given["sources"] = [known.get(each.get("path"), each) for each in given["sources"]]
    try:
        return Config.model_validate(settings | given)
    except ValidationError as error:
        faults = dict(_explain(dict(fault)) for fault in reversed(_causes(error)))
        lines = (f"{path}: {fault}" if path else fault for fault in reversed(faults.values()))
        raise InputError("\n".join(lines)) from None


def load_read_options(path: Path) -> ReadOptions:
    """Only the `read` section of a configuration."""
    section = _read_yaml(path).get("read", {})
    return load_config(None, {"sources": [str(path)], "target": "", "read": section}).read


def _read_yaml(path: Path) -> dict[str, Any]:
    try:
        settings = yaml.load(path.read_bytes(), _Loader)
    except OSError as error:
        raise InputError(f"{path}: cannot read the configuration ({error.strerror}).") from None
    except yaml.YAMLError as error:
        raise InputError(f"{path} is not valid YAML: {error}") from None
    if not isinstance(settings, dict):
        raise InputError(f"{path} must hold settings, one to a line, such as `target: repaid`.")
    return {
        str(key).replace("-", "_"): value for key, value in settings.items() if value is not None
    }


def _has_path(entry: object) -> bool:
    return isinstance(entry, dict) and isinstance(entry.get("path"), str)


def _anchored(settings: dict[str, Any], folder: Path) -> dict[str, Any]:
    def absolute(path: str | Path) -> str:
        if is_remote(str(path)):
            return str(path)
        return str((folder / Path(path).expanduser()).absolute())

    def file(entry: Any) -> Any:
        entry = {"path": str(entry)} if isinstance(entry, str | Path) else entry
        return entry | {"path": absolute(entry["path"])} if _has_path(entry) else entry

    anchored = dict(settings)
    if isinstance(sources := listed(settings.get("sources")), list):
        anchored["sources"] = [file(entry) for entry in sources]
    anchored |= {key: file(settings[key]) for key in ("test", "reference") if key in settings}
    for key in ("out", "storage"):
        if isinstance(settings.get(key), str | Path):
            anchored[key] = absolute(settings[key])
    return anchored


def _causes(error: ValidationError) -> list[Any]:
    """A list whose items are refused is also too short. That adds nothing, and would show them."""
    faults = error.errors()
    return [fault for fault in faults if fault["type"] != "too_short"] or faults


def _explain(fault: dict[str, Any]) -> tuple[str, str]:
    """A setting's name, and what is wrong with it. Of a union's faults, the first one stands."""
    place = [str(part) for part in fault["loc"] if str(part).isidentifier()]
    key = ".".join(part for part in place if part not in ("float", "str", "bool"))
    if fault["type"] == "extra_forbidden":
        section = Config if len(place) == 1 else _SECTIONS.get(place[0], SourceFile)
        return key, f"unknown key {key!r}. {suggestion(place[-1], section.model_fields)}"
    if key == "sources" and fault["type"] == "missing":
        return key, "no sources. Name the files, or list them under `sources` in a configuration."
    if fault["type"] == "missing":
        flag = f"Pass --{key}, or set" if key == "target" else "Set"
        return key, f"{key} is required. {flag} `{place[-1]}` in the configuration."
    if fault["type"] == "value_error":
        return key, f"{key}: {fault['ctx']['error']}." if key else f"{fault['ctx']['error']}."
    if fault["type"] == "string_pattern_mismatch":
        return key, f"{key} cannot be {fault['input']!r}. Use letters, digits, spaces and . _ -"
    if key == "tolerance":
        return (
            key,
            f"tolerance cannot be {fault['input']!r}. It is a gap from 0 to 1, such as 0.05.",
        )
    return key, f"{key} cannot be {fault['input']!r}. {fault['msg']}."
