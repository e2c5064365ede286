"""The `summary` of a stored model: what `monitor` compares new rows with."""

from typing import Any

from fairsieve.checks.bins import Bins, CategoryBins, NumberBins
from fairsieve.checks.relations import Relations
from fairsieve.checks.tally import Tally
from fairsieve.evaluation.fairness import Gap
from fairsieve.model.stored import (
    Files,
    Json,
    of_kind,
    read_column,
    read_rule,
    write_column,
    write_rule,
)
from fairsieve.model.summary import Names, Summary

_NAMES = ("target", "source_column", "id_column", "weight_column")


def write_summary(summary: Summary, files: Files) -> Json:
    names, columns = summary.names, list(map(write_column, summary.names.protected))
    gaps = {
        name: {key: [gap.gap, gap.low, gap.high] for key, gap in own.items() if gap.gap == gap.gap}
        for name, own in summary.gaps.items()
    }
    return {key: getattr(names, key) for key in _NAMES} | {
        "protected": columns[0] if columns else None,
        "more_protected": columns[1:],
        "time": names.time and write_column(names.time),
        "relations": summary.relations
        and files.put_arrays(
            correlations=summary.relations.correlations, usual=summary.relations.usual
        ),
        "groups": list(map(write_rule, summary.groups)),
        "sources": summary.sources,
        "columns": _write_tally(summary.columns, files),
        "outputs": summary.outputs and _write_tally(summary.outputs, files),
        "figures": files.put_arrays(**summary.figures),
        "gaps": gaps.pop(names.protected[0].name, {}) if columns else {},
        "more_gaps": gaps,
        "tolerances": dict(summary.tolerances),
    }


def read_summary(stored: Json, files: Files) -> Summary:
    columns = [stored["protected"], *stored.get("more_protected", [])]
    protected = tuple(map(read_column, filter(None, columns)))
    gaps = {each.name: stored["gaps"] for each in protected[:1]} | stored.get("more_gaps", {})
    time: Any = stored.get("time") and read_column(stored["time"])
    arrays = {key: files.get_array(name) for key, name in (stored.get("relations") or {}).items()}
    return Summary(
        Names(protected=protected, time=time, **{key: stored[key] for key in _NAMES}),
        tuple(map(read_rule, stored["groups"])),
        tuple(stored["sources"]),
        _read_tally(stored["columns"], files),
        stored["outputs"] and _read_tally(stored["outputs"], files),
        {key: files.get_array(name) for key, name in stored["figures"].items()},
        {name: {key: Gap(*each) for key, each in own.items()} for name, own in gaps.items()},
        stored["tolerances"],
        Relations(**arrays) if arrays else None,
    )


def _write_tally(tally: Tally, files: Files) -> Json:
    def write(bins: Bins) -> Json:
        if isinstance(bins, CategoryBins):
            return {"name": bins.name, "kind": "category", "levels": bins.levels}
        kind = "length" if bins.of_length else "number"
        return {"name": bins.name, "kind": kind, "edges": bins.edges, "limits": bins.limits}

    return {"bins": list(map(write, tally.bins)), "sums": files.put_array(tally.sums)}


def _read_tally(stored: Json, files: Files) -> Tally:
    def read(each: Json) -> Any:
        return of_kind(
            each,
            category=lambda: CategoryBins(each["name"], tuple(each["levels"])),
            number=lambda: NumberBins(
                each["name"], tuple(each["edges"]), limits=tuple(each["limits"])
            ),
            length=lambda: NumberBins(each["name"], tuple(each["edges"]), of_length=True),
        )

    return Tally(tuple(map(read, stored["bins"])), files.get_array(stored["sums"]))
