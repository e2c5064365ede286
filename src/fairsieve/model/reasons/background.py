"""The made-up rows that a score is explained against. Each column follows its own distribution in
training, and the columns are independent."""

import numpy as np
import pandas as pd
from scipy import special

from fairsieve.arrays import Array, Floats
from fairsieve.checks.bins import CategoryBins
from fairsieve.checks.tally import Histogram
from fairsieve.io.spelling import categorical
from fairsieve.model.summary import Summary
from fairsieve.table.encoding import Encoder, NumberFeature, TextFeature
from fairsieve.table.schema import Schema

_RARE = "\0rare"


def background(
    schema: Schema, encoder: Encoder, summary: Summary | None, rows: int
) -> pd.DataFrame:
    """The background's features, as a Latin hypercube. Prose and vectors are missing."""
    histograms = summary.columns[:1].histograms if summary else {}
    ranks, random = (np.arange(rows) + 0.5) / rows, np.random.default_rng(0)
    columns = {
        each.name: _quantiles(each, histograms.get(each.name), random.permutation(ranks))
        for each in encoder.features
    }
    nothing = pd.Series([None] * rows, dtype=object)
    blocks = {each.name: schema[each.name].conform(nothing) for each in encoder.blocks}
    return pd.DataFrame(columns | blocks, index=range(rows))


def _quantiles(
    feature: NumberFeature | TextFeature, histogram: Histogram | None, ranks: Floats
) -> Array | pd.Categorical:
    """A feature's values at these ranks. Without a histogram, numbers are normal and a category's
    values are equally common."""
    if histogram is None or histogram.bins.width == 2:
        if isinstance(feature, NumberFeature):
            return np.asarray(feature.centre + feature.scale * special.ndtri(ranks))
        levels = feature.levels or (_RARE,)
        return categorical([((ranks * len(levels)).astype(int), levels)])
    bins = histogram.bins
    places = np.searchsorted(histogram.shares[0].cumsum()[:-1], ranks)
    if isinstance(bins, CategoryBins):
        return categorical([(places, [*bins.levels, _RARE, None])])
    # A bin on an edge has that value, and one between two edges their middle.
    values = np.interp((np.arange(bins.width - 1) - 1) / 2, range(len(bins.edges)), bins.edges)
    return np.asarray(np.r_[values, np.nan][places])
