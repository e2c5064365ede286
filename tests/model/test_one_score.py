"""How a model reads a cell follows from the model, and never from the rows beside it."""

import io
import json
import warnings
from dataclasses import replace

import numpy as np
import pandas as pd
import pyarrow.parquet as pq
import pytest

from fairsieve import InputError, MultiGroupClassifier
from fairsieve.errors import DataWarning
from fairsieve.io.batches import batches_of
from fairsieve.io.options import ReadOptions
from fairsieve.io.raw import RawTable
from fairsieve.model import Model, load_model, save_model
from fairsieve.runtime.predict import predict_file
from fairsieve.screening.admission.agree import read_and_agree
from fairsieve.table.frames import expand_dates
from fairsieve.table.parsing.categories import warn_of_lost_text
from fairsieve.table.parsing.evidence import Evidence
from fairsieve.table.parsing.ready import parse_and_conform
from fairsieve.table.schema import Column, Schema
from fairsieve.table.storage.cache import Cache
from tests.support import ROOT, configured, screen_files

pytestmark = pytest.mark.filterwarnings("ignore::fairsieve.errors.DataWarning")

ROWS = 120
VECTORS = [json.dumps([place / 8 + start for place in range(8)]) for start in (0, 1)]
# For each column: how the training files write a cell, and what it means.
CELLS = {
    "country": {"NA": "NA", "DE": "DE", "FR": "FR", "": None},
    "pain": {"None": "None", "-": "-", "mild": "mild", "NA": None, "1": "1"},
    "code": {"250.10": "250.10", "250.1": "250.1", "007": "007", "7": "7", "V57": "V57"},
    "ward": {"1": "1", "2": "2", "None": None, "-": None},
    "account": {each: each for each in ("90071992547409931", "90071992547409932")},
    "income": {"52.000": 52_000, "800": 800, "1.250,5": 1250.5, "1,250": 1.25, "NA": None},
    "fee": {"1.200 €": 1200, "(3,50 €)": -3.5, "": None},
    "insured": {"1": 1, "0": 0},
    "waited": {"26:03:04": 93_784, "-00:01:00": -60, "1 days 00:00:01": 86_401, "-": None},
    "seen": {
        "03/04/2024": pd.Timestamp("2024-04-03"),
        "25/12/2023": pd.Timestamp("2023-12-25"),
        "31/12/9999": pd.Timestamp("9999-12-31"),
        "NA": None,
    },
    "image": {**{each: json.loads(each) for each in VECTORS}, "NA": None},
}


def trained(folder, tables, separator=",", **settings):
    """A small model that reads as a run on these files would have it, saved and loaded again."""
    (files := folder / "files").mkdir()
    for name, table in tables.items():
        labels = np.random.default_rng(0).choice(["yes", "no"], len(table))
        table.assign(late=labels).to_csv(files / f"{name}.csv", sep=separator, index=False)
    config = configured(files, **{"target": "late", "protected": None, "filter": "none"} | settings)
    trusted, schema = screen_files(config), read_and_agree(config, Cache()).agreement.features
    rows = trusted.table.gather().frame
    fitted = MultiGroupClassifier("linear").fit(expand_dates(rows[schema.names]), rows["late"])
    model = Model(schema, fitted._ensemble, reading=trusted.reading, formats=trusted.formats)
    (folder / "data").mkdir()
    save_model(model, folder / "data" / "fairsieve")
    return load_model(folder / "data" / "fairsieve"), rows


def raw_of(content, model):
    content = content.encode() if isinstance(content, str) else content
    file, totals = io.BytesIO(content), model.parser.holds_totals
    (raw,) = batches_of(file, model.reading, 1 << 20, holds_totals=totals)
    return raw


def values_of(model, given):
    raw = RawTable(given) if isinstance(given, pd.DataFrame) else raw_of(given, model)
    return model.schema.require(model.read(raw).frame)


