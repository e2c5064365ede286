import pytest

from fairsieve.io.merging import common_options, merge_options
from fairsieve.io.options import ReadOptions
from tests.support import configured, lenders, screen_files, write


def read(tmp_path, table, general, own):
    write({"s0": table}, tmp_path)
    sources = [{"path": str(tmp_path / "s0.csv"), **own}]
    trusted = screen_files(configured(tmp_path, sources=sources, read=general))
    return trusted.table.partitions[0].frame, trusted.result.sources[0]


def test_settings_for_one_source_and_for_all_both_apply(tmp_path):
    table = lenders(1, 100)["s0"]
    table.loc[:1, "age"] = [-99, -1]
    general = {"missing": [-99], "values": {"sex": {"Male": "M"}, "region": {"City": "Town"}}}
    frame, record = read(
        tmp_path, table, general, {"missing": [-1], "values": {"SEX": {"Female": "F"}}}
    )
    assert frame["age"].isna().sum() == 2
    assert set(frame["sex"]) == {"F", "M"}
    assert "Town" in set(frame["region"])
    assert not record.notes


def test_where_they_conflict_the_sources_own_wins_with_a_note(tmp_path):
    table = lenders(1, 100)["s0"]
    table.loc[:1, "age"] = [-99, -1]
    general = {"missing": [-99], "values": {"sex": {"Male": "M"}, "age": {-1: 20}}}
    own = {"missing": [-1], "values": {"sex": {"male": "man"}, "age": {-99: 99}}}
    frame, record = read(tmp_path, table, general, own)
    assert frame["age"][:2].fillna(0).tolist() == [99, 0]
    assert set(frame["sex"]) == {"Female", "man"}
    assert [note.removeprefix("its own setting wins: ") for note in record.highlights] == [
        "in 'sex', 'Male' is 'man' here, and 'M' under `read`",
        "in 'age', '-99' is '99' here, and missing under `read`",
        "in 'age', '-1' is missing here, and '20' under `read`",
    ]


def test_a_source_with_renames_of_its_own_need_not_have_the_general_columns(tmp_path):
    table = lenders(1, 100)["s0"].rename(columns={"sex": "Geschlecht", "age": "years"})
    general = {"rename": {"gender": "sex", "years": "age"}}
    frame, _ = read(tmp_path, table, general, {"rename": {"Geschlecht": "sex"}})
    assert {"sex", "age"} <= set(frame.columns)


@pytest.mark.parametrize("level", [0, 1])
def test_within_one_level_missing_comes_before_a_replacement(level):
    levels = [ReadOptions(), ReadOptions()]
    levels[level] = ReadOptions(missing=[9], values={"age": {9: 1, 8: 2}})
    assert merge_options(*levels)[0].values == {"age": {"8": "2"}}


def test_every_setting_that_the_sources_share_is_common():
    shared = {"encoding": "cp1250", "sheet": "a", "header_row": 2, "decimal": ",", "missing": [-1]}
    shared |= {"date_order": "day_first", "latest_year": 2025, "timezone": "Europe/Paris"}
    first = ReadOptions(
        **shared, scale={"Income": 1000, "fee": 2}, values={"sex": {0: "M", 1: "F"}}
    )
    second = ReadOptions(**shared, scale={"income": 1000}, values={"SEX": {0: "M", 2: "F"}})
    assert common_options(ReadOptions(missing=[-9]), [first, second]) == ReadOptions(
        **shared | {"missing": [-9, -1]}, scale={"Income": 1000}, values={"sex": {0: "M"}}
    )
    assert common_options(ReadOptions(), [first, ReadOptions()]) == ReadOptions()
