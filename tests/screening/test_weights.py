import numpy as np
import pytest
from scipy import optimize

from fairsieve import InputError, screen_sources
from fairsieve.screening.weights import source_shares
from tests.support import lenders


@pytest.mark.parametrize("used", [1, 2, 3, 4])
def test_the_shares_minimise_the_papers_bound(used):
    distances, rows = np.array([0, 0.1, 0.15, 0.4, 0.7]), np.array([200, 900, 3000, 500, 800.0])
    weight = 2 * np.sqrt(np.sum(rows * np.maximum(distances[used] - distances, 0) ** 2))
    best = optimize.minimize(
        lambda shares: 2 * shares @ distances + weight * np.sqrt(np.sum(shares**2 / rows)),
        np.full(5, 0.2),
        bounds=[(0, 1)] * 5,
        constraints={"type": "eq", "fun": lambda shares: shares.sum() - 1},
        tol=1e-12,
    )
    np.testing.assert_allclose(source_shares(distances, rows, used), best.x, atol=2e-3)


def test_a_reference_finds_the_one_clean_source():
    sources, reference = lenders(flipped=["s0", "s1", "s3", "s4"]), lenders(1, 200, seed=1)["s0"]
    screening = screen_sources(sources, "repaid", method="weights", reference=reference)
    assert screening.trusted == ["s2"]
    assert screening.distances["discrepancy"]["reference"].idxmin() == "s2"


def test_a_small_reference_warns_and_none_is_refused():
    small = screen_sources(lenders(), "repaid", method="weights", reference=lenders(1, 40)["s0"])
    assert "too small" in small.notes[-1]
    with pytest.raises(InputError, match="needs a reference"):
        screen_sources(lenders(), "repaid", method="weights")
