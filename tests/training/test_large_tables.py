"""Tables past the size of a batch, a block or a sample, with those sizes made small."""

import errno

import numpy as np
import pandas as pd
import pytest
from fsspec.implementations.local import LocalFileSystem
from scipy.special import expit

from benchmarks.pipeline import FittedPool
from fairsieve import InputError
from fairsieve.errors import ServiceError
from fairsieve.evaluation.losses import LogLoss
from fairsieve.screening.admission import admit, validation
from fairsieve.screening.admission import files as reading
from fairsieve.table.reading import reader
from tests.support import configured, lenders, screen_files, screened, write


@pytest.fixture
def small_pieces(monkeypatch):
    def use():
        monkeypatch.setattr(reading, "READ_BYTES", 20_000)
        monkeypatch.setattr(admit, "BLOCK_CELLS", 3000)

    return use


def one_table(tables):
    table = pd.concat(tables, names=["partner"]).reset_index("partner")
    return table.sample(frac=1, random_state=0)


@pytest.mark.parametrize("suffix", [".csv", ".csv.gz", ".parquet"])
def test_the_size_of_partitions_changes_no_verdict_and_no_split(tmp_path, small_pieces, suffix):
    tables = lenders(4, 900, flipped=["s1"])
    tables["s3"] = pd.concat([tables["s0"][:200], tables["s3"][200:]])
    table = one_table(tables).assign(
        note=lambda t: np.where(t["age"] % 2, 'two\nlines, "quoted"', "one")
    )
    file = tmp_path / f"all{suffix}"
    table.to_parquet(file, index=False) if suffix == ".parquet" else table.to_csv(file, index=False)
    settings = {"source_column": "partner", "sample_rows": 1500}
    whole = screen_files(configured(file, storage=tmp_path / "a", **settings))
    small_pieces()
    pieces = screen_files(configured(file, storage=tmp_path / "b", **settings))

    assert len(pieces.table.partitions) >= 3 * len(whole.table.partitions)
    before, after = (
        [(s.name, s.verdict, s.reason, s.rows_used, s.findings) for s in each.result.sources]
        for each in (whole, pieces)
    )
    assert before == after
    assert [each[3] for each in after] == [900, 0, 900, 700]
    assert [(each.of, each.rows) for each in pieces.result.samples] == [("screening", 1500)]
    pd.testing.assert_frame_equal(whole.table.gather().meta, pieces.table.gather().meta)
    assert len(pieces.findings["s1"]) == 900


@pytest.mark.parametrize(
    ("column", "value", "reason"),
    [
        ("age", "old", "has (withheld) in 1 row, first at line 2902"),
        ("repaid", "maybe", "'repaid' has (withheld) in 1 row, first at line 2902"),
    ],
)
def test_a_fault_in_the_last_block_quarantines(tmp_path, small_pieces, column, value, reason):
    tables = lenders(3, 3000)
    tables["s0"] = tables["s0"].astype({column: object})
    tables["s0"].loc[2900, column] = value
    small_pieces()
    assert reason in screened(write(tables, tmp_path), filter="none")["s0"].reason


def test_a_block_without_targets_is_no_fault(tmp_path, small_pieces):
    tables = lenders(1, 3000)
    tables["s0"].loc[:1499, "repaid"] = None
    small_pieces()
    record = screened(write(tables, tmp_path), filter="none")["s0"]
    assert (record.verdict, record.rows_used) == ("trusted", 1500)


def test_a_later_batch_shows_the_order_of_the_first_ones_dates(tmp_path, small_pieces):
    days = np.repeat(["01/02/2024", "25/03/2024"], [2500, 500])
    small_pieces()
    found = screen_files(
        configured(write({"a": lenders(1, 3000)["s0"].assign(day=days)}, tmp_path))
    )
    assert found.table.gather().frame["day"].dt.month.unique().tolist() == [2, 3]


def test_a_class_and_a_value_that_no_sample_holds_are_still_known(tmp_path):
    table = pd.DataFrame({"x": np.arange(40_000) % 7, "repaid": "yes", "sex": "F"})
    table.loc[[17, 31_000], ["repaid", "sex"]] = "no", "X"
    write({"a": table}, tmp_path)
    assert screened(tmp_path, groups="sex = x")["a"].rows_used == 40_000
    with pytest.raises(InputError, match="has no value 'Y'"):
        screened(tmp_path, groups="sex = Y")


def counting(monkeypatch, module, name):
    calls, original = [], getattr(module, name)
    monkeypatch.setattr(module, name, lambda *a: calls.append(a) or original(*a))
    return calls


def test_only_a_changed_source_is_read_and_validated_again(tmp_path, monkeypatch):
    tables, folder = lenders(4, flipped=["s2"]), tmp_path / "partners"
    config = configured(write(tables, folder), storage=tmp_path / "kept")
    screen_files(config)
    write({"s1": tables["s1"][:500].replace({"region": {"City": "Town"}})}, folder)
    read, validated = (
        counting(monkeypatch, reader, "batches_of"),
        counting(monkeypatch, admit, "validate"),
    )
    second = screen_files(config).result
    assert (len(read), len(validated)) == (1, 1)
    fresh = screen_files(configured(folder, storage=tmp_path / "fresh")).result
    assert (second.sources, second.distances) == (fresh.sources, fresh.distances)


