import pytest

from fairsieve.config import load_monitoring
from fairsieve.report.summary import markdown
from fairsieve.results import Result
from fairsieve.runtime.monitor import check
from tests.support import write


@pytest.fixture
def checked(model, tmp_path):
    """Checks some tables against the module's model, and returns the record as it is stored."""

    def checked(tables, model=model, **settings):
        tables = tables if isinstance(tables, dict) else {"new": tables}
        sources = [str(write(tables, tmp_path) / f"{name}.csv") for name in tables]
        result = check(model, load_monitoring(None, {"model": "m", "sources": sources} | settings))
        stored = Result.parse(result.model_dump_json(), "a check")
        assert "nan" not in markdown(stored).split()
        return stored

    return checked
