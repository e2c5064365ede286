import json
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest
import sqlalchemy
import yaml

from tests.servers import postgresql, s3_server
from tests.support import fairsieve, lenders, store_of, write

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
            {"query": "drop table loans; commit", "name": "a mistake", "url_variable": "RIGHT"},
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
        "locked": (0, "quarantined"),
        "a mistake": (0, "quarantined"),
    }
    assert SECRET not in done.stdout + done.stderr
    assert not [
        file for file in home.rglob("*") if file.is_file() and SECRET.encode() in file.read_bytes()
    ]


def test_artifacts_on_s3_are_checked_first_and_then_stored(tmp_path):
    (bucket := tmp_path / "s3" / "bucket").mkdir(parents=True)
    store_of(tmp_path).create_experiment("fairsieve", "s3://bucket/artifacts")
    run = ["run", write(lenders(3, 200), tmp_path / "p"), "--target=repaid", "--learners=global"]
    with s3_server(tmp_path / "s3", SECRET) as s3:
        env = s3 | {"FAIRSIEVE_HOME": str(tmp_path)}
        refused = fairsieve(*run, env=env | {"AWS_SECRET_ACCESS_KEY": "wrong"})
        done = fairsieve(*run, env=env)
    assert (refused.returncode, "cannot store artifacts" in refused.stderr) == (1, True)
    assert "Validating" not in refused.stderr
    assert (done.returncode, "Warning" in done.stderr) == (0, False), done.stderr
    assert list(bucket.rglob("result.json"))


def test_a_damaged_prefect_database_is_named(tmp_path):
    (tmp_path / "prefect.db").write_bytes(b"no database" * 999)
    env = dict.fromkeys(["FAIRSIEVE_HOME", "PREFECT_HOME"], str(tmp_path))
    done = fairsieve("run", write(lenders(1), tmp_path / "p"), "--target=repaid", env=env)
    assert (done.returncode, "prefect.db is damaged. Remove it" in done.stderr) == (1, True)


def test_prefect_is_probed_with_its_clients_own_headers(tmp_path):
    headers = []

    class Refusing(BaseHTTPRequestHandler):
        def refuse(self):
            headers.append(self.headers["X-Team"])
            self.send_error(401)

        do_GET = do_POST = refuse

    with HTTPServer(("127.0.0.1", 0), Refusing) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        env = {
            "PREFECT_API_URL": f"http://127.0.0.1:{server.server_port}/api",
            "PREFECT_CLIENT_CUSTOM_HEADERS": '{"X-Team": "risk"}',
        }
        done = fairsieve("run", write(lenders(1), tmp_path), "--target=repaid", env=env)
        server.shutdown()
    assert (set(headers), "refuses access" in done.stderr) == ({"risk"}, True), done.stderr
