"""A partner's page tells them what to mend, and nothing about anyone else."""

import html
import re

import pandas as pd
import pytest

from fairsieve.report.partner import stretches
from fairsieve.runtime.output import save_result
from tests.support import configured, lenders, screen_files, write

NAMES = ["alder", "birch", "cedar", "damson", "elder", "fir", "gorse", "hazel", "ivy", "juniper"]


def pages_of(tables, folder, **settings):
    screened = screen_files(configured(write(tables, folder / "partners"), **settings))
    save_result(screened.result, folder, screened.listings)
    texts = {path.stem: path.read_text() for path in (folder / "partners").glob("*.html")}
    return {name: html.unescape(text.partition("<body>")[2]) for name, text in texts.items()}


def assert_private(pages, folder):
    for name, page in pages.items():
        lists = [path.read_text() for path in folder.glob(f"[fo]*/{name}.csv")]
        for text in (page, *lists):
            assert not re.search(rf"\b({'|'.join(set(pages) - {name})})\b", text)
            assert str(folder) not in text


@pytest.fixture(scope="module")
def delivered(tmp_path_factory):
    """Each kind of verdict. The output goes to the folder that holds the partners' own."""
    tables = dict(zip(NAMES, lenders(10, 2000, flipped=["s1"]).values(), strict=True))
    tables["cedar"] = tables["cedar"].drop(columns="age")
    tables["damson"] = tables["alder"]
    tables["elder"].loc[tables["elder"]["sex"] == "Female", "repaid"] = "no"
    tables["fir"].loc[:29, "repaid"] = None
    tables["gorse"] = pd.concat([tables["gorse"], tables["hazel"][:300]])
    tables["ivy"] = tables["ivy"][:0]
    folder = tmp_path_factory.mktemp("delivered")
    return tables, folder, pages_of(tables, folder)


def test_every_source_has_a_page_that_names_no_other_and_no_folder(delivered):
    _, folder, pages = delivered
    assert sorted(pages) == NAMES
    assert len(list((folder / "partners").glob("*.csv"))) == len(NAMES)
    assert_private(pages, folder)
    assert "another source" in pages["damson"] + pages["alder"]


def test_camps_are_not_named_either(tmp_path):
    tables = dict(zip(NAMES, lenders(4, flipped=["s0", "s1"]).values(), strict=False))
    pages = pages_of(tables, tmp_path)
    assert "No majority" in pages["alder"]
    assert_private(pages, tmp_path)


def test_a_partner_can_recount_its_page_from_its_file(delivered):
    tables, folder, pages = delivered
    lines = tables["elder"].index[tables["elder"]["sex"] == "Female"] + 2
    assert f"{len(lines):,} rows: those where sex = Female." in pages["elder"]
    assert f"{2000 - len(lines):,} of the 2,000 rows count." in pages["elder"]
    assert f"Lines of elder.csv: {lines[0]}" in pages["elder"]
    repaid = tables["birch"]["repaid"].value_counts()
    assert (
        f"{repaid['no']:,} have repaid = no and {repaid['yes']:,} have repaid = yes"
        in pages["birch"]
    )
    listed = pd.read_csv(folder / "findings" / "elder.csv")
    assert (set(listed["file"]), list(listed["line"])) == ({"elder.csv"}, list(lines))
    assert re.search(r"without an outcome</td><td[^>]*>30<", pages["fir"])
    assert "It lacks 'age'" in pages["cedar"]


def test_lines_are_told_as_stretches():
    listing = pd.DataFrame({"file": "a.csv", "line": [2, 3, 4, 9, *range(20, 100, 2)]})
    (told,) = stretches(listing)
    assert told.startswith("Lines of a.csv: 2 to 4, 9, 20, 22,")
    assert told.endswith(" 54, and 22 more.")