def scores_of(model, given):
    return model.scores(values_of(model, given))[:, 1]


def meaning_of(written):
    meant = {name: [CELLS[name][cell] for cell in written[name]] for name in written}
    return pd.DataFrame(meant, written.index)


@pytest.fixture(scope="module")
def world(tmp_path_factory):
    random = np.random.default_rng(0)
    written = pd.DataFrame({name: random.choice([*each], 3 * ROWS) for name, each in CELLS.items()})
    tables = {f"s{n}": written[n * ROWS : (n + 1) * ROWS] for n in range(3)}
    folder = tmp_path_factory.mktemp("world")
    model, rows = trained(folder, tables, ";", categorical=["ward"])
    return model, written, model.scores(rows)[:, 1]


def test_training_reads_each_cell_as_it_is_meant(world):
    model, written, in_training = world
    np.testing.assert_allclose(model.scores(meaning_of(written))[:, 1], in_training)
    assert len(set(in_training.round(9))) > 300


ODD_CELLS = [
    *(None, np.nan, pd.NA, True, 0, 1, 7, -2, 2**53 + 1, 1.0, 250.1, np.inf, np.float32(0.1)),
    *("", " de ", "NA", "none", "?", "7.0", "1,250", "250.10", "Yes", "new", VECTORS[0], [1.0]),
]


def outcome_of(read, *arguments):
    """The values that reading gives, with its warnings, or its error."""
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        try:
            frame = read(*arguments)
        except InputError as error:
            return str(error)
    return frame.to_csv(), [each.kind for each in frame.dtypes], {str(w.message) for w in caught}


@pytest.mark.parametrize("name", ["country", "pain", "code", "ward", "income", "insured"])
def test_the_short_cut_for_few_rows_reads_and_refuses_as_the_parser_does(name, world):
    model = replace(world[0], schema=Schema((world[0].schema[name], world[0].schema["fee"])))

    def by_short_cut(rows):
        return parse_and_conform(RawTable(rows), replace(model.parser, evidence=Evidence())).frame

    for cell in [*ODD_CELLS, *CELLS[name]]:
        for cells in ([cell], [cell, None], [cell, 1], [cell, "DE"]):
            as_objects = pd.DataFrame({name.upper(): pd.Series(cells, dtype=object), "fee": 2.5})
            for rows in (as_objects, as_objects.infer_objects()):
                assert outcome_of(by_short_cut, rows) == outcome_of(values_of, model, rows), cells


@pytest.mark.parametrize("seed", range(12))
def test_a_row_scores_the_same_alone_in_any_batch_and_by_every_route(seed, world):
    model, written, in_training = world
    random = np.random.default_rng(seed)
    size = random.choice([1, 1, 2, 5, 60])
    # Rows that share a cell give a column that shows nothing else.
    name = [*CELLS][seed % len(CELLS)]
    alike = np.flatnonzero(written[name] == random.choice([*CELLS[name]]))
    chosen = random.choice(alike if seed % 2 else len(written), size)
    batch, meant = written.iloc[chosen], meaning_of(written.iloc[chosen])
    text = batch.to_csv(sep=";", index=False)
    codes = dict.fromkeys(["country", "pain", "code", "account"], str)
    routes = {
        "the training files' form": text,
        "a frame of text": batch,
        "a frame of objects": batch.astype(object),
        "a frame of categories": batch.astype("category"),
        "Parquet of text": batch.to_parquet(index=False),
        "a typed frame": meant,
        "typed Parquet": meant.to_parquet(index=False),
        "read_csv": pd.read_csv(
            io.StringIO(text),
            sep=";",
            decimal=",",
            thousands=".",
            dtype=codes,
            keep_default_na=False,
        ),
    }
    for route, given in routes.items():
        np.testing.assert_allclose(scores_of(model, given), in_training[chosen], err_msg=route)


