"""Durations, points between thousands, and dates at the ends of the calendar."""

import io
from datetime import UTC, date, datetime, time, timedelta

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.feather
import pyarrow.orc
import pyarrow.parquet
import pytest

from fairsieve import InputError, MultiGroupClassifier
from fairsieve.groups.parsing import parse_rule
from fairsieve.groups.rules import Condition, Rule, in_days
from fairsieve.io.batches import batches_of
from fairsieve.io.cleaning import Columns, clean
from fairsieve.io.numbers import numbers_of
from fairsieve.io.options import ReadOptions
from fairsieve.io.raw import RawTable
from fairsieve.report.curves import over_time
from fairsieve.table.frames import expand_dates
from tests.support import configured, lenders, screen_files, write


def read(content, **settings):
    options = ReadOptions(**settings)
    content = content.encode() if isinstance(content, str) else content
    (raw,) = batches_of(io.BytesIO(content), options, 1 << 20, lambda _: True)
    return clean(raw, options, Columns()).frame["x"]


def as_csv(cells, separator=","):
    return pd.DataFrame({"row": range(len(cells)), "x": cells}).to_csv(index=False, sep=separator)


def saved(save, table, **options):
    save(table, buffer := io.BytesIO(), **options)
    return buffer.getvalue()


@pytest.mark.parametrize(
    ("text", "seconds"),
    [
        ("01:02:03", 3723),
        ("1:02:03.5", 3723.5),
        ("100:00:00", 360_000),
        ("-00:30:00", -1800),
        ("9:30", 34_200),
        ("12:30 AM", 1800),
        ("1:00:00 PM", 46_800),
        ("1 days 02:03:04", 93_784),
        ("1 02:03:04", 93_784),
        ("-1.02:03:04", -93_784),
        ("-1 days -02:03:04", -93_784),
        ("3 days", 259_200),
        ("P1DT2H3M4S", 93_784),
        ("-PT1.5S", -1.5),
        ("1h 30m", 5400),
        ("2 hours, 5 minutes", 7500),
    ],
)
def test_a_written_duration_is_a_number_of_seconds(text, seconds):
    np.testing.assert_array_equal(read(as_csv([text, "NA"])), [seconds, np.nan])


def test_durations_as_python_and_pandas_write_them():
    seconds = np.random.default_rng(0).integers(-3_000_000_000, 3_000_000_000, 200) / 1000
    spans = pd.to_timedelta((seconds * 1000).round(), "ms")
    for texts in (spans.astype(str), [*map(str, spans.to_pytimedelta())]):
        np.testing.assert_array_equal(read(as_csv(texts)), seconds)
    np.testing.assert_array_equal(read(as_csv([each.isoformat() for each in spans])), seconds)


@pytest.mark.parametrize("cells", [["20s", "30s"], ["2m", "3m"], ["1:40", "1:80"], ["P1", "P2D"]])
def test_what_only_looks_like_durations_stays_text(cells):
    assert read(as_csv(cells)).tolist() == cells


def test_among_durations_a_bare_unit_is_one():
    assert read(as_csv(["45m", "1h 5m", "2h"])).tolist() == [2700, 3900, 7200]


@pytest.mark.parametrize("cell", [timedelta(seconds=3723), time(1, 2, 3)], ids=["span", "time"])
def test_a_typed_duration_is_a_number_of_seconds(cell):
    table = pa.table({"row": ["a", "b"], "x": [cell, None]})
    frames = [table.to_pandas(), table.to_pandas(types_mapper=pd.ArrowDtype)]
    frames.append(frames[0].astype(object))
    found = [clean(RawTable(each), ReadOptions(), Columns()).frame["x"] for each in frames]
    found += [read(saved(pyarrow.parquet.write_table, table))]
    found += [read(saved(pyarrow.feather.write_feather, table))]
    np.testing.assert_array_equal(found, [[3723, np.nan]] * 5)


def test_an_estimator_learns_from_durations_in_any_form():
    seconds = np.random.default_rng(0).integers(86_400, size=300)
    spans = pd.Series(pd.to_timedelta(seconds, "s"))
    forms = [seconds, spans, spans.astype("str"), (pd.Timestamp(0) + spans).dt.time]
    tables = [pd.DataFrame({"waited": each}) for each in forms]
    expected = MultiGroupClassifier("linear").fit(tables[0], seconds > 40_000)
    for place in (1, 2, 3):
        model = MultiGroupClassifier("linear").fit(tables[place], seconds > 40_000)
        found = model.predict_proba(tables[place - 1])
        np.testing.assert_allclose(found, expected.predict_proba(tables[0]))


