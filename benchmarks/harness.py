"""Finding the data, measuring, and putting the figures into the docs."""

import os
import re
import subprocess
import sys
import time
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import pandas as pd
import psutil

DOCS = Path(__file__).parent.parent / "docs"
FAIRSIEVE = [sys.executable, "-m", "fairsieve"]


def data_path(name: str) -> Path:
    if not (folder := os.environ.get("FAIRSIEVE_DATA")):
        sys.exit("Set FAIRSIEVE_DATA to the folder of data sets; docs/benchmarks.md describes it.")
    return Path(folder, name)


def deal(table: pd.DataFrame, sources: int, seed: int) -> dict[str, pd.DataFrame]:
    shuffled = table.sample(frac=1, random_state=seed)
    return {f"s{n}": shuffled.iloc[n::sources].reset_index(drop=True) for n in range(sources)}


def seconds(work: Callable[[], object], repeats: int = 1) -> float:
    """The best of several tries."""
    times = []
    for _ in range(repeats):
        start = time.perf_counter()
        work()
        times.append(time.perf_counter() - start)
    return min(times)


@dataclass(frozen=True)
class Cost:
    seconds: float
    gigabytes: float
    output: str


def cost_of(command: Sequence[object], env: Mapping[str, str] | None = None) -> Cost:
    """Wall time, and the peak of the resident memory of a command and its children together."""
    start, peak = time.perf_counter(), 0
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    process = psutil.Popen(list(map(str, command)), env=os.environ | dict(env or {}), **pipes)
    while True:
        with suppress(psutil.Error):
            family = [process, *process.children(recursive=True)]
            peak = max(peak, sum(member.memory_info().rss for member in family))
        with suppress(subprocess.TimeoutExpired):
            output, errors = process.communicate(timeout=0.1)
            break
    if process.returncode:
        sys.exit(f"{command} failed:\n{errors}")
    return Cost(time.perf_counter() - start, peak / 1e9, output)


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
