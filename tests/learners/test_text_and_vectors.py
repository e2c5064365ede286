import pickle

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import roc_auc_score
from sklearn.pipeline import make_pipeline

from fairsieve import InputError, MultiGroupClassifier, PrependClassifier, screen_sources
from fairsieve.io.unstructured import as_prose, as_vectors, looks_like_prose, matrix_of
from fairsieve.table.blocks import Words
from tests.support import deal, embeddings, reviews

KNOWN, NEW = reviews(1200, 0), reviews(2000, 1)


def auc(model, new):
    return roc_auc_score(new["liked"], model.predict_proba(new.drop(columns="liked"))[:, 1])


def fitted(model, known):
    return model.fit(known.drop(columns="liked"), known["liked"])


@pytest.mark.parametrize(
    ("base", "allowed"),
    [
        (None, 0.01),
        ("linear", 0.01),
        (LogisticRegression(), 0.01),
        ("trees", 0.15),
        (HistGradientBoostingClassifier(max_iter=30), 0.15),
    ],
    ids=str,
)
def test_every_base_learns_from_text_about_as_well_as_tf_idf(base, allowed):
    peer = make_pipeline(TfidfVectorizer(), LogisticRegression()).fit(
        KNOWN["review"], KNOWN["liked"]
    )
    theirs = roc_auc_score(NEW["liked"], peer.predict_proba(NEW["review"])[:, 1])
    model = fitted(MultiGroupClassifier(base, text="review"), KNOWN)
    assert auc(model, NEW) > theirs - allowed
    assert b"good1" not in pickle.dumps(model)


@pytest.mark.parametrize(
    ("liked", "disliked", "filler"),
    [
        ("很好", "太差", "这个产品"),
        ("अच्छा", "बुरा", " यह है "),
        ("ОТЛИЧНО", "плохо", " вещь "),
        ("👍", "👎", ""),
    ],
)
def test_other_scripts_are_read(liked, disliked, filler):
    texts = [f"{filler}{word}{filler} {n}" for n in range(100) for word in (liked, disliked)]
    model = PrependClassifier(text=[0]).fit(pd.DataFrame({"t": texts}), [1, 0] * 100)
    new = pd.DataFrame({"t": [liked.lower() + filler, filler + disliked]})
    assert model.predict(new).tolist() == [1, 0]


def test_the_hash_of_a_term_never_changes_since_stored_models_hold_it():
    words = Words.fit(pd.Series(["Café au", "café  AU"]), people=None)
    assert words.terms.tolist() == [111459, 336946, 790280]


@pytest.mark.parametrize("text", [None, "", "?!", "word " * 200_000], ids=lambda t: repr(t)[:9])
def test_empty_and_very_long_texts_are_scored_and_learned_from(text):
    known = KNOWN[:300].copy()
    known.loc[:5, "review"] = text
    model = fitted(MultiGroupClassifier(text="review"), known)
    assert 0.1 < model.predict_proba(known[["review"]][:1])[0, 1] < 0.9
    nothing = fitted(MultiGroupClassifier(text="review"), known.assign(review=text and text[:9]))
    assert auc(nothing, NEW) == pytest.approx(0.5, abs=0.05)


def test_vectors_are_features_in_any_container():
    known, new = embeddings(2000, 0), embeddings(2000, 1)
    peer = LogisticRegression().fit(np.stack(known["image"]), known["liked"])
    model = fitted(MultiGroupClassifier(), known)
    assert (
        auc(model, new)
        > roc_auc_score(new["liked"], peer.predict_proba(np.stack(new["image"]))[:, 1]) - 0.005
    )
    lists = new["image"].map(np.ndarray.tolist)
    for same in (lists, lists.map(str), lists.astype(pd.ArrowDtype(pa.list_(pa.float64())))):
        assert auc(model, new.assign(image=same)) == auc(model, new)
    with pytest.raises(InputError, match="'image' should hold vectors of 48 numbers"):
        model.predict(new.assign(image=lists.map(lambda each: each[:5])))


def test_missing_vectors_and_numbers_keep_their_rows():
    vectors = as_vectors(pd.Series([[1, 2], None, [], [None, np.inf], np.nan, [5, 6]]))
    assert vectors.isna().tolist() == [False, True, True, False, True, False]
    np.testing.assert_array_equal(matrix_of(vectors[3:]), [[np.nan] * 2] * 2 + [[5, 6]])


@pytest.mark.parametrize(
    ("cells", "message"),
    [
        ([[1, 2], [1, 2], [1, 2, 3]], "other lengths in 1 row, first 3 at row 2"),
        ([[1, 2], ["a", "b"]], "at row 1 is no list of numbers"),
        ([[[1], [2]]], "no list of numbers"),
        ([{"a": 1}], "lists or records"),
        ([[0] * 9000], "the limit is 8,192"),
    ],
)
def test_other_lists_are_refused(cells, message):
    with pytest.raises(InputError, match=message):
        as_vectors(pd.Series(cells, name="v"))


def test_prose_is_told_from_names_codes_and_long_categories():
    assert looks_like_prose(KNOWN["review"])
    assert looks_like_prose(
        pd.Series([f"{n}这个产品的质量很好物流也很快下次还会再来购买" for n in range(50)])
    )
    assert not looks_like_prose(pd.Series([f"Name {n} Jr" for n in range(50)]))
    assert not looks_like_prose(pd.Series(["one of only two long answers here", "no"] * 50))
    assert as_prose(pd.Series(["a", None, " "])).isna().tolist() == [False, True, True]


@pytest.mark.parametrize("make", [reviews, embeddings])
@pytest.mark.parametrize("beside", [{}, {"shop": ["a", "b"] * 1500}], ids=["alone", "beside"])
def test_a_source_with_wrong_labels_is_found_from_its_texts_or_vectors(make, beside):
    sources = deal(make(3000, 0).assign(**beside))
    text = ["review"] * (make is reviews)
    assert len(screen_sources(sources, "liked", text=text).trusted) == 5
    sources["s2"].loc[::4, "liked"] = sources["s2"]["liked"].map({"yes": "no", "no": "yes"})
    screening = screen_sources(sources, "liked", text=text)
    assert screening.trusted == ["s0", "s1", "s3", "s4"]
    assert set(screening.findings["column"]) == {"liked"}
    backwards = {name: rows[::-1] for name, rows in reversed(sources.items())}
    reasons = screen_sources(backwards, "liked", text=text).verdicts["reason"]
    assert reasons.to_dict() == screening.verdicts["reason"].to_dict()


@pytest.mark.parametrize("role", ["protected", "groups", "weight_column"])
def test_a_vector_can_only_be_a_feature(role):
    with pytest.raises(InputError, match="'image' holds prose or vectors"):
        screen_sources(deal(embeddings(200, 0).assign(x=1)), "liked", **{role: "image"})
