import re

import numpy as np
import pandas as pd
import pytest
from playwright.sync_api import expect

from fairsieve.report.page import render_card
from fairsieve.runtime.audit import audit
from fairsieve.runtime.output import save_result
from tests.support import configured, lenders, screen_files, write

pytestmark = pytest.mark.slow

NAMES = ["<img src=x onerror=alert(1)>", "</script>", "=1+1", 'a, "b"', "हिन्दी", "x" * 300, "$a^{$"]


QUESTIONS = ["left out", "How good", "served worst", "protected", "favour", "noise", "promoted"]


def opened(page, result, folder, name="report.html", listings=None):
    """Opens a page, and fails on any error, dialog or request that it causes."""
    trouble = []
    page.on("console", lambda message: trouble.append(message.text))
    page.on("pageerror", trouble.append)
    page.on("dialog", trouble.append)
    page.on("request", lambda r: r.url.startswith(("file:", "data:")) or trouble.append(r.url))
    save_result(result, folder, listings)
    if result.split:
        (folder / "model_card.html").write_text(render_card(result))
    page.context.set_offline(True)
    page.goto((folder / name).as_uri())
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


def test_the_first_screen_answers_seven_questions(screen, results, tmp_path):
    trouble = opened(screen, results["run"], tmp_path)
    for words, answer in zip(QUESTIONS, screen.locator("#answers div").all(), strict=True):
        expect(answer.locator("dt")).to_contain_text(words)
        expect(answer).to_be_in_viewport(ratio=1)
    expect(screen.locator("#answers")).to_contain_text("credit union s1: its recorded outcomes")
    expect(screen.locator("#answers")).to_contain_text("version 1 stayed")
    assert not trouble


@pytest.mark.parametrize("command", ["run", "monitor"])
def test_each_row_and_chart_is_whole_on_screen(screen, results, command, tmp_path):
    result = results[command]
    trouble = opened(screen, result, tmp_path)
    assert (
        screen.viewport_size["width"] > 760 or screen.evaluate("document.body.scrollHeight") < 2500
    )
    unfold(screen)
    is_unscrolled = "(all) => all.every((each) => each.scrollHeight <= each.clientHeight + 1)"
    assert screen.eval_on_selector_all(".scroll", is_unscrolled)

    groups = [each for each in result.groups_of(result.selected) if not each.stratum]
    expect(screen.locator("#groups tbody tr")).to_have_count(len(groups))
    expect(screen.get_by_text(f"Everyone, and all {len(groups) - 1} groups")).to_be_visible()
    widths = screen.eval_on_selector_all(
        "img", "(all) => all.map((i) => i.naturalWidth && i.width)"
    )
    assert len(widths) >= 10
    assert min(widths) >= 270
    assert not trouble


def unfold(page):
    """Opens every section, and checks that each cell and chart is whole on the screen."""
    for section in page.locator("details").all():
        if section.get_attribute("open") is None:
            section.locator("summary").tap()
    fits = "(all) => all.every((each) => each.getBoundingClientRect().right <= innerWidth + 1)"
    assert page.eval_on_selector_all("td, dd, input, img:not(.wide)", fits)


def test_back_returns_from_a_section_and_headings_stay_in_sight(page, results, tmp_path):
    page.set_viewport_size({"width": 1366, "height": 400})
    opened(page, results["run"], tmp_path)
    page.locator("nav").get_by_text("Curves").click()
    expect(page.get_by_role("heading", name="Curves")).to_be_in_viewport()
    page.go_back()
    expect(page.locator("nav")).to_be_in_viewport()
    page.locator("#groups tbody tr").last.scroll_into_view_if_needed()
    expect(page.locator("#groups tbody tr").first).not_to_be_in_viewport()
    expect(page.locator("#groups th").first).to_be_in_viewport()


def explored(page):
    cells = "(rows) => rows.map((row) => [...row.cells].map((cell) => cell.textContent))"
    return {name: own for name, *own in page.eval_on_selector_all("#explored tbody tr", cells)}


@pytest.mark.parametrize("weights", [None, "weight"])
def test_the_explorer_shows_what_audit_measures_at_that_cut_off(screen, tmp_path, weights):
    table = lenders(1, 4000)["s0"]
    table = table.assign(guess=(1 - table["debt_ratio"]).round(3), weight=1 + table.index % 5)
    file = write({"scored": table}, tmp_path)

    def audited(**rule):
        roles = {"prediction": "guess", "groups": "age", "weight_column": weights}
        return audit(configured(file, **roles, **rule))

    def assert_equals_audit():
        cutoff = float(screen.get_by_label("Cut-off", exact=True).input_value())
        shown = explored(screen)
        groups = [each for each in audited(threshold=cutoff).groups if each.depth <= 1]
        assert list(shown) == [each.group for each in groups]
        for each in groups:
            keys = "selection_rate", "true_positive_rate", "precision", "false_positive_rate"
            rates = [float(text.rstrip("%")) for text in shown[each.group][1:5]]
            assert rates == pytest.approx([100 * each.figure(key) for key in keys], abs=0.0501)
        chosen, is_case = table["guess"] >= cutoff, table["repaid"] == "yes"
        counts = chosen, chosen & is_case, ~chosen & is_case, chosen & ~is_case
        assert shown["all"][5:] == [f"{each.sum():,}" for each in counts]

    trouble = opened(screen, audited(), tmp_path / "out")
    unfold(screen)
    advice, slider = screen.locator("#explorer output"), screen.get_by_label("Move the cut-off")
    screen.get_by_label("Cut-off", exact=True).fill("0.65")
    expect(advice).to_contain_text("--threshold 0.65")
    assert_equals_audit()
    for move in (lambda: slider.press("ArrowRight"), slider.tap):
        before = explored(screen)
        move()
        assert explored(screen) != before
        assert_equals_audit()
    screen.get_by_label("Recall, in %").fill("80")
    expect(advice).to_contain_text("--recall 0.8")
    assert 80 <= float(explored(screen)["all"][2].rstrip("%")) < 83
    assert_equals_audit()
    screen.get_by_label("Selected, in %").fill("25")
    expect(advice).to_contain_text("--capacity 0.25")
    assert 22 < float(explored(screen)["all"][1].rstrip("%")) <= 25
    assert not trouble


@pytest.mark.parametrize(
    ("name", "words"),
    [
        ("model_card.html", "What a new site can expect|Open science"),
        ("partners/credit union s0.html", "How the model does on your rows"),
        ("partners/credit union s1.html", "None of your rows was used"),
        ("partners/credit union s4.html", "Check the file's header"),
    ],
)
def test_the_card_and_the_partners_pages_are_whole_on_screen(
    screen, results, tmp_path, name, words
):
    trouble = opened(screen, results["run"], tmp_path, name)
    expect(screen.locator("#answers div").first).to_be_in_viewport(ratio=1)
    unfold(screen)
    expect(screen.get_by_text(re.compile(words)).last).to_be_visible()
    assert not trouble
