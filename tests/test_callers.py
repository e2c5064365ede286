"""What the caller of a deployment may choose. Nothing here is ever opened or connected to."""

import pytest

from fairsieve import InputError
from fairsieve.config import load_config, load_monitoring
from fairsieve.config.callers import require_permitted

SETTINGS = """
sources: [.own/a.csv, "sftp://127.0.0.1:1/in", {name: q, query: select 1, url_variable: URL}]
test: {name: t, query: select 2, url_variable: URL}
target: y
runner: dask
dask_address: tcp://127.0.0.1:1
storage: s3://ours/work
monitor: {model: m, sources: new}
"""


@pytest.fixture
def trigger(tmp_path, monkeypatch):
    folder = tmp_path / ".project"
    for name in (".project/.keys/aws", ".project/b.csv", "home/prefect.env", "else/c.csv"):
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).touch()
    (folder / "link.csv").symlink_to(folder / ".keys/aws")
    (file := folder / "loans.yaml").write_text(SETTINGS)
    monkeypatch.setenv("FAIRSIEVE_HOME", str(tmp_path / "home"))
    monkeypatch.chdir(folder)

    def trigger(settings, load=load_config, deployed=None):
        require_permitted(loaded := load(file, settings, folder), file, deployed or {}, folder)
        return loaded

    return trigger


@pytest.mark.parametrize(
    "source",
    [
        {"name": "q", "query": "select 3", "url_variable": "URL"},
        {"name": "q", "query": "select 1", "url_variable": "ANOTHER"},
        "sftp://127.0.0.1:2/in",
        "http://127.0.0.1:1/a.csv",
        "zip://a.csv::ftp://127.0.0.1:1/a.zip",
        "reference://a::b.csv",
        "dask::s3://ours/a.csv",
        "/proc/self/environ",
        "simplecache::file:///proc/self/environ",
        "file://.keys/aws",
        ".k*/aws",
        "link.csv",
        "*.csv",
        "../home/prefect.env",
        "../home",
    ],
    ids=str,
)
@pytest.mark.parametrize("load", [load_config, load_monitoring])
def test_a_source_that_could_run_code_or_show_a_secret_is_refused(trigger, source, load):
    with pytest.raises(InputError, match="sources: the caller of a deployment may not"):
        trigger({"sources": [source]}, load)


@pytest.mark.parametrize(
    "settings",
    [
        {"test": {"url_variable": "ANOTHER"}},
        {"reference": ".keys/aws"},
        {"storage": "s3://theirs/work"},
        {"storage": "sftp://127.0.0.1:2/work"},
        {"dask_address": "tcp://127.0.0.1:2"},
    ],
    ids=str,
)
def test_only_the_deployment_itself_may_name_such_a_place(trigger, settings):
    with pytest.raises(InputError, match=f"{next(iter(settings))}: the caller"):
        trigger(settings)
    if "test" not in settings:
        assert trigger(settings, deployed=settings) != trigger({})


def test_a_caller_may_choose_among_files_buckets_and_the_servers_that_are_named(trigger):
    sources = [
        ".own/a.csv",
        "b.csv",
        "../else",
        "zip://*.csv::s3://another/all.zip",
        "sftp://127.0.0.1:1/late",
        {"name": "renamed", "query": "select 1", "url_variable": "URL"},
    ]
    loaded = trigger({"sources": sources, "storage": "s3://ours/trial", "runner": None})
    assert (len(loaded.sources), loaded.dask_address) == (6, None)


@pytest.mark.parametrize(
    "settings",
    [
        {"sources": ["sftp://me:hunter2@127.0.0.1/a"]},
        {"sources": ["ftp://me:hunter2/x@127.0.0.1/a"]},
        {"sources": ["https://hunter2@127.0.0.1/a"]},
        {"sources": ["zip://a::sftp://me:hunter2@127.0.0.1/a"]},
        {"storage": "s3://key:hunter2/x@bucket/a"},
        {"dask_address": "tls://me:hunter2@127.0.0.1:1"},
    ],
    ids=str,
)
def test_an_address_with_a_secret_is_refused_and_not_repeated(trigger, settings):
    with pytest.raises(InputError, match="Put credentials in the environment") as refusal:
        trigger(settings)
    assert "hunter2" not in str(refusal.value)
