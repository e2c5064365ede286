"""Adverse impact, blind alternatives, monotone effects and the reasons for a refusal.

`python -m benchmarks.people [impact] [search] [monotone]`.
"""

import json
import sys
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
from fairlearn.metrics import demographic_parity_difference, demographic_parity_ratio
from fairlearn.reductions import DemographicParity, ExponentiatedGradient
from lightgbm import LGBMClassifier
from sklearn.metrics import log_loss
from sklearn.model_selection import cross_val_predict, train_test_split

from benchmarks.harness import FAIRSIEVE, cost_of, data_path, publish, seeds, verdict
from benchmarks.pipeline import FittedPool
from fairsieve import adverse_impact
from fairsieve.model import load_model
from fairsieve.training.alternatives import STRENGTHS

# The file, the target, the favourable value and the protected columns. The first is searched.
TABLES = {
    "Adult": ("adult.csv.gz", "income", ">50K", ["sex"]),
    "COMPAS": ("compas.csv", "two_year_recid", 0, ["race", "sex"]),
    "mortgages": ("mortgages.csv.gz", "Low-Priced", 1, ["Race", "Ethnicity", "Sex"]),
}
RISING = ["ExternalRiskEstimate", "MSinceOldestTradeOpen", "AverageMInFile"]
RISING += ["NumSatisfactoryTrades", "PercentTradesNeverDelq", "MSinceMostRecentInqexcl7days"]
FALLING = ["NumTrades60Ever2DerogPubRec", "NumInqLast6M", "NetFractionRevolvingBurden"]
FALLING += ["NumBank2NatlTradesWHighUtilization"]
_LEAST_ROWS, _SAMPLE_ROWS = 300, 2000


def trees(**settings) -> LGBMClassifier:
    return LGBMClassifier(learning_rate=0.05, num_leaves=15, verbose=-1, n_jobs=1, **settings)


def as_inputs(rows: pd.DataFrame) -> pd.DataFrame:
    texts = dict.fromkeys(rows.select_dtypes("str"), "category")
    return rows.astype(texts).rename(columns=lambda name: name.replace(" ", "_"))


def run(folder: Path, rows: pd.DataFrame, *flags: object) -> dict:
    rows.to_csv(folder / "rows.csv", index=False)
    command = [*FAIRSIEVE, "run", folder / "rows.csv", *flags, "--out", folder / "out"]
    cost_of(command, {"FAIRSIEVE_HOME": str(folder.parent / "home")})
    return json.loads((folder / "out" / "result.json").read_text())


def impact(_: Path) -> None:
    """A table with fixed decisions stands for a population, from which samples are drawn."""
    lines = []
    for name in ("COMPAS", "mortgages"):
        file, target, favourable, protected = TABLES[name]
        rows = pd.read_csv(data_path(f"real/{file}"))
        inputs = as_inputs(rows.drop(columns=[target, *protected]))
        chances = cross_val_predict(
            trees(), inputs, rows[target] == favourable, method="predict_proba"
        )
        rows["gets"] = 1 * (chances[:, 1] > np.quantile(chances[:, 1], 0.3))
        for column in protected:
            rates, errors, held = rows.groupby(column)["gets"].mean(), [], []
            for seed in seeds(0, 500):
                drawn = rows.sample(_SAMPLE_ROWS, replace=True, random_state=seed)
                (found,) = adverse_impact(drawn["gets"], drawn[[column]], favourable=1).itertuples()
                large = drawn.groupby(column).filter(lambda own: len(own) >= 30)
                gets, values = large["gets"], large[column]
                if seed < 20:
                    theirs = demographic_parity_ratio(gets, gets, sensitive_features=values)
                    errors.append(abs(found.ratio - theirs))
                true = rates[values.unique()]
                held.append(found.low <= true.min() / true.max() <= found.high)
            is_met = max(errors) < 1e-12 and np.mean(held) >= 0.93
            lines.append(
                [name, column, f"{max(errors):.0e}", f"{np.mean(held):.1%}", verdict(is_met)]
            )
    publish(
        "impact", ["table", "column", "most from fairlearn's", "intervals that hold", ""], lines
    )


