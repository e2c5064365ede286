"""Our speed beside a plain version or a peer, each pair measured in one run."""

import sys
import tempfile
from functools import partial
from itertools import combinations
from pathlib import Path

import numpy as np
import pandas as pd
from catboost import CatBoostClassifier
from fairlearn import metrics
from joblib import Parallel, delayed
from scipy.special import expit, logit
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import (
    brier_score_loss,
    log_loss,
    precision_score,
    roc_auc_score,
    zero_one_loss,
)
from threadpoolctl import threadpool_limits

from benchmarks.harness import FAIRSIEVE, cost_of, data_path, deal, seconds, timed, verdict
from benchmarks.plain import plain_distances, plain_hedge
from benchmarks.protocol import ROLES, load
from benchmarks.runs import acs, on_sites, run
from benchmarks.sites import SITES, rows_of
from fairsieve import group_report, screen_sources, simulate_attack
from fairsieve.environment import disable_telemetry
from fairsieve.learners.combiners.hedge import hedge
from fairsieve.screening.drawn import Drawn
from fairsieve.screening.encoded import EncodedSources
from fairsieve.screening.pairwise import distance_tables
from fairsieve.table.partitions import RowTable

_ESTIMATES = ("discrepancy", "disparity")
_RATES = {
    "risk": zero_one_loss,
    "selection_rate": metrics.selection_rate,
    "true_positive_rate": metrics.true_positive_rate,
    "false_positive_rate": metrics.false_positive_rate,
}


def faster(work: str, ours: float, theirs: float, target: float) -> list:
    measured = f"{theirs / ours:.1f} times faster ({ours:.3g} s, {theirs:.3g} s)"
    return [work, measured, f"{target} times", verdict(theirs >= target * ours)]


def no_lower(ours: dict, theirs: dict) -> list:
    pairs = np.triu_indices(len(theirs["disparity"]), 1)
    gaps = {kind: (np.asarray(ours[kind]) - theirs[kind])[pairs].mean() for kind in _ESTIMATES}
    measured = ", ".join(f"{kind} {gap:+.3f}" for kind, gap in gaps.items())
    return [
        "our estimates less those",
        measured,
        "at least −0.02",
        verdict(min(gaps.values()) >= -0.02),
    ]


@threadpool_limits.wrap(1)
def flea_on_adult() -> list[list]:
    sources = deal(load("adult.csv.gz"), 5, seed=0)
    for name, attack in (("s1", "FL"), ("s3", "SP")):
        sources[name] = simulate_attack(sources[name], attack, "target", "protected")
    tables, ours = timed(
        lambda: distance_tables(
            EncodedSources.of(Drawn.of(RowTable.of_frames(sources, ROLES, 0)), ROLES), "flea"
        ),
        5,
    )
    plain, theirs = timed(lambda: plain_distances(list(sources.values())), 2)
    work = "FLEA's distances on Adult, beside the plain version"
    return [faster(work, ours, theirs, 10), no_lower(tables, plain)]


@threadpool_limits.wrap(1)
def flea_on_states() -> list[list]:
    parts = load("acs.csv.gz").groupby("state")
    states = {str(name): rows.drop(columns="state") for name, rows in parts}
    found, ours = timed(lambda: screen_sources(states, "target", "protected", method="flea"), 2)
    plain, theirs = timed(lambda: plain_distances(list(states.values())))
    work = f"`flea` on {len(states)} states, beside the plain version"
    return [faster(work, ours, theirs, 20), no_lower(found.distances, plain)]


def report() -> list[list]:
    random, rows = np.random.default_rng(0), 200_000
    truth, predicted = random.integers(2, size=(2, rows))
    groups = pd.Series(random.choice([f"g{n}" for n in range(100)], rows), name="group")
    peer = partial(metrics.MetricFrame, metrics=_RATES, y_true=truth, y_pred=predicted)
    table, ours = timed(lambda: group_report(truth, predicted, groups), 5)
    frame, theirs = timed(lambda: peer(sensitive_features=groups).by_group, 2)
    np.testing.assert_allclose(table[list(_RATES)][1:], frame)
    return [faster("`group_report`, beside `MetricFrame`", ours, theirs, 50)]


def report_with_scores() -> list[list]:
    random, rows = np.random.default_rng(0), 200_000
    scores = expit(random.normal(-2.5, 1.2, rows))
    truth, groups = (random.random(rows) < scores) * 1, random.choice(100, rows).astype(str)

    def slope(y: np.ndarray, p: np.ndarray) -> float:
        line = LogisticRegression(C=np.inf, solver="newton-cholesky", tol=1e-8)
        return line.fit(logit(np.asarray(p))[:, None], y).coef_[0, 0]

    of_scores = {
        "auc": roc_auc_score,
        "log_loss": log_loss,
        "brier": brier_score_loss,
        "calibration_ratio": lambda y, p: y.sum() / p.sum(),
        "calibration_slope": slope,
    }
    of_decisions = _RATES | {"precision": precision_score}

    def peer() -> pd.DataFrame:
        frames = (
            metrics.MetricFrame(metrics=each, y_true=truth, y_pred=given, sensitive_features=groups)
            for each, given in [(of_scores, scores), (of_decisions, (scores > 0.1) * 1)]
        )
        return pd.concat([frame.by_group for frame in frames], axis=1)

    named = pd.Series(groups, name="group").radd("g")
    table, ours = timed(lambda: group_report(truth, (scores > 0.1) * 1, named, y_score=scores), 5)
    frame, theirs = timed(peer, 2)
    np.testing.assert_allclose(table[list(frame)][1:], frame, rtol=1e-5)
    return [faster("the same, with scores", ours, theirs, 20)]


