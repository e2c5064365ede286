import shutil

import pandas as pd
import pytest
from playwright.sync_api import sync_playwright

from benchmarks.pipeline import FittedPool
from fairsieve.config import load_monitoring
from fairsieve.results import GateRecord, Promotion
from fairsieve.runtime.monitor import check
from tests.support import lenders, write

SCREENS = {"laptop": (1366, 768), "phone": (390, 844)}
_NO_BACKGROUND_TRAFFIC = [
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-quic",
    "--disable-sync",
]


@pytest.fixture
def page():
    """A page that can reach only this machine."""
    if not (chromium := shutil.which("chromium") or shutil.which("chromium-browser")):
        pytest.skip("Chromium is not installed")
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=chromium, args=_NO_BACKGROUND_TRAFFIC)
        page = browser.new_page(viewport={"width": 1500, "height": 1100}, has_touch=True)
        page.route(
            lambda url: not url.startswith(("http://127.0.0.1:", "file:")), lambda r: r.abort()
        )
        yield page
        browser.close()


@pytest.fixture(params=SCREENS)
def size(request):
    return dict(zip(("width", "height"), SCREENS[request.param], strict=True))


@pytest.fixture
def screen(page, size):
    page.set_viewport_size(size)
    return page


@pytest.fixture(scope="session")
def results(tmp_path_factory):
    """A run with much to say: long names, four sources left out, several values, a failed gate."""
    folder, days = tmp_path_factory.mktemp("run"), pd.date_range("2022-01-01", periods=1500)
    tables = lenders(10, 1500, flipped=["s1", "s2", "s3"])
    tables["s4"] = tables["s4"].drop(columns="age")
    named = {f"credit union {name}": each.assign(day=days) for name, each in tables.items()}
    roles = {"protected": "region", "groups": ["sex"], "time_column": "day"}
    rules = {"recall": 0.8, "fairness": "equal_opportunity", "learners": ["multigroup"]}
    sources = [str(write(named, folder / "partners"))]
    run = FittedPool.of(sources=sources, target="repaid", **roles, **rules).run()
    gate = GateRecord(name="beats_baseline", passed=False, detail="its loss is too high " * 20)
    promotion = Promotion(
        model="loans", version=2, promoted=False, previous_champion=1, gates=[gate]
    )
    write({"new": tables["s0"].assign(age=0)}, folder)
    given = {"model": "loans", "sources": [str(folder / "new.csv")], "target": "repaid"}
    return {
        "run": run.result.model_copy(update={"command": "run", "promotion": promotion}),
        "monitor": check(run.selected.model, load_monitoring(None, given)),
    }
