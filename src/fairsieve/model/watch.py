"""Which columns of some rows are far from what a model has seen.

Rows that are scored together may well be of one site or one age, so only gross changes count.
"""

import warnings
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from fairsieve.arrays import sums_by
from fairsieve.checks.bins import Bins, CategoryBins, NumberBins, number_in_words
from fairsieve.checks.findings import Finding
from fairsieve.checks.shifts import find_shifts, outliers, with_swaps
from fairsieve.checks.tally import Histogram, Tally
from fairsieve.errors import DataWarning, counted, such_as
from fairsieve.learners.own import SourceNames
from fairsieve.model.summary import Summary
from fairsieve.table.encoding import Encoder, NumberFeature, TextFeature
from fairsieve.table.schema import Schema
from fairsieve.table.weights import Sampling

_CHANCE = 0.001
_LEAST_SIZES = {"missing": 0.25, "new values": 0.25, "range": 0.25, "units": 0.6}
_GROSS_SIZE = 1.2
"""The least size of any other kind of shift in a number."""
_FEW_ROWS = 5
_COARSE_DEVIATIONS, _COARSE_SHARE, _COARSE_LEVELS = 0.5, 0.1, 50
KINDS_IN_WORDS = {"units", "missing", "constant", "range"}
"""The checks of a column whose facts `shift_in_words` gives."""


@dataclass(frozen=True)
class Watch:
    """Compares rows that are to be scored with a model's training rows."""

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

    def warn_of(self, features: pd.DataFrame, sources: Mapping[str, int]) -> None:
        """Warn of far columns. A few rows can only be outliers, which is quick to rule out."""
        bins = self.bins
        if self.summary and len(features) < _FEW_ROWS:
            limited = (each for each in bins if isinstance(each, NumberBins) and each.limits)
            bins = tuple(b for b in limited if b.are_beyond(features[b.name].to_numpy()).any())
        if bins:
            self.warn(Tally.of(bins, features, Sampling.of(len(features))), sources)

    def warn(self, tally: Tally, sources: Mapping[str, int], origin: str = "") -> None:
        """`sources` has the number of rows from each source, by the name that was given."""
        for shift in self.far(tally, sources):
            warnings.warn(
                f"{origin}column {shift.column!r} is far from what the model has seen: "
                f"{shift_in_words(shift)}. Check it before you act on these scores.",
                DataWarning,
                stacklevel=4,
            )

    def far(self, tally: Tally, sources: Mapping[str, int]) -> list[Finding]:
        """The columns that are far from all training rows, and from those of the same sources."""
        if not tally.rows[0]:
            return []
        if not self.summary:
            return list(self.coarse_shifts(tally, _CHANCE))
        pairs = ((now, self._training[name]) for name, now in tally.histograms.items())
        found = ((_far(now, then, tally), now, then) for now, then in pairs)
        if not (shifted := [(shift, now, then) for shift, now, then in found if shift]):
            return []
        own = _of_sources(self.summary, sources).histograms
        return with_swaps(
            [each for each in shifted if _far(each[1], own[each[1].bins.name], tally)]
        )

    def coarse_shifts(self, tally: Tally, chance: float) -> Iterator[Finding]:
        """The shifts that a model without a summary can find. It knows only each number's mean and
        spread, whether it was ever missing, and each category's values."""
        needed = np.log(2 * max(len(self._features), 1) / chance)
        for feature in self._features:
            name, now = feature.name, tally[:1].histograms[feature.name]
            if isinstance(feature, NumberFeature):
                yield from _coarse_number(feature, now, needed)
            elif len(self.schema[name].spellings) <= _COARSE_LEVELS:
                share = now.shares[0, len(feature.levels)]
                if _is_common(share, now):
                    facts = {"share": share, "examples": tally.strangers.get(name, ())}
                    yield Finding("new values", name, facts, test="unknown values")


def shift_in_words(shift: Finding) -> str:
    """How a column has changed. This is not in `report/`, because a served model warns with it."""
    facts = shift.facts
    what = "lengths" if facts.get("of_length") else "values"
    means = [number_in_words(each) for each in facts.get("means") or ()]
    if shift.test == "outliers":
        rows, (low, high) = counted(facts["rows"], "row"), facts["limits"]
        text = f"in {rows} it is outside {low:g} to {high:g}, a generous range"
    elif shift.test == "unknown values":
        text = f"{facts['share']:.1%} of its values are unknown to the model"
    elif shift.test == "first missing":
        text = f"{facts['share']:.1%} of its values are missing, and none were before"
    elif shift.test == "other mean":
        distance = f"{facts['distance']:,.1f} standard deviations"
        text = f"its mean went from {means[1]} to {means[0]}, by {distance}"
    elif "value" in facts and means:
        text = f"its {what} are all {means[0]}, where the mean was {means[1]}"
    else:
        new, old = facts["shares"]
        text = f"{new:.1%} of its {what} are {facts['values']}, against {old:.1%} before"
        if means:
            text += f"; the mean went from {means[1]} to {means[0]}"
    if "factor" in facts:
        text += f", as if multiplied by {facts['factor']:.2g}"
    if "partner" in facts:
        text = f"it looks swapped with {facts['partner']}: {text}"
    return text + such_as(facts.get("examples", ()))


def _of_sources(summary: Summary, rows: Mapping[str, int]) -> Tally:
    """The training rows in this mix of sources. Everyone stands in for one that is unknown."""
    places = SourceNames(summary.sources).places(pd.Series(list(rows), dtype="str"))
    scopes = np.where(places < 0, 0, len(summary.groups) + places)
    weights = sums_by(scopes, np.array([*rows.values()], float), len(summary.columns.rows))
    return summary.columns.mixed(weights)


def _far(now: Histogram, then: Histogram, tally: Tally) -> Finding | None:
    bins, chance = now.bins, _CHANCE / len(tally.bins)
    is_amount = isinstance(bins, NumberBins) and len(bins.edges) > 2
    otherwise = _GROSS_SIZE if is_amount else np.inf
    if now.size[0] >= _FEW_ROWS:
        strangers, least = tally.strangers.get(bins.name, ()), min(_LEAST_SIZES.values())
        for shift in find_shifts(now, then, chance, least, strangers).values():
            if shift.facts["size"] >= _LEAST_SIZES.get(shift.kind, otherwise):
                return shift
    return outliers(now)


def _is_common(share: float, now: Histogram) -> bool:
    return bool(share >= _COARSE_SHARE and share * now.size[0] >= _FEW_ROWS)


def _coarse_number(feature: NumberFeature, now: Histogram, needed: float) -> Iterator[Finding]:
    """A number's shift from its mean and spread alone. A value z deviations from the mean has a
    chance of 1 / (1 + z²) at most (Cantelli), so n ln(1 + z²) is the evidence against n of them."""
    missing, distance = now.shares[0, -1], abs(now.mean[0] - feature.centre) / feature.scale
    rows, name = now.size[0] * (1 - missing), feature.name
    facts = {"means": (now.mean[0], feature.centre), "distance": distance}
    if not feature.has_missing and _is_common(missing, now):
        yield Finding("missing", name, {"share": missing}, test="first missing")
    elif rows > 1 and not now.deviation[0] and rows * np.log1p(distance**2) > needed:
        yield Finding("constant", name, facts | {"value": now.mean[0]})
    elif distance >= _COARSE_DEVIATIONS and rows * distance**2 / 2 > 2 * needed:
        yield Finding("shifted", name, facts, test="other mean")
