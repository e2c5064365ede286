import pickle
import re

import numpy as np
import pandas as pd
import pytest

from fairsieve import FairClassifier, InputError, MultiGroupClassifier, screen_sources
from fairsieve.groups.bands import levels_of
from fairsieve.table.disclosure import Disclosure
from fairsieve.table.encoding import Encoder
from fairsieve.table.partitions import RowTable
from fairsieve.table.rare import RARE, common_values, pooled, vocabulary_of
from fairsieve.table.roles import Roles
from fairsieve.table.schema import Column
from tests.support import configured, lenders, screen_files, write

ROWS = 600
EACH = np.arange(ROWS)
RANDOM = np.random.default_rng(0)


def texts(pattern, numbers):
    return pd.Categorical([pattern.format(n) for n in numbers])


def disclosure(columns, **roles):
    frame = pd.DataFrame(columns).assign(y=EACH % 2 * 1.0, x=RANDOM.normal(size=ROWS))
    roles = Roles("y", **roles)
    return Disclosure.of(RowTable.of_frames({"a": frame}, roles, 0), roles, {})


@pytest.mark.parametrize("seed", range(5))
def test_common_values_are_those_of_ten_people_by_brute_force(seed):
    random = np.random.default_rng(seed)
    values = pd.Series(random.zipf(1.4, 2000).astype(str)).mask(random.random(2000) < 0.1)
    people = random.zipf(1.2, 2000).astype(np.uint64)
    holders = {value: len(set(people[values == value])) for value in values.dropna().unique()}
    assert common_values(values, people) == sorted(v for v, n in holders.items() if n >= 10)


