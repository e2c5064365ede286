"""What a team would otherwise train, with each library's defaults and one thread.

Each takes a split, and gives a function from rows to scores, or None if it cannot take the task.
"""

import logging
from collections.abc import Callable

import numpy as np
import pandas as pd
from sklearn.compose import ColumnTransformer, make_column_transformer
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.model_selection import cross_val_predict
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, SplineTransformer

from benchmarks.real import Split

Scorer = Callable[[pd.DataFrame], np.ndarray]
_WORDS_FOR_TREES = 1000


def scores_of(model: object, rows: object) -> np.ndarray:
    if hasattr(model, "predict_proba"):
        return model.predict_proba(rows)
    return model.predict(rows)[:, None]


def _categories(rows: pd.DataFrame) -> list[str]:
    return list(rows.select_dtypes("category"))


def _with_words(split: Split) -> Callable[[pd.DataFrame], pd.DataFrame]:
    if not split.table.text:
        return lambda rows: rows
    (text,) = split.table.text
    words = TfidfVectorizer(max_features=_WORDS_FOR_TREES).fit(split.X[text])
    return lambda rows: pd.DataFrame(words.transform(rows[text]).toarray()).add_prefix("word")


def _lightgbm_model(split: Split) -> object:
    from lightgbm import LGBMClassifier, LGBMRegressor

    kind = LGBMClassifier if split.classes else LGBMRegressor
    return kind(n_jobs=1, verbosity=-1, random_state=split.seed)


def lightgbm(split: Split) -> Scorer:
    table = _with_words(split)
    model = _lightgbm_model(split).fit(table(split.X), split.y)
    return lambda rows: scores_of(model, table(rows))


def catboost(split: Split) -> Scorer:
    from catboost import CatBoostClassifier, CatBoostRegressor

    kind, table = CatBoostClassifier if split.classes else CatBoostRegressor, _with_words(split)
    model = kind(thread_count=1, verbose=False, allow_writing_files=False, random_seed=split.seed)
    model.fit(table(split.X), split.y, cat_features=_categories(split.X))
    return lambda rows: scores_of(model, table(rows))


def spline_design(split: Split) -> ColumnTransformer:
    numbers = list(split.X.select_dtypes("number"))
    curves = make_pipeline(SimpleImputer(add_indicator=True), SplineTransformer())
    return make_column_transformer(
        (curves, numbers),
        (OneHotEncoder(handle_unknown="ignore"), _categories(split.X)),
        *((TfidfVectorizer(), text) for text in split.table.text),
    )


def splines(split: Split) -> Scorer:
    """C is 0.1 on tables, and scikit-learn's default on text."""
    strength = 1.0 if split.table.text else 0.1
    linear = LogisticRegression(C=strength, max_iter=1000) if split.classes else Ridge()
    model = make_pipeline(spline_design(split), linear).fit(split.X, split.y)
    return lambda rows: scores_of(model, rows)


def mcgrad(split: Split) -> Scorer | None:
    """On the out-of-fold scores of default LightGBM. It takes two classes or a quantity."""
    if split.classes > 2:
        return None
    from mcgrad.methods import MCGrad, RegressionMCGrad

    logging.getLogger("mcgrad").setLevel(logging.ERROR)
    table, base = _with_words(split), lightgbm(split)
    known, method = table(split.X), "predict_proba" if split.classes else "predict"
    held_out = cross_val_predict(_lightgbm_model(split), known, split.y, cv=3, method=method)
    columns = {
        "categorical_feature_column_names": _categories(known),
        "numerical_feature_column_names": list(known.select_dtypes("number")),
    }
    known = known.assign(score=held_out.reshape(len(known), -1)[:, -1], outcome=split.y)
    model = (MCGrad if split.classes else RegressionMCGrad)(
        random_state=split.seed, lightgbm_params={"n_jobs": 1}
    ).fit(known, "score", "outcome", **columns)

    def scores(rows: pd.DataFrame) -> np.ndarray:
        last = model.predict(table(rows).assign(score=base(rows)[:, -1]), "score", **columns)
        return np.c_[1 - last, last] if split.classes else last[:, None]

    return scores


RIVALS = {"CatBoost": catboost, "LightGBM": lightgbm, "splines": splines, "MCGrad": mcgrad}
