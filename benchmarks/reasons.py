"""Three reasons for each of 100,000 rows, beside LightGBM's attributions of the same trees."""

import tempfile
from functools import partial
from pathlib import Path

from benchmarks.harness import in_parallel, publish, seconds, verdict
from benchmarks.monitoring import GROUPS, trained
from benchmarks.tables import load
from fairsieve.io.raw import RawTable
from fairsieve.learners.views import EncodedFrame
from fairsieve.threads import one_native_thread

_ROWS = 100_000


def measure(name: str) -> list[dict]:
    with tempfile.TemporaryDirectory() as folder:
        model = trained(
            name, load(name).sample(30_000, random_state=0), Path(folder)
        ).selected.model
    raw = RawTable(load(name).sample(_ROWS, replace=True, random_state=1, ignore_index=True))
    features, pool = model.features((batch := model.read(raw)).frame), model.ensemble.pool
    trees = pool.members[0].predictor.model.trees
    inputs = trees.inputs(EncodedFrame(features, pool.encoder).codes)
    with one_native_thread():
        ours = seconds(
            partial(model.score_table, features, model.sources.of_rows(batch, None), batch, 3)
        )
        theirs = seconds(
            partial(trees.boosted.booster.predict, inputs, pred_contrib=True, num_threads=1)
        )
    measured = f"{ours / theirs:.2f} ({ours:.1f} s, {theirs:.1f} s)"
    count = trees.boosted.booster.num_trees()
    return [{"row": [name, count, measured, verdict(ours <= 2 * theirs)]}]


def main() -> None:
    rows = [each["row"] for each in in_parallel(measure, ((name,) for name in GROUPS))]
    publish("reasons", ["table", "trees", "time over LightGBM's", "at most 2"], rows)


if __name__ == "__main__":
    main()
