"""Numbers, codes, dates, rows and formats as other programs write them."""

import bz2
import gzip
import io
import zipfile

import numpy as np
import openpyxl
import pandas as pd
import pyarrow as pa
import pytest

from fairsieve import InputError
from fairsieve.io.batches import batches_of
from fairsieve.io.cleaning import Columns, clean
from fairsieve.io.numbers import parse_number
from fairsieve.io.options import ReadOptions

TABLE = pd.DataFrame(
    {"age": [41.0, 52.0, np.nan], "city": ["Liege", "Koln", "Liege"], "paid": ["yes", "no", "no"]}
)


def raw(content, **options):
    content = content.encode() if isinstance(content, str) else content
    (table,) = batches_of(io.BytesIO(content), ReadOptions(**options), 1 << 24, lambda _: False)
    return table


def read(content, columns=None, **options):
    typed = clean(raw(content, **options), ReadOptions(**options), columns or Columns())
    return typed.frame.reset_index(drop=True)


def column(cells, separator=",", columns=None, **options):
    text = pd.DataFrame({"row": [f"r{n}" for n in range(len(cells))], "x": cells})
    return read(text.to_csv(index=False, sep=separator), columns, **options)["x"]


@pytest.mark.parametrize(
    ("text", "number"),
    [
        ("$1,200.50", 1200.5),
        ("-$3", -3),
        ("$-3", -3),
        ("($1,200.50)", -1200.5),
        ("$ (7.00)", -7),
        ("(250)", -250),
        ("1200.50-", -1200.5),
        ("1\u00a0200.5\u00a0€", 1200.5),
        ("CHF 1’200.50", 1200.5),
        ("₹12,34,567", 1234567),
        ("$ -", 0),
        ("12.3%", 0.123),
        ("1.5E+03", 1500),
        ("1e20", 1e20),
    ],
)
def test_amounts(text, number):
    assert parse_number(text) == number


@pytest.mark.parametrize(
    "text", ["V45.1", "(12", "--3", "2-", "3 kg", "ICD 250", "1-2", "$", "12345678901234567891"]
)
def test_what_is_no_amount(text):
    assert np.isnan(parse_number(text))


def test_euros_with_a_decimal_comma():
    assert column(["1.200,50 €", "-3,00 €", ""], ";").tolist()[:2] == [1200.5, -3]


def test_two_currencies_are_not_added_up():
    assert column(["$1.50", "€2.50", "$3.50"]).dtype == "category"


def test_codes_stay_as_typed():
    typed = column(["250.10", "038.9", "7.0", "NA", "1,200"], columns=Columns(codes=["x"]))
    assert typed.astype("str").fillna("").tolist() == ["250.10", "038.9", "7", "", "1200"]


@pytest.mark.parametrize("kind", ["csv", "parquet", "parquet with a gap"])
def test_long_numbers_keep_every_digit(kind):
    ids = [2**62 + 1, 2**62 + 2, None if "gap" in kind else 5]
    table = pd.DataFrame({"k": list("abc"), "x": pd.array(ids, "Int64")})
    found = read(table.to_csv(index=False) if kind == "csv" else table.to_parquet())["x"]
    assert found[:2].tolist() == list(map(str, ids[:2]))


@pytest.mark.parametrize(
    ("cells", "latest", "years"),
    [
        (["25/03/24", "25/03/69", "25 Mar 99"], None, [2024, 1969, 1999]),
        (["25/03/48", "25-Mar-05 10:30"], 2010, [1948, 2005]),
        (["25/03/48", "25/03/24"], 2060, [2048, 2024]),
    ],
)
def test_years_of_two_digits(cells, latest, years):
    assert column(cells, latest_year=latest).dt.year.tolist() == years


def test_an_unclear_century_names_its_setting():
    with pytest.raises(InputError, match=r"'25/03/48' does not show its century.*`latest_year`"):
        column(["25/03/24", "25/03/48"])


ZONED = [
    "2024-01-01T08:30:00+09:00",
    "2024-01-01 08:30:00 EST",
    "2024-06-01 08:30:00 CEST",
    "2024-01-01T08:30:00.5Z",
    "2024-01-01 8:30 AM",
]