@pytest.mark.parametrize(
    ("name", "values"),
    [
        ("reference", texts("R{}", EACH)),
        ("who", texts("Name {}", EACH // 3)),
        ("who", texts("Name {}", np.where(EACH < 60, 0, EACH))),
        ("contact", texts("user{}@example.org", EACH // 12)),
        ("customer", texts("K{}", EACH // 12)),
        ("patient_nbr", EACH // 12 * 7919.0),
        ("loanId", EACH * 7919.0),
        ("serial", RANDOM.permutation(ROWS) + 1000.0),
        ("mobile", RANDOM.integers(7e9, 8e9, ROWS) * 1.0),
        ("case_number", np.r_[555.1234, RANDOM.integers(7e9, 8e9, ROWS - 1)]),
    ],
)
def test_a_column_that_identifies_people_or_rows_is_no_feature(name, values):
    found = disclosure({name: values})
    assert found.roles.identifiers == (name,)
    assert f"{name!r} identifies people or rows" in found.notes[0]


@pytest.mark.parametrize(
    ("name", "values"),
    [
        ("income", np.sort(RANDOM.choice(10**6, ROWS, replace=False)) * 1.0),
        ("day", EACH * 1.0),
        ("revenue", RANDOM.integers(1.2e8, 9e8, ROWS) * 1.0),
        ("address", EACH % 35 * 1.0),
        ("admission_type_id", EACH % 25 * 1.0),
        ("subject", texts("course {}", EACH % 25)),
        ("diagnosis", texts("D{}", RANDOM.zipf(1.3, ROWS))),
        ("reason", texts("{}", np.where(EACH < 100, EACH % 2, EACH))),
    ],
)
def test_amounts_times_and_categories_with_a_tail_stay_features(name, values):
    assert disclosure({name: values}).roles.identifiers == ()


@pytest.mark.parametrize(
    ("columns", "person"),
    [
        ({"customer": texts("K{}", EACH // 12)}, "customer"),
        ({"loanId": EACH // 3 * 7919.0}, "loanId"),
        ({"E-mail": texts("user{}@example.org", EACH // 2)}, "E-mail"),
        ({"loan_id": EACH // 2 * 1.0, "household_id": EACH // 4 * 1.0}, "household_id"),
        ({"doctor_id": EACH % 100 * 1.0, "patient": EACH // 2 * 1.0}, "patient"),
        ({"customer": texts("K{}", EACH)}, None),
        ({"customer": texts("K{}", np.where(EACH < 80, 0, EACH))}, None),
        ({"village": texts("V{}", EACH // 3)}, None),
    ],
)
def test_an_identifier_that_repeats_and_is_named_like_a_person_is_the_person(columns, person):
    found = disclosure(columns)
    assert found.roles.identifiers == tuple(columns)
    assert found.person == person


def test_rows_that_are_numbered_in_each_source_or_delivered_twice_are_not_people_who_repeat():
    tables, roles = lenders(3, 200), Roles("repaid")
    frames = {name: pd.concat([rows.assign(id=rows.index)] * 2) for name, rows in tables.items()}
    found = Disclosure.of(RowTable.of_frames(frames, roles, 0), roles, {})
    assert (found.roles.identifiers, found.person) == (("id",), None)


def test_a_sample_shows_that_people_repeat():
    people, roles = np.arange(200_000) // 2 * 1.0, Roles("y")
    frame = pd.DataFrame({"patient": people, "x": np.arange(200_000) / 7, "y": people % 2})
    table = RowTable.of_frames({"a": frame}, roles, 0)
    assert Disclosure.of(table, roles, {}, most_rows=4000).person == "patient"


def test_a_second_id_shows_by_the_first():
    columns = {"id": texts("P{}", EACH // 12), "file": texts("F{}", EACH // 12)}
    assert disclosure(columns).roles.identifiers == ()
    assert disclosure(columns, id_column="id").roles.identifiers == ("file",)


def test_without_an_id_an_identifier_shows_whose_rows_they_are():
    illness = texts("{}", np.where(EACH < 24, "uncommon", "cold"))
    found = disclosure({"customer": texts("K{}", EACH // 12), "illness": illness})
    assert found.vocabulary == {"illness": {"cold"}}


def test_a_row_that_every_delivery_repeats_is_one_person():
    frame, roles = lenders(1, 200)["s0"].astype({"region": object}), Roles("repaid")
    frame.loc[0, "region"] = "Atlantis"
    frames = {f"month {n}": frame.astype({"region": "category"}) for n in range(12)}
    found = Disclosure.of(RowTable.of_frames(frames, roles, 0), roles, {})
    assert "Atlantis" not in found.vocabulary["region"]
    assert "North" in found.vocabulary["region"]


def test_one_large_source_cannot_make_a_feature_an_identifier():
    sources = lenders(3, 300) | {"big": lenders(1, 9000)["s0"]}
    sources["big"]["region"] = [f"junk {n}" for n in range(9000)]
    assert "identifies" not in " ".join(screen_sources(sources, "repaid", method="none").notes)


def test_keep_and_the_values_that_a_rule_names_are_respected(tmp_path):
    tables = {name: rows.assign(place=rows.index) for name, rows in lenders(3, 200).items()}
    tables["s0"].loc[:4, "region"] = ["Atlantis"] * 3 + ["Lyonesse"] * 2
    folder = write(tables, tmp_path)
    assert "'place' identifies" in screen_files(configured(folder)).result.notes[0]
    trusted = screen_files(configured(folder, keep="Place", groups="region = atlantis"))
    assert "'place'" not in " ".join(trusted.result.notes)
    regions = trusted.table.gather().frame["region"].value_counts()
    assert (regions["Atlantis"], regions[RARE]) == (3, 2)


def test_a_table_of_nothing_but_identifiers_is_refused():
    sources = {"a": pd.DataFrame({"name": texts("N{}", EACH), "y": EACH % 2})}
    with pytest.raises(InputError, match=r"nothing is left to predict 'y' from.*'name'"):
        screen_sources(sources, "y")


@pytest.mark.filterwarnings("ignore::fairsieve.errors.DataWarning")
@pytest.mark.parametrize(
    "estimator",
    [
        MultiGroupClassifier(groups=["region"], text=["note"]),
        FairClassifier(protected="region", tolerance=0.01),
        FairClassifier(protected="region", method="penalty"),
    ],
    ids=["multigroup", "thresholds", "penalty"],
)
def test_a_pickled_estimator_holds_no_rare_value(estimator):
    rows = lenders(1, ROWS)["s0"].assign(note="paid in full")
    rows.loc[:59, ["region", "note"]] = "Atlantis"
    rows.loc[60:62, "employment"] = "astronaut"
    estimator.fit(rows.drop(columns="repaid"), rows["repaid"], ids=np.maximum(EACH, 59))
    stored = pickle.dumps(estimator)
    assert [word in stored for word in (b"Atlantis", b"astronaut", b"North")] == [0, 0, 1]


def test_a_rare_code_is_not_read_as_its_common_twin():
    column = Column("code", "text", {"250.1": "250.1", " 250.1": "250.1", " 250.10": "250.10"})
    narrowed = column.spelling_only(["250.1"])
    assert "250.10" not in str(narrowed)
    assert [narrowed.spell(each) for each in ("250.1", "250.10")] == ["250.1", "250.10"]


def test_rare_codes_join_the_narrowest_pool_that_ten_people_share():
    codes = [*["4310"] * 10, *range(4320, 4330), *range(4331, 4339), *range(4400, 4490, 10), 77]
    values = pd.Series(list(map(str, codes)))
    shown = vocabulary_of(values, np.arange(len(values), dtype=np.uint64))
    assert shown == {"4310", "432* (rare)", "4*** (rare)"}
    new = pooled(pd.Series(["4310", "4321", "4399", "43", "V57"]), shown)
    assert list(new) == ["4310", "432* (rare)", "4*** (rare)", RARE, RARE]


@pytest.mark.parametrize("seed", range(3))
def test_a_rule_and_an_encoder_of_pooled_rows_treat_the_rows_as_given_alike(seed):
    random = np.random.default_rng(seed)
    given = pd.Series((random.zipf(1.2, 3000) % 5000).astype(str), name="code")
    people = np.arange(len(given), dtype=np.uint64)
    hidden = pooled(given, vocabulary_of(given, people))
    assert hidden.value_counts().drop(RARE, errors="ignore").min() >= 10
    for rule in levels_of(hidden[:1000], {})[0]:
        np.testing.assert_array_equal(rule.holds(given.to_frame()), rule.holds(hidden.to_frame()))
    encoder = Encoder.fit(hidden[:1000].to_frame(), people=people[:1000])
    np.testing.assert_array_equal(encoder.codes(given.to_frame()), encoder.codes(hidden.to_frame()))


def test_a_rare_code_is_scored_like_its_neighbours():
    codes = RANDOM.integers(1000, 3000, 3000)
    X, y = pd.DataFrame({"code": codes.astype(str)}), (codes < 2000) ^ (RANDOM.random(3000) < 0.1)
    assert MultiGroupClassifier("linear").fit(X[:2000], y[:2000]).score(X[2000:], y[2000:]) > 0.8


def test_cells_that_are_taken_for_names_and_observed_extremes_are_not_stored(tmp_path):
    people = np.maximum(np.arange(200), 13)
    table = lenders(1, 200)["s0"].assign(
        person=people,
        email=[f"zqxj{n}@example.org" for n in people],
        phone=7319990000 - people,
        born=pd.Timestamp("1931-01-12") + pd.to_timedelta(people - 13, "D"),
    )
    folder = write(dict.fromkeys("abcd", table), tmp_path)
    table.assign(login=table["email"]).to_csv(folder / "e.csv", index=False, header=False)
    table.set_index("email")[13:].to_json(folder / "f.json", orient="index", date_format="iso")
    table.set_index("email")[13:].T.rename_axis("email").to_csv(folder / "g.csv")
    checks = [
        {"type": "expect_column_values_to_be_unique", "column": "phone"},
        {"type": "expect_column_max_to_be_between", "column": "phone", "max_value": 1},
        {"type": "expect_column_min_to_be_between", "column": "born", "min_value": "1950-01-01"},
    ]
    own = [each | {"severity": "soft"} for each in checks]
    result = screen_files(configured(folder, id_column="person", expectations=own)).result
    assert result.names_of("quarantined") == ["e", "f", "g"]
    assert sum("(withheld)" in each for each in result.sources[0].warnings) == len(checks)
    assert not re.search("zqxj|7319989987|1931-01-12", result.model_dump_json())
