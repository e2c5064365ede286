import numpy as np
import pandas as pd
import pytest

from fairsieve.table import overlaps
from fairsieve.table.keys import row_keys, with_people
from fairsieve.table.partitions import Partition, RowTable
from fairsieve.table.profiles import Profile
from fairsieve.table.roles import Roles
from fairsieve.table.rows import Part
from fairsieve.table.samples import equal_share, sample, sample_of_each
from tests.support import lenders

ROLES = Roles("repaid")


def cut(tables, rows, roles=ROLES):
    """Each table as one file, in partitions of so many rows."""
    partitions = []
    for name, table in tables.items():
        frames = [table[start : start + rows] for start in range(0, len(table), rows)]
        keys = with_people(name, [row_keys(frame, roles, 0) for frame in frames], 0)
        partitions += [Partition.of(name, name, *each) for each in zip(frames, keys, strict=True)]
    return RowTable(partitions)


@pytest.mark.parametrize("most", [1, 50, 700, 5000])
def test_a_sample_is_full_and_does_not_depend_on_the_partitions(most):
    tables = lenders(3, 1000)
    whole, pieces = (sample(cut(tables, rows), most, Part.TRAINING) for rows in (1000, 70))
    assert len(whole) == min(most, cut(tables, 1000).count(Part.TRAINING))
    pd.testing.assert_frame_equal(whole.frame, pieces.frame)
    pd.testing.assert_frame_equal(whole.meta, pieces.meta)
    assert set(whole.meta["part"]) == {Part.TRAINING}


def test_a_sample_is_uniform_and_of_whole_people():
    table = lenders(1, 20_000)["s0"].assign(person=np.arange(20_000) // 4).astype({"person": str})
    rows = sample(cut({"a": table}, 3000, Roles("repaid", id_column="person")), 4000)
    assert set(rows.frame["person"].value_counts()) == {4}
    assert np.histogram(rows.meta["line"], 4)[0] == pytest.approx(1000, abs=170)


def test_one_changed_row_draws_another_sample():
    tables = lenders(1, 3000)
    changed = {"s0": tables["s0"].assign(age=np.r_[99, tables["s0"]["age"][1:]])}
    before, after = (set(sample(cut(each, 3000), 300).meta["line"]) for each in (tables, changed))
    assert len(before & after) < 60


def test_a_source_of_one_person_still_gives_its_share():
    tables = {
        n: t.assign(person="same" if n == "s0" else t.index.astype(str))
        for n, t in lenders(2).items()
    }
    _, sizes = sample_of_each(cut(tables, 100, Roles("repaid", id_column="person")), 50)
    assert sizes == {"s0": 50, "s1": 50}


def test_the_equal_share_is_the_largest_that_fits():
    random = np.random.default_rng(0)
    for _ in range(200):
        sizes, total = random.integers(0, 60, random.integers(1, 8)), int(random.integers(10, 200))
        fitting = [cap for cap in range(sizes.max() + 1) if sizes.clip(max=cap).sum() <= total]
        assert equal_share(sizes.tolist(), total) == max(fitting)


@pytest.mark.parametrize("id_column", [None, "person"])
def test_copies_that_a_sample_finds_are_set_aside_in_full(monkeypatch, id_column):
    tables, roles = lenders(4, 3000), Roles("repaid", id_column=id_column)
    if id_column:
        tables = {name: t.assign(person=name + t.index.astype(str)) for name, t in tables.items()}
    tables["s3"] = pd.concat([tables["s1"][:900], tables["s3"][900:]], ignore_index=True)
    monkeypatch.setattr(overlaps, "COMPARED_ROWS", 2400)
    partitions = cut(tables, 400, roles).partitions
    found = overlaps.find_overlaps(partitions, roles)
    assert {(partitions[f.original].source, partitions[f.copy].source) for f in found} == {
        ("s1", "s3")
    }
    lines = np.concatenate([partitions[each.copy].frame.index[each.rows] for each in found])
    np.testing.assert_array_equal(lines, np.arange(900))


def test_a_profile_has_every_value_of_a_column_that_has_few():
    table = pd.DataFrame({"x": np.arange(9000.0), "y": pd.Categorical(["no"] * 8999 + ["yes"])})
    profile = Profile.of((table[n : n + 1000] for n in range(0, 9000, 1000)), rows=100, values=50)
    pd.testing.assert_series_equal(profile.sample["x"], Profile.of([table], 100, 50).sample["x"])
    assert (set(profile.values("y")), profile.countless) == ({"no", "yes"}, {"x"})
