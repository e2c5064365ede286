import bz2
import gzip
import io
import lzma

import numpy as np
import pandas as pd
import pytest

from fairsieve import InputError
from fairsieve.io import archives
from fairsieve.io.batches import batches_of
from fairsieve.io.cleaning import Columns, clean
from fairsieve.io.options import ReadOptions

CLEAN = "city,income,joined\nLiège,1200.5,2024-01-31\nKöln,,2024-02-01\nLiège,7,2023-12-25\n"


def read(content, **options):
    settings = ReadOptions(**options)
    content = content.encode() if isinstance(content, str) else content
    (raw,) = batches_of(io.BytesIO(content), settings, 1 << 25, lambda _: True)
    return clean(raw, settings, Columns()).frame.reset_index(drop=True)


def test_columns_get_their_types():
    table = read(CLEAN)
    assert table["city"].tolist() == ["Liège", "Köln", "Liège"]
    np.testing.assert_array_equal(table["income"], [1200.5, np.nan, 7])
    assert table["joined"].dt.month.tolist() == [1, 2, 12]


SAVED = {
    "tabs": CLEAN.replace(",", "\t"),
    "pipes": CLEAN.replace(",", "|"),
    "windows line ends": CLEAN.replace("\n", "\r\n"),
    "old mac line ends": CLEAN.replace("\n", "\r"),
    "no final line end": CLEAN.strip(),
    "byte-order mark": CLEAN.encode("utf-8-sig"),
    "utf-16": CLEAN.encode("utf-16"),
    "windows-1252": CLEAN.encode("cp1252"),
    "gzip": gzip.compress(CLEAN.encode()),
    "bzip2": bz2.compress(CLEAN.encode()),
    "xz": lzma.compress(CLEAN.encode()),
    "title": "Partner export\n\n" + CLEAN,
    "padded title": "Exported,by finance,\n,,\n" + CLEAN,
    "empty rows": CLEAN.replace("\nKöln", "\n\n,,\n  \nKöln") + "\n\n",
    "empty columns": CLEAN.replace("\n", ",,\n"),
    "spaces": CLEAN.replace(",", " , "),
    "decimal comma": CLEAN.replace(",", ";").replace("1200.5", "1.200,5"),
    "thousands": CLEAN.replace("1200.5", '"1,200.5"'),
    "spaced thousands": CLEAN.replace(",", ";").replace("1200.5", "1\u00a0200,5"),
    "full-width digits": CLEAN.replace("1200", "\uff11\uff12\uff10\uff10"),
    "missing as NA": CLEAN.replace(",,", ",NA,"),
    "missing as ?": CLEAN.replace(",,", ",?,"),
    "day first": CLEAN.replace("2024-01-31", "31/01/2024").replace("2024-02-01", "01/02/2024"),
    "month first": CLEAN.replace("2024-01-31", "1/31/2024").replace("2024-02-01", "2/1/2024"),
    "month names": CLEAN.replace("2024-01-31", "31 Jan 2024"),
}


@pytest.mark.parametrize("form", SAVED)
def test_a_file_as_people_save_it_reads_like_a_clean_one(form):
    pd.testing.assert_frame_equal(read(SAVED[form]), read(CLEAN))


def written(save):
    save(buffer := io.BytesIO())
    return buffer.getvalue()


@pytest.mark.parametrize(
    "save",
    [
        lambda table, to: table.to_excel(to, index=False, startrow=2, startcol=1),
        lambda table, to: table.to_json(to, orient="records", lines=True, date_format="iso"),
        lambda table, to: table.to_csv(
            to, index=False, compression={"method": "zip", "archive_name": "t"}
        ),
    ],
    ids=["excel", "json lines", "zip"],
)
def test_other_formats_read_like_text(save):
    pd.testing.assert_frame_equal(read(written(lambda to: save(read(CLEAN), to))), read(CLEAN))


