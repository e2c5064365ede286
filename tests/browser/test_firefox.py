"""Each page in Firefox, which Playwright drives only in a build of its own."""

import shutil

import pytest

from fairsieve.report.page import render_card
from fairsieve.runtime.output import save_result

pytestmark = pytest.mark.slow

OVERFLOWING = """return [...document.querySelectorAll("td, dd, input, img:not(.wide)")]
    .filter((each) => each.getBoundingClientRect().right > innerWidth + 1).length"""


@pytest.fixture
def firefox(size):
    webdriver = pytest.importorskip("selenium.webdriver")
    program = shutil.which("firefox") or shutil.which("firefox-esr")
    if not program or not (driver := shutil.which("geckodriver")):
        pytest.skip("Firefox or geckodriver is not installed")
    options = webdriver.FirefoxOptions()
    options.binary_location, options.enable_bidi = program, True
    options.add_argument("-headless")
    with webdriver.Firefox(options, webdriver.FirefoxService(driver)) as browser:
        browser.browsing_context.set_viewport(context=browser.current_window_handle, viewport=size)
        yield browser


def test_each_page_fits_and_the_explorer_follows_the_keyboard(firefox, size, results, tmp_path):
    for name, result in results.items():
        save_result(result, tmp_path / name)
    (tmp_path / "card.html").write_text(render_card(results["run"]))
    partners = sorted((tmp_path / "run/partners").iterdir())[:5]
    for name in (*partners, "card.html", "monitor/report.html", "run/report.html"):
        firefox.get((tmp_path / name).as_uri())
        for folded in firefox.find_elements("css selector", "details:not([open]) summary"):
            folded.click()
        assert firefox.execute_script("return innerWidth") == size["width"]
        assert not firefox.execute_script(OVERFLOWING), name

    cutoff, everyone = firefox.find_element("name", "threshold"), results["run"].curves[0]
    cutoff.clear()
    cutoff.send_keys("0.5")
    recall = firefox.find_element("css selector", "#explored td[data-heading=recall]")
    assert recall.text == f"{everyone.recall[everyone.cutoffs.index(0.5)]:.1%}"
