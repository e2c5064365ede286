import numpy as np
import pandas as pd
import pytest

from fairsieve.commands.audit import audit
from fairsieve.steps.output import save_result
from tests.support import configured, lenders, screen_files, write

pytestmark = pytest.mark.slow

NAMES = ["<img src=x onerror=alert(1)>", "</script>", "=1+1", 'a, "b"', "हिन्दी", "x" * 300, "$a^{$"]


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


@pytest.mark.filterwarnings("ignore:Glyph", "ignore:Matplotlib currently")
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
    assert page.evaluate("document.images.length == 1 && document.images[0].naturalWidth > 0")
    assert not trouble