def test_a_workbook_of_several_sheets_needs_one_named():
    def save(to):
        with pd.ExcelWriter(to) as book:
            for name in ("notes", "rows"):
                pd.DataFrame({name: [1, 2], "b": 3}).to_excel(book, sheet_name=name, index=False)

    with pytest.raises(InputError, match="sheets 'notes', 'rows'"):
        read(written(save))
    assert read(written(save), sheet="rows")["rows"].tolist() == [1, 2]


@pytest.mark.parametrize(
    ("name", "options", "shape", "numbers"),
    [
        ("adult.data.gz", {"columns": list("abcdefghijklmno")}, (32_561, 15), 6),
        ("adult.test.gz", {"columns": list("abcdefghijklmno")}, (16_281, 15), 6),
        ("air_quality.csv", {}, (9357, 15), 13),
        ("seoul_bikes.csv", {}, (8760, 14), 10),
        ("diagnosis.data", {"columns": list("abcdefgh")}, (120, 8), 8),
        ("world_bank_population.csv", {}, (264, 61), 57),
        ("default of credit card clients.xlsx", {"header_row": 2}, (30_000, 25), 25),
    ],
)
def test_files_as_they_were_published(real_data, name, options, shape, numbers):
    table = read((real_data / "awkward" / name).read_bytes(), **options)
    assert (table.shape, table.select_dtypes("number").shape[1]) == (shape, numbers)


def test_two_stacked_tables_name_the_line(real_data):
    with pytest.raises(InputError, match="line 126"):
        read((real_data / "awkward" / "algerian_fires.csv").read_bytes())


def test_parquet_reads_like_text():
    pd.testing.assert_frame_equal(read(read(CLEAN).to_parquet()), read(CLEAN))


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "empty"),
        (b"\x00\x01\x02\xff" * 50, "not a table of text"),
        (CLEAN + "Gent,3\n", "line 5 has 2 fields where the table has 3"),
        (CLEAN + "\nGent,3,2024-01-01,x\n", "line 6 has 4 fields"),
        ('a,b\n1,x\n2,"open\n3,y\n', "line 3 opens a quote"),
        ("a,b, A\n1,2,3\n", "'a', 'A' share a name"),
        ("1,2,3\n4,5,6\n", "looks like data"),
        (CLEAN + CLEAN, "line 5 repeats the header"),
        (gzip.compress(CLEAN.encode())[:-9], "cut off"),
        ('{"a": 1}\n{"a": 2', "line 2 is not one whole JSON object"),
        (b"PAR1 and no more", "cut off"),
        ("a;b\nx;1,234\ny;2,500\n", "decimals or thousands"),
        ("a,b\n1,01/02/2024\n2,03/04/2024\n", "date_order"),
        (",".join(f"c{n}" for n in range(2001)), "limit is 2,000"),
    ],
    ids=lambda value: value if isinstance(value, str) and len(value) < 30 else "",
)
def test_a_file_that_cannot_be_read_says_why(content, message):
    with pytest.raises(InputError, match=message):
        read(content)


def test_settings_settle_what_a_file_cannot_say():
    table = read(
        "0;1,234;01/02/2024\n1;-200;03/04/2024\n",
        columns=["sex", "size", "day"],
        decimal=",",
        date_order="day_first",
        missing=[-200],
        values={"sex": {0: "M", 1: "F"}},
        rename={"day": "date"},
    )
    assert table["sex"].tolist() == ["M", "F"]
    np.testing.assert_array_equal(table["size"], [1.234, np.nan])
    assert table["date"].dt.month.tolist() == [2, 4]


def test_a_stray_word_far_down_a_column_of_numbers_is_kept():
    table = read("a,b\n" + "1.5,x\n" * 5000 + "oops,y\n")
    assert table["a"].tolist()[-2:] == ["1.5", "oops"]


def test_unpacking_stops_at_the_limit(monkeypatch):
    monkeypatch.setattr(archives, "MAX_UNPACKED_BYTES", 10)
    with pytest.raises(InputError, match="the limit"):
        read(gzip.compress(CLEAN.encode() * 10_000))
