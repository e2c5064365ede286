"""The models that a team would otherwise use. Each gives scores for the test rows."""

import logging
from importlib.util import find_spec

import numpy as np
import pandas as pd
from sklearn.ensemble import HistGradientBoostingClassifier, HistGradientBoostingRegressor
from sklearn.model_selection import cross_val_predict

from fairsieve.arrays import Floats
from fairsieve.groups.cells import Cells
from fairsieve.learners.crossfit import MIN_GROUP_ROWS, TrainingSet
from fairsieve.learners.predictors import BaseLearner
from fairsieve.learners.views import EncodedFrame


def boosted_model(training: TrainingSet) -> HistGradientBoostingClassifier:
    """scikit-learn's defaults, with text columns as native categories."""
    trees = (
        HistGradientBoostingClassifier if training.target.classes else HistGradientBoostingRegressor
    )
    return trees(categorical_features=training.table.encoder.is_text, random_state=training.seed)


def boosted_trees(training: TrainingSet, test: pd.DataFrame) -> Floats:
    model = boosted_model(training).fit(training.table.codes, training.examples.outcomes)
    codes = training.table.encoder.codes(test)
    return model.predict_proba(codes) if training.target.classes else model.predict(codes)[:, None]


def linear(training: TrainingSet, test: pd.DataFrame) -> Floats:
    predictor = training.predictor(BaseLearner("linear"), np.arange(len(training.table)))
    return predictor.scores(
        EncodedFrame(test, training.table.encoder), np.arange(len(test)), training.target
    )


def separate_models(training: TrainingSet, test: pd.DataFrame) -> Floats:
    """A linear model for each combination of groups; the global one where it has too few rows."""
    scores, table = linear(training, test), EncodedFrame(test, training.table.encoder)
    cells = Cells.of(pd.concat([training.table.frame, test]), training.groups).of_row
    known, new = np.split(cells, [len(training.table)])
    for cell in np.flatnonzero(np.bincount(known) >= MIN_GROUP_ROWS):
        rows, served = np.flatnonzero(known == cell), np.flatnonzero(new == cell)
        predictor = training.predictor(BaseLearner("linear"), rows)
        scores[served] = predictor.scores(table, served, training.target)
    return scores


def mcgrad(training: TrainingSet, test: pd.DataFrame) -> Floats | None:
    """MCGrad with its defaults, on the boosted trees' out-of-fold scores. It takes two classes
    or a quantity, and is left out where it is not installed."""
    classes, encoder = len(training.target.classes), training.table.encoder
    if classes > 2 or not find_spec("mcgrad"):
        return None
    from mcgrad.methods import MCGrad, RegressionMCGrad

    logging.getLogger("mcgrad").setLevel(logging.ERROR)
    method = "predict_proba" if classes else "predict"
    held_out = cross_val_predict(
        boosted_model(training),
        training.table.codes,
        training.examples.outcomes,
        cv=3,
        method=method,
    )
    names = [f"x{n}" for n in range(len(encoder.features))]
    columns = {
        "categorical_feature_column_names": list(np.compress(encoder.is_text, names)),
        "numerical_feature_column_names": list(np.compress(np.logical_not(encoder.is_text), names)),
    }
    known = pd.DataFrame(training.table.codes, columns=names)
    known = known.assign(
        score=held_out[:, 1] if classes else held_out, y=training.examples.outcomes
    )
    new = pd.DataFrame(encoder.codes(test), columns=names).assign(
        score=boosted_trees(training, test)[:, -1]
    )
    model = (MCGrad if classes else RegressionMCGrad)(random_state=training.seed)
    predicted = model.fit(known, "score", "y", **columns).predict(new, "score", **columns)
    return np.c_[1 - predicted, predicted] if classes else predicted[:, None]


PEERS = {
    "global linear": linear,
    "global boosted trees": boosted_trees,
    "separate linear models": separate_models,
    "MCGrad": mcgrad,
}
