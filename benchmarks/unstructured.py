"""Learning from text, and screening on text and on vectors."""

from itertools import product

import numpy as np
import pandas as pd
from sklearn.decomposition import TruncatedSVD
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import roc_auc_score
from sklearn.pipeline import make_pipeline

from benchmarks.accuracy import ours
from benchmarks.harness import deal, in_parallel, publish, verdict
from benchmarks.real import load, split
from fairsieve import screen_sources

SEEDS = range(100, 110)
LENGTH = 384


def learning(seed: int) -> list[dict]:
    rows = split("reviews", seed)
    peer = make_pipeline(TfidfVectorizer(), LogisticRegression()).fit(rows.X["review"], rows.y)
    scores = {"ours": ours(rows)(rows.X_test), "peer": peer.predict_proba(rows.X_test["review"])}
    return [{name: roc_auc_score(rows.y_test, each[:, 1]) for name, each in scores.items()}]


def reviews(seed: int) -> pd.DataFrame:
    X, y = load("reviews")
    return X.assign(y=y)


def embedded_reviews(seed: int) -> pd.DataFrame:
    X, y = load("reviews")
    semantics = make_pipeline(TfidfVectorizer(), TruncatedSVD(LENGTH, random_state=seed))
    return pd.DataFrame({"vector": list(semantics.fit_transform(X["review"])), "y": y})


def random_vectors(seed: int) -> pd.DataFrame:
    """The hard case: the label's direction has no more variance than the other 383."""
    random = np.random.default_rng(seed)
    vectors = random.normal(size=(25_000, LENGTH))
    odds = 2 * vectors @ random.normal(size=LENGTH) / np.sqrt(LENGTH)
    return pd.DataFrame(
        {"vector": list(vectors), "y": 1 * (odds > random.logistic(size=len(odds)))}
    )


KINDS = {
    "reviews as text, 5 sources of 1,000": reviews,
    "reviews as 384 numbers (LSA), 5 sources of 1,000": embedded_reviews,
    "random vectors of 384, 5 sources of 5,000": random_vectors,
}


def screening(kind: str, seed: int) -> list[dict]:
    sources = deal(KINDS[kind](seed), 5, seed)
    text = ["review"] * ("review" in sources["s0"])
    clean = screen_sources(sources, "y", text=text).trusted
    bad = f"s{seed % 5}"
    sources[bad].loc[::4, "y"] = 1 - sources[bad]["y"]
    trusted = set(screen_sources(sources, "y", text=text).trusted)
    kept = len(trusted - {bad}) == 4
    return [{"kind": kind, "found": bad not in trusted, "kept": kept, "clean": len(clean) == 5}]


def main() -> None:
    auc = pd.DataFrame(in_parallel(learning, product(SEEDS[:5]))).mean()
    rows = [
        [
            "AUC on reviews, beside TF-IDF with logistic regression",
            f"{auc['ours']:.3f}, {auc['peer']:.3f}",
            "within 0.01",
            verdict(auc["ours"] >= auc["peer"] - 0.01),
        ]
    ]
    runs = pd.DataFrame(in_parallel(screening, product(KINDS, SEEDS)))
    for kind, counts in runs.groupby("kind", sort=False).sum().iterrows():
        rows.append([kind, ", ".join(map(str, counts)), "9 each", verdict(counts.min() >= 9)])
    publish("unstructured", ["work", "measured", "target", ""], rows)


if __name__ == "__main__":
    main()