@pytest.mark.parametrize(
    "settings",
    [
        {"seed": 1},
        {"read": {"missing": ["North"]}},
        {"drop": "age"},
        {"categorical": "late_payments"},
        {"weight_column": "age"},
        {"target": "late_payments > 0"},
        {"expectations": [{"type": "expect_column_values_to_not_be_null", "column": "income"}]},
    ],
    ids=str,
)
def test_other_settings_are_never_answered_from_the_store(tmp_path, settings):
    tables, found = lenders(2, 200), []
    folder = write(tables | {"s1": tables["s1"].dropna()}, tmp_path / "partners")
    screen_files(configured(folder, storage=tmp_path / "kept", filter="none"))
    for name in ("kept", "fresh"):
        trusted = screen_files(
            configured(folder, storage=tmp_path / name, filter="none", **settings)
        )
        rows = trusted.table.gather()
        found.append((trusted.result.sources, rows.frame.to_csv(), rows.meta.to_csv()))
    assert found[0] == found[1]


def test_an_unchanged_source_follows_the_others_new_spelling(tmp_path):
    tables = lenders(3, 100)
    config = configured(write(tables, tmp_path / "partners"), filter="none")
    screen_files(config)
    write(
        {n: tables[n].replace({"region": {"City": "CITY"}}) for n in ("s1", "s2")},
        tmp_path / "partners",
    )
    assert "City" not in set(screen_files(config).table.gather().frame["region"])


def test_small_sources_get_the_checks_that_great_expectations_gives(tmp_path, monkeypatch):
    tables = lenders(6, 50)
    tables["s3"]["age"], tables["s4"].loc[3, "repaid"], tables["s5"]["income"] = (
        "old",
        "maybe",
        None,
    )
    write(tables, tmp_path / "partners")
    spared = screened(tmp_path / "partners", filter="none", storage=tmp_path / "a")
    monkeypatch.setattr(validation, "_SMALL_ROWS", 0)
    assert screened(tmp_path / "partners", filter="none", storage=tmp_path / "b") == spared


def test_full_storage_stops_the_run_and_quarantines_nobody(tmp_path, monkeypatch):
    pipe = LocalFileSystem.pipe_file

    def fill_up(system, path, content):
        if ".parquet" in path:
            raise OSError(errno.ENOSPC, "No space left on device")
        pipe(system, path, content)

    lenders(1)["s0"].to_csv(tmp_path / "a.csv.gz", index=False)
    monkeypatch.setattr(LocalFileSystem, "pipe_file", fill_up)
    with pytest.raises(ServiceError, match=r"storage: cannot write .*No space left"):
        screened(tmp_path / "a.csv.gz", storage=tmp_path / "store")


def rippled(rows, seed):
    """A pattern that takes many rows to learn. `chance` is the truth."""
    random = np.random.default_rng(seed)
    x, code = random.uniform(-3, 3, (rows, 2)), random.integers(60, size=rows)
    odds = 3 * np.sin(2 * x[:, 0]) * np.cos(2 * x[:, 1]) + np.sin(code)
    columns = {"u": x[:, 0], "v": x[:, 1], "code": np.char.add("c", code.astype(str))}
    return pd.DataFrame(columns | {"odds": odds, "y": random.random(rows) < expit(odds)})


@pytest.mark.parametrize("kind", ["binary", "quantity", "classes"])
def test_the_trees_learn_from_rows_beyond_the_sample(tmp_path, monkeypatch, kind):
    table = rippled(20_000, 0)
    table["y"] = {
        "binary": table["y"],
        "quantity": 1000 + 50 * table["odds"],
        "classes": np.char.add("k", np.digitize(table["odds"], [-1, 1]).astype(str)),
    }[kind]
    write({f"s{n}": table.drop(columns="odds")[n::3] for n in range(3)}, tmp_path)
    settings = {"sources": [tmp_path], "target": "y", "filter": "none", "sample_rows": 1500}
    settings |= {"learners": "global", "max_strata": 0}
    result = FittedPool.of(**settings).run().result
    monkeypatch.setattr("benchmarks.pipeline.has_more_to_learn", lambda *_: False)
    on_the_sample = FittedPool.of(**settings).run().result.chosen

    figure = "rmse" if kind == "quantity" else "log_loss"
    assert getattr(result.chosen, figure) < 0.93 * getattr(on_the_sample, figure)
    assert {each.of: (each.rows, each.total) for each in result.samples} == {
        "training": (1500, result.split.train),
        "validation": (1500, result.split.validation),
        "test": (1500, result.split.test),
    }
    assert any("rest on random samples: 1,500 of the" in note for note in result.notes)


def test_a_champion_is_compared_on_a_sample_of_the_rows_that_it_never_saw(tmp_path):
    settings = {"sources": [tmp_path], "target": "repaid", "filter": "none", "base": "linear"}
    write(lenders(2, 10_000), tmp_path)
    first, second = (FittedPool.of(**settings, seed=n).run(learners="global") for n in (0, 1))
    model = first.selected.model

    def compared(most):
        seen = first.candidate.fingerprints(model.schema)
        return second.candidate.paired_losses(
            model, seen, LogLoss(), most
        ).champion.means.sampling.people

    everyone, sampled = compared(10_000), compared(1000)
    assert len(everyone) == pytest.approx(20_000 / 25, rel=0.15)
    assert set(sampled) < set(everyone)
    assert len(sampled) == pytest.approx(len(everyone) / 4, rel=0.25)
