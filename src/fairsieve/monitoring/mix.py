"""Which of the training sources the new rows stand for."""

import numpy as np
from scipy import optimize

from fairsieve.arrays import Floats
from fairsieve.checks.tally import Tally
from fairsieve.model.summary import Summary

_ROUNDS = 3


def source_mix(summary: Summary, now: Tally, names: list[str]) -> Floats:
    """Each new source's shares of the summary's scopes: (sources, scopes). `now` has one scope for
    each. A known source is its own past. Any other may be a file that pools the known ones."""
    groups, stored = len(summary.groups), summary.columns
    known = {name: scope for scope, name in enumerate(summary.sources, groups)}
    mix, parts = np.zeros((len(names), len(stored.rows))), [0, *known.values()]
    for place, name in enumerate(names):
        if name in known:
            mix[place, known[name]] = 1
        else:
            mix[place, parts] = _nearest(stored[parts], now[[place]]) if len(known) > 1 else 0
            mix[place, 0] += 1 - mix[place].sum()
    return mix


def _nearest(parts: Tally, now: Tally) -> Floats:
    """The mixture of the parts whose histograms are nearest to the new ones, by chi-square. A
    column that no mixture explains counts for less in each round, so that a fault sets no share."""
    scaled = []
    for name, histogram in parts.histograms.items():
        scale = np.sqrt(histogram.shares[0] + 0.01)
        scaled.append(((histogram.shares / scale).T, now.histograms[name].shares[0] / scale))
    weights, shares = np.ones(len(scaled)), np.zeros(len(parts.rows))
    for _ in range(_ROUNDS):
        pairs = [(w * old, w * new) for w, (old, new) in zip(weights, scaled, strict=True)]
        design, wanted = (np.concatenate(each) for each in zip(*pairs, strict=True))
        shares = optimize.nnls(design, wanted, maxiter=50 * design.shape[1])[0]
        shares /= shares.sum() or 1
        misfits = np.array([np.linalg.norm(old @ shares - new) for old, new in scaled])
        weights = 1 / (1 + (misfits / max(np.median(misfits), 0.01) / 3) ** 2)
    return shares
