"""Validate a table against its suite, by Great Expectations."""

from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence
from functools import cache
from importlib import import_module
from threading import Lock
from typing import Any

import pandas as pd

from fairsieve.checks.findings import Finding, Severity, note
from fairsieve.environment import disable_telemetry
from fairsieve.errors import InputError, listing, withholding
from fairsieve.io.spelling import as_text, name_key
from fairsieve.screening.admission.suite import HAS_VALUES, Outcome, Requirement, Suite, checkable
from fairsieve.table.rare import quotable
from fairsieve.table.roles import Roles
from fairsieve.table.schema import Conformed

disable_telemetry()

# Validations that overlap in time can be handed each other's tables.
_ONE_AT_A_TIME = Lock()
_SMALL_ROWS = 1000
_PASSED: set[str] = set()
"""The expectations that have passed in this process, each with its basis. A small table is spared
them, since each costs milliseconds however few the rows."""


def warm_up() -> None:
    """Import Great Expectations now, while something else is starting."""
    import_module("great_expectations")


def check_own(requirements: Sequence[Requirement]) -> None:
    """Refuse a missing or wrong argument, before any source is judged by it."""
    for each in requirements:
        _build(each, place=0)


@cache
def _expectations() -> dict[str, Any]:
    # Imported on first use: it takes seconds, and most bad input is refused without it.
    classes = vars(import_module("great_expectations.expectations")).values()
    return {
        each.expectation_type: each for each in classes if getattr(each, "expectation_type", None)
    }


def _build(requirement: Requirement, place: int) -> Any:
    if (build := _expectations().get(requirement.type)) is None:
        raise InputError(
            f"expectations: this version of Great Expectations has no {requirement.type}. "
            "Upgrade it."
        )
    try:
        return build(**requirement.arguments | {"meta": {"rule": place}})
    except ValueError as error:
        detail = " ".join(str(error).split())
        raise InputError(
            f"expectations: check the arguments of {requirement.type}: {detail}"
        ) from None


def validate(table: Conformed, suite: Suite, scaled: Collection[str] = ()) -> list[Outcome]:
    """Check a table. The user has settled the units of the `scaled` columns."""
    requirements = suite.requirements_for(table)
    keys = [repr((each.type, each.arguments, each.basis, each.rows)) for each in requirements]
    is_small = len(table.frame) < _SMALL_ROWS
    asked = [place for place, key in enumerate(keys) if not (is_small and key in _PASSED)]
    results = dict(zip(asked, _run(table.frame, [requirements[n] for n in asked]), strict=True))
    outcomes = []
    for place, (key, each) in enumerate(zip(keys, requirements, strict=True)):
        failure = _failure(each, results.get(place), table.frame, suite.roles)
        outcomes.append(Outcome(each.type, each.arguments.get("column"), each.severity, failure))
        if not failure and each.basis is not None:
            _PASSED.add(key)
    settled = {*map(name_key, scaled), *map(name_key, table.faults)}
    unsettled = (table.frame[name] for name in table.frame.columns if name_key(name) not in settled)
    return [*outcomes, *filter(None, map(suite.check_column, unsettled))]


def over_blocks(blocks: Sequence[Sequence[Outcome]]) -> list[Outcome]:
    """A large source's outcomes. Each expectation must pass in every block of its rows, except the
    one that asks whether a column has any value at all."""
    versions: dict[tuple[tuple[str, str | None], int], list[Outcome]] = defaultdict(list)
    for checks in blocks:
        earlier: Counter[object] = Counter()
        for check in checks:
            earlier[kind := (check.expectation, check.column)] += 1
            versions[kind, earlier[kind]].append(check)
    combined = []
    for ((expectation, _), nth), own in versions.items():
        passed, failed = [o for o in own if not o.failure], [o for o in own if o.failure]
        needs_one = expectation == HAS_VALUES and nth == 1
        combined.append((passed + failed if needs_one else failed + passed)[0])
    return combined


