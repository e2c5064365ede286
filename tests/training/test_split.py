import numpy as np
import pandas as pd
import pytest

from fairsieve import InputError
from fairsieve.runtime.screening import screen_admitted
from fairsieve.screening.admission.admit import admit
from fairsieve.screening.admission.agree import read_and_agree
from fairsieve.table.storage.cache import Cache
from fairsieve.training.split import split_rows, untested_sources
from tests.support import configured, lenders, screened, write


def split(tables, folder, **settings):
    config = configured(write(tables, folder / "partners"), **settings)
    agreed = read_and_agree(config, Cache())
    admitted = [admit(each, config, Cache()) for each in agreed.sources]
    trusted = screen_admitted(admitted, agreed.agreement, config)
    return split_rows(trusted, agreed.agreement, config), trusted.result


def parts(found):
    return [each.gather().frame for each in (found.training, found.validation, found.test)]


def narrow(tables):
    return {
        name: table[["sex", "debt_ratio", "income", "repaid"]] for name, table in tables.items()
    }


def dated(tables, times):
    return {name: t.assign(day=np.resize(times, len(t))) for name, t in narrow(tables).items()}


DAYS = pd.date_range("2023-01-01", periods=100)


@pytest.mark.parametrize(
    ("times", "test_from"),
    [
        (DAYS, "2023-03-22"),
        (DAYS.strftime("%d.%m.%Y"), "2023-03-22"),
        (np.arange(100), "80"),
        ([f"2023-{month:02}" for month in range(1, 11)], "2023-09-01"),
    ],
    ids=["dates", "day first", "numbers", "months"],
)
def test_a_split_by_time_trains_then_selects_then_tests(tmp_path, times, test_from):
    found, _ = split(dated(lenders(2, 200), times), tmp_path, time_column="day")
    training, validation, test = (frame["day"] for frame in parts(found))
    assert training.max() < validation.min() <= validation.max() < test.min()
    record = found.record
    assert (record.kind, record.train, record.validation, record.test) == ("time", 240, 80, 80)
    assert record.test_from == test_from


def test_a_rejected_source_does_not_move_the_cut(tmp_path):
    tables = dated(lenders(4, 400, flipped=["s3"]), DAYS)
    tables["s3"]["day"] += pd.Timedelta(days=1000)
    found, result = split(tables, tmp_path, time_column="day")
    assert (result.names_of("rejected"), found.record.test_from) == (["s3"], "2023-03-22")


def test_rows_without_a_time_a_silent_source_and_an_absent_class_are_noted(tmp_path):
    tables = dated(lenders(2, 200), DAYS)
    tables["s0"].loc[5, "day"] = pd.NaT
    tables["s0"].loc[tables["s0"]["day"] > "2023-03-01", "repaid"] = "yes"
    tables["s1"] = tables["s1"][tables["s1"]["day"] < "2023-03-01"]
    found, result = split(tables, tmp_path, time_column="day")
    assert result.sources[0].warnings == ["set aside 1 row without a time, first at line 7"]
    assert found.notes == ["No test row has repaid = no, so the figures say nothing about it."]
    assert untested_sources(found) == ["No test rows came from 1 source: 's1'."]


@pytest.mark.parametrize(
    ("times", "message"),
    [
        (["2024-01-01"], "'day' has 1 distinct time, .* --split rows"),
        ([1, 2], "needs 3"),
        (["soon", "later"], r"s0\.csv: column 'day' should hold dates, but has 'soon'"),
    ],
)
def test_times_that_cannot_order_the_rows_are_refused(tmp_path, times, message):
    with pytest.raises(InputError, match=message):
        split(dated(lenders(1, 100), times), tmp_path, time_column="day")


def test_a_class_that_comes_only_after_the_cut_is_refused(tmp_path):
    table = dated(lenders(1, 100), DAYS)["s0"].assign(repaid=["no"] * 90 + ["yes"] * 10)
    with pytest.raises(InputError, match="no training row has repaid = yes"):
        split({"s0": table}, tmp_path, time_column="day")


