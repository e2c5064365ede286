"""Whose rows a model is scoring, and what follows from that besides their own part."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

import pandas as pd

from fairsieve.errors import listing, suggestion
from fairsieve.io.recoding import for_columns, replaced
from fairsieve.io.spelling import as_text, name_key, respell
from fairsieve.learners.own import SourceNames
from fairsieve.table.frames import date_parts
from fairsieve.table.parsing.base import Batch
from fairsieve.table.roles import NO_SOURCE


def given_columns(batch: Batch) -> dict[str, pd.Series]:
    """A batch's columns before any recoding or scaling, by the `name_key` of their new names."""
    renamed = {name_key(old): name_key(new) for old, new in batch.options.rename.items()}
    return {renamed.get(name_key(n), name_key(n)): each for n, each in batch.raw.frame.items()}


@dataclass(frozen=True)
class KnownSources:
    """What a model knows of its training rows' sources."""

    column: str | None
    """The column that named each row's source."""
    with_own_part: SourceNames
    blanked: Mapping[str, Sequence[str]]

    @cached_property
    def _with_blanks(self) -> SourceNames:
        return SourceNames(tuple(self.blanked))

    def first_known(self, names: Sequence[str]) -> str:
        """The first of these names that is a source's, or else the first of all."""
        given = pd.Series(names, dtype="str")
        is_known = (self.with_own_part.places(given) >= 0) | (self._with_blanks.places(given) >= 0)
        return names[int(is_known.argmax())]

    def of_rows(self, batch: Batch, given: str | None, usual: str = "") -> pd.Series:
        """Each row's source: the `given` one, or else what the source column says, or else the
        `usual` one."""
        values = given_columns(batch).get(name_key(self.column)) if self.column else None
        if given or values is None:
            return pd.Series(given or usual, batch.frame.index, "str")
        recoding = for_columns(batch.options.values, [str(self.column)]).get(str(self.column), {})
        names = respell(replaced(values, recoding, batch.options.missing), as_text).astype("str")
        unnamed = NO_SOURCE if NO_SOURCE in self.with_own_part.names else usual
        return names.mask(names == "").fillna(unnamed)

    def without_faults(self, features: pd.DataFrame, sources: pd.Series) -> pd.DataFrame:
        """The features with each source's blanked columns missing."""
        for place, columns in enumerate(self.blanked.values()):
            if (rows := self._with_blanks.places(sources) == place).any():
                names = [n for each in columns for n in (each, *date_parts(each)) if n in features]
                features = features.assign(**{name: features[name].mask(rows) for name in names})
        return features

    def doubts(self, names: Collection[str]) -> list[str]:
        """Sentences about those of these sources that have no own part, or a blanked column."""
        if not names:
            return []
        given, known, found = pd.Series(sorted(names), dtype="str"), self.with_own_part, []
        if known.names and (unknown := list(given[known.places(given) < 0])):
            found.append(
                f"The model has no own part for the source {listing(unknown, 3)}, whose rows get "
                f"the shared part alone. {suggestion(unknown[0], known.names)}"
            )
        return found + [
            f"The source {name!r} had a fault in {listing(self.blanked[name])} in training, so "
            "that is read as missing in its rows. Once the fault is mended, train again."
            for name in self._with_blanks.matched(given).unique()
            if name
        ]