@threadpool_limits.wrap(1)
def sleeping_experts() -> list[list]:
    """The 50 groups are everyone, and the values and intersections of three columns."""
    random, rows = np.random.default_rng(0), 100_000
    columns = [np.eye(size, dtype=bool)[random.integers(size, size=rows)] for size in (2, 5, 4)]
    crossed = [(a[:, :, None] & b[:, None]).reshape(rows, -1) for a, b in combinations(columns, 2)]
    awake = np.hstack([np.ones((rows, 1), bool), *columns, *crossed])
    members = awake.shape[1]
    losses = (random.random((rows, members)) < random.uniform(0.15, 0.3, members)).astype(
        np.float32
    )
    rates = np.sqrt(np.log(members**2) / awake.sum(axis=0))

    def in_bulk() -> np.ndarray:
        rounds = [np.flatnonzero(each) for each in awake.T]
        own = (losses.take(each, axis=0) for each in rounds)
        return hedge(rounds, own, rates, np.ones(rows), np.array([rows]))[1]

    logs, ours = timed(in_bulk, 3)
    weights, theirs = timed(lambda: plain_hedge(awake, losses, rates), 2)
    np.testing.assert_allclose(np.exp(logs[0]), weights.ravel(), rtol=1e-4)
    return [faster("sleeping experts, beside the plain loop", ours, theirs, 10)]


def whole_run() -> list[list]:
    disable_telemetry()
    path, target = data_path("real/compas.csv"), "two_year_recid"
    with tempfile.TemporaryDirectory() as home:
        for name, rows in deal(pd.read_csv(path).drop(columns="decile_score"), 5, 0).items():
            rows.to_csv(Path(home, f"{name}.csv"), index=False)
        roles = ["--target", target, "--protected", "sex", "--groups", "race,age"]
        whole = partial(
            cost_of, [*FAIRSIEVE, "run", f"{home}/*.csv", *roles], {"FAIRSIEVE_HOME": home}
        )
        minimal = partial(
            cost_of,
            [sys.executable, Path(__file__).with_name("minimal_flow.py"), path, target],
            {"PREFECT_HOME": f"{home}/minimal", "MLFLOW_TRACKING_URI": f"sqlite:///{home}/m.db"},
            cwd=home,
        )
        # The first of each also creates its databases.
        ours, theirs = np.min([(whole().seconds, minimal().seconds) for _ in range(4)], axis=0)
    measured = f"{ours / theirs:.2f} times ({ours:.1f} s, {theirs:.1f} s)"
    work = "a whole run on COMPAS, beside a minimal flow"
    return [[work, measured, "at most 1.5", verdict(ours <= 1.5 * theirs)]]


def beside_catboost() -> list[list]:
    """Whole default runs, beside CatBoost's fit alone on all of the same rows and on both cores."""
    found = []
    for name, arguments in {"GUSTO": on_sites("GUSTO"), "ACS": acs("acs_income_sample")}.items():
        with tempfile.TemporaryDirectory() as home:
            run([*on_sites("developers"), "--learners=global"], home)  # Creates the databases.
            ours = run(arguments, home, watched=False)
        table, rows = SITES[name], rows_of(name)
        X, y = rows.drop(columns=table.target), rows[table.target]
        texts = list({*X.select_dtypes("str"), *table.codes, table.site})
        peer = CatBoostClassifier(thread_count=2, verbose=False, allow_writing_files=False)
        theirs = seconds(partial(peer.fit, X.astype(dict.fromkeys(texts, str)), y, texts))
        whole, work = ours.stages.sum(), "GUSTO" if name == "GUSTO" else "the ACS sample"
        measured = f"{whole / theirs:.2f} times ({whole:.1f} s, {theirs:.1f} s)"
        target = ["at most 1", verdict(whole <= theirs)] if name == "ACS" else ["", ""]
        found += [
            [f"a whole run on {work}, beside CatBoost's fit", measured, *target],
            [
                "of which neither screening nor learning",
                f"{whole - ours.compute_seconds:.1f} s",
                "",
                "",
            ],
        ]
    return found


def two_cores() -> list[list]:
    with tempfile.TemporaryDirectory() as home:
        on_sample = partial(run, acs("acs_income_sample"), home)
        threads = np.mean(on_sample().threads)
        # A watcher would take a core from the run that has both, and none from the other.
        tries = [[on_sample(n, watched=False).compute_seconds for n in (1, 2)] for _ in range(5)]
    one, two = np.transpose(tries)
    work = "the compute steps on the ACS sample, 2 cores beside 1"
    return [
        faster(work, two.min(), one.min(), 1.6),
        ["the same, in each try", ", ".join(f"{ratio:.2f}" for ratio in one / two), "", ""],
        [
            "threads that want a core, on average",
            f"{threads:.2f}",
            "at most 2",
            verdict(threads <= 2),
        ],
    ]


def _boost() -> None:
    rows = np.random.default_rng(0).normal(size=(70_000, 10))
    with threadpool_limits(1):
        HistGradientBoostingClassifier(early_stopping=False).fit(rows, rows.prod(axis=1) > 0)


def two_processes() -> list[list]:
    """What the machine's second core gives to work that shares nothing."""
    one, two = (
        seconds(lambda jobs=jobs: Parallel(jobs)(delayed(_boost)() for _ in range(4)), 3)
        for jobs in (1, 2)
    )
    measured = f"{one / two:.1f} times faster ({two:.3g} s, {one:.3g} s)"
    return [["the machine's own: boosted trees in two processes, beside one", measured, "", ""]]
