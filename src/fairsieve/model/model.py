"""The model that ships. It takes raw rows, and reads them as its training files were read."""

import warnings
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from math import isclose
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from fairsieve.arrays import Array, Floats, Mask
from fairsieve.errors import DataWarning, InputError, require_choice
from fairsieve.evaluation.calibration import log_odds
from fairsieve.groups.bands import Bands
from fairsieve.io.conventions import Formats
from fairsieve.io.dtypes import as_pandas
from fairsieve.io.merging import with_settings
from fairsieve.io.options import ReadOptions
from fairsieve.io.raw import RawTable
from fairsieve.io.spelling import as_text, name_key
from fairsieve.learners.decision.rule import DecisionRule
from fairsieve.learners.ensemble import Ensemble
from fairsieve.learners.fair.penalty import Adjustment, adjusted
from fairsieve.learners.guard import Guard
from fairsieve.learners.own import OwnParts, Placed, SourceNames
from fairsieve.learners.pool import MemberScores
from fairsieve.model.reasons.explainer import Explainer
from fairsieve.model.reasons.wording import Topics, are_against
from fairsieve.model.sources import KnownSources, given_columns
from fairsieve.model.summary import Summary
from fairsieve.model.watch import Watch
from fairsieve.table.encoding import NumberFeature
from fairsieve.table.frames import expand_dates
from fairsieve.table.parsing.base import Batch
from fairsieve.table.parsing.evidence import Evidence
from fairsieve.table.parsing.known import SchemaParser, not_overruled
from fairsieve.table.parsing.ready import parse_and_conform
from fairsieve.table.schema import Schema
from fairsieve.table.target import Target

if TYPE_CHECKING:  # Opening files takes packages that a saved model does not require.
    from fairsieve.table.reading.entries import SourceFile

PARAMETERS: dict[str, Any] = {"output": "labels", "reasons": 0, "source": ""}
"""The parameters of `predict`, with their defaults."""
MAX_REASONS = 1000
OWN_PART = "own_part"
_FAVOURED_ROWS = 10


