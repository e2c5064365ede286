"""A run whose saved model scores otherwise than it was evaluated publishes nothing."""

import pytest

from fairsieve import InputError
from fairsieve.learners.foreign import ALLOWED_VARIABLE
from fairsieve.tracking.store import connect
from tests.flows.support import run
from tests.support import lenders, write

FORGETFUL = """
from sklearn.linear_model import LogisticRegression

class Forgetful(LogisticRegression):
    def __setstate__(self, state):
        self.__dict__.update(state)
        if "coef_" in state:
            self.coef_ = self.coef_ / 2
"""


def test_an_estimator_that_changes_on_loading_fails_the_run(tmp_path, monkeypatch):
    (tmp_path / "forgetful.py").write_text(FORGETFUL)
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setenv(ALLOWED_VARIABLE, "forgetful")
    folder, out = write(lenders(3), tmp_path / "partners"), tmp_path / "out"
    settings = {"estimator": {"class": "forgetful.Forgetful"}, "registered_model": "forgetful"}
    with pytest.raises(InputError, match=r"saved global model scores \d+ of \d+ test rows"):
        run(folder, learners="global", out=str(out), **settings)
    assert not connect().search_model_versions("name = 'forgetful'")
    assert not list(out.rglob("MLmodel"))
