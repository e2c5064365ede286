"""The recommended learner on every real table, beside what a team would otherwise train."""

import sys
import time
from itertools import product

import numpy as np
import pandas as pd
from scipy.special import expit

from benchmarks.harness import in_parallel, publish, verdict
from benchmarks.real import DESIGNED_ON, TABLES, Split, split
from benchmarks.rivals import RIVALS, Scorer, scores_of
from fairsieve import MultiGroupClassifier, MultiGroupRegressor
from fairsieve.groups.declared import declare_groups
from fairsieve.threads import one_native_thread

SEEDS = range(5)
OURS = "fairsieve"
LARGE_GROUP = 500
PLANTED = ("COMPAS", "GUSTO", "bank", "ACS", "Adult", "stroke")


def ours(rows: Split, groups: tuple[str, ...] | None = None) -> Scorer:
    kind = MultiGroupClassifier if rows.classes else MultiGroupRegressor
    groups = list(rows.table.groups if groups is None else groups)
    model = kind(groups=groups, text=list(rows.table.text), random_state=rows.seed)
    model.fit(rows.X, rows.y)
    return lambda new: scores_of(model, new)


def losses_of(rows: Split, scores: np.ndarray) -> np.ndarray:
    if not rows.classes:
        return (scores[:, 0] - rows.y_test) ** 2
    return -np.log(scores[np.arange(len(scores)), rows.y_test].clip(1e-15))


def miscalibration(truth: np.ndarray, scores: np.ndarray) -> float:
    """Kuiper's statistic, as in MCGrad's paper: the range of the residuals' running sum, in the
    order of the scores, over the number of rows. Rows of one score are summed together."""
    sums = pd.Series(truth - scores).groupby(scores).sum().cumsum()
    return float(np.ptp(np.r_[0, sums]) / len(truth))


def compare(table: str, seed: int) -> list[dict]:
    rows, records, losses = split(table, seed), [], {}
    groups = [g.holds(rows.X_test) for g in declare_groups(rows.X_test, rows.table.groups)[1:]]
    groups = [inside for inside in groups if inside.sum() >= LARGE_GROUP and rows.classes <= 2]
    for name, fit in {OURS: ours, **RIVALS}.items():
        with one_native_thread():
            start = time.process_time()
            if not (scorer := fit(rows)):
                continue
            fitted = time.process_time()
            scores = scorer(rows.X_test)
            times = {"fit": fitted - start, "predict": time.process_time() - fitted}
        losses[name], last = losses_of(rows, scores), scores[:, -1]
        errors = [miscalibration(rows.y_test[inside], last[inside]) for inside in groups]
        records.append(
            {"table": table, "seed": seed, "model": name, "loss": losses[name].mean(), **times}
            | {"miscalibration": max(errors, default=np.nan)}
        )
    by_group = pd.DataFrame(
        [{n: e[g].mean() for n, e in losses.items()} for g in groups], columns=list(losses)
    )
    excess = by_group.sub(by_group.min(axis=1), axis=0).max()
    print(
        table, seed, {name: round(each.mean(), 4) for name, each in losses.items()}, file=sys.stderr
    )
    return [record | {"excess": excess[record["model"]]} for record in records]


def paired(ours: pd.Series, theirs: pd.Series, digits: int = 4) -> tuple[str, float, float]:
    """The mean difference over the seeds, with two standard errors."""
    mean, margin = (ours - theirs).mean(), 2 * (ours - theirs).sem()
    return f"{mean:+.{digits}f} ± {margin:.{digits}f}", mean, margin


def by_model(runs: pd.DataFrame, figure: str) -> pd.DataFrame:
    return runs.pivot(index=["table", "seed"], columns="model", values=figure)[[OURS, *RIVALS]]


