import json

import pytest
import sqlalchemy
import yaml

from tests.servers import postgresql, running, subcommand
from tests.support import fairsieve, free_port, lenders, write

pytestmark = pytest.mark.slow

SECRET = "hunter2-hunter2"


def test_postgresql_and_s3_are_read_and_their_secrets_are_stored_nowhere(tmp_path):
    tables, s3_port, home = lenders(3), free_port(), tmp_path / "home"
    write({name: tables[name] for name in ("s0", "s1")}, tmp_path / "s3" / "bucket")
    s3 = [
        *subcommand("rclone", "serve", "s3", needs="--auth-key", since="1.65"),
        tmp_path / "s3",
        f"--addr=127.0.0.1:{s3_port}",
        f"--auth-key=key,{SECRET}",
    ]
    with postgresql(SECRET) as port, running(s3, s3_port):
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
            "AWS_ENDPOINT_URL": f"http://127.0.0.1:{s3_port}",
            "AWS_ACCESS_KEY_ID": "key",
            "AWS_SECRET_ACCESS_KEY": SECRET,
            "AWS_DEFAULT_REGION": "us-east-1",
            "AWS_EC2_METADATA_DISABLED": "true",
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
