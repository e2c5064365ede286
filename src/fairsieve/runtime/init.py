"""A commented configuration, guessed from the files."""

import os
import re
import textwrap
from pathlib import Path
from typing import Any

import yaml

from fairsieve.checks.findings import Finding
from fairsieve.checks.hazards import find_hazards
from fairsieve.config import Config, load_config
from fairsieve.errors import InputError
from fairsieve.groups.declared import named_values
from fairsieve.io.locations import is_remote
from fairsieve.io.spelling import name_key
from fairsieve.report.findings import sentence
from fairsieve.screening.admission.agree import agree, profiles_of
from fairsieve.screening.admission.ingest import ingest
from fairsieve.table.agreement import agree_on_schema
from fairsieve.table.disclosure import Disclosure
from fairsieve.table.partitions import RowTable
from fairsieve.table.reading.sources import find_files
from fairsieve.table.reconcile import Profiles
from fairsieve.table.roles import listed_columns

_TARGETS = r"target|label|y|class|outcome"
_PROTECTED = r"protected|sex|gender|race|ethnicity"
_GROUPS = rf"{_PROTECTED}|age|age (group|band)"
_SHOWN = (
    "sources",
    "source_column",
    "target",
    "positive",
    "task",
    "favourable",
    "protected",
    "groups",
    "id_column",
    "time_column",
    "weight_column",
    "split",
    "drop",
    "categorical",
    "text",
    "filter",
    "recall",
    "fairness",
    "tolerance",
    "seed",
)


def write_config(given: dict[str, Any], path: Path) -> list[str]:
    """Write a configuration for the given files, and return what the user should check in it."""
    if path.exists():
        raise InputError(f"{path} exists already. Remove it, or choose another name with --out.")
    reading = load_config(None, given | {"target": given.get("target") or "\0"})
    with reading.open_store() as store:
        read = (ingest(files, reading, store.cache) for files in find_files(reading))
        profiles = profiles_of(sources := [source for each in read for source in each])
        settings = reading.model_dump(mode="json", exclude_defaults=True)
        guesses = _guesses(profiles, given)
        config = Config.model_validate(settings := settings | guesses)
        agreement = agree(sources, config, store.cache).agreement
    schema, roles = agreement.schema, agreement.roles
    tables = {name: schema.conform(own[0].sample) for name, own in profiles.items()}
    sound = {name: table.frame for name, table in tables.items() if schema.fits(table)}
    table = RowTable.of_frames(sound, roles, config.seed)
    hazards = find_hazards(table, roles) if sound else []
    settings |= _for_prose(hazards, config)
    named = named_values(table, roles, settings.get("text", ())) if sound else {}
    disclosure = Disclosure.of(table, roles, named)
    ids = sorted(disclosure.roles.identifiers, key=lambda name: name != disclosure.person)
    settings |= _for_ids(list(ids), config)

    warnings = [f"`{key}` is a guess: {each!r}." for key, each in guesses.items()]
    faults = (source.fault for source in sources if source.fault)
    warnings += [f"This source cannot be read. {fault.redacted()}" for fault in faults]
    warnings += [f"Column {name!r} looks like an ID, so it is no feature." for name in ids]
    warnings += [sentence(each) for each in hazards if each.column not in ids]
    settings["sources"] = [_relative(file.path, path.absolute().parent) for file in reading.sources]
    columns = ", ".join(f"{column.name} ({column.kind})" for column in schema.columns)
    try:
        path.write_text(_commented(settings, [*warnings, f"Columns: {columns}"]), encoding="utf-8")
    except OSError as error:
        raise InputError(f"cannot write {path} ({error.strerror}).") from None
    return warnings


def _guesses(profiles: Profiles, given: dict[str, Any]) -> dict[str, Any]:
    files = [each for own in profiles.values() for each in own if len(each.sample)]
    frames = [each.sample for each in files]
    shared = {name_key(name): name for name in agree_on_schema([[each] for each in files]).names}
    keys = map(name_key, frames[0].columns) if frames else ()
    columns = [shared[key] for key in keys if key in shared]
    roles = ("target", "id_column", "time_column", "weight_column")
    taken = {name_key(given.get(key) or "") for key in roles}

    def named(pattern: str) -> list[str]:
        free = (name for name in columns if name_key(name) not in taken)
        return [name for name in free if re.fullmatch(pattern, name_key(name))]

    target = given.get("target") or [*named(_TARGETS), *columns[-1:], "target"][0]
    taken.add(name_key(target))
    protected = list(listed_columns(given.get("protected"), columns)) or named(_PROTECTED)
    taken.update(map(name_key, protected))
    guesses = {
        "target": target,
        "protected": protected[0] if len(protected) == 1 else protected,
        "groups": named(_GROUPS),
    }
    return {key: value for key, value in guesses.items() if value and not given.get(key)}


def _for_ids(ids: list[str], config: Config) -> dict[str, Any]:
    """The settings that make the first identifier the ID column, and drop the others."""
    first = {} if config.id_column or not ids else {"id_column": ids.pop(0)}
    return first | ({"drop": [*config.drop, *ids]} if ids else {})


def _for_prose(hazards: list[Finding], config: Config) -> dict[str, Any]:
    named = [*config.groups, *listed_columns(config.protected)]
    found = [each.column for each in hazards if each.kind == "prose" and each.column not in named]
    return {"text": [*config.text, *found]} if found else {}


def _relative(path: str, folder: Path) -> str:
    return path if is_remote(path) else os.path.relpath(path, folder)


def _commented(settings: dict[str, Any], remarks: list[str]) -> str:
    def comment(text: str) -> str:
        printable = "".join(letter if letter.isprintable() else " " for letter in text)
        return textwrap.fill(printable, 100, initial_indent="# ", subsequent_indent="# ")

    parts = ["\n".join(map(comment, remarks))]
    for key in _SHOWN:
        field = Config.model_fields[key]
        value = settings.get(key, list(field.default) if field.default == () else field.default)
        line = yaml.safe_dump({key: value}, allow_unicode=True).strip()
        shown = line if key in settings else f"# {line}"
        parts.append(f"{comment(field.description or '')}\n{shown}")
    return "\n\n".join(parts) + "\n"