def publish_losses(runs: pd.DataFrame) -> None:
    losses, rows = by_model(runs, "loss"), []
    for table in TABLES:
        means = (own := losses.loc[table]).mean()
        text, mean, margin = paired(own[OURS], own[means.drop(OURS).idxmin()])
        cells = [
            "" if np.isnan(m) else f"**{m:.4f}**" if m == means.min() else f"{m:.4f}" for m in means
        ]
        rows.append(
            [table + " †" * (table not in DESIGNED_ON), *cells, text, verdict(mean <= margin)]
        )
    ranks = losses.groupby("table").mean().rank(axis=1).mean()
    rows.append(
        ["mean rank", *(f"{each:.2f}" for each in ranks), "", verdict(ranks.idxmin() == OURS)]
    )
    publish("accuracy", ["table", *losses.columns, "ours less the best rival", "no worse"], rows)


def publish_groups(runs: pd.DataFrame) -> None:
    figures, rows = (
        [by_model(runs, key).dropna(subset="MCGrad") for key in ("excess", "miscalibration")],
        [],
    )
    for table in (name for name in TABLES if name in figures[0].index):
        cells, met = [], True
        for own in (each.loc[table] for each in figures):
            text, mean, margin = paired(own[OURS], own["MCGrad"])
            cells += [f"{own[OURS].mean():.4f}, {own['MCGrad'].mean():.4f}", text]
            met &= mean <= margin
        rows.append([table, *cells, verdict(met)])
    header = ["worst excess: ours, MCGrad's", "difference", "worst miscalibration", "difference"]
    publish("worst-groups", ["table", *header, "no worse"], rows)


def publish_costs(runs: pd.DataFrame) -> None:
    def row(work: str, figure: str, rival: str, most: float) -> list[str]:
        times = by_model(runs, figure).groupby("table").mean()
        each, total = times[OURS] / times[rival], times[OURS].sum() / times[rival].sum()
        measured = f"{total:.2f} ({times[OURS].sum():.1f} s, {times[rival].sum():.1f} s)"
        return [
            work,
            measured,
            f"{each.max():.2f}, {each.idxmax()}",
            f"{most:.2g}",
            verdict(total <= most),
        ]

    rows = [
        row("fit, over CatBoost's", "fit", "CatBoost", 1 / 3),
        row("predict, over LightGBM's", "predict", "LightGBM", 10),
    ]
    publish("accuracy-cost", ["time", "all tables", "the worst table", "at most", ""], rows)


def planted_run(table: str, seed: int) -> list[dict]:
    """A tenth of the rows form a team whose outcome follows a random linear rule of its own."""
    rows, random = split(table, seed), np.random.default_rng(seed)
    X, y = pd.concat([rows.X, rows.X_test]), np.r_[rows.y, rows.y_test]
    numbers = pd.get_dummies(X.loc[:, X.nunique().le(12) | X.dtypes.ne("category")], dtype=float)
    odds = (numbers.rank(pct=True).fillna(0.5) - 0.5) @ random.normal(size=numbers.shape[1])
    in_team = random.random(len(X)) < 0.1
    y = np.where(in_team, random.random(len(X)) < expit(2 * odds / odds.std()), y)
    X, known = X.assign(team=pd.Categorical(in_team)), len(rows.y)
    rows = rows._replace(X=X[:known], y=y[:known], X_test=X[known:], y_test=y[known:])
    models = {"global": ours(rows, ()), OURS: ours(rows, (*rows.table.groups[:1], "team"))}
    found = {n: losses_of(rows, m(rows.X_test))[in_team[known:]].mean() for n, m in models.items()}
    return [{"table": table} | found]


def planted() -> None:
    runs, rows = pd.DataFrame(in_parallel(planted_run, product(PLANTED, SEEDS))), []
    for table, own in runs.groupby("table", sort=False):
        text, mean, margin = paired(own[OURS], own["global"])
        means = (f"{own[name].mean():.4f}" for name in ("global", OURS))
        rows.append([table, *means, text, verdict(mean < -margin)])
    publish("planted", ["table", "our global model", "`multigroup`", "difference", "better"], rows)


def rivals() -> None:
    runs = pd.DataFrame(in_parallel(compare, product(TABLES, SEEDS)))
    for part in (publish_losses, publish_groups, publish_costs):
        part(runs)


if __name__ == "__main__":
    for each in (rivals, planted):
        if each.__name__ in sys.argv[1:] or not sys.argv[1:]:
            each()
