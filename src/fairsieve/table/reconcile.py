"""From each source's own tables to one schema, with the roles of its columns settled."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace

import pandas as pd

from fairsieve.errors import InputError, listing
from fairsieve.io.raw import place_of
from fairsieve.io.spelling import as_text, find_column, name_key
from fairsieve.table.agreement import agree_on_schema, agree_on_target
from fairsieve.table.frames import appended
from fairsieve.table.profiles import Profile
from fairsieve.table.roles import Roles
from fairsieve.table.schema import Column, Conformed, Schema
from fairsieve.table.target import Task

Profiles = Mapping[str, Sequence[Profile]]
"""The profile of each file, by the name of its source."""


@dataclass(frozen=True)
class Reconciled:
    """The schema and the roles that the sources agree on."""

    schema: Schema
    roles: Roles
    tables: Mapping[str, Sequence[Conformed]]
    """The profiles' samples in that schema, by source."""

    @property
    def categories(self) -> list[str]:
        """The columns of text, but for the target and for those of yes and no."""
        columns = self.schema.without(self.roles.target_column).columns
        return [each.name for each in columns if each.kind == "text" and not each.is_yes_or_no]

    @property
    def sound(self) -> list[pd.DataFrame]:
        """The samples that fit the schema."""
        samples = (each for own in self.tables.values() for each in own)
        return [each.frame for each in samples if self.schema.fits(each)]

    def versions(self, column: str) -> list[pd.Series]:
        return list(_versions(self.tables, column).values())


def _versions(tables: Mapping[str, Sequence[Conformed]], column: str) -> dict[str, pd.Series]:
    """The column as each source has it. A file whose version is faulty has no say."""
    sound = {
        name: [t.frame[column] for t in own if column in t.frame and column not in t.faults]
        for name, own in tables.items()
    }
    return {
        name: own[0] if len(own) == 1 else pd.Series(appended(own), name=column)
        for name, own in sound.items()
        if own
    }


def reconcile(
    sources: Profiles,
    named: Roles,
    categorical: Collection[str] = (),
    task: Task | None = None,
    positive: object = None,
) -> Reconciled:
    """Vote on the schema, and conform each table to it. `named` has the user's spellings."""
    voters = {name: [each for each in own if len(each.sample)] for name, own in sources.items()}
    voters = {name: own for name, own in voters.items() if own}
    texts = [*categorical, *filter(None, [named.id_column])]
    schema = agree_on_schema(list(voters.values()), texts)

    def column(name: str | None, setting: str) -> str | None:
        return name and _shared_column(name, setting, schema, voters)

    roles = replace(
        named,
        target_column=_shared_column(named.target_column, "target", schema, voters),
        protected=tuple(
            dict.fromkeys(
                _shared_column(each, "protected", schema, voters) for each in named.protected
            )
        ),
        id_column=column(named.id_column, "id_column"),
        time_column=column(named.time_column, "time_column"),
        weight_column=column(named.weight_column, "weight_column"),
    )
    _require_one_role_each(roles)
    if not schema.without(roles.target_column, *roles.about_rows).columns:
        raise InputError(f"the sources share no column to predict {roles.target_column!r} from.")
    if schema[roles.target_column].kind == "date":
        raise InputError(f"target: {roles.target_column!r} holds dates. Choose another column.")
    for name in (roles.target_column, *roles.protected, *roles.about_rows):
        if schema[name].kind in ("prose", "vector"):
            raise InputError(
                f"{name!r} holds prose or vectors, which can only be features. Name another."
            )

    schema = Schema(tuple(_in_its_role(each, roles) for each in schema.columns))
    target = agree_on_target(_outcomes(sources, schema[roles.target_column]), task, positive)
    tables = {name: [schema.conform(p.sample) for p in own] for name, own in sources.items()}
    return Reconciled(schema, replace(roles, target=target), tables)


def _outcomes(sources: Profiles, target: Column) -> dict[str, pd.Series]:
    """The target as each source has it, with even its rarest class."""

    def conformed(profile: Profile) -> Conformed:
        names = [name for name in profile.sample if name_key(name) == name_key(target.name)]
        values = {name: profile.values(str(name)) for name in names}
        return Schema((target,)).conform(pd.DataFrame(values))

    tables = {name: list(map(conformed, own)) for name, own in sources.items()}
    if not (outcomes := _versions(tables, target.name)):
        name, fault = next((n, t.faults) for n, own in tables.items() for t in own if t.faults)
        raise InputError(
            f"target: {f'in {name}, ' if name else ''}{fault[target.name]}",
            fault[target.name].cells,
        )
    return outcomes


def _shared_column(name: str, setting: str, schema: Schema, sources: Profiles) -> str:
    columns = {
        source: [c for each in own for c in each.sample.columns] for source, own in sources.items()
    }
    holders = [source for source, own in columns.items() if name_key(name) in map(name_key, own)]
    if holders and name_key(name) not in map(name_key, schema.names):
        raise InputError(
            f"{setting}: only {listing(holders)} have the column {name!r}, and more than half of "
            "the sources must. Use `rename` where it has another name."
        )
    names = schema.names or [each for own in columns.values() for each in own]
    return find_column(name, names, setting, " in the sources")


def _require_one_role_each(roles: Roles) -> None:
    named = [roles.target_column, *roles.protected, *roles.about_rows]
    if twice := [name for name in named if named.count(name) > 1]:
        raise InputError(f"the column {twice[0]!r} is given in two roles. Keep one.")


def _in_its_role(column: Column, roles: Roles) -> Column:
    """Retype a column for its role: weights are numbers, and times are dates or numbers."""
    if column.name == roles.weight_column:
        return Column(column.name, "number")
    if column.name == roles.time_column and column.kind == "text":
        return Column(column.name, "date")
    if column.name == roles.id_column:  # A person's key ignores spelling, and IDs are countless.
        return column.for_keys([])
    return column


def require_usable(frame: pd.DataFrame, roles: Roles) -> None:
    """Refuse a test, reference or audited table for what would quarantine a source."""
    target, classes = roles.target_column, roles.target.classes
    if (labels := frame[target].dropna()).empty:
        raise InputError(f"no row has a value in {target!r}.")
    if classes and (odd := sorted(set(labels.tolist()) - set(classes))):
        raise InputError(
            f"{target!r} has {listing(map(as_text, odd))}, where most sources have "
            f"{listing(map(as_text, classes))}. Map them with `values`.",
            cells=map(as_text, [*odd, *classes]),
        )
    if roles.weight_column in frame and (fault := weight_fault(frame[roles.weight_column])):
        raise InputError(f"{fault}.")


def weight_fault(weights: pd.Series) -> str:
    """What makes these weights unusable, if anything does."""
    if (negative := weights[weights < 0]).size:
        return (
            f"column {weights.name!r} has the negative weight {as_text(negative.iloc[0])} at "
            f"{place_of(negative)}. Mend it, or call it `missing`"
        )
    if not (weights > 0).any():
        return f"column {weights.name!r} has no weight above zero. Mend it, or name another column"
    return ""