@pytest.mark.parametrize("name", CELLS)
def test_every_cell_means_alone_what_it_meant_in_training(name, world):
    model, written, in_training = world
    for place in written[name].drop_duplicates().index:
        row = written.loc[[place]]
        for given in (row, row.to_csv(sep=";", index=False)):
            assert scores_of(model, given) == pytest.approx(in_training[place]), row[name]


def test_typed_and_written_cells_may_share_a_column(world):
    model, written, _ = world
    rows = written[:4].assign(
        income=pd.Series([1.234, "1.234", None, 5], dtype=object),
        insured=pd.Series(["yes", 0, True, "0"], dtype=object),
        account=pd.Series([90071992547409931, 0.5, None, None], dtype=object),
    )
    values = values_of(model, rows)
    np.testing.assert_array_equal(values["income"], [1.234, 1234, np.nan, 5])
    assert values["insured"].tolist() == [1, 0, 1, 0]
    assert values["account"][0] == "90071992547409931"


@pytest.mark.parametrize(
    ("name", "cell", "message"),
    [
        ("fee", "$5", r"holds \$, where the column is in €"),
        ("income", "yes", "holds yes or no"),
        ("income", "01:00:00", "holds a duration"),
        ("income", "90071992547409931", "should hold numbers"),
    ],
)
def test_what_a_column_cannot_hold_is_refused_alone_and_in_a_batch(name, cell, message, world):
    model, written, _ = world
    rows = written[:20].copy()
    rows.loc[0, name] = cell
    for batch in (rows[:1], rows):
        with pytest.raises(InputError, match=message):
            values_of(model, batch)


def test_text_that_may_have_been_lost_on_the_way_gets_a_warning(world):
    model, written, _ = world
    with pytest.warns(DataWarning, match="'code' holds codes, but was given as numbers"):
        values_of(model, written[:1].assign(code=250.1))
    with pytest.warns(DataWarning, match="'zip' holds codes, but was given as numbers"):
        warn_of_lost_text(pd.Series([1234]), Column("zip", "text", {" 1234": "1234"}), True)
    with pytest.warns(DataWarning, match="'country' has missing values.*keep_default_na"):
        values_of(model, written[:1].assign(country=np.nan))


@pytest.fixture(scope="module")
def plain(tmp_path_factory):
    """A model of comma-separated files with decimal points, whose dates have the month first."""
    random = np.random.default_rng(0)
    days = pd.Series(pd.Timestamp("2024-01-01") + pd.to_timedelta(np.arange(ROWS), "D"))
    table = pd.DataFrame(
        {
            "kind": random.choice(["total", "partial"], ROWS),
            "dose": (3 * random.random(ROWS)).round(3),
            "seen": days.dt.strftime("%m/%d/%Y"),
            "born": days,
            "grade": random.choice(["0.5", "1.5", "unknown"], ROWS),
        }
    )
    folder = tmp_path_factory.mktemp("plain")
    return trained(folder, {"a": table}, categorical=["grade"])[0], folder


def file_of(separator=",", **columns):
    rows = len(next(iter(columns.values())))
    usual = {
        "kind": "partial",
        "dose": "1",
        "seen": "2024-01-01",
        "born": "2024-01-01",
        "grade": "",
    }
    return pd.DataFrame(usual | columns, range(rows)).to_csv(sep=separator, index=False)


