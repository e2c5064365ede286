"""Our thresholds beside fairlearn's, and the weights filter when most sources are bad."""

import warnings
from itertools import product

import numpy as np
import pandas as pd
from fairlearn.metrics import (
    demographic_parity_difference,
    equal_opportunity_difference,
    equalized_odds_difference,
)
from fairlearn.postprocessing import ThresholdOptimizer
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import LogisticRegression

from benchmarks.harness import data_path, deal, in_parallel, publish, verdict
from benchmarks.protocol import ROLES, SEEDS, published_learner, split
from fairsieve import DecisionClassifier
from fairsieve.errors import DataWarning
from fairsieve.screening.verdicts import REFERENCE, Filter
from fairsieve.stress.trial import Trial

TOLERANCES = (0.002, 0.01, 0.02, 0.04, 0.08, 0.16)
CRITERIA = {
    "demographic_parity": ("demographic_parity", demographic_parity_difference),
    "equal_opportunity": ("true_positive_rate_parity", equal_opportunity_difference),
    "equalized_odds": ("equalized_odds", equalized_odds_difference),
}


def table_of(name: str, seed: int) -> pd.DataFrame:
    """Shuffled, in numbers. The protected value is sex, and for diabetes whether a patient is
    Black. There each patient has one row, so that the three parts share nobody."""
    if name != "diabetes":
        return pd.get_dummies(pd.concat(split(name, seed)), dtype=float)
    visits = pd.read_csv(data_path("real/diabetes.csv.gz")).sample(frac=1, random_state=seed)
    visits = visits.drop_duplicates("patient_nbr").sample(frac=1, random_state=seed)
    table = visits.filter(regex="^num|^time_|^age|^insulin").assign(
        discharge=visits["discharge_disposition_id"].astype(str),
        protected=(visits["race"] == "AfricanAmerican") * 1,
        target=visits["readmit30"],
    )
    return pd.get_dummies(table, dtype=float)


def thresholds(name: str, seed: int) -> list[dict]:
    """One logistic regression from half of the rows, each library's rule from a quarter, and the
    figures from the last quarter."""
    table = table_of(name, seed)
    (X, y), (X_rule, y_rule), (X_test, y_test) = (
        (table.iloc[rows].drop(columns="target"), table["target"].iloc[rows])
        for rows in np.split(np.arange(len(table)), [len(table) // 2, 3 * len(table) // 4])
    )
    base, records = LogisticRegression(solver="newton-cholesky").fit(X, y), []
    # By accuracy, the best rule for a rare outcome selects nobody. Balanced accuracy is a cost.
    is_rare, on_test = y_rule.mean() < 0.2, {"sensitive_features": X_test["protected"]}
    miss_cost = float(1 / y_rule.mean() - 1) if is_rare else 1
    for criterion, (constraint, gap) in CRITERIA.items():
        theirs = ThresholdOptimizer(
            estimator=base,
            constraints=constraint,
            objective="balanced_accuracy_score" if is_rare else "accuracy_score",
            prefit=True,
            predict_method="predict_proba",
        ).fit(X_rule, y_rule, sensitive_features=X_rule["protected"])
        decisions = {0.0: theirs.predict(X_test, random_state=seed, **on_test)}
        for tolerance in TOLERANCES:
            rule = {
                "protected": "protected",
                "use_protected": "protected",
                "fairness": criterion,
                "tolerance": tolerance,
            }
            with warnings.catch_warnings(action="ignore", category=DataWarning):
                ours = DecisionClassifier(FrozenEstimator(base), miss_cost=miss_cost, **rule)
                decisions[tolerance] = ours.fit(X_rule, y_rule).predict(X_test)
            if not np.array_equal(decisions[tolerance][::-1], ours.predict(X_test[::-1])):
                raise AssertionError("A second call gave other decisions.")
        records += [
            {"table": name, "criterion": criterion, "tolerance": tolerance, "seed": seed}
            | {"gap": gap(y_test, predicted, **on_test)}
            | {"cost": np.mean((predicted != y_test) * np.where(y_test, miss_cost, 1))}
            for tolerance, predicted in decisions.items()
        ]
    return records


def at_the_same_gap(runs: pd.DataFrame) -> list[str]:
    """Ours at the tolerance whose mean gap is nearest to fairlearn's, which is under 0."""
    gaps, costs = (100 * runs.pivot_table(each, "seed", "tolerance") for each in ("gap", "cost"))
    nearest = (gaps.mean()[[*TOLERANCES]] - gaps[0].mean()).abs().idxmin()
    cells = [f"{costs[each].mean():.2f} at {gaps[each].mean():.2f}" for each in (nearest, 0)]
    added = costs[nearest] - costs[0]
    difference = f"{added.mean():+.2f} ± {2 * added.sem():.2f}"
    return [*cells, difference, verdict(added.mean() <= 2 * added.sem())]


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
    runs = pd.DataFrame(in_parallel(thresholds, product(["Adult", "COMPAS", "diabetes"], SEEDS)))
    rows = [
        [table, criterion.replace("_", " "), *at_the_same_gap(each)]
        for (table, criterion), each in runs.groupby(["table", "criterion"])
    ]
    header = ["table", "criterion", "our cost, at a gap", "fairlearn's", "difference", "no higher"]
    publish("thresholds", header, rows)

    accuracy = pd.DataFrame(in_parallel(weights, product(SEEDS))).groupby("on", sort=False).mean()
    publish(
        "weights",
        ["trained with", "accuracy"],
        [[on, f"{a:.1%}"] for on, a in accuracy.itertuples()],
    )


if __name__ == "__main__":
    main()
