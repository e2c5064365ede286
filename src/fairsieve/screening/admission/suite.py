"""What every source must meet: what most sources agree on, and what the user expects besides."""

from collections import defaultdict
from collections.abc import Collection, Hashable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Literal

import numpy as np
import pandas as pd

from fairsieve.checks.columns import ColumnSummary, diagnose
from fairsieve.checks.findings import Finding, note
from fairsieve.errors import listing, withholding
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

HAS_VALUES = "expect_column_proportion_of_non_null_values_to_be_between"
_MEDIAN = "expect_column_median_to_be_between"
_SUSPECT_FACTOR, _SURE_FACTOR = 2, 8
"""The factors on a measurement's median from which other units warn, and quarantine."""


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

    def narrowed_to(self, files: Sequence[Profile], samples: Sequence[Conformed]) -> "Suite":
        """The suite without the spellings and magnitudes that make no difference to one source."""
        versions: dict[str, list[pd.Series]] = defaultdict(list)
        for file in files:
            for name in structured(file.sample).columns:
                versions[name_key(name)].append(file.values(name))
        countless = {name_key(name) for file in files for name in file.countless}

        def narrowed(column: Column) -> Column:
            if not column.spellings or (key := name_key(column.name)) in countless:
                return column
            values = [value for own in versions[key] for value in distinct(own)[1]]
            return column.for_keys([*map(value_key, values), *map(exact_key, values)])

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

    @property
    def may_be_unknown(self) -> set[str]:
        """The columns that a source may lack: the protected ones that no expectation needs."""
        needed = [name for own in self.own for name in (own.rows.columns if own.rows else ())]
        named = (value for own in self.own for value in own.arguments.values())
        keys = set(map(name_key, [*needed, *(each for each in named if isinstance(each, str))]))
        return {name for name in self.roles.protected if name_key(name) not in keys}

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
            # Honest sources differ by so much. Screening says whether other units explain it.
            found = replace(found, severity="warning", test="far median")
            return Outcome(_MEDIAN, name, "soft", found)
        return Outcome(_MEDIAN, name, "hard", found)

    def _column_requirements(self, values: pd.Series, fault: str | None) -> Iterator[Requirement]:
        """What one column must meet. `fault` says why it could not be converted, if so."""
        name, kind = str(values.name), self.schema[str(values.name)].kind
        from_zero = {"column": name, "min_value": 0}
        above_zero = from_zero | {"strict_min": True}
        yield Requirement(
            HAS_VALUES,
            above_zero,
            "hard" if name in self.required else "soft",
            note("no values"),
            basis=bool(values.notna().any()),
        )
        if kind not in ("text", "prose") or fault:
            yield Requirement(
                "expect_column_values_to_be_of_type",
                {"column": name, "type_": "datetime64" if kind == "date" else "float64"},
                failure=note("unusable", error=fault) if fault else None,
                basis=str(values.dtype),
            )
        if fault:
            return
        if name == self.roles.weight_column:
            failure = note("unusable", error=weight_fault(values))
            yield Requirement("expect_column_values_to_be_between", from_zero, "hard", failure)
            yield Requirement("expect_column_max_to_be_between", above_zero, "hard", failure)
        is_target = name == self.roles.target_column
        allowed = list(self.roles.target.classes if is_target else self.vocabularies.get(name, []))
        if allowed:
            # Another coding of a whole column would be misread; a few new values are just new.
            usual = withholding(listing(map(as_text, allowed)), self.rare.get(name, ()))
            recoded = values.nunique() > 1 and not values.isin(allowed).any()
            yield Requirement(
                "expect_column_values_to_be_in_set",
                {"column": name, "value_set": allowed, "mostly": 1.0 if is_target else 0.8},
                "hard" if is_target or recoded else "soft",
                note("other values", usual=usual),
                basis=set(distinct(values)[1]) <= set(allowed) or None,
            )


def _absent_columns(schema: Schema, table: Conformed) -> Finding:
    absent = [name for name in schema.names if name not in table.frame]
    if not table.extra:
        return note("absent", absent=absent)
    return note("renamed" if table.has_header else "no header", absent=absent, extra=table.extra)


def checkable(frame: pd.DataFrame) -> pd.DataFrame:
    """The table as expectations and their conditions see it."""
    frame = frame.assign(**{name: _plain(frame[name]) for name in unstructured_columns(frame)})
    # Great Expectations misjudges the types of categorical and Arrow columns.
    return frame.astype(dict.fromkeys(frame.select_dtypes(["category", "str"]).columns, object))


def _plain(values: pd.Series) -> pd.Series:
    """Prose as text, or vectors as their norms."""
    if is_prose_column(values):
        return texts_of(values)
    norms = np.sqrt(np.nansum(matrix_of(values) ** 2, axis=1, dtype=float))
    return pd.Series(norms, values.index).where(values.notna())
