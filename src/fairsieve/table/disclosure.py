"""What the steps after admission may see of the table of rows.

They see no column that identifies people or rows as a feature, and no rare value at all. So no
group, finding, stratum or model that they make can hold one.
"""

from collections.abc import Collection, Iterator
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from fairsieve.arrays import Keys
from fairsieve.errors import InputError, counted, listing
from fairsieve.io.spelling import distinct, value_key
from fairsieve.io.unstructured import looks_like_prose
from fairsieve.table.hashing import person_keys
from fairsieve.table.identifiers import identifies, person_column
from fairsieve.table.partitions import RowTable
from fairsieve.table.rare import MIN_HOLDERS, RARE, Vocabulary, common_values, vocabulary_of
from fairsieve.table.roles import Roles
from fairsieve.table.rows import Rows
from fairsieve.table.samples import SAMPLE_ROWS, sample
from fairsieve.table.target import Target, sorted_labels

_DISTINCTIVE = 0.9
"""The share of a file's rows that must differ for an equal row elsewhere to count as a copy."""


@dataclass(frozen=True)
class Disclosure:
    """The columns and values of a table that may be shown and stored."""

    roles: Roles
    """The columns' roles, with the identifiers named."""
    vocabulary: Vocabulary
    """The values that may be shown, for each column that may have rare ones."""
    notes: list[str]
    rare_classes: Collection[str] = ()
    """The target's classes that too few people have. Of just two classes, neither is hidden."""
    person: str | None = None
    """The identifier that should be the ID column, where people repeat and none was named."""

    @classmethod
    def of(
        cls,
        table: RowTable,
        roles: Roles,
        named: Vocabulary,
        most_rows: int = SAMPLE_ROWS,
        prediction: str | None = None,
    ) -> "Disclosure":
        """Find the identifiers and rare values. `named` has the columns that the user wants as
        features, each with any values that the user spelled out. People are counted in a sample,
        which errs on the safe side. An audit's column of `prediction` is left as it is."""
        if not table.count():
            return cls(roles, {}, [])
        rows = sample(table, most_rows)
        others = [*roles.about_rows, *{prediction} - {roles.target_column}]
        frame = rows.frame.drop(columns=others, errors="ignore")
        people, sources = _people(rows, roles), pd.factorize(rows.meta["source"])[0]
        features = [str(name) for name in frame if name != roles.target_column]
        identifiers = [
            name
            for name in features
            if name not in named and identifies(frame[name], people, sources)
        ]
        if identifiers and identifiers == features and not prediction:
            raise InputError(
                f"nothing is left to predict {roles.target_column!r} from. "
                + " ".join(_about_identifiers(frame, identifiers, roles))
            )

        # Where no ID was named, such a column may still show which rows are one person's.
        owners = [people, *(person_keys(frame[name], people, 0) for name in identifiers)]
        texts = frame.drop(columns=identifiers).select_dtypes("category")
        shown = {
            name: frozenset(
                [*common_values(texts[name], *owners), *_among(texts[name], named.get(name, ()))]
            )
            if name in named or name == roles.target_column
            else vocabulary_of(texts[name], *owners)
            for name in texts.columns
        }
        classes = shown.pop(roles.target_column, None)
        if classes is not None and prediction:
            classes |= frozenset(common_values(rows.frame[prediction], *owners))
        has_rare = [name for name in shown if not texts[name].dropna().isin(shown[name]).all()]
        sampled_share = len(rows) / table.count()
        return cls(
            replace(roles, identifiers=tuple(identifiers)),
            {name: shown[name] for name in (has_rare if sampled_share == 1 else shown)},
            [*_about_identifiers(frame, identifiers, roles), *_about_rare_values(has_rare)],
            _rare_classes(roles.target, classes),
            None if roles.id_column else person_column(rows, identifiers, sampled_share),
        )

    def with_classes_pooled(self) -> "Disclosure":
        """Pool the rare classes into one, for learning."""
        if not self.rare_classes:
            return self
        name, target = self.roles.target_column, self.roles.target
        if not (kept := [each for each in target.classes if each not in self.rare_classes]):
            raise InputError(
                f"target: none of the {len(target.classes)} values of {name!r} is that of "
                f"{MIN_HOLDERS} people. Check that it is the right column, or add more rows."
            )
        positive = None if target.positive is None else target.classes[target.positive]
        pooled = Target.of_classes(sorted_labels([*kept, RARE]), positive)
        pooled = pooled.favouring(target.favourable)
        note = (
            f"Of the classes of {name!r}, fewer than {MIN_HOLDERS} people have "
            f"{len(self.rare_classes)}. The model knows such a class only as {RARE}."
        )
        return Disclosure(
            replace(self.roles, target=pooled),
            {**self.vocabulary, name: frozenset(kept)},
            [*self.notes, note],
            person=self.person,
        )

    def with_classes_numbered(self, target: Target) -> Target:
        """Number the rare classes in place of their names, so that they can be measured apart."""
        numbers = {each: f"(rare {n})" for n, each in enumerate(self.rare_classes, 1)}
        classes = tuple(numbers.get(each, each) for each in target.classes)
        return replace(
            target, classes=classes, favourable=numbers.get(target.favourable, target.favourable)
        )

    def applied_to(self, table: RowTable) -> RowTable:
        return table.marked(lambda each: replace(each, vocabulary=self.vocabulary))


def about_person(column: str) -> str:
    return (
        f"Rows repeat values of {column!r}, so it is taken as the ID column, and a person's rows "
        "stay together. If it is no person's ID, name it with --keep or --drop."
    )


def _people(rows: Rows, roles: Roles) -> Keys:
    """Return each row's person. Without IDs, a row that is in every delivery is one person."""
    if roles.id_column:
        return rows.people
    repeats = rows.meta.duplicated(["source", "file", "content"])
    return rows.contents if 1 - np.mean(repeats) >= _DISTINCTIVE else rows.people


def _among(values: pd.Series, given: Collection[str]) -> list[str]:
    """Those of the given values that the column holds, as it spells them."""
    keys = set(map(value_key, given))
    return [each for each in distinct(values)[1] if value_key(each) in keys] if keys else []


def _rare_classes(target: Target, shown: Collection[str] | None) -> list[str]:
    """Return the classes that may not be shown. The positive one may, since the user named it."""
    if shown is None or len(target.classes) <= 2:
        return []
    classes = enumerate(target.classes)
    return [each for place, each in classes if each not in shown and place != target.positive]


def _about_identifiers(frame: pd.DataFrame, names: list[str], roles: Roles) -> Iterator[str]:
    for name in names:
        if looks_like_prose(frame[name]):
            yield (
                f"Column {name!r} looks like free text, so it is no feature. To learn from its "
                "words, name it with --text."
            )
            continue
        advice = "" if roles.id_column else "If it is each row's person, name it with --id-column. "
        yield (
            f"Column {name!r} identifies people or rows, so it is no feature. {advice}"
            "If it is no ID, name it with --keep."
        )


def _about_rare_values(columns: list[str]) -> list[str]:
    if not columns:
        return []
    return [
        f"Values that fewer than {MIN_HOLDERS} people have are pooled as {RARE}, so that none is "
        f"stored. That concerns {counted(len(columns), 'column')}: {listing(columns)}."
    ]
