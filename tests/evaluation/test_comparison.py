import numpy as np
import pytest
from scipy import stats

from fairsieve.evaluation.comparison import Measurement, compare


def rate(events, rows):
    low, high = stats.binomtest(events, rows).proportion_ci(method="wilson")
    return Measurement.of_interval(*np.array([[events / rows], [low], [high]]))


@pytest.mark.parametrize(
    ("margin", "is_higher", "is_within"),
    [(0.052, True, False), (0.053, False, False), (0.333, False, False), (0.335, False, True)],
)
def test_two_intervals_give_newcombes_interval_of_the_difference(margin, is_higher, is_within):
    """For 56 of 70 against 48 of 80, his interval runs from 0.0524 to 0.3339."""
    comparison = compare(rate(56, 70), rate(48, 80), margin)
    assert (comparison.is_higher(), comparison.is_within_margin()) == (is_higher, is_within)


def test_an_undefined_figure_is_neither_higher_nor_within_the_margin():
    comparison = compare(Measurement.of(np.nan, np.nan), Measurement.of(0.5, 0.1), margin=1)
    assert not comparison.is_higher()
    assert not comparison.is_within_margin()
