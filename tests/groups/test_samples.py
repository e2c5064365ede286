import numpy as np
import pandas as pd
import pytest

from fairsieve.groups.samples import stratified_sample
from fairsieve.table.partitions import RowTable
from fairsieve.table.roles import Roles
from fairsieve.table.samples import sample
from fairsieve.table.target import Target

ROLES = Roles("ill", Target((0, 1), 1), groups=("team",))


def table_of(rate, share, small):
    random, rows = np.random.default_rng(0), 200_000
    frame = pd.DataFrame({"u": random.normal(size=rows), "ill": (random.random(rows) < rate) * 1})
    frame["team"] = pd.Categorical(np.where(random.random(rows) < share, "few", "many"))
    return frame, RowTable.of_frames({"small": frame[:small], "large": frame[small:]}, ROLES, 0)


def test_rare_outcomes_groups_and_sources_are_kept_and_the_weights_undo_that():
    frame, table = table_of(0.001, 0.0002, 30)
    drawn = stratified_sample(table, 10_000, ROLES)
    assert len(drawn) == pytest.approx(10_000, rel=0.04)
    assert drawn.frame["ill"].sum() == frame["ill"].sum()
    assert (drawn.frame["team"] == "few").sum() >= 30
    assert (drawn.meta["source"] == "small").sum() == 30
    for has in (lambda rows: rows["ill"] == 1, lambda rows: rows["team"] == "few"):
        estimate = np.average(has(drawn.frame), weights=drawn.meta["weight"])
        assert estimate == pytest.approx(has(frame).mean(), rel=0.15)


def test_where_nothing_is_rare_the_sample_is_the_plain_one():
    _, table = table_of(0.3, 0.3, 50_000)
    assert stratified_sample(table, 10_000, ROLES).meta.equals(sample(table, 10_000).meta)