def _run(frame: pd.DataFrame, requirements: list[Requirement]) -> list[Any]:
    if not requirements:
        return []
    frame = checkable(frame)
    results: dict[int, Any] = {}
    for rows in dict.fromkeys(each.rows for each in requirements):
        places = [place for place, each in enumerate(requirements) if each.rows == rows]
        picked = frame if rows is None else frame[rows.holds(frame)]
        with _ONE_AT_A_TIME:
            found = _results(picked, [requirements[place] for place in places])
        results |= zip(places, found, strict=True)
    return [results[place] for place in range(len(requirements))]


def _results(frame: pd.DataFrame, requirements: list[Requirement]) -> list[Any]:
    import great_expectations as gx
    from great_expectations.data_context.types import base

    settings = base.DataContextConfig(
        store_backend_defaults=base.InMemoryStoreBackendDefaults(init_temp_docs_sites=False),
        progress_bars=base.ProgressBarsConfig(globally=False),
        analytics_enabled=False,
    )
    context = gx.get_context(settings, mode="ephemeral")
    asset = context.data_sources.add_pandas("source").add_dataframe_asset("table")
    batch = asset.add_batch_definition_whole_dataframe("all").get_batch({"dataframe": frame})
    # A suite merges equal expectations, so each is built once and may answer for several.
    places: dict[str, int] = {}
    first = [places.setdefault(repr((r.type, r.arguments)), n) for n, r in enumerate(requirements)]
    built = [_build(requirements[n], n) for n in sorted(set(first))]
    results: list[Any] = batch.validate(gx.ExpectationSuite("fairsieve", built)).results
    by_place = {result.expectation_config.meta["rule"]: result for result in results}
    return [by_place[twin] for twin in first]


def _failure(
    requirement: Requirement, result: Any, frame: pd.DataFrame, roles: Roles
) -> Finding | None:
    """What went wrong, if anything did. It is stored, so it quotes no rare text."""
    if result is None:
        return None
    found, error = result.result or {}, _error_of(result.exception_info)
    if result.success and not error:
        return None
    frame, column = checkable(frame), requirement.arguments.get("column")
    facts: dict[str, Any] = {"expectation": requirement.type}
    severity: Severity = "fault" if requirement.severity == "hard" else "warning"
    if error:
        facts["error"] = _without_cells(error, frame)
        return Finding("not checked", column, facts, severity)
    shown = quotable(frame[column], frame.get(roles.id_column)) if column in frame else set()

    def examples(values: Iterable[object]) -> str:
        texts = sorted(dict.fromkeys(map(as_text, values)), key=lambda text: text not in shown)
        return withholding(listing(texts, limit=4), set(texts) - shown)

    if "unexpected_count" in found:
        failure = requirement.failure or note("unexpected values")
        facts["found"] = examples(found["partial_unexpected_list"])
        facts |= {"rows": int(found["unexpected_count"]), "first": None}
        for first in found.get("partial_unexpected_index_list", [])[:1]:
            # Under a named index, the place comes in a record that holds the cell too.
            place = first[frame.index.name] if isinstance(first, dict) else first
            facts["first"] = f"{frame.index.name or 'row'} {place}"
    else:
        failure = requirement.failure or note("unexpected figure")
        cells = set(map(as_text, frame[column].dropna().unique())) if column in frame else set()
        facts["found"] = _observed(found.get("observed_value"), cells - shown)
    return Finding(failure.kind, column, {**facts, **failure.facts}, severity)


def _observed(figure: Any, rare: set[str]) -> str:
    """An expectation's figure as text. An extreme or a quantile may be someone's own cell."""
    values = figure.get("values", []) if isinstance(figure, dict) else figure
    texts = list(map(as_text, values if isinstance(values, list) else [values]))
    if rare.isdisjoint(texts):
        return str(figure)
    return withholding(listing(texts, limit=4), rare.intersection(texts))


def _without_cells(error: str, frame: pd.DataFrame) -> str:
    """A library's error, without the cells of text that it quotes."""
    texts = (cell for _, values in frame.select_dtypes(object).items() for cell in values.unique())
    return withholding(error, (text for text in texts if text not in frame and repr(text) in error))


def _error_of(info: Mapping[str, Any]) -> str:
    """The error of a check, if any. It is not raised, but reported, maybe once for each metric."""
    reports = [info] if "raised_exception" in info else info.values()
    return next((str(r["exception_message"]) for r in reports if r["raised_exception"]), "")
