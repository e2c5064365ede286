"""Each row carries a hidden serial number, which says what the earlier model really saw."""

import numpy as np
import pandas as pd
import pytest

from fairsieve.table.fingerprints import fingerprints, hashes, never_seen
from fairsieve.table.rows import Part
from tests.support import rows_of

COLUMNS = ["a", "b"]


def sources(values, rows=2000):
    random = np.random.default_rng(0)
    table = pd.DataFrame(random.integers(values, size=(3 * rows, 2)), columns=COLUMNS)
    table["y"] = random.integers(2, size=len(table))
    return {name: table[n * rows : (n + 1) * rows] for n, name in enumerate("pqr")}


def prints(tables, id_column=None):
    parts = [
        fingerprints(n, [hashes(t[COLUMNS], t["y"], t.get(id_column))]) for n, t in tables.items()
    ]
    return pd.concat(parts, ignore_index=True)


def cleared(before, after):
    """The serial numbers that are cleared, and those that the model did not see."""
    seen = np.concatenate([~rows_of(t, n, target="y").used(Part.TEST) for n, t in before.items()])
    found = never_seen(prints(before).assign(seen=seen), prints(after))
    serials = pd.concat(after.values()).index
    return set(serials[found]), set(serials) - set(pd.concat(before.values()).index[seen])


@pytest.mark.parametrize("values", [4, 10**6], ids=["categories", "measurements"])
@pytest.mark.parametrize("names", ["pqr", "zqr", "zyx"])
def test_grown_and_renamed_files_clear_exactly_the_unseen_rows(values, names):
    after = sources(values)
    before = {name: table[:1500] for name, table in after.items()}
    found, truth = cleared(before, dict(zip(names, after.values(), strict=True)))
    if values == 4 and names == "zyx":
        # Such files are too alike to be paired surely, and equal rows can stand for each other.
        assert 0.7 * len(truth) < len(found) <= len(truth)
    else:
        assert found == truth


@pytest.mark.parametrize(
    "change",
    [
        lambda s: {"p": s["q"], "q": s["p"], "r": s["r"]},
        lambda s: {"p": pd.concat([s["p"], s["q"]]), "r": s["r"]},
        lambda s: s | {"copy": s["p"]},
        lambda s: s | {"p": s["p"].assign(y=1 - s["p"]["y"])},
        lambda s: {name: table[::-1][:900] for name, table in s.items()},
    ],
    ids=["swapped", "merged", "copied", "relabelled", "reversed and cut"],
)
def test_rows_that_moved_are_still_known(change):
    found, truth = cleared(sources(10**6), change(sources(10**6)))
    assert found == truth


def test_a_missing_source_leaves_the_others_held_out_rows():
    before = sources(4)
    found, truth = cleared(before, {"p": before["p"]})
    assert found == truth


def test_a_new_row_of_a_known_person_is_not_cleared():
    table = sources(10**6)["p"].assign(person=lambda t: t.index % 1500)
    then = prints({"p": table[:1000]}, "person").assign(seen=True)
    found = never_seen(then, prints({"p": table}, "person"))
    assert list(np.flatnonzero(found)) == list(range(1000, 1500))