def test_a_split_by_sources_tests_on_whole_trusted_ones_whose_people_do_not_train(tmp_path):
    tables = narrow(lenders(6, 300, flipped=["s5"]))
    tables = {
        n: t.assign(person=[*range(10), *(f"{n}-{i}" for i in range(290))])
        for n, t in tables.items()
    }
    found, _ = split(tables, tmp_path, split="sources", id_column="person")
    training, validation, test = (set(frame["person"]) for frame in parts(found))
    assert not (training | validation) & test
    assert not training & validation
    assert (len(found.record.test_sources), found.record.test) == (1, 300)
    assert "s5" not in found.record.test_sources
    assert found.notes == ["Set aside 40 rows of people who are also in a test source."]


def test_a_split_by_sources_needs_three(tmp_path):
    with pytest.raises(InputError, match=r"at least 3.* has 2 sources"):
        split(narrow(lenders(2, 100)), tmp_path, split="sources")


def test_no_row_that_two_sources_share_is_on_both_sides(tmp_path):
    tables = narrow(lenders(3, 1000))
    tables["s2"] = pd.concat([tables["s0"][:600], tables["s2"][600:]])
    found, result = split(tables, tmp_path)
    training, validation, test = parts(found)
    assert len(training) + len(validation) + len(test) == 2400
    assert len(test.merge(training)) < 10  # Some rows are equal by chance.
    assert result.sources[2].highlights == ["set aside 600 rows also in 's0', to count once"]


def test_people_in_the_test_file_are_named_and_do_not_train(tmp_path):
    tables = {
        n: t.assign(person=n + t.index.astype(str)) for n, t in narrow(lenders(2, 300)).items()
    }
    test = narrow(lenders(1, 100, seed=1))["s0"].assign(person=[f"s1{n}" for n in range(250, 350)])
    write({"later": test}, tmp_path)
    found, result = split(tables, tmp_path, id_column="person", test=str(tmp_path / "later.csv"))
    training, validation, tested = (set(frame["person"]) for frame in parts(found))
    assert not (training | validation) & tested
    assert len(tested) == 100
    assert "later.csv shares 50 IDs with the sources, first at line 2." in result.notes[0]


def test_rows_in_the_test_file_do_not_train_even_without_ids(tmp_path):
    tables = lenders(2, 300)
    write({"later": tables["s1"][:100]}, tmp_path)
    found, result = split(tables, tmp_path, test=str(tmp_path / "later.csv"))
    training, _, test = parts(found)
    assert test.merge(training).empty
    assert result.notes[0] == "Set aside 100 rows of the sources that later.csv holds too."


@pytest.mark.parametrize(
    ("weights", "verdict", "message"),
    [
        ([1, -1], "quarantined", "s0.csv: column 'w' has the negative weight -1 at line 3"),
        ([0], "quarantined", "s0.csv: column 'w' has no weight above zero"),
        ([None], "quarantined", "s0.csv: column 'w' has no values"),
        ([1, "heavy"], "quarantined", "s0.csv: column 'w' should hold numbers"),
        (
            [1, None, 0, 2],
            "trusted",
            "set aside 50 rows without a weight above zero, first at line 3",
        ),
    ],
)
def test_weights_that_cannot_be_used(tmp_path, weights, verdict, message):
    tables = {name: table.assign(w=1) for name, table in narrow(lenders(3, 100)).items()}
    tables["s0"]["w"] = weights * (100 // len(weights))
    record = screened(write(tables, tmp_path), weight_column="w", filter="none")["s0"]
    assert record.verdict == verdict
    assert message in " ".join([record.reason, *record.warnings])


def test_rows_without_an_id_are_people_of_their_own(tmp_path):
    table = narrow(lenders(1, 500))["s0"].assign(person=[None] * 400 + list(range(100)))
    found, result = split({"s0": table}, tmp_path, id_column="person")
    assert 70 < found.record.test < 130
    assert result.sources[0].warnings == ["400 rows without an ID, each taken to be another person"]
