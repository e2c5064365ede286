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

from fairsieve.environment import disable_telemetry
from fairsieve.errors import InputError, counted, listing, withholding
from fairsieve.groups.selections import Selection
from fairsieve.io.spelling import as_text, distinct, exact_key, name_key, value_key
from fairsieve.io.unstructured import (
    is_prose_column,
    matrix_of,
    structured,
    texts_of,
    unstructured_columns,
)
from fairsieve.results import Check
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


@dataclass(frozen=True)
class Requirement:
    """An expectation, and what to tell the user when it fails."""

    type: str
    arguments: dict[str, Any]
    severity: Literal["hard", "soft"] = "hard"
    failure: str = ""
    """With `{found}` standing for what was found."""
    basis: Hashable = None
    """All that its outcome depends on in the table, where that is a small fact such as a type."""
    rows: Selection | None = None
    """The rows that it is about, if not all. The library is handed only those, because it would
    run a condition as code."""


@dataclass(frozen=True)
class Suite:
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
            if frame is None or self._unit_requirements(frame[name])
        }
        schema = Schema(tuple(map(narrowed, self.schema.columns)))
        return replace(self, schema=schema, magnitudes=suspects)

    def requirements_for(self, table: Conformed, scaled: Collection[str]) -> list[Requirement]:
        frame = table.frame
        requirements = [
            Requirement(
                "expect_table_row_count_to_be_between",
                {"min_value": 1},
                failure="it has no rows",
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
            if name not in table.faults and name_key(name) not in map(name_key, scaled):
                requirements += self._unit_requirements(frame[name])
        # A table that lacks a sound column for a condition has failed a hard check above.
        sound = set(frame.columns) - table.faults.keys()
        return requirements + [
            own for own in self.own if own.rows is None or sound.issuperset(own.rows.columns)
        ]

    def _unit_requirements(self, values: pd.Series) -> list[Requirement]:
        """Other units scale the median and the spread alike; another population rarely does."""
        name = str(values.name)
        if not (usual := self.magnitudes.get(name)) or not (own := magnitude(values)):
            return []
        factor, spread_factor = usual[0] / own[0], usual[1] / own[1]
        if 0.5 < spread_factor < 2 or not 0.6 < factor / spread_factor < 1 / 0.6:
            return []
        bounds = {"column": name, "min_value": usual[0] / 2, "max_value": usual[0] * 2}
        failure = (
            f"column {name!r} may be in other units: its median is {own[0]:,.4g}, where most "
            f"sources have about {usual[0]:,.4g}. Set `scale` for this source to the factor that "
            "converts it, or to 1 if it is right"
        )
        severity: Any = "soft" if 1 / 8 < factor < 8 else "hard"
        return [Requirement("expect_column_median_to_be_between", bounds, severity, failure)]

    def _column_requirements(self, values: pd.Series, fault: str | None) -> list[Requirement]:
        name, kind = str(values.name), self.schema[str(values.name)].kind
        column = {"column": name}
        requirements = [
            Requirement(
                _HAS_VALUES,
                column | {"min_value": 0, "strict_min": True},
                "hard" if name in self.required else "soft",
                f"column {name!r} has no values",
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
                    fault or "",
                    str(values.dtype),
                )
            )
        if name == self.roles.weight_column and not fault:
            bounds: dict[str, Any] = {"column": name, "min_value": 0}
            requirements += [
                Requirement(
                    "expect_column_values_to_be_between", bounds, "hard", weight_fault(values)
                ),
                Requirement(
                    "expect_column_max_to_be_between",
                    bounds | {"strict_min": True},
                    "hard",
                    weight_fault(values),
                ),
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
                    f"column {name!r} has {{found}}, where most sources have {usual}. If they mean "
                    "the same, map them with `values` for this source",
                    basis=set(distinct(values)[1]) <= set(allowed) or None,
                )
            )
        return requirements


def _absent_columns(schema: Schema, table: Conformed) -> str:
    absent = [name for name in schema.names if name not in table.frame]
    lack = f"it lacks {listing(absent)}, which most sources have"
    if not table.extra:
        return lack
    if not table.has_header:
        return f"{lack}. `rename` this source's columns, or set `columns` if it has no header"
    return f"{lack}. If {listing(table.extra)} is the same, `rename` it for this source"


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


def validate(table: Conformed, suite: Suite, scaled: Collection[str] = ()) -> list[Check]:
    """`scaled` columns have had their units settled by the user."""
    requirements = suite.requirements_for(table, scaled)
    keys = [repr((each.type, each.arguments, each.basis, each.rows)) for each in requirements]
    is_small = len(table.frame) < _SMALL_ROWS
    asked = [place for place, key in enumerate(keys) if not (is_small and key in _PASSED)]
    results = dict(zip(asked, _run(table.frame, [requirements[n] for n in asked]), strict=True))
    checks = [
        _as_check(each, results.get(place), table.frame, suite.roles)
        for place, each in enumerate(requirements)
    ]
    for key, each, check in zip(keys, requirements, checks, strict=True):
        if check.passed and each.basis is not None:
            _PASSED.add(key)
    return checks


def over_blocks(blocks: Sequence[Sequence[Check]]) -> list[Check]:
    """A large source's checks. Each must pass in every block of its rows, except the one that asks
    whether a column has any value at all."""
    if len(blocks) == 1:
        return list(blocks[0])
    versions: dict[tuple[tuple[str, str | None], int], list[Check]] = defaultdict(list)
    for checks in blocks:
        earlier: Counter[object] = Counter()
        for check in checks:
            earlier[kind := (check.expectation, check.column)] += 1
            versions[kind, earlier[kind]].append(check)
    return [
        (max if nth == 1 and kind[0] == _HAS_VALUES else min)(own, key=lambda check: check.passed)
        for (kind, nth), own in versions.items()
    ]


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


def _as_check(requirement: Requirement, result: Any, frame: pd.DataFrame, roles: Roles) -> Check:
    column = requirement.arguments.get("column")
    subject = f"{requirement.type} on {column!r}" if column else requirement.type
    message = "" if result is None else _message(requirement, result, subject, frame, roles)
    return Check(
        expectation=requirement.type,
        column=column,
        severity=requirement.severity,
        passed=not message,
        message=message,
    )


def _message(
    requirement: Requirement, result: Any, subject: str, frame: pd.DataFrame, roles: Roles
) -> str:
    """What went wrong, if anything did. It is stored, so it quotes no rare text."""
    found, error = result.result or {}, _error_of(result.exception_info)
    if result.success and not error:
        return ""
    frame, column = checkable(frame), requirement.arguments.get("column")
    if error:
        return f"{subject} could not be checked: {_without_cells(error, frame)}"
    shown = quotable(frame[column], frame.get(roles.id_column)) if column in frame else set()

    def examples(values: Iterable[object]) -> str:
        texts = sorted(dict.fromkeys(map(as_text, values)), key=lambda text: text not in shown)
        return withholding(listing(texts, limit=4), set(texts) - shown)

    if "unexpected_count" in found:
        rows = counted(found["unexpected_count"], "row")
        seen = f"{examples(found['partial_unexpected_list'])} in {rows}"
        for first in found.get("partial_unexpected_index_list", [])[:1]:
            # Under a named index, the place comes in a record that holds the cell too.
            place = first[frame.index.name] if isinstance(first, dict) else first
            seen += f", first at {frame.index.name or 'row'} {place}"
        return requirement.failure.replace("{found}", seen) or f"{subject} failed: {seen}"
    observed = found.get("observed_value")
    if column in frame and isinstance(observed, list | str) and frame[column].dtype == object:
        observed = examples([observed] if isinstance(observed, str) else observed)
    return requirement.failure or f"{subject} failed: found {observed}"


def _without_cells(error: str, frame: pd.DataFrame) -> str:
    """A library's own error may quote any cell of text."""
    texts = (cell for _, values in frame.select_dtypes(object).items() for cell in values.unique())
    return withholding(error, (text for text in texts if text not in frame and repr(text) in error))


def _error_of(info: Mapping[str, Any]) -> str:
    """A check that errors does not raise; it leaves a report here, or one for each metric."""
    reports = [info] if "raised_exception" in info else info.values()
    return next((str(r["exception_message"]) for r in reports if r["raised_exception"]), "")
