"""The notes on how far a result's figures can be trusted."""

import numpy as np

from fairsieve.errors import counted, listing
from fairsieve.report.wording import percent
from fairsieve.results import Result

_RARE = 0.2


def about_rare_outcomes(result: Result) -> list[str]:
    """A warning for a rare outcome whose scores were cut at one half, for want of a rule."""
    rate = result.everyone.figure("positive_rate")
    decisions = result.chosen.decisions
    if not decisions or decisions.recall is None or np.isnan(decisions.recall) or not rate < _RARE:
        return []
    return [
        f"Only {percent(rate)} of the rows are positive, and a cut-off of 0.5 finds "
        f"{percent(decisions.recall)} of those. Choose whom to select with --recall, --capacity, "
        "--miss-cost or --threshold."
    ]


def about_one_sided_groups(result: Result) -> list[str]:
    groups = result.groups_of(result.selected)
    names = [g.group for g in groups if g.figure("positive_rate") in (0, 1)]
    if not names:
        return []
    return [
        f"The AUC, and the recall or the false positive rate, are undefined in "
        f"{counted(len(names), 'group')} whose rows all have one outcome: {listing(names, 3)}."
    ]
