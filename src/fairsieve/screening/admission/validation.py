"""Each source against a Great Expectations suite, derived from what most sources agree on."""

from collections import Counter, defaultdict
from collections.abc import Collection, Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cache
from importlib import import_module
from threading import Lock
from typing import Any, Literal

import numpy as np
import pandas as pd

from fairsieve.checks.columns import ColumnSummary, diagnose
from fairsieve.checks.findings import Finding, Severity, note
from fairsieve.environment import disable_telemetry
from fairsieve.errors import InputError, listing, withholding
from fairsieve.groups.selections import Selection
from fairsieve.io.spelling import as_text, distinct, exact_key, name_key, value_key
from fairsieve.io.unstructured import (
    is_prose_column,
    matrix_of,
    structured,
    texts_of,
    unstructured_columns,
)
from fairsieve.table.agreement import magnitude
from fairsieve.table.frames import stack
from fairsieve.table.profiles import Profile
from fairsieve.table.rare import quotable
from fairsieve.table.reconcile import weight_fault
from fairsieve.table.roles import Roles
from fairsieve.table.schema import Column, Conformed, Schema

disable_telemetry()

# Validations that overlap in time can be handed each other's tables.
_ONE_AT_A_TIME = Lock()
_SMALL_ROWS = 1000
_PASSED: set[str] = set()
"""Each expectation costs milliseconds, however few the rows. So a small table is spared one that
has already passed in this process on the very same basis."""
_HAS_VALUES = "expect_column_proportion_of_non_null_values_to_be_between"
_MEDIAN = "expect_column_median_to_be_between"
_SUSPECT_FACTOR, _SURE_FACTOR = 2, 8


@dataclass(frozen=True)
class Requirement:
    """An expectation, and the finding that it gives when it fails."""

    type: str
    arguments: dict[str, Any]
    severity: Literal["hard", "soft"] = "hard"
    failure: Finding | None = None
    """What Great Expectations reports is added to its facts."""
    basis: Hashable = None
    """All that its outcome depends on in the table, where that is a small fact such as a type."""
    rows: Selection | None = None
    """The rows that it is about, if not all. The library is handed only those, because it would
    run a condition as code."""


@dataclass(frozen=True)
class Outcome:
    """How a table fared under one expectation, or one check of a column."""

    expectation: str
    column: str | None
    severity: Literal["hard", "soft"]
    failure: Finding | None
    """A fault if the expectation is hard, and a warning if it is soft."""


@dataclass(frozen=True)
class Suite:
    """What every source must meet."""

    schema: Schema
    roles: Roles
    required: Collection[str]
    """The columns without whose values no row can be used."""
    vocabularies: Mapping[str, list[str]] = field(default_factory=dict)
    """The values with which most sources fill a text column."""
    own: Sequence[Requirement] = ()
    magnitudes: Mapping[str, tuple[float, float] | None] = field(default_factory=dict)
    """The median and the spread that most sources give a measurement."""
    rare: Mapping[str, Sequence[str]] = field(default_factory=dict)
    """Of a vocabulary or the target's classes, the values that no message may quote."""

    def bearing_on(self, files: Sequence[Profile], samples: Sequence[Conformed]) -> "Suite":
        """Without the spellings and the magnitudes that make no difference to one source."""
        versions: dict[str, list[pd.Series]] = defaultdict(list)
        for file in files:
            for name in structured(file.sample).columns:
                versions[name_key(name)].append(file.values(name))
        countless = {name_key(name) for file in files for name in file.countless}

        def narrowed(column: Column) -> Column:
            if not column.spellings or (key := name_key(column.name)) in countless:
                return column
            return column.for_keys(
                key_of(v)
                for own in versions[key]
                for v in distinct(own)[1]
                for key_of in (value_key, exact_key)
            )

        sound = [each.frame for each in samples if self.schema.fits(each)]
        frame = stack(sound) if len(sound) > 1 else next(iter(sound), None)
        suspects = {
            name: usual
            for name, usual in self.magnitudes.items()
            if frame is None or self.check_column(frame[name])
        }
        schema = Schema(tuple(map(narrowed, self.schema.columns)))
        return replace(self, schema=schema, magnitudes=suspects)

    def requirements_for(self, table: Conformed) -> list[Requirement]:
        frame = table.frame
        requirements = [
            Requirement(
                "expect_table_row_count_to_be_between",
                {"min_value": 1},
                failure=note("no rows"),
                basis=not frame.empty,
            ),
            Requirement(
                "expect_table_columns_to_match_set",
                {"column_set": self.schema.names, "exact_match": False},
                failure=_absent_columns(self.schema, table),
                basis=tuple(frame.columns),
            ),
        ]
        if frame.empty:
            return requirements
        for name in frame.columns:
            message = None
            if fault := table.faults.get(name):
                message = fault.redacted(quotable(frame[name], frame.get(self.roles.id_column)))
            requirements += self._column_requirements(frame[name], message)
        # A table that lacks a sound column for a condition has failed a hard check above.
        sound = set(frame.columns) - table.faults.keys()
        return requirements + [
            own for own in self.own if own.rows is None or sound.issuperset(own.rows.columns)
        ]

    def check_column(self, values: pd.Series) -> Outcome | None:
        """The failed check of a measurement against most sources, if there is one."""
        name = str(values.name)
        if not (usual := self.magnitudes.get(name)) or not (own := magnitude(values)):
            return None
        now = ColumnSummary(int(values.count()), *own)
        if not (found := diagnose(name, now, ColumnSummary(centre=usual[0], spread=usual[1]))):
            return None
        if found.kind != "units":
            return Outcome(found.kind, name, "soft", replace(found, severity="warning"))
        # No other column is consulted here, so only a large factor counts.
        if (factor := max(own[0] / usual[0], usual[0] / own[0])) <= _SUSPECT_FACTOR:
            return None
        found = replace(found, facts={"median": own[0], "usual": usual[0]}, test="other median")
        if factor < _SURE_FACTOR:
            return Outcome(_MEDIAN, name, "soft", replace(found, severity="warning"))
        return Outcome(_MEDIAN, name, "hard", found)

    def _column_requirements(self, values: pd.Series, fault: str | None) -> list[Requirement]:
        name, kind = str(values.name), self.schema[str(values.name)].kind
        column = {"column": name}
        requirements = [
            Requirement(
                _HAS_VALUES,
                column | {"min_value": 0, "strict_min": True},
                "hard" if name in self.required else "soft",
                note("no values"),
                basis=bool(values.notna().any()),
            )
        ]
        if kind not in ("text", "prose") or fault:
            dtype = {"type_": "datetime64" if kind == "date" else "float64"}
            requirements.append(
                Requirement(
                    "expect_column_values_to_be_of_type",
                    column | dtype,
                    "hard",
                    note("unusable", error=fault) if fault else None,
                    str(values.dtype),
                )
            )
        if name == self.roles.weight_column and not fault:
            bounds: dict[str, Any] = {"column": name, "min_value": 0}
            strictly = bounds | {"strict_min": True}
            failure = note("unusable", error=weight_fault(values))
            requirements += [
                Requirement("expect_column_values_to_be_between", bounds, "hard", failure),
                Requirement("expect_column_max_to_be_between", strictly, "hard", failure),
            ]
        is_target = name == self.roles.target_column
        allowed = list(self.roles.target.classes if is_target else self.vocabularies.get(name, []))
        if allowed and not fault:
            # Another coding of a whole column would be misread; a few new values are just new.
            usual = withholding(listing(map(as_text, allowed)), self.rare.get(name, ()))
            recoded = values.nunique() > 1 and not values.isin(allowed).any()
            requirements.append(
                Requirement(
                    "expect_column_values_to_be_in_set",
                    column | {"value_set": allowed, "mostly": 1.0 if is_target else 0.8},
                    "hard" if is_target or recoded else "soft",
                    note("other values", usual=usual),
                    basis=set(distinct(values)[1]) <= set(allowed) or None,
                )
            )
        return requirements


