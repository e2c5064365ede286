"""Random tables in random forms, and random damage."""

import bz2
import gzip
import io
import lzma
from contextlib import suppress
from decimal import Decimal

import numpy as np
import pandas as pd
import pytest

from fairsieve import InputError
from fairsieve.groups.parsing import parse_rule
from fairsieve.io.batches import batches_of
from fairsieve.io.cleaning import Columns, clean
from fairsieve.io.dates import to_dates
from fairsieve.io.numbers import to_numbers
from fairsieve.io.options import ReadOptions
from fairsieve.io.raw import RawTable

CODES = Columns(codes=["code"])


def random_table(random):
    rows = int(random.integers(5, 40))
    amounts = (random.normal(size=rows) * 10.0 ** random.integers(1, 6)).round(2)
    days = pd.to_timedelta(random.integers(3000, size=rows), "D")
    return pd.DataFrame(
        {
            "amount": np.where(random.random(rows) < 0.1, np.nan, amounts),
            "count": random.integers(100, size=rows).astype(float),
            "code": random.choice(["038.9", "38.9", "250.10", "7"], rows),
            "city": random.choice(["Liège", "Köln", "A, B"], rows),
            "day": (pd.Timestamp("2015-01-01") + days).as_unit("us"),
        }
    )


def as_text(table, random):
    separator, mark = random.choice([",.", ";,", "\t,", "|."])
    form = random.choice(["{:.2f}", "{:,.2f}", "${:,.2f}", "{:,.2f} €"])
    negative = random.choice(["-{}", "({})"])

    def amount(number):
        text = form.format(abs(number)).translate(
            str.maketrans(".,", ",." if mark == "," else ".,")
        )
        return negative.format(text) if number < 0 else text

    dates = ["%Y-%m-%d", "%d/%m/%Y", "%m/%d/%y", "%d %b %Y", "%Y-%m-%dT%H:%M:%S+02:00"]
    text = table.assign(amount=table["amount"].map(amount, na_action="ignore")).to_csv(
        sep=separator, decimal=mark, index=False, date_format=str(random.choice(dates))
    )
    return text.encode(random.choice(["utf-8", "utf-8-sig", "utf-16", "cp1252"]))


def in_other_dtypes(table, random):
    table = table.astype(
        {"count": random.choice(["Int64", "float32", "int8", "int64[pyarrow]", "O"])}
    )
    table = table.astype(
        {"city": random.choice(["category", "string", "large_string[pyarrow]", "O"])}
    )
    amounts = [
        table["amount"].astype("Float64"),
        table["amount"].astype("double[pyarrow]"),
        table["amount"].map(lambda each: None if np.isnan(each) else Decimal(str(each))),
    ]
    days = [
        table["day"].dt.date,
        table["day"].dt.tz_localize("Asia/Tokyo"),
        table["day"].dt.as_unit("s"),
    ]
    return table.assign(amount=amounts[random.integers(3)], day=days[random.integers(3)])


def as_file(table, random):
    kind, buffer = random.choice(["text"] * 4 + ["parquet", "feather", "json"]), io.BytesIO()
    if kind == "text":
        buffer.write(as_text(table, random))
    elif kind == "json":
        table.to_json(buffer, orient="records", lines=random.random() < 0.5, date_format="iso")
    else:
        getattr(in_other_dtypes(table, random), f"to_{kind}")(buffer)
    return random.choice([bytes, bytes, gzip.compress, bz2.compress, lzma.compress])(
        buffer.getvalue()
    )


def typed(raw):
    return clean(raw, ReadOptions(), CODES).frame.reset_index(drop=True)


def read(content, size=1 << 20):
    return list(map(typed, batches_of(io.BytesIO(content), ReadOptions(), size)))


@pytest.mark.parametrize("seed", range(60))
def test_any_form_gives_the_same_table_or_names_the_setting(seed):
    table = random_table(random := np.random.default_rng(seed))
    expected = table.astype({"code": "category", "city": "category"})
    pd.testing.assert_frame_equal(typed(RawTable(in_other_dtypes(table, random))), expected)
    try:
        found = read(as_file(table, random))[0]
    except InputError as error:
        found = str(error)
    if isinstance(found, str):
        assert "`date_order`" in found
    else:
        pd.testing.assert_frame_equal(found, expected)


def mutated(content, random):
    content = bytearray(content)
    for _ in range(random.integers(1, 6)):
        start = int(random.integers(len(content) + 1))
        pieces = [b"", b'"', b"\n", b"\r", b",", b"\0", b"\xff", b"{", b"9" * 30, random.bytes(3)]
        content[start : start + int(random.integers(4))] = pieces[random.integers(len(pieces))]
    return bytes(content)


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(4))
def test_damaged_files_give_a_table_or_a_message(seed):
    random, outcomes = np.random.default_rng(seed), set()
    for _ in range(250):
        table = random_table(random)
        content = as_text(table, random) if random.random() < 0.6 else as_file(table, random)
        try:
            outcomes.add(bool(read(mutated(content, random), random.choice([400, 1 << 20]))))
        except InputError:
            outcomes.add(False)
    assert outcomes == {True, False}


@pytest.mark.slow
def test_damaged_numbers_dates_and_rules_give_a_value_or_a_message():
    random = np.random.default_rng(0)
    frame = random_table(random)
    seeds = [
        "($1,200.50)",
        "25/03/48 10:30 EST",
        "2024-01-01T08:30+09:00",
        "3 Mar 2020",
        "9" * 5000,
    ]
    seeds += ['25 <= count < 45 and city = "A, B"', "day >= 2016-01-01 & amount is missing"]
    for _ in range(1500):
        text = mutated(random.choice(seeds).encode(), random).decode(errors="ignore")
        values = pd.Series([text, None], dtype="str")
        assert len(to_numbers(values, random.choice([".", ","]))[0]) == 2
        with suppress(InputError):
            to_dates(values, ReadOptions(timezone=random.choice([None, "UTC"])))
        with suppress(InputError):
            parse_rule(text, frame).holds(frame)
