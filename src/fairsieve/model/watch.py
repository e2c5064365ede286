"""Which columns of some rows are far from what a model has seen.

Rows that are scored together may well be of one site or one age, so only gross changes count.
"""

import warnings
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from fairsieve.checks.bins import Bins, CategoryBins, NumberBins, number_in_words
from fairsieve.checks.shifts import Shift, find_shifts, outliers, with_swaps
from fairsieve.checks.tally import Histogram, Tally
from fairsieve.errors import DataWarning, such_as
from fairsieve.model.summary import Summary
from fairsieve.table.encoding import Encoder, NumberFeature, TextFeature
from fairsieve.table.schema import Schema
from fairsieve.table.weights import Sampling

_CHANCE = 0.001
_LEAST_SIZES = {"missing": 0.25, "new values": 0.25, "range": 0.25, "units": 0.6}
_GROSS_SIZE = 1.2
"""Of any other shift in a number."""
_FEW_ROWS = 5
_COARSE_DEVIATIONS, _COARSE_SHARE, _COARSE_LEVELS = 0.5, 0.1, 50


@dataclass(frozen=True)
class Watch:
    schema: Schema
    encoder: Encoder
    summary: Summary | None

    @cached_property
    def bins(self) -> tuple[Bins, ...]:
        if self.summary:
            return self.summary.columns.bins
        return tuple(
            CategoryBins(each.name, each.levels)
            if isinstance(each, TextFeature)
            else NumberBins(each.name)
            for each in self._features
        )

    @cached_property
    def _features(self) -> list[NumberFeature | TextFeature]:
        plain = {each.name for each in self.schema.columns if each.kind in ("number", "text")}
        return [each for each in self.encoder.features if each.name in plain]

    @cached_property
    def _training(self) -> dict[str, Histogram]:
        return self.summary.columns[:1].histograms if self.summary else {}

    def tally(self, features: pd.DataFrame) -> Tally:
        return Tally.of(self.bins, features, Sampling.of(len(features)))

    def warn_of(self, features: pd.DataFrame) -> None:
        """A few rows can only be outliers, which is quick to rule out for a served model."""
        bins = self.bins
        if self.summary and len(features) < _FEW_ROWS:
            limited = (each for each in bins if isinstance(each, NumberBins) and each.limits)
            bins = tuple(b for b in limited if b.are_beyond(features[b.name].to_numpy()).any())
        if bins:
            self.warn(Tally.of(bins, features, Sampling.of(len(features))))

    def warn(self, tally: Tally, origin: str = "") -> None:
        for shift in self.far(tally):
            warnings.warn(
                f"{origin}column {shift.column!r} is far from what the model has seen: "
                f"{shift.detail}. Check it before you act on these scores.",
                DataWarning,
                stacklevel=4,
            )

    def far(self, tally: Tally) -> list[Shift]:
        if not tally.rows[0]:
            return []
        if not self.summary:
            return list(self.coarse_shifts(tally, _CHANCE))
        pairs = ((now, self._training[name]) for name, now in tally.histograms.items())
        found = ((_far(now, then, tally), now, then) for now, then in pairs)
        return with_swaps([(shift, now, then) for shift, now, then in found if shift])

    def coarse_shifts(self, tally: Tally, chance: float) -> Iterator[Shift]:
        """For a model without a summary, which knows only each number's mean and spread, whether it
        was ever missing, and each category's values."""
        needed = np.log(2 * max(len(self._features), 1) / chance)
        for feature in self._features:
            name, now = feature.name, tally[:1].histograms[feature.name]
            if isinstance(feature, NumberFeature):
                yield from _coarse_number(feature, now, needed)
            elif len(self.schema[name].spellings) <= _COARSE_LEVELS:
                share = now.shares[0, len(feature.levels)]
                if _is_common(share, now):
                    examples = such_as(tally.strangers.get(name, ()))
                    detail = f"{share:.1%} of its values are unknown to the model{examples}"
                    yield Shift("new values", name, detail, share)


def _far(now: Histogram, then: Histogram, tally: Tally) -> Shift | None:
    bins, chance = now.bins, _CHANCE / len(tally.bins)
    is_amount = isinstance(bins, NumberBins) and len(bins.edges) > 2
    if now.size[0] >= _FEW_ROWS:
        strangers, least = tally.strangers.get(bins.name, ()), min(_LEAST_SIZES.values())
        for shift in find_shifts(now, then, chance, least, strangers).values():
            if shift.size >= _LEAST_SIZES.get(shift.kind, _GROSS_SIZE if is_amount else np.inf):
                return shift
    return outliers(now)


def _is_common(share: float, now: Histogram) -> bool:
    return bool(share >= _COARSE_SHARE and share * now.size[0] >= _FEW_ROWS)


def _coarse_number(feature: NumberFeature, now: Histogram, needed: float) -> Iterator[Shift]:
    """A value that lies z deviations from the mean has a chance of 1 / (1 + z²) at most (Cantelli),
    so n ln(1 + z²) is the evidence against n such values."""
    missing, distance = now.shares[0, -1], abs(now.mean[0] - feature.centre) / feature.scale
    rows, name = now.size[0] * (1 - missing), feature.name
    mean, earlier = number_in_words(now.mean[0]), number_in_words(feature.centre)
    if not feature.has_missing and _is_common(missing, now):
        detail = f"{missing:.1%} of its values are missing, and none were before"
        yield Shift("missing", name, detail, missing)
    elif rows > 1 and not now.deviation[0] and rows * np.log1p(distance**2) > needed:
        detail = f"its values are all {mean}, where the mean was {earlier}"
        yield Shift("constant", name, detail, distance)
    elif distance >= _COARSE_DEVIATIONS and rows * distance**2 / 2 > 2 * needed:
        detail = f"its mean went from {earlier} to {mean}, by {distance:,.1f} standard deviations"
        yield Shift("shifted", name, detail, distance)
