"""What the caller of a deployment may not choose.

A run has its worker's files and credentials, and whoever can trigger it gives it settings. A query
is code for the database, and a Dask scheduler runs code in the processes that connect to it. A
server receives the credentials for its protocol, and an error about a file may quote that file.
"""

import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

import fsspec

from fairsieve.config.loading import anchored
from fairsieve.config.settings import Config, Monitoring
from fairsieve.config.yaml_file import read_yaml, underscored
from fairsieve.environment import home
from fairsieve.errors import InputError
from fairsieve.io.locations import expand, is_remote
from fairsieve.table.reading.entries import SourceFile, listed

_LOCAL = {"file", "local"}
_WRAPPERS = {"zip", "tar", "simplecache"}
_BUCKETS = {"s3", "s3a", "gs", "gcs"}
"""The protocols whose server the environment chooses, so that an address only names a bucket."""
_SYSTEM_FOLDERS = ("/proc", "/etc", "/run")
_FILE_KEYS = ("sources", "outcomes", "test", "reference")


def require_permitted(
    loaded: Config | Monitoring, path: Path | None, deployed: Mapping[str, Any], folder: Path | None
) -> None:
    """Refuse what neither the configuration's file nor the deployment itself has named.

    Args:
        loaded: The run's settings, with the caller's overrides.
        path: The file that they were loaded from.
        deployed: The overrides that the deployment gives to every run.
        folder: The folder of the deployment's own configuration.
    """
    whole = read_yaml(path) if path else {}
    sections = whole, whole.get("monitor") or {}, deployed
    known = [anchored(underscored(each), path.parent if path else Path.cwd()) for each in sections]
    entries = [entry for each in known for entry in _entries(each)]
    queries = [(each.get("query"), each.get("url_variable")) for each in entries]
    addresses = [each.get("path") for each in entries] + [each.get("storage") for each in known]
    servers = {server for each in addresses if isinstance(each, str) for server in _servers(each)}

    for key, file in _files(loaded):
        if file.query and (file.query, file.url_variable) not in queries:
            raise _refusal(key, "a query or its url_variable")
        if file.query or file.path in addresses:
            continue
        if any(protocol not in _BUCKETS for protocol, _ in _servers(file.path) - servers):
            raise _refusal(key, f"the server or protocol of {file.path}")
        for each in _local_files(file.path):
            require_no_secret_file(key, each, folder)

    if not isinstance(loaded, Config):
        return
    if loaded.dask_address not in (None, *(each.get("dask_address") for each in known)):
        raise _refusal("dask_address", "the Dask scheduler")
    if loaded.storage and _servers(loaded.storage) - servers:
        raise _refusal("storage", "the server or bucket that receives the partners' rows")


def require_no_secret_file(key: str, file: Path, folder: Path | None) -> None:
    """Refuse the places where a machine keeps its credentials and a process its environment."""
    real = file.resolve()
    if folder and folder.resolve().name and real.is_relative_to(folder.resolve()):
        names, is_system = real.relative_to(folder.resolve()).parts, False
    else:
        names, is_system = real.parts, any(map(real.is_relative_to, _SYSTEM_FOLDERS))
    is_prefects = any(real.is_relative_to(each) for each in home().resolve().glob("prefect*"))
    if is_system or is_prefects or any(name.startswith(".") for name in names):
        raise _refusal(key, f"the hidden or system file {file}")


def _refusal(key: str, choice: str) -> InputError:
    return InputError(
        f"{key}: the caller of a deployment may not choose {choice}. Name it in the "
        "deployment's configuration."
    )


def _entries(settings: Mapping[str, Any]) -> Iterator[dict[str, Any]]:
    for key in _FILE_KEYS:
        if isinstance(entries := listed(settings.get(key)), Sequence):
            yield from (each for each in entries if isinstance(each, dict))


def _files(loaded: Config | Monitoring) -> Iterator[tuple[str, SourceFile]]:
    yield from (("sources", each) for each in loaded.sources)
    if isinstance(loaded, Config):
        others = {"test": loaded.test, "reference": loaded.reference}
        yield from ((key, each) for key, each in others.items() if each)
    else:
        yield from (("outcomes", each) for each in loaded.outcomes)


def _links(address: str) -> Iterator[tuple[str, str]]:
    """The protocol of each link in an fsspec chain, with the link. A bare word is a protocol."""
    for link in address.split("::") if is_remote(address) else [address]:
        protocol = re.match(r"(\w+)(://|$)", link)
        yield protocol[1] if protocol else "file", link


def _servers(address: str) -> set[tuple[str, str]]:
    return {
        (protocol, link.partition("://")[2].partition("/")[0])
        for protocol, link in _links(address)
        if protocol not in _LOCAL | _WRAPPERS
    }


def _local_files(address: str) -> Iterator[Path]:
    for protocol, link in _links(address):
        if protocol in _LOCAL:
            yield Path(pattern := fsspec.core.strip_protocol(link))
            with suppress(InputError):  # The run itself says that there is no such file.
                yield from (Path(each.address) for each in expand(pattern)[0])
