"""Finding the data, measuring, and putting the figures into the docs."""

import os
import re
import subprocess
import sys
import threading
import time
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pandas as pd
import psutil
from joblib import Parallel, delayed

DOCS = Path(__file__).parent.parent / "docs"
FAIRSIEVE = [sys.executable, "-m", "fairsieve"]


def data_path(name: str) -> Path:
    if not (folder := os.environ.get("FAIRSIEVE_DATA")):
        sys.exit("Set FAIRSIEVE_DATA to the folder of data sets; docs/benchmarks.md describes it.")
    return Path(folder, name)


def seeds(first: int, usual: int) -> range:
    """The variable SEEDS shortens a benchmark: 2 runs a fifth of the seeds, and 10 all of them."""
    return range(first, first + max(1, usual * int(os.environ.get("SEEDS", "10")) // 10))


def deal(table: pd.DataFrame, sources: int, seed: int) -> dict[str, pd.DataFrame]:
    shuffled = table.sample(frac=1, random_state=seed)
    return {f"s{n}": shuffled.iloc[n::sources].reset_index(drop=True) for n in range(sources)}


def timed(work: Callable[[], Any], repeats: int = 1) -> tuple[Any, float]:
    """The work's result, and the seconds of the best of several tries."""
    times = []
    for _ in range(repeats):
        start = time.perf_counter()
        result = work()
        times.append(time.perf_counter() - start)
    return result, min(times)


def seconds(work: Callable[[], object], repeats: int = 1) -> float:
    return timed(work, repeats)[1]


@dataclass(frozen=True)
class Cost:
    seconds: float
    gigabytes: float
    output: str


@contextmanager
def sampling(measure: Callable[[], Any], interval: float) -> Iterator[list]:
    """A list that fills with measurements while the block runs."""
    samples, done = [], threading.Event()

    def watch() -> None:
        while not done.wait(interval):
            with suppress(psutil.Error):
                samples.append(measure())

    threading.Thread(target=watch, daemon=True).start()
    try:
        yield samples
    finally:
        done.set()


@contextmanager
def peak_gigabytes(pid: int | None = None, interval: float = 0.1) -> Iterator[Callable[[], float]]:
    """Watch the resident memory of a process, by default this one, and all its descendants."""
    root = psutil.Process(pid)

    def resident() -> int:
        family = [root, *root.children(recursive=True)]
        return sum(member.memory_info().rss for member in family)

    with sampling(resident, interval) as samples:
        yield lambda: max(samples, default=0) / 1e9


def cost_of(
    command: Sequence[object], env: Mapping[str, str] | None = None, cwd: str | None = None
) -> Cost:
    start = time.perf_counter()
    words, variables = list(map(str, command)), os.environ | dict(env or {})
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    with (
        subprocess.Popen(words, env=variables, cwd=cwd, **pipes) as process,
        peak_gigabytes(process.pid) as peak,
    ):
        output, errors = process.communicate()
    if process.returncode:
        sys.exit(f"{command} failed:\n{errors}")
    return Cost(time.perf_counter() - start, peak(), output)


def in_parallel(work: Callable[..., list[dict]], cases: Iterable[tuple]) -> list[dict]:
    """The records of every case, with one process and one thread for each core."""
    results = Parallel(n_jobs=-1)(delayed(work)(*case) for case in cases)
    return [record for records in results for record in records]


def verdict(met: bool) -> str:
    return "met" if met else "**missed**"


def publish(block: str, header: Sequence[str], rows: Sequence[Sequence[object]]) -> None:
    """Print a table, and write it between its markers in docs/benchmarks.md."""
    lines = [header, ["---"] * len(header), *rows]
    table = "\n".join(f"| {' | '.join(map(str, line))} |" for line in lines)
    print(table, end="\n\n", flush=True)
    page = DOCS / "benchmarks.md"
    markers = re.compile(rf"(<!-- {block} -->\n).*?(<!-- end -->)", re.DOTALL)
    text, found = markers.subn(lambda match: f"{match[1]}{table}\n{match[2]}", page.read_text())
    if not found:
        sys.exit(f"{page} has no block named {block}.")
    page.write_text(text)
