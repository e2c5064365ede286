import re

import numpy as np
import pandas as pd
import pytest

from fairsieve import InputError, screen_sources, simulate_attack
from tests.support import deal, lenders


def screen(sources, protected="sex", **settings):
    return screen_sources(sources, "repaid", protected, ["region"], **settings)


def caught(sources, **settings):
    """The reasons of the sources that are rejected or trimmed."""
    verdicts = screen(sources, **settings).verdicts
    assert verdicts["reason"].str.len().min() > 0
    assert not verdicts["reason"].str.contains(r"\bnan\b").any()
    return dict(verdicts.loc[verdicts["verdict"] != "trusted", "reason"])


def rejected(sources, **settings):
    verdicts = screen(sources, **settings).verdicts
    assert set(verdicts["verdict"]) <= {"trusted", "rejected"}
    assert verdicts["reason"].str.len().min() > 0
    assert not verdicts["reason"].str.contains(r"\bnan\b").any()
    return dict(verdicts.loc[verdicts["verdict"] == "rejected", "reason"])


def flip(table, where):
    other = table["repaid"].map({"yes": "no", "no": "yes"})
    return table.assign(repaid=table["repaid"].mask(where, other))


def test_clean_sources_are_kept_at_the_stated_rate():
    alarms = [bool(caught(lenders(rows=300, seed=seed))) for seed in range(40)]
    assert sum(alarms) <= 4


def test_a_higher_false_alarm_rate_rejects_sooner():
    sources = lenders(rows=100)
    sources["s0"] = flip(sources["s0"], np.arange(100) % 2 == 0)
    assert not rejected(sources, false_alarm_rate=1e-12)
    assert list(rejected(sources, false_alarm_rate=0.2)) == ["s0"]


@pytest.mark.parametrize("attack", ["FP", "FL", "FB", "SP", "OP", "OL", "RP", "RA0", "RA1"])
def test_two_of_five_do_no_harm_under_any_attack(attack):
    """Where only the protected column was touched, it is enough to blank it."""
    sources = lenders(rows=1000)
    pooled = pd.concat(sources.values())
    for seed, name in enumerate(["s1", "s3"]):
        sources[name] = simulate_attack(
            sources[name], attack, "repaid", "sex", pooled=pooled, random_state=seed
        )
    screening = screen(sources)
    assert screening.trusted == ["s0", "s2", "s4"]
    for name in ("s1", "s3"):
        acting = screening.findings.query("source == @name and action != 'note'")
        if attack in ("FP", "SP"):
            assert acting[["column", "rule", "action"]].to_numpy().tolist() == [
                ["sex", None, "blank"]
            ]
        else:
            assert screening.verdicts.loc[name, "rows_used"] == 0


def test_an_attack_on_a_small_group_is_named_with_true_figures(real_data):
    sources = deal(pd.read_csv(real_data / "real" / "adult.csv.gz"))
    table = sources["s2"]
    group = (table["race"] == "Black") & (table["sex"] == "Female")
    true_rate = np.mean(table["income"][group] == ">50K")
    table.loc[group, "income"] = table["income"].map({"<=50K": ">50K", ">50K": "<=50K"})
    screening = screen_sources(sources, "income", "sex", ["race", "age"])
    assert screening.trusted == ["s0", "s1", "s3", "s4"]
    assert screening.verdicts.loc["s2", "rows_used"] == len(table) - group.sum()
    match = re.fullmatch(
        "labels disagree with the other sources where race = Black and sex = Female: "
        r"of the rows that look likelier (\d+)% have income = >50K, (\d+)% expected; "
        r"of the others (\d+)% do, (\d+)% expected",
        screening.verdicts.loc["s2", "reason"],
    )
    seen, expected, seen_in_rest, expected_in_rest = (int(each) / 100 for each in match.groups())
    assert seen < 1 - true_rate < seen_in_rest
    assert expected_in_rest < true_rate < expected


def test_a_group_is_checked_without_a_protected_column():
    sources = lenders(rows=2000)
    sources["s4"] = flip(sources["s4"], sources["s4"]["region"] == "North")
    assert "where region = North" in caught(sources, protected=None)["s4"]


def test_another_population_gets_a_note_and_is_kept():
    sources = lenders(rows=3000)
    sources["s0"] = sources["s0"].query("debt_ratio > 0.5")
    sources["s1"] = sources["s1"].query("sex == 'Female'")
    sources["s2"] = sources["s2"].assign(age=0)
    screening = screen(sources)
    assert screening.trusted == list(sources)
    assert screening.verdicts["notes"].tolist() == [
        "a different population, in debt_ratio",
        "every sex value is Female, unlike in most sources",
        "age is 0 in 100% of the rows, where 0% is usual; that does no clear harm",
        "",
        "",
    ]
    assert screening.findings[["source", "column", "action"]].to_numpy().tolist() == [
        ["s2", "age", "note"]
    ]


def test_size_does_not_turn_a_slight_difference_into_a_rejection():
    sources = lenders(rows=30_000)
    sources["s0"] = flip(
        sources["s0"], (np.arange(30_000) % 20 == 0) & (sources["s0"]["repaid"] == "no")
    )
    assert not rejected(sources)