@pytest.mark.parametrize("separator", [";", ",", "\t"])
def test_points_that_may_stand_between_thousands_name_the_setting(separator):
    file = as_csv(["800", "52.000", "1.250"], separator)
    with pytest.raises(InputError, match=r"line 3, column 'x'.*`decimal`"):
        read(file)
    assert read(file, decimal=",").tolist() == [800, 52_000, 1250]
    assert read(file, decimal=".").tolist() == [800, 52, 1.25]


@pytest.mark.parametrize(
    ("cells", "separator", "numbers"),
    [
        (["800", "52.000", "1.250.000"], ";", [800, 52_000, 1_250_000]),
        (["800", "52.000", "0.5"], ";", [800, 52, 0.5]),
        (["800.000", "52.000"], ",", [800, 52]),
        (["800", "52.125"], ",", [800, 52.125]),
    ],
)
def test_points_whose_meaning_the_file_shows(cells, separator, numbers):
    assert read(as_csv(cells, separator)).tolist() == numbers


DAYS = [datetime(9999, 12, 31), datetime(1, 1, 1), datetime(2024, 3, 1, 10), datetime(1600, 2, 29)]
FAR = pa.table({"row": [*"abcde"], "x": pa.array([*DAYS, None], pa.timestamp("us"))})
FAR_FORMS = {
    "spark": saved(pyarrow.parquet.write_table, FAR, use_deprecated_int96_timestamps=True),
    "parquet": saved(pyarrow.parquet.write_table, FAR),
    "orc": saved(pyarrow.orc.write_table, FAR),
    "feather": saved(pyarrow.feather.write_feather, FAR),
    "csv": as_csv([*(f"{day.isoformat()}.000000000" for day in DAYS), None]),
}


@pytest.mark.parametrize("form", FAR_FORMS)
def test_far_dates_are_read_as_written(form):
    dates = read(FAR_FORMS[form])
    assert dates.tolist() == [*DAYS, pd.NaT]
    assert numbers_of(dates)[0] == (date(9999, 12, 31) - date(1970, 1, 1)).days
    assert expand_dates(dates.to_frame())["x"][:4].astype(int).tolist() == [9999, 1, 2024, 1600]


@pytest.mark.parametrize("operator", ["=", "<", ">="])
@pytest.mark.parametrize("day", DAYS)
def test_a_rule_on_a_far_date_names_its_days_and_can_be_read_again(day, operator):
    dates = pd.DataFrame({"x": DAYS})
    years = expand_dates(dates)["x"]
    for bound in (years[DAYS.index(day)], years[DAYS.index(day)] + 0.004 * (operator != "=")):
        condition = Condition("x", operator, bound)
        rule = parse_rule(str(Rule(tuple(in_days(condition)))), dates)
        expected = years == bound if operator == "=" else condition.holds(years)
        assert rule.holds(dates).tolist() == expected.tolist()


def test_a_report_draws_times_at_the_ends_of_the_calendar(tmp_path):
    days = ["0001-01-01"] * 200 + ["2024-03-01"] * 200 + ["9999-12-31"] * 200
    tables = {name: table.assign(day=days) for name, table in lenders(2).items()}
    result = screen_files(
        configured(write(tables, tmp_path), time_column="day", filter="none")
    ).result
    assert result.timelines[0].times == sorted(set(days))
    (chart,) = over_time(result)
    chart.figure.draw_without_rendering()


def test_the_end_of_the_calendar_stays_in_any_zone():
    moments = [datetime(9999, 12, 31, 23, 59, tzinfo=UTC), datetime(2024, 1, 1, tzinfo=UTC)]
    table = pa.table({"row": ["a", "b"], "x": moments})
    for content in (as_csv([*map(str, moments)]), saved(pyarrow.orc.write_table, table)):
        found = read(content, timezone="Europe/Paris").tolist()
        assert found == [datetime(9999, 12, 31, 23, 59), datetime(2024, 1, 1, 1)]
