"""From a configuration's file to plain values."""

from collections.abc import Mapping
from pathlib import Path
from typing import IO, Any

import yaml

from fairsieve.errors import InputError, errors_in

_MERGE = "tag:yaml.org,2002:merge"


class _Loader(yaml.SafeLoader):
    """A YAML loader that keeps a date as text, as JSON and flags do, and refuses a repeated key."""

    def compose_mapping_node(self, anchor: dict[Any, yaml.Node]) -> yaml.MappingNode:
        node = super().compose_mapping_node(anchor)
        lines: dict[object, int] = {}
        for key, _ in node.value:
            if isinstance(key, yaml.ScalarNode) and key.tag != _MERGE:
                name, line = self.construct_object(key), key.start_mark.line + 1
                if name in lines:
                    raise InputError(
                        f"{key.value!r} is set twice, on lines {lines[name]} and {line}. Keep one."
                    )
                lines[name] = line
        return node


_Loader.add_constructor("tag:yaml.org,2002:timestamp", lambda _, node: node.value)


def read_yaml(path: Path) -> dict[str, Any]:
    """The file's settings. A key without a value counts as absent."""
    try:
        with path.open("rb") as file:
            return with_values(parse_yaml(file, str(path)))
    except OSError as error:
        raise InputError(f"{path}: cannot read the configuration ({error.strerror}).") from None


def parse_yaml(stream: IO[Any], origin: str) -> dict[str, Any]:
    """The settings in a stream. Given one, PyYAML's errors name the line without quoting it: a
    file that was named by mistake may hold a password."""
    try:
        with errors_in(origin):
            if isinstance(settings := yaml.load(stream, _Loader), dict):
                return underscored(settings)
    except yaml.YAMLError as error:
        raise InputError(f"{origin} is not valid YAML: {error}") from None
    raise InputError(f"{origin} must hold settings, one to a line, such as `target: repaid`.")


def underscored(settings: Mapping[Any, Any]) -> dict[str, Any]:
    """Respell the keys with underscores, since a key may have hyphens, as its flag does."""
    keyed: dict[str, Any] = {}
    for spelling, value in settings.items():
        if (key := str(spelling).replace("-", "_")) in keyed:
            raise InputError(f"{key!r} is set twice, with hyphens and with underscores. Keep one.")
        keyed[key] = value
    return keyed


def with_values(settings: Mapping[str, Any]) -> dict[str, Any]:
    return {key: value for key, value in settings.items() if value is not None}