@pytest.mark.parametrize(
    ("separator", "name", "cells", "meant"),
    [
        (",", "dose", ["1.234"], 1.234),
        (",", "dose", ["1,234"], 1234),
        (",", "dose", ["1,234", "1,5"], "`decimal`"),
        (",", "dose", ["52.000", "800"], "`decimal`"),
        (";", "dose", ["1,5"], 1.5),
        (";", "dose", ["1,234", "1,5"], 1.234),
        (";", "dose", ["1,234"], "`decimal`"),
        (";", "dose", ["1,234", "1.5"], 1234),
        (";", "dose", ["1.234", "1.5"], 1.234),
        (";", "dose", ["1.234", "1,5"], 1234),
        (";", "dose", ["52.000", "800"], "`decimal`"),
        (";", "dose", ["1.234"], "`decimal`"),
        (";", "grade", ["0,5"], "0.5"),
        (",", "seen", ["03/04/2024"], pd.Timestamp("2024-03-04")),
        (",", "seen", ["25/04/2024"], pd.Timestamp("2024-04-25")),
        (",", "seen", ["03/04/2024", "25/04/2024"], "`date_order`"),
        (",", "seen", ["03.04.2024"], "`date_order`"),
        (",", "born", ["03.04.2024", "25.04.2024"], pd.Timestamp("2024-04-03")),
        (",", "born", ["03/04/2024", "04/25/2024"], pd.Timestamp("2024-03-04")),
        (",", "born", ["03/04/2024", "25/04/2024"], pd.Timestamp("2024-04-03")),
        (",", "born", ["03/04/2024"], "`date_order`"),
        (",", "born", ["3 Apr 2024"], pd.Timestamp("2024-04-03")),
    ],
)
def test_another_convention_gives_the_value_or_names_the_setting(
    separator, name, cells, meant, plain
):
    file = file_of(separator, **{name: cells})
    if str(meant).startswith("`"):
        with pytest.raises(InputError, match=f"line 2, column '{name}'.*{meant}"):
            values_of(plain[0], file)
    else:
        assert values_of(plain[0], file)[name].iloc[0] == meant


def test_the_setting_that_a_message_names_settles_it(plain):
    model = plain[0].reading_by(ReadOptions(decimal=",", date_order="day_first"))
    row = values_of(model, file_of(";", dose=["1.234"], seen=["03/04/2024"])).iloc[0]
    assert (row["dose"], row["seen"].month) == (1234, 4)


def test_a_later_batch_can_get_a_file_refused(plain, tmp_path, monkeypatch):
    monkeypatch.setattr("fairsieve.table.reading.reader.BATCH_BYTES", 2000)
    (tmp_path / "rows.csv").write_text(file_of(seen=["03/04/2024"] * 200 + ["25/04/2024"] * 200))
    with pytest.raises(InputError, match="`date_order`"):
        predict_file(str(plain[1]), str(tmp_path / "rows.csv"), tmp_path / "out.csv")


@pytest.mark.parametrize(
    ("last", "is_scored"),
    [("total,,2024-01-01,2024-01-01,", True), (",20,,,", True), ("Summe,20,,,", False)],
)
def test_a_last_row_is_left_out_only_if_it_can_be_nothing_but_totals(last, is_scored, plain):
    raw = raw_of(file_of(dose=["1"] * 20) + last, plain[0])
    assert len(raw.frame) == 20 + is_scored
    assert ["line 22" in warning for warning in raw.warnings] == [True]


@pytest.mark.parametrize("cells", [["NA"], ["None", "-"], ["250.10", "007"], ["0,5", "None"]])
def test_a_source_that_holds_no_words_reads_them_as_the_others_do(cells, tmp_path):
    words = ["NA", "None", "-", "250.10", "250.1", "007", "7", "0.5", *(f"V{n}0" for n in range(9))]
    random = np.random.default_rng(0)
    tables = {
        name: pd.DataFrame({"code": random.choice(own, 400), "dose": random.random(400)})
        for name, own in {"a": words, "b": words, "c": cells}.items()
    }
    model, rows = trained(tmp_path, tables, ";")
    meant = tables["c"]["code"].replace("0,5", "0.5").tolist()
    assert rows["code"][-400:].tolist() == meant
    assert values_of(model, tables["c"])["code"].tolist() == meant


