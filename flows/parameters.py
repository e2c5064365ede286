"""From the parameters of a flow's run to its settings."""

import re
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from io import StringIO
from pathlib import Path
from typing import Any, TypeVar
from uuid import UUID

from prefect import get_client, get_run_logger, runtime

from fairsieve.config import Config, Monitoring
from fairsieve.config.callers import require_no_secret_file, require_permitted
from fairsieve.config.yaml_file import parse_yaml
from fairsieve.errors import InputError
from fairsieve.flows.logs import keep_logs_plain

_Settings = TypeVar("_Settings", Config, Monitoring)


def settings_of_run(
    load: Callable[[Path | None, Mapping[str, Any], Path | None], _Settings], **parameters: Any
) -> _Settings:
    """The settings of the file `config`, under the other parameters.

    Prefect's UI saves null for each field that is left empty, so a null parameter has the
    deployment's value. Only a null under `settings` unsets a key.
    """
    if not runtime.deployment.id:
        path = _path(parameters)
        return load(path, _overrides(parameters), path and path.parent)

    keep_logs_plain()
    with in_terms_of_the_form():
        return _of_deployment(load, parameters)


@contextmanager
def in_terms_of_the_form() -> Iterator[None]:
    """Have an error's advice name a setting in place of its flag, since the form has no flags."""

    def setting(flag: re.Match[str]) -> str:
        key = flag[1].replace("-", "_")
        is_known = key in Config.model_fields or key in Monitoring.model_fields
        return f"the setting `{key}`" if is_known else flag[0]

    try:
        yield
    except InputError as error:
        error.args = (re.sub(r"(?<![\w'\"-])--([a-z][a-z-]*)", setting, str(error)),)
        raise


def _of_deployment(
    load: Callable[[Path | None, Mapping[str, Any], Path | None], _Settings],
    parameters: Mapping[str, Any],
) -> _Settings:
    with get_client(sync_client=True) as client:
        deployed = client.read_deployment(UUID(runtime.deployment.id)).parameters
    given = deployed | _filled_in(parameters)
    path, own_path, overrides = _path(given), _path(deployed), _overrides(given)
    folder = own_path and own_path.parent
    if path and path != own_path:
        require_no_secret_file("config", path, folder)
    loaded = load(path, overrides, path and path.parent)
    require_permitted(loaded, path, _overrides(deployed), folder)
    for key in sorted({"schedule", "monitor"} & overrides.keys()):
        get_run_logger().warning(f"This run does not use the setting {key}.")
    return loaded


def _filled_in(parameters: Mapping[str, Any]) -> dict[str, Any]:
    return {key: value for key, value in parameters.items() if value not in (None, "", [])}


def _path(parameters: Mapping[str, Any]) -> Path | None:
    return Path(parameters["config"]).absolute() if parameters.get("config") else None


def _overrides(parameters: Mapping[str, Any]) -> dict[str, Any]:
    named = _filled_in(parameters)
    named.pop("config", None)
    given = named.pop("settings", {})
    settings = dict(parse_yaml(StringIO(given), "settings") if isinstance(given, str) else given)
    for key, value in named.items():
        if settings.setdefault(key, value) != value:
            raise InputError(f"{key} is given both as a parameter and under `settings`. Keep one.")
    return settings
