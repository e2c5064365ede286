"""Additive attributions of the score that ships."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from fairsieve.arrays import Floats
from fairsieve.learners.ensemble import Ensemble
from fairsieve.learners.fair.penalty import Adjustment
from fairsieve.learners.pool import MemberScores
from fairsieve.model.reasons.background import background
from fairsieve.model.reasons.blend import blend_terms
from fairsieve.model.reasons.members import MemberExplainer
from fairsieve.model.reasons.terms import Terms, sampled_terms
from fairsieve.model.summary import Summary
from fairsieve.table.schema import Schema

_BACKGROUND_ROWS, _WALKS = 1000, 8
_TERMS_AT_ONCE = 2_000_000


@dataclass(frozen=True)
class Explainer:
    """Splits a model's scores into a base and a term for each column."""

    schema: Schema
    ensemble: Ensemble
    adjustment: Adjustment | None
    summary: Summary | None

    @cached_property
    def _members(self) -> MemberExplainer:
        pool = self.ensemble.pool
        few = background(self.schema, pool.encoder, self.summary, _WALKS)
        return MemberExplainer(pool, self.schema.names, self.background, few)

    @cached_property
    def background(self) -> pd.DataFrame:
        encoder = self.ensemble.pool.encoder
        return background(self.schema, encoder, self.summary, _BACKGROUND_ROWS)

    def attributions(
        self, members: MemberScores, shared: Floats, scores: Floats
    ) -> tuple[Floats, Floats]:
        """See `Model.attributions`. The columns' terms explain the `shared` scores, and one more
        term leads from those to the `scores`. What a guard clips off is shared among the
        columns."""
        target, link, columns = self.ensemble.pool.target, self._members.link, self.schema.names
        features = members.frame
        bases, by_column = np.empty(len(features)), np.empty((len(features), len(columns) + 1))
        step = max(_TERMS_AT_ONCE // (len(columns) * link.width), 1)
        # A margin is for the second of two classes.
        sign = -1 if link.classes == 2 and target.positive == 0 else 1
        for start in range(0, len(features), step):
            rows = slice(start, start + step)
            frame, margins = features.iloc[rows], link.margins(shared[rows])
            is_whole = len(frame) == len(features)
            predictions = members if is_whole else self.ensemble.pool.predict_members(frame)
            terms = blend_terms(self.ensemble, predictions, self._members) * sign
            terms = self._adjusted(terms, frame).summing_to(sign * margins)
            final, each = link.margins(scores[rows]), np.arange(len(frame))
            shown = final.argmax(axis=1)
            if link.width > 1 and target.favourable is not None:
                shown[:] = target.classes.index(target.favourable)
            elif link.width > 1 and target.positive is not None:
                shown[:] = target.positive
            bases[rows] = terms.base[shown]
            by_column[rows, :-1] = terms.by_column[each, :, shown]
            by_column[rows, -1] = sign * (final - margins)[each, shown]
        return bases, by_column

    def _adjusted(self, odds: Terms, frame: pd.DataFrame) -> Terms:
        """The terms after the adjustment, which is a multiple of the log odds plus a function of
        the row."""
        if (adjustment := self.adjustment) is None:
            return odds

        def added(rows: pd.DataFrame) -> Floats:
            return adjustment.adjust(np.zeros(len(rows)), rows)[:, None]

        slope = float(adjustment.adjust(np.ones(1), frame[:1])[0] - added(frame[:1])[0, 0])
        others = self._members.few_others
        return odds * slope + sampled_terms(added, frame, others, self.schema.names)
