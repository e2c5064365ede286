"""Our thresholds beside fairlearn's, and the weights filter when most sources are bad."""

from itertools import product

import numpy as np
import pandas as pd
from fairlearn.postprocessing import ThresholdOptimizer
from sklearn.linear_model import LogisticRegression

from benchmarks.harness import deal, in_parallel, publish, verdict
from benchmarks.protocol import ROLES, SEEDS, published_learner, split
from fairsieve import FairClassifier
from fairsieve.screening.trial import Trial
from fairsieve.screening.verdicts import REFERENCE, Filter

TOLERANCES = (0.002, 0.01, 0.02, 0.04, 0.08)


def thresholds(table: str, seed: int) -> list[dict]:
    """Both methods adjust the same logistic regression on the same one-hot columns."""
    train, holdout = (pd.get_dummies(rows, dtype=float) for rows in split(table, seed))
    X, y, X_test = train.drop(columns="target"), train["target"], holdout.drop(columns="target")
    base = LogisticRegression(solver="newton-cholesky")

    def figures(method: str, tolerance: float, predicted: np.ndarray) -> dict:
        gap = np.ptp(pd.Series(predicted).groupby(X_test["protected"].to_numpy()).mean())
        error = np.mean(predicted != holdout["target"])
        return {
            "table": table,
            "method": method,
            "tolerance": tolerance,
            "gap": gap,
            "error": error,
        }

    theirs = ThresholdOptimizer(estimator=base, predict_method="predict_proba")
    theirs.fit(X, y, sensitive_features=X["protected"])
    drawn = theirs.predict(X_test, sensitive_features=X_test["protected"], random_state=seed)
    ours = (FairClassifier(base, "protected", tolerance=each).fit(X, y) for each in TOLERANCES)
    return [
        figures("fairlearn", 0, drawn),
        *(figures("ours", m.tolerance, m.predict(X_test)) for m in ours),
    ]


def weights(seed: int) -> list[dict]:
    rows, holdout = split("Adult", seed)
    trial = Trial(deal(rows[200:], 5, seed), holdout, ROLES, "FL", 4, seed, reference=rows[:200])
    kept = {
        "no filter": trial.kept(Filter("none")),
        "the reference alone": {REFERENCE: 1.0},
        "`weights`": trial.kept(Filter("weights")),
        "the clean source and the reference": trial.kept(None) | {REFERENCE: 1.0},
    }
    return [
        {"on": on, "accuracy": trial.result(each, published_learner).accuracy}
        for on, each in kept.items()
    ]


def main() -> None:
    curves = pd.DataFrame(in_parallel(thresholds, product(["Adult", "COMPAS"], SEEDS)))
    means = 100 * curves.groupby(["table", "method", "tolerance"]).mean()
    rows = []
    for table in ("Adult", "COMPAS"):
        theirs, ours = means.loc[table, "fairlearn"].iloc[0], means.loc[table, "ours"]
        nearest = ours.iloc[(ours["gap"] - theirs["gap"]).abs().argmin()]
        cells = [
            f"{each['error']:.2f}% at a gap of {each['gap']:.2f}" for each in (nearest, theirs)
        ]
        rows.append([table, *cells, verdict(nearest["error"] <= theirs["error"] + 0.5)])
    publish("thresholds", ["table", "our error", "fairlearn's error", "within 0.5 points"], rows)

    accuracy = pd.DataFrame(in_parallel(weights, product(SEEDS))).groupby("on", sort=False).mean()
    publish(
        "weights",
        ["trained with", "accuracy"],
        [[on, f"{a:.1%}"] for on, a in accuracy.itertuples()],
    )


if __name__ == "__main__":
    main()