@pytest.mark.parametrize(
    ("settings", "hours"),
    [
        ({}, [8] * 5),
        ({"columns": Columns(instants=["x"])}, [23, 13, 6, 8, 8]),
        ({"timezone": "Europe/Paris"}, [0, 14, 8, 9, 8]),
    ],
)
def test_a_time_keeps_its_clock_unless_it_must_be_converted(settings, hours):
    assert column(ZONED, **settings).dt.hour.tolist() == hours


def test_a_zone_of_several_meanings_is_named_only_where_it_matters():
    assert column(["2024-01-01 08:30 IST"] * 2).dt.hour.tolist() == [8, 8]
    with pytest.raises(InputError, match="the zone IST"):
        column(["2024-01-01 08:30 IST"] * 2, timezone="UTC")


def test_rows_between_stray_quotes_get_a_warning_and_prose_does_not():
    rows = ["a,b,note", "1,2,x", '3,4,"urgent', "5,6,y", '7,8,pipe 5"', '9,0,"Dear A,\nthanks, B"']
    (warning,) = raw("\n".join(rows)).warnings
    assert warning.startswith("line 3 starts a quoted cell of 3 lines")


@pytest.mark.parametrize(
    ("last", "is_total"),
    [
        ("Total,,9", True),
        ("Grand Total,all,210", True),
        (",,210", True),
        ("total,b,9", False),
        ("c,b,210", False),
        ("c,,9", False),
    ],
)
def test_a_row_of_totals_is_left_out_with_a_warning(last, is_total):
    table = raw("kind,site,n\n" + "".join(f"a,b,{n}\n" for n in range(1, 21)) + last)
    assert len(table.frame) == 21 - is_total
    assert table.warnings == ["left out line 22, which holds totals"] * is_total


def saved(write):
    write(buffer := io.BytesIO())
    return buffer.getvalue()


CSV = TABLE.to_csv(index=False).encode()
FORMS = {
    "feather": saved(TABLE.to_feather),
    "orc": TABLE.to_orc(),
    "stata": saved(lambda file: TABLE.to_stata(file, write_index=False)),
    "newer stata": saved(lambda file: TABLE.to_stata(file, write_index=False, version=118)),
    "json": TABLE.to_json(orient="records", indent=2).encode(),
    "fast bzip2": bz2.compress(CSV, 1),
    "zstd": pa.compress(CSV, "zstd", asbytes=True),
    "packed parquet": gzip.compress(TABLE.to_parquet()),
}


@pytest.mark.parametrize("form", FORMS)
def test_other_formats_read_as_csv_does(form):
    pd.testing.assert_frame_equal(read(FORMS[form]), read(CSV))


@pytest.mark.parametrize("form", FORMS)
def test_a_cut_off_file_is_named(form):
    with pytest.raises(InputError, match="damaged or cut off"):
        read(FORMS[form][: len(FORMS[form]) // 2])


@pytest.mark.parametrize(
    ("content", "kind"),
    [(b"$FL2@(#) SPSS", "SPSS"), (saved(TABLE.to_pickle), "pickle"), (TABLE.to_html(), "web page")],
)
def test_a_format_that_is_not_read_is_named(content, kind):
    with pytest.raises(InputError, match=f"{kind}.*Save its table as CSV"):
        read(content)


@pytest.mark.parametrize("cell", ["C1048576", "XFD900"])
def test_a_far_cell_is_named(cell):
    (book := openpyxl.Workbook()).active.append(["a", "b"])
    book.active[cell] = "x"
    with pytest.raises(InputError, match=cell):
        read(saved(book.save))


def test_an_archive_of_nothing_but_one_empty_file_is_empty():
    def write(file):
        with zipfile.ZipFile(file, "w") as archive:
            archive.writestr("a.csv", "")

    with pytest.raises(InputError, match="the file is empty"):
        read(saved(write))


@pytest.mark.parametrize("row", [0, 300])
def test_a_very_long_cell(row):
    notes = ["short"] * 301
    notes[row] = "word, " * 400_000
    assert len(column(notes)[row]) == len(notes[row].strip())
