import json

import pytest
import sqlalchemy
import yaml

from tests.servers import postgresql, s3_server
from tests.support import fairsieve, lenders, write

pytestmark = pytest.mark.slow

SECRET = "hunter2-hunter2"


def test_postgresql_and_s3_are_read_and_their_secrets_are_stored_nowhere(tmp_path):
    tables, home = lenders(3), tmp_path / "home"
    write({name: tables[name] for name in ("s0", "s1")}, tmp_path / "s3" / "bucket")
    with postgresql(SECRET) as port, s3_server(tmp_path / "s3", SECRET) as s3:
        url = f"postgresql+psycopg://fairsieve:{SECRET}@127.0.0.1:{port}/postgres"
        tables["s2"].to_sql("loans", sqlalchemy.create_engine(url), index=False)
        query = {"query": "select * from loans"}
        sources = [
            "s3://bucket/*.csv",
            query | {"name": "office", "url_variable": "RIGHT"},
            query | {"name": "locked", "url_variable": "WRONG"},
        ]
        (tmp_path / "run.yaml").write_text(yaml.safe_dump({"sources": sources, "target": "repaid"}))
        env = {
            "FAIRSIEVE_HOME": str(home),
            "RIGHT": url,
            "WRONG": url.replace(SECRET, f"{SECRET}!"),
            **s3,
        }
        done = fairsieve(
            "run", "--config", tmp_path / "run.yaml", "--learners=global", "--json", "-v", env=env
        )

    assert done.returncode == 0, done.stderr
    found = {
        each["name"]: (each["rows"], each["verdict"]) for each in json.loads(done.stdout)["sources"]
    }
    assert found == dict.fromkeys(["office", "s0", "s1"], (600, "trusted")) | {
        "locked": (0, "quarantined")
    }
    assert SECRET not in done.stdout + done.stderr
    assert not [
        file for file in home.rglob("*") if file.is_file() and SECRET.encode() in file.read_bytes()
    ]
