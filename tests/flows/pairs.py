"""Few cases in which every two options meet, and a small table for each case."""

from itertools import combinations, product

import numpy as np
import pandas as pd
from scipy.special import expit

COLUMNS = ("gaps", "category", "date", "text", "vector", "duration")
OPTIONS = {
    "model": ("stack", "mixed", "linear", "trees", "sklearn", "lightgbm", "xgboost", "catboost"),
    "target": ("two", "rule", "more", "quantity", "count"),
    "learner": ("multigroup", "global", "prepend", "tree", "sleeping_experts", "group_vote"),
    "decision": (None, "threshold", "recall", "capacity", "miss_cost"),
    "fairness": (
        None,
        "demographic_parity",
        "equal_opportunity",
        "equalized_odds",
        "blind",
        "gap_penalty",
    ),
    "protected": ("one", "two", "used"),
    "groups": (None, "column", "rule"),
    "time": (None, "dates", "numbers"),
    **dict.fromkeys(("id", "weights", "guard", "favourable", "monotone", *COLUMNS), (False, True)),
}
_DECISIONS = {"threshold": 0.4, "recall": 0.8, "capacity": 0.3, "miss_cost": 3}
_FAVOURABLE = {"two": "in time", "rule": "no", "more": "low"}
_ESTIMATORS = {
    "sklearn": ("sklearn.ensemble.RandomForest", {"n_estimators": 8, "min_samples_leaf": 5}),
    "lightgbm": ("lightgbm.LGBM", {"n_estimators": 20, "num_leaves": 4}),
    "xgboost": ("xgboost.XGB", {"n_estimators": 10, "max_depth": 2}),
    "catboost": ("catboost.CatBoost", {"iterations": 15, "depth": 2, "learning_rate": 0.3}),
}
_FOR_COUNTS = {
    "sklearn": {"criterion": "poisson"},
    "lightgbm": {"objective": "poisson"},
    "xgboost": {"objective": "count:poisson"},
    "catboost": {"loss_function": "Poisson"},
}


def is_allowed(case):
    """For some or all of a case's options. A run refuses the others, or notes them as unused."""
    decides = case.get("decision") or case.get("fairness")
    if decides and case.get("target", "two") not in ("two", "rule"):
        return False
    is_penalised = case.get("fairness") in ("blind", "gap_penalty")
    refused = (
        is_penalised and (case.get("guard") or case.get("monotone")),
        case.get("fairness") == "blind" and case.get("protected") == "used",
        case.get("fairness") == "equalized_odds" and case.get("monotone"),
        case.get("monotone") and case.get("target") == "more",
        case.get("favourable") and case.get("target") in ("quantity", "count"),
    )
    return not any(refused)


def allowed_pairs():
    return [
        ((first, a), (second, b))
        for first, second in combinations(OPTIONS, 2)
        for a, b in product(OPTIONS[first], OPTIONS[second])
        if is_allowed({first: a, second: b})
    ]


def covering_cases(seed):
    """Each case starts from a pair that none has yet. Every other option then takes the value that
    adds the most such pairs."""
    random, cases = np.random.default_rng(seed), []
    left = dict.fromkeys(map(frozenset, allowed_pairs()))
    while left:
        case = dict(sorted(list(left)[random.integers(len(left))], key=str))
        for name in (name for name in OPTIONS if name not in case):
            values = [each for each in OPTIONS[name] if is_allowed(case | {name: each})]
            gains = [
                sum(frozenset([(name, v), own]) in left for own in case.items()) for v in values
            ]
            case[name] = values[np.argmax(gains + random.random(len(values)))]
        cases.append({name: case[name] for name in OPTIONS})
        for pair in combinations(case.items(), 2):
            left.pop(frozenset(pair), None)
    return cases


def name_of(case):
    return "-".join(name if value is True else value for name, value in case.items() if value)


def table_for(case, rows, random):
    """The outcome rises with `debt`, and a little with each further column."""
    debt, mood = random.normal(size=(2, rows)).round(3)
    days = pd.to_timedelta(random.integers(700, size=(2, rows)).ravel(), "D")
    dates = (pd.Timestamp("2023-01-01") + days).to_numpy().reshape(2, rows)
    words = random.choice(["rang", "wrote", "moved", "asked"], (rows, 3))
    optional = {
        "gaps": mood + random.normal(size=rows).round(2),
        "category": np.where(mood > 0, "NA", random.choice(["DE", "FR"], rows)),
        "date": dates[0],
        "text": [
            " ".join([*w, "late" if m > 0 else "paid"]) for w, m in zip(words, mood, strict=True)
        ],
        "vector": list((mood[:, None] + random.normal(size=(rows, 8))).astype(np.float32)),
        "duration": pd.to_timedelta(np.exp(7 + mood / 2).round(), "s"),
    }
    table = pd.DataFrame(
        {
            "debt": debt,
            "sex": random.choice(["F", "M"], rows),
            "site": random.choice(["north", "south", "west"], rows),
        }
    )
    for name in (name for name in COLUMNS if case[name]):
        table[name] = pd.Series(optional[name]).where(random.random(rows) > 0.1)
    if case["id"]:
        table["person"] = [f"P{each}" for each in random.integers(rows * 2, size=rows)]
    if case["time"]:
        table["seen"] = dates[1] if case["time"] == "dates" else random.integers(1000, size=rows)
    if case["weights"]:
        table["weight"] = random.uniform(0.5, 2, rows).round(2)
    signal = 2 * debt + mood / 2 + (table["sex"] == "M") / 2
    level = signal + random.logistic(size=rows)
    outcomes = {
        "two": np.where(level > 0, "late", "in time"),
        "rule": np.digitize(level, [0, 1, 2]),
        "more": np.array(["low", "middle", "high"])[np.digitize(level, [-1, 1])],
        "quantity": (10 * level).round(1),
        "count": random.poisson(8 * expit(signal - 2)),
    }
    return table.assign(outcome=outcomes[case["target"]])


def settings_for(case):
    is_quantity, fairness = case["target"] in ("quantity", "count"), case["fairness"]
    criterion = {"blind": "demographic_parity", "gap_penalty": None}.get(fairness, fairness)
    settings = {
        "target": "outcome > 0" if case["target"] == "rule" else "outcome",
        "task": "regression" if case["target"] == "count" else None,
        "learners": case["learner"],
        "groups": {"column": ["site"], "rule": ["debt > 0 and site != west"]}.get(case["groups"]),
        "fairness": criterion,
        "gap_penalty": 1 if fairness == "gap_penalty" else None,
        "protected": "sex,site" if case["protected"] == "two" else "sex",
        "use_protected": "sex" if case["protected"] == "used" else None,
        "equalise": "sex" if criterion and case["protected"] == "two" else None,
        "favourable": _FAVOURABLE[case["target"]] if case["favourable"] else None,
        "monotone": {"debt": "up"} if case["monotone"] else None,
        "blind": fairness == "blind",
        "guard": int(case["guard"]),
        "id_column": "person" if case["id"] else None,
        "time_column": "seen" if case["time"] else None,
        "weight_column": "weight" if case["weights"] else None,
        "text": ["text"] if case["text"] else None,
    }
    if case["decision"]:
        settings[case["decision"]] = _DECISIONS[case["decision"]]
    if (model := case["model"]) in _ESTIMATORS:
        path, params = _ESTIMATORS[model]
        settings["estimator"] = {
            "class": path + ("Regressor" if is_quantity else "Classifier"),
            "params": params | (_FOR_COUNTS[model] if case["target"] == "count" else {}),
        }
    else:
        settings["base"] = model
    return {key: value for key, value in settings.items() if value is not None}