def search(scratch: Path) -> None:
    """Our error at each of fairlearn's gaps, between our two nearest points."""
    lines = []
    for name, (file, target, favourable, (column, *_)) in TABLES.items():
        rows = pd.read_csv(data_path(f"real/{file}")).drop(columns=TABLES[name][3][1:])
        rows = rows.groupby(column).filter(lambda own: len(own) >= _LEAST_ROWS)
        known, new = train_test_split(rows, test_size=0.3, random_state=0)
        folder = Path(tempfile.mkdtemp(dir=scratch))
        known.to_csv(folder / "rows.csv", index=False)
        roles = {"target": target, "protected": column, "favourable": str(favourable)}
        pool = FittedPool.of(sources=[str(folder)], search_alternatives=False, **roles)
        ours, learner = [], pool.run().result.selected
        for strength in (None, *STRENGTHS):
            model = pool.run(
                learners=learner, gap_penalty=strength, refit=True
            ).candidate.shipped.model
            gets = model.predict(new) == favourable
            gap = demographic_parity_difference(gets, gets, sensitive_features=new[column])
            ours.append((gap, np.mean(gets != (new[target] == favourable))))
        gaps, errors = np.array(sorted(ours)).T
        print(name, np.round(ours, 3).tolist(), file=sys.stderr)

        inputs, is_good = as_inputs(rows.drop(columns=[target, column])), rows[target] == favourable
        for bound in (0.1, 0.05, 0.02, 0.005):
            rival = ExponentiatedGradient(trees(), DemographicParity(difference_bound=bound))
            rival.fit(
                inputs.loc[known.index], 1 * is_good[known.index], sensitive_features=known[column]
            )
            gets = rival.predict(inputs.loc[new.index], random_state=0)
            gap = demographic_parity_difference(gets, gets, sensitive_features=new[column])
            theirs, own = np.mean(gets != is_good[new.index]), np.interp(gap, gaps, errors)
            noise = np.sqrt(theirs * (1 - theirs) / len(new))
            is_reached = gap >= gaps[0] - 0.01
            lines.append(
                [
                    name,
                    bound,
                    f"{gap:.1%}",
                    f"{theirs:.1%} ± {noise:.1%}",
                    f"{own:.1%}" + ("" if is_reached else f" at {gaps[0]:.1%}"),
                    verdict(is_reached and own <= theirs + noise),
                ]
            )
    publish("blind search", ["table", "their bound", "their gap", "their error", "ours", ""], lines)


def monotone(scratch: Path) -> None:
    rows = pd.read_csv(data_path("real/heloc.csv.gz"))
    rows = rows.where(rows == rows.round())  # The filled cells give the outcome away.
    known, new = train_test_split(rows, test_size=0.3, random_state=0)
    X, y = known.drop(columns="RiskPerformance"), known["RiskPerformance"]
    X_new, y_new = new[X.columns], new["RiskPerformance"]
    signs = dict.fromkeys(RISING, 1) | dict.fromkeys(FALLING, -1)
    directions = ",".join(f"{name}={'up' if sign > 0 else 'down'}" for name, sign in signs.items())

    def shipped(*flags: str):
        folder = Path(tempfile.mkdtemp(dir=scratch))
        run(folder, known, "--target", "RiskPerformance", "--favourable", "1", *flags)
        return load_model(folder / "out/model/data/fairsieve")

    free, model = shipped(), shipped("--monotone", directions)
    rival = trees(monotone_constraints=[signs.get(name, 0) for name in X]).fit(X, y)
    ours, unbound, theirs = (
        log_loss(y_new, each)
        for each in (model.scores(X_new), free.scores(X_new), rival.predict_proba(X_new))
    )

    def violations(of) -> int:
        count = 0
        for name, sign in signs.items():
            grid = np.unique(X[name].quantile(np.linspace(0, 1, 40)))
            scores = [of.scores(X_new[:1000].assign(**{name: each}))[:, 1] for each in grid]
            count += np.sum(sign * np.diff(scores, axis=0) < -1e-12)
        return count

    scored = model.predict(X_new, {"reasons": 4})
    refused = scored[scored["prediction"] == 0]
    effects = refused.filter(like="_effect")
    odd = int(effects["reason_1_effect"].isna().sum() + (effects > 0).any(axis=1).sum())
    lines = [
        [
            "steps the wrong way, on a grid over 1,000 rows",
            f"{(wrong := violations(model))}; free: {violations(free):,}",
            verdict(not wrong),
        ],
        [
            "log loss, beside the free model's",
            f"{ours:.4f}, {unbound:.4f}",
            verdict(ours <= 1.01 * unbound),
        ],
        [
            "log loss, beside monotone LightGBM's",
            f"{ours:.4f}, {theirs:.4f}",
            verdict(ours <= theirs),
        ],
        [
            "refusals with no reason, or one in their favour",
            f"{odd} of {len(refused):,}",
            verdict(not odd),
        ],
    ]
    publish("monotone", ["on heloc", "measured", ""], lines)


def main() -> None:
    works = {each.__name__: each for each in (impact, search, monotone)}
    with tempfile.TemporaryDirectory() as scratch:
        for name in sys.argv[1:] or works:
            works[name](Path(scratch))


if __name__ == "__main__":
    main()