def _absent_columns(schema: Schema, table: Conformed) -> Finding:
    absent = [name for name in schema.names if name not in table.frame]
    if not table.extra:
        return note("absent", absent=absent)
    return note("renamed" if table.has_header else "no header", absent=absent, extra=table.extra)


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
    unsettled = (
        values for name, values in table.frame.items() if name_key(str(name)) not in settled
    )
    return [*outcomes, *filter(None, map(suite.check_column, unsettled))]


def over_blocks(blocks: Sequence[Sequence[Outcome]]) -> list[Outcome]:
    """A large source's outcomes. Each expectation must pass in every block of its rows, except the
    one that asks whether a column has any value at all."""
    if len(blocks) == 1:
        return list(blocks[0])
    versions: dict[tuple[tuple[str, str | None], int], list[Outcome]] = defaultdict(list)
    for checks in blocks:
        earlier: Counter[object] = Counter()
        for check in checks:
            earlier[kind := (check.expectation, check.column)] += 1
            versions[kind, earlier[kind]].append(check)
    combined = []
    for ((expectation, _), nth), own in versions.items():
        passed, failed = [o for o in own if not o.failure], [o for o in own if o.failure]
        needs_one = expectation == _HAS_VALUES and nth == 1
        combined.append((passed + failed if needs_one else failed + passed)[0])
    return combined


def _plain(values: pd.Series) -> pd.Series:
    """Expectations see prose as text, and a vector as its norm."""
    if is_prose_column(values):
        return texts_of(values)
    norms = np.sqrt(np.nansum(matrix_of(values) ** 2, axis=1, dtype=float))
    return pd.Series(norms, values.index).where(values.notna())


def checkable(frame: pd.DataFrame) -> pd.DataFrame:
    """The table as expectations and their conditions see it."""
    frame = frame.assign(**{name: _plain(frame[name]) for name in unstructured_columns(frame)})
    # Great Expectations misjudges the types of categorical and Arrow columns.
    return frame.astype(dict.fromkeys(frame.select_dtypes(["category", "str"]).columns, object))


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
    suite = gx.ExpectationSuite(
        "fairsieve", [_build(requirements[n], n) for n in sorted(set(first))]
    )
    results: list[Any] = batch.validate(suite).results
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
        return Finding(
            "not checked", column, facts | {"error": _without_cells(error, frame)}, severity
        )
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
    """A library's own error may quote any cell of text."""
    texts = (cell for _, values in frame.select_dtypes(object).items() for cell in values.unique())
    return withholding(error, (text for text in texts if text not in frame and repr(text) in error))


def _error_of(info: Mapping[str, Any]) -> str:
    """A check that errors does not raise; it leaves a report here, or one for each metric."""
    reports = [info] if "raised_exception" in info else info.values()
    return next((str(r["exception_message"]) for r in reports if r["raised_exception"]), "")
