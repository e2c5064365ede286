"""The table of Iofinova, Konstantinov and Lampert (2022), regenerated beside the published one."""

import time
from dataclasses import asdict
from itertools import product

import pandas as pd

from benchmarks import baselines
from benchmarks.harness import in_parallel, peak_gigabytes, publish, verdict
from benchmarks.protocol import SEEDS, TABLES, published_learner, trial, worst_case
from fairsieve.screening.verdicts import Filter
from fairsieve.stress.attacks import ATTACKS, Attack

# Accuracy and fairness on Adult, COMPAS, drugs and German.
PUBLISHED = {
    "naive": [(66.2, 77.6), (63.1, 78.9), (60.0, 72.3), (58.0, 78.7)],
    "ensemble": [(69.9, 90.9), (64.9, 87.1), (61.0, 66.8), (61.9, 62.3)],
    "DRO": [(52.8, 15.4), (53.7, 57.1), (55.2, 48.5), (34.4, 81.1)],
    "discrepancy": [(69.3, 77.6), (63.1, 78.9), (60.0, 72.3), (58.0, 78.7)],
    "FLEA": [(70.3, 98.1), (65.9, 94.3), (64.1, 92.2), (65.7, 93.4)],
    "oracle": [(70.3, 98.2), (66.2, 96.2), (64.4, 93.6), (67.3, 94.4)],
}
ALLOWED = [(1.5, 4), (1.5, 4), (3, 6), (3, 6)]
FILTERS = {
    "naive": Filter("none"),
    "discrepancy": Filter("discrepancy", max_discrepancy="theory"),
    "FLEA": Filter("flea", max_bad=2),
    "oracle": None,
}


def play(table: str, attack: Attack, seed: int, with_baselines: bool = True) -> list[dict]:
    attacked, outcomes, figures = trial(table, attack, seed), {}, {}
    for name, defence in FILTERS.items():
        kept = attacked.kept(defence)
        if frozenset(kept) not in outcomes:
            outcomes[frozenset(kept)] = asdict(attacked.result(kept, published_learner))
        figures[name] = outcomes[frozenset(kept)]
    if with_baselines:
        others = {
            "ensemble": baselines.ensemble(attacked, published_learner),
            "DRO": baselines.dro(attacked),
        }
        for name, predicted in others.items():
            figures[name] = dict(
                zip(["accuracy", "fairness"], attacked.score(predicted), strict=True)
            )
    case = {"table": table, "attack": attack, "seed": seed}
    return [case | {"defence": name} | each for name, each in figures.items()]


def main() -> None:
    start = time.perf_counter()
    with peak_gigabytes() as peak:
        outcomes = pd.DataFrame(in_parallel(play, product(TABLES, ATTACKS, SEEDS)))
    minutes, ours = (time.perf_counter() - start) / 60, worst_case(outcomes)

    rows, close = [], True
    for defence, published in PUBLISHED.items():
        measured = [tuple(ours.loc[table, defence]) for table in TABLES]
        for source, figures in (("ours", measured), ("published", published)):
            rows.append(
                [
                    defence if source == "ours" else "",
                    source,
                    *(f"{a:.1f} / {f:.1f}" for a, f in figures),
                ]
            )
        if defence in ("naive", "FLEA", "oracle"):
            gaps = (pd.DataFrame(measured) - pd.DataFrame(published)).abs()
            close &= bool((gaps <= pd.DataFrame(ALLOWED)).all(axis=None))
    publish("flea-table", ["defence", "", *TABLES], rows)

    flea = outcomes.query("defence == 'FLEA' and attack != 'ID'")
    admitted = flea.groupby("table", sort=False)["bad_admitted"].mean() / 2
    by_table = ", ".join(f"{table} {share:.1%}" for table, share in admitted.items())
    checks = [
        [
            "naive, FLEA and oracle near the published figures",
            "see above",
            "within 1.5 / 4 points; 3 / 6 on drugs and German",
            verdict(close),
        ],
        [
            "manipulated sources that `flea` admits",
            f"{admitted.mean():.1%} ({by_table})",
            "at most 5%",
            verdict(admitted.mean() <= 0.05),
        ],
        [
            "the whole table",
            f"{minutes:.1f} min, {peak():.2f} GB",
            "under 20 min and 2 GB",
            verdict(minutes < 20 and peak() < 2),
        ],
    ]
    publish("flea-checks", ["check", "measured", "target", ""], checks)


if __name__ == "__main__":
    main()