@dataclass(frozen=True)
class Model:
    """An ensemble that gives scores and a rule that decides on them, with how to read rows."""

    schema: Schema
    ensemble: Ensemble
    adjustment: Adjustment | None = None
    reading: ReadOptions = field(default_factory=ReadOptions)
    formats: Formats = field(default_factory=dict)
    """The decimal marks, date orders and units that the training files showed."""
    bands: Bands = field(default_factory=dict)
    decision: DecisionRule | None = None
    """The decision rule. Without one, the prediction is the likeliest class."""
    guard: Guard | None = None
    summary: Summary | None = None
    """What new rows are compared with. Older models have none."""
    own: OwnParts | None = None
    """The sources' own parts. The ensemble and the guard are the shared part."""
    blanked: Mapping[str, Sequence[str]] = field(default_factory=dict)
    """For each source, the columns that were faulty in training, and that are read as missing."""
    wording: Mapping[str, str] = field(default_factory=dict)
    """For some columns, the text that stands for them among the reasons."""
    source_reading: Mapping[str, ReadOptions] = field(default_factory=dict)
    """The settings that some sources' files were read with, on top of `reading`."""

    @property
    def target(self) -> Target:
        return self.ensemble.pool.target

    @property
    def protected(self) -> list[str]:
        return [each.name for each in self.summary.names.protected] if self.summary else []

    @cached_property
    def scored(self) -> Schema:
        """The columns that scores depend on. Cut-offs may need a protected one besides."""
        encoded = (each.name for each in self.ensemble.pool.encoder.features)
        return self.schema.without(*{*self.protected}.difference(encoded))

    def uses(self, protected: Sequence[str]) -> dict[str, Any]:
        """The fields of a `Result` that say which of these columns the model depends on."""
        by_group = self.decision.by_group if self.decision else ()
        return {
            "scores_use": [name for name in protected if name in self.scored.names],
            "cutoffs_by": by_group[0].value.columns[0] if by_group else None,
        }

    def inputs(self, features: pd.DataFrame) -> pd.DataFrame:
        """The features without the protected columns that the model does not read."""
        unread = [name for name in self.protected if name not in self.schema.names]
        return features.drop(columns=unread, errors="ignore") if unread else features

    @cached_property
    def watch(self) -> Watch:
        return Watch(self.schema, self.ensemble.pool.encoder, self.summary)

    @cached_property
    def _explainer(self) -> Explainer:
        return Explainer(self.scored, self.ensemble, self.adjustment, self.summary)

    @cached_property
    def parser(self) -> SchemaParser:
        numbers = (f for f in self.ensemble.pool.encoder.features if isinstance(f, NumberFeature))
        # Only a column of zeros and ones has the variance m (1 − m), where m is its mean.
        measurements = {
            each.name
            for each in numbers
            if each.centre not in (0, 1)
            and not isclose(each.scale**2, each.centre * (1 - each.centre))
        }
        return SchemaParser(self.reading, self.schema, self.formats, measurements)

    def reading_by(self, options: ReadOptions) -> "Model":
        """The model for files that need these settings on top of its own. A decimal mark or a date
        order among them takes the place of what the training files showed."""
        formats = not_overruled(self.formats, options)
        return replace(self, reading=with_settings(self.reading, options), formats=formats)

    def reading_of(self, source: str) -> ReadOptions:
        """A source's own reading settings, however its name is spelled."""
        names = SourceNames(tuple(self.source_reading))
        name = names.matched(pd.Series([source], dtype="str")).iloc[0] if names.names else ""
        return self.source_reading.get(name) or ReadOptions()

    def as_in_training(self, file: "SourceFile", source: str) -> "SourceFile":
        """A file of this source with the source's settings, unless it has some of its own."""
        own = self.reading_of(source)
        return file if file.options.model_dump() else file.model_copy(update=dict(own))

    def read(self, raw: RawTable, source: str = "") -> Batch:
        """Type the model's columns in a whole table. Files go through `open_reader`."""
        return self._parser_for(source).parse(raw)

    def _parser_for(self, source: str) -> SchemaParser:
        if source and (own := self.reading_of(source)).model_dump():
            return self.parser.for_file(own)
        return replace(self.parser, evidence=Evidence())

    def features(self, typed: pd.DataFrame, sources: pd.Series | None = None) -> pd.DataFrame:
        features = expand_dates(self.schema.require(typed))
        return features if sources is None else self.sources.without_faults(features, sources)

    @cached_property
    def sources(self) -> KnownSources:
        has_use = self.own or self.blanked
        column = self.summary.names.source_column if self.summary and has_use else None
        return KnownSources(column, self.own.sources if self.own else SourceNames(()), self.blanked)

    def scores(self, typed: pd.DataFrame, sources: pd.Series | None = None) -> Floats:
        """Each class's probability, or the predicted value, for rows that have been read. Without
        their sources, they are those of the shared part."""
        return self.scores_of(self.features(typed, sources), sources)

    def scores_of(self, features: pd.DataFrame, sources: pd.Series | None = None) -> Floats:
        return self.adjusted(self.risks(features, sources)[1], features)

    def risks(self, features: pd.DataFrame, sources: pd.Series | None) -> tuple[Floats, Floats]:
        """The scores of the shared part, and the same with each row's own part."""
        return self._risks(self.ensemble.pool.predict_members(features), sources)

    def _risks(self, members: MemberScores, sources: pd.Series | None) -> tuple[Floats, Floats]:
        shared = self.ensemble.blend(members)
        if self.guard:
            shared = self.guard.clipped(shared, self.guard.opinions(members.frame))
        if not self.own or sources is None:
            return shared, shared
        return shared, self.with_own_parts(shared, self.own.place(sources, members.table.codes))

    def with_own_parts(self, shared: Floats, rows: Placed | None) -> Floats:
        if not self.own or not rows:
            return shared
        return self.ensemble.bounded(self.own.applied(shared, rows))

    def adjusted(self, scores: Floats, features: pd.DataFrame) -> Floats:
        return adjusted(scores, features, self.adjustment, self.target.positive)

    def decide(self, scores: Floats, features: pd.DataFrame) -> Array:
        """Encoded predictions, from the scores that ship."""
        if self.decision is None:
            return self.target.decide(scores)
        selected = self.decision.select(scores[:, self.target.positive], self.inputs(features))
        return self.target.of_selected(selected)

    def certified(
        self, opinions: Floats, features: pd.DataFrame, rows: Placed | None = None
    ) -> Mask:
        """Which rows' decisions no K sources could change through the shared part. They could move
        it to any bag's score, and no further, so those are the rows on which all bags agree by a
        margin."""
        ends = [self.with_own_parts(each, rows) for each in (opinions[0], opinions[-1])]
        low, high = np.sort(ends, axis=0)
        if len(self.target.classes) == 2:
            positive = np.arange(2) == self.target.positive
            least, most = np.where(positive, low, high), np.where(positive, high, low)
            return np.asarray(self.decide(least, features) == self.decide(most, features))
        is_best = np.arange(low.shape[1]) == low.argmax(axis=1)[:, None]
        return np.asarray(low.max(axis=1) > np.where(is_best, 0, high).max(axis=1))

    def rules(self) -> list[str]:
        steps = (self.ensemble, self.guard, self.own, self.adjustment, self.decision)
        return [rule for step in steps if step for rule in step.rules()]

    @property
    def term_names(self) -> list[str]:
        """What the terms of an attribution stand for: each column, and then any own part."""
        source = self.sources.column or ("(source)" if "source" in self.schema.names else "source")
        return [*self.scored.names, source] if self.own else self.scored.names

    def attributions(
        self, features: pd.DataFrame, sources: pd.Series | None = None
    ) -> tuple[Floats, Floats]:
        """Each row's base, (n,), and a term for each of the `term_names`, (n, d). They add up to
        the log odds of the positive class, or the quantity. Of more classes it is ln p less the
        mean of all ln p, for the favourable class, or else the positive or the likeliest one."""
        members = self.ensemble.pool.predict_members(features)
        shared, scores = (self.adjusted(each, features) for each in self._risks(members, sources))
        return self._attributions(members, shared, scores)

    def _attributions(
        self, members: MemberScores, shared: Floats, scores: Floats
    ) -> tuple[Floats, Floats]:
        bases, terms = self._explainer.attributions(members, shared, scores)
        return bases, terms[:, : len(self.term_names)]

    def score_table(
        self, features: pd.DataFrame, sources: pd.Series, batch: Batch, reasons: int = 0
    ) -> pd.DataFrame:
        """Each row's prediction, the probability of each class, whose own part it got if the model
        has any, and so many reasons."""
        if not 0 <= reasons <= MAX_REASONS:
            raise InputError(f"reasons cannot be {reasons!r}. Ask for 0 to {MAX_REASONS:,}.")
        members = self.ensemble.pool.predict_members(features)
        shared, risks = self._risks(members, sources)
        scores = self.adjusted(risks, features)
        decisions = self.decide(scores, features)
        columns: dict[str, Any] = {"prediction": self.target.decode(decisions)}
        for place, label in enumerate(self.target.classes):
            columns[f"probability_{as_text(label)}"] = scores[:, place]
        if self.own:
            columns[OWN_PART] = self.own.sources.matched(sources).array
        table = pd.DataFrame(columns, index=features.index)
        if not reasons:
            return table
        by_key = given_columns(batch)
        given = [by_key[name_key(name)] for name in self.scored.names]
        if self.blanked:
            is_read = (features[name].notna().to_numpy() for name in self.scored.names)
            given = [each.where(rows) for each, rows in zip(given, is_read, strict=True)]
        given += [table[OWN_PART].rename(self.term_names[-1])] if self.own else []
        _, terms = self._attributions(members, self.adjusted(shared, features), scores)
        topics = Topics.of(given, self.wording)
        if self.target.favourable is None:
            return pd.concat([table, topics.table(topics.summed(terms), reasons)], axis=1)
        is_refused = decisions != self.target.classes.index(self.target.favourable)
        way = (
            self.target.favourable_sign or 1
        )  # Of more classes, the terms are the favourable one's.
        effects = way * topics.summed(terms)
        against = -effects.clip(max=0).sum(axis=1)
        if (has_none := is_refused & (against <= self._shortfalls(scores) / 2 + 1e-6)).any():
            effects[has_none] -= way * topics.summed(self._terms_of_the_favoured[None])
        effects[is_refused[:, None] & ~are_against(effects)] = 0
        return pd.concat([table, topics.table(way * effects, reasons, in_parts=True)], axis=1)

    def _shortfalls(self, scores: Floats) -> Floats:
        """How far each row is from the favourable decision, in log odds."""
        if len(self.target.classes) != 2:
            return np.zeros(len(scores))
        cutoff = log_odds(np.array(self.decision.threshold if self.decision else 0.5))
        odds = log_odds(scores[:, self.target.positive])
        return np.asarray((self.target.favourable_sign * (cutoff - odds)).clip(0))

    @cached_property
    def _terms_of_the_favoured(self) -> Floats:
        """The mean terms of the made-up rows that score best. Where few get the favourable
        decision, a row that is hardly below the average in any column is refused for falling short
        of these."""
        rows = self._explainer.background
        chances = self.scores_of(rows)[:, self.target.classes.index(self.target.favourable)]
        best = rows.iloc[np.argsort(-chances, kind="stable")[:_FAVOURED_ROWS]]
        return np.asarray(self.attributions(best)[1].mean(axis=0))

    def predict(self, rows: pd.DataFrame, params: dict[str, Any] | None = None) -> Any:
        """One label or value for each raw row, or the whole `score_table` with `{"output":
        "scores"}` or `{"reasons": 3}`. `{"source": name}` says whose rows they are. MLflow calls
        this."""
        output, reasons, source = ((params or {}).get(*each) for each in PARAMETERS.items())
        require_choice("output", output, ("labels", "scores"))
        rows = as_pandas(rows)
        raw = RawTable(rows if rows.columns.dtype == "str" else rows.rename(columns=str))
        batch = parse_and_conform(raw, self._parser_for(source))
        sources = self.sources.of_rows(batch, source)
        features = self.sources.without_faults(expand_dates(batch.frame), sources)
        table = self.score_table(features, sources, batch, reasons)
        self.watch.warn_of(features, met := Counter(sources.tolist()))
        for doubt in self.sources.doubts(met.keys() - {""}):
            warnings.warn(doubt, DataWarning, stacklevel=2)
        return table if output == "scores" or reasons else table["prediction"].to_numpy()

    def example(self) -> pd.DataFrame:
        """A typical row. It is made up, so that no partner's row is published with the model."""
        encoder = self.ensemble.pool.encoder
        typical: dict[str, object] = {each.name: each.typical for each in encoder.features}
        typical |= {each.name: each.typical for each in encoder.blocks}
        if self.decision and self.decision.by_group:
            condition = self.decision.by_group[0].value.conditions[0]
            typical.setdefault(condition.column, condition.value)
        factors = {name_key(name): factor for name, factor in self.reading.scale.items()}
        for each in encoder.features:
            if isinstance(each, NumberFeature) and (factor := factors.get(name_key(each.name))):
                typical[each.name] = each.typical / factor  # Reading scales it again.
        row = {
            column.name: "2020-01-01" if column.kind == "date" else typical.get(column.name)
            for column in self.schema.columns
        }
        return pd.DataFrame([row])
