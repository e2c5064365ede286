"""Millions of rows on worker processes and on threads: `python -m benchmarks.cluster`."""

import subprocess
import sys
import tempfile
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd
import psutil

from benchmarks.harness import data_path, publish, seconds, verdict
from benchmarks.runs import ACS_SETTINGS, Run, run
from tests.servers import dask_cluster

SOURCES, SMALL, LARGE = 200, 1_000_000, 10_000_000
_PLANNED_ROWS, _PLANNED_WORKERS = 1_000_000_000, 100
_BUSY = (
    "import lightgbm, numpy as np; x = np.random.default_rng(0).random((500_000, 12));"
    "lightgbm.train({'num_threads': 1, 'verbosity': -1}, lightgbm.Dataset(x, x.prod(axis=1)), 200)"
)
_STEPS = {
    "read, agree and validate": ["Reading files", "Agreeing on the schema", "Validating rows"],
    "screen, vote, split, and fit the pool on a sample": [
        "Screening sources",
        "Voting on rows",
        "Splitting the rows",
        "Finding groups",
        "Fitting the pool",
    ],
    "grow the trees on all rows, and refit": ["Growing the trees on rows", "Refitting on all rows"],
}


@dataclass(frozen=True)
class OnDask:
    run: Run
    cluster_cpu_seconds: float

    @property
    def seconds(self) -> float:
        return self.run.stages.sum()


def write_sources(folder: Path, rows: int) -> list[object]:
    """ACS, resampled, with noise on age and hours. Every twentieth source's labels are flipped."""
    table = pd.read_csv(data_path("real/acs_income.csv.gz")).drop(columns="STATE")
    random = np.random.default_rng(0)
    folder.mkdir()
    for number in range(SOURCES):
        own = table.iloc[random.integers(len(table), size=rows // SOURCES)]
        noisy = {name: own[name] + random.normal(size=len(own)) for name in ("AGEP", "WKHP")}
        own = own.assign(**noisy, PINCP=own["PINCP"] ^ (number % 20 == 0)).round(1)
        own.to_csv(folder / f"s{number:03}.csv", index=False)
    return [folder, *ACS_SETTINGS]


def on_dask(arguments: list[object], workers: int) -> OnDask:
    with (
        tempfile.TemporaryDirectory() as home,
        dask_cluster(home, workers, "--memory-limit=3GB") as cluster,
    ):
        found = run([*arguments, "--runner=dask", f"--dask-address={cluster.address}"], home)
        roots = [psutil.Process(each.pid) for each in (cluster.scheduler, *cluster.workers)]
        family = [each for root in roots for each in (root, *root.children(recursive=True))]
        print(found.stages.round(), flush=True)
        return OnDask(found, sum(sum(each.cpu_times()[:2]) for each in family))


def machine_speed_up() -> float:
    """Of two independent processes that each boost trees, over running them in turn."""

    def together(count: int) -> None:
        with ExitStack() as stack:
            for _ in range(count):
                stack.enter_context(subprocess.Popen([sys.executable, "-c", _BUSY]))

    return 2 * seconds(lambda: together(1), 2) / seconds(lambda: together(2), 2)


def log_loss(found: Run) -> float:
    learners = {each["name"]: each for each in found.record["learners"]}
    return learners[found.record["selected"]]["log_loss"]


def agreement(first: Run, second: Run) -> list:
    def facts(found: Run) -> list:
        sources = [(s["name"], s["verdict"], s["rows_used"]) for s in found.record["sources"]]
        return [sources, found.record["split"]]

    is_same, losses = facts(first) == facts(second), (log_loss(first), log_loss(second))
    rejected = sum(each["verdict"] != "trusted" for each in first.record["sources"])
    return [
        "Dask beside threads: verdicts and splits; log loss",
        f"{'the same' if is_same else 'different'} ({rejected} rejected); "
        f"{losses[0]:.5f}, {losses[1]:.5f}",
        "the same; within 0.2%",
        verdict(is_same and abs(losses[0] / losses[1] - 1) <= 0.002),
    ]


def publish_estimate(small: OnDask, large: OnDask) -> None:
    """A straight line through the two runs, with the part that grows shared among the workers."""
    growth = (_PLANNED_ROWS - SMALL) / (LARGE - SMALL) * 2 / _PLANNED_WORKERS
    named = [stage for stages in _STEPS.values() for stage in stages]
    rest = {"all else, on samples": [each for each in large.run.stages.index if each not in named]}
    rows = []
    for step, stages in (_STEPS | rest).items():
        low, high = (each.run.stages.reindex(stages).sum() for each in (small, large))
        planned = high if step in rest else low + max(high - low, 0) * growth
        rows.append([step, f"{low:.0f} s", f"{high:.0f} s", f"{planned / 60:.0f} min"])
    header = ["step", "1 million rows", "10 million", "**estimate**: a billion, on 100 workers"]
    publish("estimate", header, rows)


def publish_memory(small: OnDask, large: OnDask) -> None:
    memory, before = large.run.own_gigabytes, small.run.own_gigabytes
    row = [
        "memory of the flow's process, at 10 and at 1 million rows",
        f"{memory:.2f} GB, {before:.2f} GB",
        "under 1.5 GB, and 1.25 times",
        verdict(memory < 1.5 and memory <= 1.25 * before),
    ]
    publish("cluster-memory", ["work", "measured", "target", ""], [row])


def main(only_memory: bool) -> None:
    with tempfile.TemporaryDirectory() as folder:
        few, many = (write_sources(Path(folder, str(rows)), rows) for rows in (SMALL, LARGE))
        large, small = on_dask(many, 2), on_dask(few, 2)
        publish_memory(small, large)
        if only_memory:
            return
        publish_estimate(small, large)
        with tempfile.TemporaryDirectory() as home:
            threads = run(many, home)
        alone, possible = on_dask(many, 1), machine_speed_up()

    own = large.run.own_cpu_seconds
    share, speed_up = own / (own + large.cluster_cpu_seconds), alone.seconds / large.seconds
    rows = [
        [
            "time, at 10 and at 1 million rows",
            f"{large.seconds / small.seconds:.1f} times ({large.seconds:.0f} s, "
            f"{small.seconds:.0f} s)",
            "at most 11",
            verdict(large.seconds <= 11 * small.seconds),
        ],
        ["the flow's share of the CPU time", f"{share:.1%}", "at most 10%", verdict(share <= 0.1)],
        [
            "two workers beside one, over what the machine gives two processes",
            f"{speed_up / possible:.2f} ({speed_up:.2f} times, {possible:.2f} times)",
            "at least 0.85",
            verdict(speed_up >= 0.85 * possible),
        ],
        [
            "threads at 10 million rows: memory of all processes",
            f"{threads.gigabytes:.2f} GB, in {threads.stages.sum():.0f} s",
            "under 6 GB",
            verdict(threads.gigabytes < 6),
        ],
        agreement(large.run, threads),
    ]
    publish("cluster", ["work", "measured", "target", ""], rows)


if __name__ == "__main__":
    main(only_memory=sys.argv[1:] == ["memory"])