def test_partners_with_other_marks_each_keep_their_reading(tmp_path):
    (files := tmp_path / "given").mkdir()
    table = pd.DataFrame({"dose": np.arange(ROWS) / 8, "late": ["yes", "no"] * (ROWS // 2)})
    table.to_csv(files / "a.csv", index=False)
    table["dose"] += 20
    table.to_csv(files / "b.csv", index=False, sep=";", decimal=",")
    model, _ = trained(tmp_path, {}, sources=[str(files)])
    rows = ["n,dose\na,1.125\n", "n;dose\na;1,125\n", pd.DataFrame({"dose": ["1.125", "1,125"]})]
    assert [set(values_of(model, each)["dose"]) for each in rows] == [{1.125}] * 3


def test_settings_that_all_sources_share_reach_the_model(tmp_path):
    table = pd.DataFrame({"income": np.arange(ROWS) / 4, "born": "25/03/48"})
    own = {"scale": {"income": 1000}, "latest_year": 2025}
    sources = [{"path": str(tmp_path / "files" / f"{name}.csv"), **own} for name in "ab"]
    model, rows = trained(
        tmp_path, {"a": table, "b": table.assign(income=table["income"] + 0.1)}, sources=sources
    )
    for reader in (model, model.reading_by(ReadOptions(missing=["-9"]))):
        row = values_of(reader, table[5:6]).iloc[0]
        assert (row["income"], row["born"].year) == (rows["income"].iloc[5], 1948) == (1250, 1948)
    assert values_of(model.reading_by(ReadOptions(scale={})), table[5:6])["income"].item() == 1.25


def scored_file(folder, given, out):
    predict_file(str(folder), str(given), out)
    return out


def test_a_scored_file_keeps_its_unnamed_and_empty_columns(plain, tmp_path):
    lines = [
        ",kind,dose,,seen,born,grade,remark,",
        "1000,partial,1,x,2024-01-01,2024-01-01,0.5,,",
        "1001,partial,2,,2024-01-02,2024-01-01,1.5,,",
    ]
    (file := tmp_path / "rows.csv").write_text("\n".join(lines))
    written = scored_file(plain[1], file, tmp_path / "out.csv").read_text().splitlines()
    assert [line.rsplit(",", 3)[0] for line in written] == lines
    table = pd.read_parquet(scored_file(plain[1], file, tmp_path / "out.parquet"))
    assert table.columns[:9].tolist() == pd.read_csv(file).columns.tolist()
    assert table["Unnamed: 0"].tolist() == ["1000", "1001"]


@pytest.mark.parametrize(
    "index",
    [
        pd.RangeIndex(1000, 1300),
        pd.RangeIndex(300, name="case"),
        pd.Index([f"r{n}" for n in range(300)]),
        pd.Index(np.arange(300) ** 2, name="case"),
    ],
)
def test_a_scored_file_keeps_the_index_that_parquet_stores(index, plain, tmp_path, monkeypatch):
    monkeypatch.setattr("fairsieve.table.reading.reader.BATCH_BYTES", 5000)
    rows = pd.read_csv(io.StringIO(file_of(dose=["1"] * 300))).set_axis(index)
    rows.to_parquet(file := tmp_path / "rows.parquet")
    written = pq.read_table(scored_file(plain[1], file, tmp_path / "out.parquet"))
    assert written[0].to_pylist() == index.tolist()
    assert written.column_names[1:6] == rows.columns.tolist()
    as_csv = pd.read_csv(scored_file(plain[1], file, tmp_path / "out.csv"))
    assert as_csv.iloc[:, 0].tolist() == index.tolist()


def test_a_model_of_format_2_reads_each_row_as_it_was_evaluated():
    folder = ROOT / "tests" / "stored" / "format-2-reading"
    model = load_model(folder / "models" / "german")
    header, *lines = (folder / "written.csv").read_text().splitlines()
    evaluated = [float(line.rpartition(";")[2].replace(",", ".")) for line in lines]
    np.testing.assert_allclose(scores_of(model, "\n".join([header, *lines])), evaluated)
    np.testing.assert_allclose([scores_of(model, f"{header}\n{x}")[0] for x in lines], evaluated)
