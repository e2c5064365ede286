"""The recommended learner's time beside one boosted model's, and all learners' memory."""

from functools import partial

from sklearn.ensemble import HistGradientBoostingClassifier

import fairsieve
from benchmarks.harness import peak_gigabytes, publish, seconds, verdict
from benchmarks.real import load

GROUPS = ["sex", "race", "age"]


def main() -> None:
    X, y = load("Adult")
    models = (
        fairsieve.MultiGroupClassifier(groups=GROUPS),
        HistGradientBoostingClassifier(random_state=0),
    )
    fits = [seconds(partial(model.fit, X, y), repeats=2) for model in models]
    predictions = [seconds(partial(model.predict, X), repeats=5) for model in models]
    rows = [
        [
            work,
            f"{ours / theirs:.1f} times ({ours:.2f} s, {theirs:.2f} s)",
            f"at most {limit}",
            verdict(ours <= limit * theirs),
        ]
        for work, (ours, theirs), limit in (("fit", fits, 10), ("predict", predictions, 3))
    ]
    kinds = ("MultiGroup", "Prepend", "MultiGroupTree", "SleepingExperts", "GroupVote")
    with peak_gigabytes() as peak:
        kept = [
            getattr(fairsieve, f"{kind}Classifier")("stack", GROUPS).fit(X, y) for kind in kinds
        ]
    rows.append(
        [
            f"memory of all {len(kept)} learners",
            f"{peak():.2f} GB",
            "under 2 GB",
            verdict(peak() < 2),
        ]
    )
    publish("learner-cost", ["work", "measured", "target", ""], rows)


if __name__ == "__main__":
    main()
