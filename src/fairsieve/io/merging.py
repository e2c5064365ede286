"""Reading settings for all files, combined with those for one source."""

from collections.abc import Callable, Sequence
from typing import Any, TypeVar

from fairsieve.io.options import ReadOptions, missing_key
from fairsieve.io.spelling import name_key, value_key

_Key = TypeVar("_Key")
_Value = TypeVar("_Value")
_LAYOUT = ("encoding", "sheet", "header_row", "columns")


def merge_options(general: ReadOptions, own: ReadOptions) -> tuple[ReadOptions, list[str]]:
    """Combine general settings with a source's own, which win. Also returns notes on conflicts."""
    conflicts: list[str] = []

    def merged(
        label: str, theirs: dict[_Key, _Value], ours: dict[_Key, _Value], key: Callable[[Any], str]
    ) -> dict[_Key, _Value]:
        taken = {key(name): to for name, to in ours.items()}
        conflicts.extend(
            f"{label} {name!r} is {taken[key(name)]!r} here, and {to!r} under `read`"
            for name, to in theirs.items()
            if taken.get(key(name), to) != to
        )
        return {name: to for name, to in theirs.items() if key(name) not in taken} | ours

    values = {}
    for column in {name_key(name): name for name in (*general.values, *own.values)}.values():
        label, theirs, ours = f"in {column!r},", _map_of(column, general), _map_of(column, own)
        conflicts += [
            f"{label} {old!r} is {new!r} here, and missing under `read`"
            for old, new in ours.items()
            if _is_missing(old, general)
        ]
        conflicts += [
            f"{label} {old!r} is missing here, and {new!r} under `read`"
            for old, new in theirs.items()
            if _is_missing(old, own)
        ]
        theirs = {old: new for old, new in theirs.items() if not _is_missing(old, own)}
        values[column] = merged(label, theirs, ours, value_key)

    single = {key: value for key in ReadOptions.model_fields if (value := getattr(own, key))}
    combined = {
        "missing": tuple(dict.fromkeys(general.missing + own.missing)),
        "values": values,
        "rename": merged("the name of", general.rename, own.rename, name_key),
        "scale": merged("the scale of", general.scale, own.scale, name_key),
    }
    notes = [f"its own setting wins: {conflict}" for conflict in conflicts]
    return general.model_copy(update=single | combined), notes


def with_settings(stored: ReadOptions, given: ReadOptions) -> ReadOptions:
    """Combine a model's settings with those given for new files. The model's layout settings are
    dropped, and its recoding stays, but for a key that is given as empty."""
    emptied = (key for key in given.model_fields_set if not getattr(given, key))
    # The hours that the model learned stay in their zone.
    unset = {key: getattr(ReadOptions(), key) for key in (*_LAYOUT, *emptied) if key != "timezone"}
    return merge_options(stored.model_copy(update=unset), given)[0]


def _is_missing(value: object, options: ReadOptions) -> bool:
    return missing_key(value) in map(missing_key, options.missing)


def _map_of(column: str, options: ReadOptions) -> dict[str | bool, str | bool]:
    """The column's replacements, but for values that the same settings call missing."""
    return {
        old: new
        for name, replacements in options.values.items()
        if name_key(name) == name_key(column)
        for old, new in replacements.items()
        if not _is_missing(old, options)
    }


def applicable(merged: ReadOptions, own: ReadOptions, columns: Sequence[str]) -> ReadOptions:
    """Drop the general renames and maps of columns that a source with its own does not have."""
    present = set(map(name_key, columns))
    renamed = set(map(name_key, own.rename.values()))
    rename = {
        old: new
        for old, new in merged.rename.items()
        if old in own.rename
        or not own.rename
        or (name_key(old) in present and name_key(new) not in renamed)
    }
    present |= set(map(name_key, rename.values()))

    def kept(entries: dict[str, Any], its_own: dict[str, Any]) -> dict[str, Any]:
        wanted = present | set(map(name_key, its_own))
        return {name: to for name, to in entries.items() if name_key(name) in wanted or not its_own}

    maps = {"values": kept(merged.values, own.values), "scale": kept(merged.scale, own.scale)}
    return merged.model_copy(update=maps | {"rename": rename})


def common_options(general: ReadOptions, owns: Sequence[ReadOptions]) -> ReadOptions:
    """The general settings, and every setting that all sources add to them alike."""
    first, *others = [merge_options(general, own)[0] for own in owns] or [general]

    def shared(
        ours: dict[Any, Any], theirs: list[dict[Any, Any]], key: Callable[[Any], str]
    ) -> Any:
        keyed = [{key(name): value_key(to) for name, to in each.items()} for each in theirs]
        return {
            name: to
            for name, to in ours.items()
            if all(each.get(key(name)) == value_key(to) for each in keyed)
        }

    alike = {
        key: value
        for key in ReadOptions.model_fields
        if (value := getattr(first, key)) and all(getattr(o, key) == value for o in others)
    }
    maps = {
        column: shared(replacements, [_map_of(column, o) for o in others], value_key)
        for column, replacements in first.values.items()
    }
    alike |= {
        "missing": [code for code in first.missing if all(_is_missing(code, o) for o in others)],
        "values": {column: replacements for column, replacements in maps.items() if replacements},
        "rename": shared(first.rename, [o.rename for o in others], name_key),
        "scale": shared(first.scale, [o.scale for o in others], name_key),
    }
    return merge_options(general, ReadOptions.model_validate(alike))[0]
