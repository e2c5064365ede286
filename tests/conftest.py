import os
import tarfile
import tempfile
from pathlib import Path

import pytest

from fairsieve.environment import disable_telemetry


def pytest_configure(config):
    """Keep the tests away from the developer's own runs and servers."""
    scratch = tempfile.TemporaryDirectory(prefix="fairsieve-tests-", ignore_cleanup_errors=True)
    config.add_cleanup(scratch.cleanup)
    for name in ("MLFLOW_TRACKING_URI", "PREFECT_API_URL"):
        os.environ.pop(name, None)
    os.environ["FAIRSIEVE_HOME"] = scratch.name
    os.environ["PREFECT_HOME"] = str(Path(scratch.name, "prefect"))
    disable_telemetry()


@pytest.fixture(scope="session")
def real_data():
    if not (folder := os.environ.get("FAIRSIEVE_DATA")):
        pytest.skip("FAIRSIEVE_DATA does not name the folder of public data sets")
    return Path(folder)


def unpacked(name, tmp_path_factory):
    """What the release of a format stored. tests/stored/README.md lists it."""
    folder = tmp_path_factory.mktemp(name)
    with tarfile.open(Path(__file__).parent / "stored" / name / "release.tar.xz") as archive:
        archive.extractall(folder, filter="data")
    return folder


@pytest.fixture(scope="session")
def format_1(tmp_path_factory):
    return unpacked("format-1", tmp_path_factory)


@pytest.fixture(scope="session")
def format_2(tmp_path_factory):
    return unpacked("format-2", tmp_path_factory)


@pytest.fixture(params=["format_1", "format_2"])
def release(request):
    return request.getfixturevalue(request.param)
