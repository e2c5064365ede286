import os

import pytest
from prefect.settings import temporary_settings

from fairsieve.flows.server import prefect_server


@pytest.fixture(scope="package", autouse=True)
def server():
    """One real server for all flow tests. Prefect is already imported, so it must be told."""
    with prefect_server() as await_server:
        await_server()
        url, password = os.environ["PREFECT_API_URL"], os.environ["PREFECT_API_AUTH_STRING"]
        with temporary_settings({"api.url": url, "api.auth_string": password}):
            yield
