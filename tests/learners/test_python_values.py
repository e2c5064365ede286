"""Values and dtypes that mean the same give the same result."""

import copy
from decimal import Decimal

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

from fairsieve import (
    FairClassifier,
    InputError,
    PrependClassifier,
    find_strata,
    group_report,
    screen_sources,
)
from fairsieve.errors import DataWarning
from tests.support import lenders, opposite_rule

X, Y = opposite_rule(600, seed=0)
X = X.round(3).assign(flag=X["u"] > 0, count=np.arange(600) % 5)
FORMS = {
    "nullable": lambda frame: frame.convert_dtypes(),
    "arrow-backed": lambda frame: frame.convert_dtypes(dtype_backend="pyarrow"),
    "objects": lambda frame: frame.astype(object),
    "decimals": lambda frame: frame.assign(u=frame["u"].astype(str).map(Decimal)),
    "narrow": lambda frame: frame.astype({"u": "float32", "count": "uint8"}),
    "another library": pa.table,
}


def fitted(frame, **arguments):
    return PrependClassifier(groups=["team", "flag"]).fit(frame, Y, **arguments)


@pytest.fixture(scope="module")
def model():
    return fitted(X)


@pytest.mark.parametrize("form", FORMS.values(), ids=FORMS)
def test_the_same_values_in_another_form(model, form):
    expected = model.predict_proba(X)
    np.testing.assert_allclose(model.predict_proba(form(X)), expected)
    np.testing.assert_allclose(fitted(form(X)).predict_proba(X), expected)
    loss = X["team"] == "odd"
    pd.testing.assert_frame_equal(find_strata(form(X), loss), find_strata(X, loss))
    pd.testing.assert_frame_equal(
        group_report(Y, Y[::-1], form(X), depth=1), group_report(Y, Y[::-1], X, depth=1)
    )


def test_sources_of_another_library():
    tables = lenders(3, 300, flipped=["s1"])
    assert screen_sources({n: pa.table(t) for n, t in tables.items()}, "repaid").trusted == [
        "s0",
        "s2",
    ]


def test_flags_may_come_as_numbers(model):
    np.testing.assert_allclose(
        model.predict_proba(X.astype({"flag": float})), model.predict_proba(X)
    )


def test_shap_may_hide_the_names_and_pass_an_array(model):
    hidden = copy.deepcopy(model)
    hidden.feature_names_in_ = None
    np.testing.assert_allclose(hidden.predict_proba(X.to_numpy()), model.predict_proba(X))


def test_equal_weights_that_sum_to_one_are_no_weights(model):
    weighted = fitted(X, sample_weight=np.full(len(X), 1 / len(X)))
    np.testing.assert_allclose(weighted.predict_proba(X), model.predict_proba(X))


@pytest.mark.parametrize("dtype", ["boolean", "bool[pyarrow]", object, "category"])
def test_outcomes_that_are_true_or_false(dtype):
    assert (
        group_report(pd.Series([True, False, True, False], dtype=dtype), [1, 0, 1, 1])["risk"][0]
        == 0.25
    )


def test_two_codings_of_two_classes_are_refused():
    with pytest.raises(InputError, match="-1 where the other has 0"):
        group_report([-1, 1, -1, 1], [0, 1, 0, 1])


def test_protected_codes_that_are_banded_get_a_warning():
    with pytest.warns(DataWarning, match="12 whole numbers may be codes"):
        FairClassifier(protected="code", tolerance=1).fit(X.assign(code=np.arange(600) % 12), Y)


def test_a_number_that_is_both_a_name_and_another_position_is_refused():
    with pytest.raises(InputError, match="that name or the one at that position"):
        FairClassifier(protected=3).fit(X.iloc[:, :4].set_axis([1, 2, 3, 4], axis=1), Y)
