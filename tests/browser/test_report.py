import numpy as np
import pandas as pd
import pytest
from playwright.sync_api import expect

from benchmarks.pipeline import FittedPool
from fairsieve.config import load_monitoring
from fairsieve.results import GateRecord, Promotion
from fairsieve.runtime.audit import audit
from fairsieve.runtime.monitor import check
from fairsieve.runtime.output import save_result
from tests.support import configured, lenders, screen_files, write

pytestmark = pytest.mark.slow

NAMES = ["<img src=x onerror=alert(1)>", "</script>", "=1+1", 'a, "b"', "हिन्दी", "x" * 300, "$a^{$"]


SCREENS = {"laptop": (1366, 768), "phone": (390, 844)}
QUESTIONS = ["left out", "How good", "protected", "favour", "noise", "promoted"]


def opened(page, result, folder):
    """Opens the report, and fails on any error, dialog or request that it causes."""
    trouble = []
    page.on("console", lambda message: trouble.append(message.text))
    page.on("pageerror", trouble.append)
    page.on("dialog", trouble.append)
    page.on("request", lambda r: r.url.startswith(("file:", "data:")) or trouble.append(r.url))
    save_result(result, folder)
    page.context.set_offline(True)
    page.goto((folder / "report.html").as_uri())
    assert page.evaluate("document.documentElement.scrollWidth <= window.innerWidth")
    return trouble


def test_hundreds_of_groups_sort_and_their_names_stay_text(page, tmp_path):
    table = lenders(1, 5000)["s0"]
    table["region"] = np.resize([*NAMES, *(f"r{n}" for n in range(160))], len(table))
    write({"scored": table.assign(guess=1 - table["debt_ratio"])}, tmp_path)
    result = audit(configured(tmp_path / "scored.csv", prediction="guess", groups="region"))
    trouble = opened(page, result, tmp_path / "out")

    assert len(result.groups) > 500
    assert set(page.locator("#groups td.name").all_text_contents()) == {
        g.group for g in result.groups
    }
    for descending in (True, False):
        page.locator("#groups").get_by_role("button", name="rows").click()
        cells = page.locator("#groups td:nth-child(2)").all_text_contents()
        counts = [int(cell.replace(",", "")) for cell in cells]
        assert counts == sorted((group.rows for group in result.groups), reverse=descending)
    assert not trouble


def test_a_hundred_sources_show_the_rejected_first(page, tmp_path):
    tables = lenders(100, 200, flipped=["s50"])
    names = [*NAMES, *list(tables)[len(NAMES) :]]
    table = pd.concat(dict(zip(names, tables.values(), strict=True)), names=["partner"])
    write(
        {"all": table.reset_index("partner")[["partner", "sex", "debt_ratio", "repaid"]]}, tmp_path
    )
    result = screen_files(configured(tmp_path / "all.csv", source_column="partner")).result
    trouble = opened(page, result, tmp_path / "out")
    assert page.locator("#sources td.name").first.text_content() == "s50"
    assert page.locator("#distances td.name").first.text_content() == "s50"
    assert not trouble


@pytest.fixture(scope="module")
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


@pytest.fixture(params=SCREENS)
def screen(page, request):
    width, height = SCREENS[request.param]
    page.set_viewport_size({"width": width, "height": height})
    return page


def test_the_first_screen_answers_six_questions(screen, results, tmp_path):
    trouble = opened(screen, results["run"], tmp_path)
    for words, answer in zip(QUESTIONS, screen.locator("#answers div").all(), strict=True):
        expect(answer.locator("dt")).to_contain_text(words)
        expect(answer).to_be_in_viewport(ratio=1)
    expect(screen.locator("#answers")).to_contain_text("credit union s1: its recorded outcomes")
    expect(screen.locator("#answers")).to_contain_text("version 1 stays")
    assert not trouble


@pytest.mark.parametrize("command", ["run", "monitor"])
def test_each_row_and_chart_is_whole_on_screen(screen, results, command, tmp_path):
    result = results[command]
    trouble = opened(screen, result, tmp_path)
    fits = "(all) => all.every((each) => each.getBoundingClientRect().right <= innerWidth + 1)"
    assert screen.eval_on_selector_all("td, img", fits)
    is_unscrolled = "(all) => all.every((each) => each.scrollHeight <= each.clientHeight + 1)"
    assert screen.eval_on_selector_all(".scroll", is_unscrolled)

    groups = [each for each in result.groups_of(result.selected) if not each.stratum]
    expect(screen.locator("#groups tbody tr")).to_have_count(len(groups))
    expect(screen.get_by_text(f"Everyone, and all {len(groups) - 1} groups")).to_be_visible()
    widths = screen.eval_on_selector_all(
        "img", "(all) => all.map((i) => i.naturalWidth && i.width)"
    )
    assert len(widths) == (6 if command == "run" else 4)
    assert min(widths) >= 270
    screen.locator("nav").get_by_text("Curves").click()
    expect(screen.get_by_role("heading", name="Curves")).to_be_in_viewport()
    assert not trouble