def test_a_huge_bad_source_does_not_become_the_consensus():
    assert list(rejected(lenders(4, 400) | {"huge": lenders(1, 20_000, 1, ["s0"])["s0"]})) == [
        "huge"
    ]


@pytest.mark.parametrize("columns", [slice(None), ["sex", "region", "late_payments", "repaid"]])
def test_one_bad_file_under_many_names_has_one_vote(columns):
    honest = {name: table.loc[:, columns] for name, table in lenders(3, 2000).items()}
    bad = lenders(1, 2000, 1, ["s0"])["s0"].loc[:, columns]
    copies = {f"copy{n}": bad.sample(frac=0.9, random_state=n) for n in range(4)}
    found = rejected(honest | copies)
    assert list(found) == list(copies)
    assert "the same data as 'copy0'" in found["copy3"]


def test_ids_reveal_disguised_copies_but_row_numbers_do_not():
    honest = {name: table.assign(id=table.index) for name, table in lenders(3).items()}
    bad = lenders(1, 600, 1, ["s0"])["s0"].assign(id=np.arange(600) + 10_000)
    copies = {f"copy{n}": bad.assign(debt_ratio=bad["debt_ratio"] + n / 1000) for n in range(4)}
    assert list(rejected(honest | copies, id_column="id")) == list(copies)


def test_an_honest_copy_is_trusted_and_its_rows_count_once():
    sources = lenders(3)
    verdicts = screen(sources | {"twin": sources["s0"]}).verdicts
    assert verdicts.loc["twin", ["verdict", "weight"]].tolist() == ["trusted", 0]


@pytest.mark.parametrize("seed", range(8))
def test_even_camps_are_named_and_nothing_is_trusted(seed):
    screening = screen(lenders(4, seed=seed, flipped=["s1", "s3"]))
    assert screening.trusted == []
    assert "'s0', 's2'" in screening.notes[0]
    assert "'s1', 's3'" in screening.notes[0]


def test_the_user_has_the_last_word():
    verdicts = screen(lenders(flipped=["s1"]), trust=["s1"], exclude=["s0"]).verdicts
    assert verdicts["reason"][:2].tolist() == ["excluded by the user", "trusted by the user"]
    assert verdicts["verdict"][:2].tolist() == ["rejected", "trusted"]
    assert "would reject it" in verdicts.loc["s1", "notes"]
    with pytest.raises(InputError, match="trust: there is no source 's9'"):
        screen(lenders(), trust=["s9"])


ODD = {
    "two rows": lambda t: t[:2],
    "one class": lambda t: t[t["repaid"] == "yes"],
    "one protected value": lambda t: t[t["sex"] == "Male"],
    "constant columns": lambda t: t.assign(age=1, income=np.nan, employment="x"),
    "only constants": lambda t: t.assign(**dict.fromkeys(t.columns.drop("repaid"), 1)),
    "wider than long": lambda t: t[:35].assign(
        **{f"x{n}": t["age"][:35] * n % 17 for n in range(60)}
    ),
    "an ID column": lambda t: t.assign(key=[f"{t['income'].sum()}-{n}" for n in t.index]),
    "a wild value": lambda t: t.assign(income=t["income"].mask(t.index == 0, 1e30)),
}


@pytest.mark.parametrize("oddity", ODD)
def test_odd_sources_all_get_a_verdict(oddity):
    sources = {name: ODD[oddity](table) for name, table in lenders(rows=300).items()}
    if oddity in ("two rows", "one class", "one protected value"):
        sources |= {f"usual{n}": table for n, table in enumerate(lenders(6, 300, seed=1).values())}
    assert len(rejected(sources)) == (5 if oddity == "one class" else 0)


def test_above_a_hundred_sources_distances_are_to_the_consensus():
    screening = screen(lenders(110, 150, flipped=["s7"]))
    assert screening.distances["discrepancy"]["consensus"].idxmax() == "s7"
    assert set(screening.verdicts["name"]) - set(screening.trusted) == {"s7"}


@pytest.mark.parametrize("target", ["income", "band"])
@pytest.mark.parametrize("method", ["auto", "flea", "discrepancy"])
def test_quantities_and_many_classes(target, method):
    def outcome(table, sign):
        value = sign * table["debt_ratio"] + np.random.default_rng(0).normal(0, 0.1, len(table))
        value += 0.75 * (sign < 0)
        return value if target == "income" else np.digitize(value, [0.3, 0.45])

    sources = {
        n: t.assign(**{target: outcome(t, -1 if n == "s2" else 1)}) for n, t in lenders().items()
    }
    screening = screen_sources(sources, target, "sex", method=method, max_bad=1)
    assert screening.trusted == ["s0", "s1", "s3", "s4"]


def test_three_honest_sources_of_five_still_agree_among_themselves(real_data):
    table = pd.read_csv(real_data / "benchmark" / "compas.csv")
    for seed in range(15, 30):
        sources = deal(table.sample(frac=0.8, random_state=seed), seed=seed)
        for name in ("s1", "s3"):
            sources[name]["target"] = 1 - sources[name]["target"]
        screening = screen_sources(sources, "target", "protected", ["race", "age"])
        assert screening.trusted == ["s0", "s2", "s4"]
