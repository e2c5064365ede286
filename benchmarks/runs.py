"""A whole `fairsieve run`, watched from outside, stage by stage."""

import os
import subprocess
import sys
import threading
import time
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from itertools import pairwise
from pathlib import Path

import pandas as pd

from benchmarks.harness import FAIRSIEVE, data_path, peak_gigabytes, sampling

_ACS = [
    *("--target=PINCP", "--source-column=STATE", "--groups=SEX,RAC1P,AGEP"),
    "--categorical=COW,MAR,OCCP,POBP,RELP,RAC1P",
]


@dataclass(frozen=True)
class Run:
    stages: pd.Series
    """Seconds, by the stage's line of progress."""
    gigabytes: float
    threads: list[int]
    """How many threads were running or waiting for a core, at moments of the compute steps."""

    @property
    def compute_seconds(self) -> float:
        return self.stages["Screening sources":"Training learners"].sum()


def acs(file: str) -> list[object]:
    return [data_path(f"real/{file}.csv.gz"), *_ACS]


def run(arguments: Sequence[object], home: str, cores: int = 2, watched: bool = True) -> Run:
    """Only a watched run has its memory and threads."""
    interval = 0.25 if watched else threading.TIMEOUT_MAX
    command = [*FAIRSIEVE, "run", *map(str, arguments)]
    pin = partial(os.sched_setaffinity, 0, sorted(os.sched_getaffinity(0))[:cores])
    pipes = {"stdout": subprocess.DEVNULL, "stderr": subprocess.PIPE, "text": True}
    starts = {"Starting Python": time.perf_counter()}
    with (
        subprocess.Popen(
            command, env=os.environ | {"FAIRSIEVE_HOME": home}, preexec_fn=pin, **pipes
        ) as process,
        peak_gigabytes(process.pid, interval) as peak,
        sampling(lambda: (time.perf_counter(), _runnable(process.pid)), interval) as counts,
    ):
        for line in process.stderr:
            starts[line.split(" (")[0].strip()] = time.perf_counter()
        if process.wait():
            sys.exit("\n".join([f"{command} failed:", *starts]))
    spans = [end - start for start, end in pairwise([*starts.values(), time.perf_counter()])]
    threads = [n for at, n in counts if starts["Screening sources"] < at < starts["Publishing"]]
    return Run(pd.Series(spans, list(starts)), peak(), threads)


def _runnable(pid: int) -> int:
    count = 0
    with suppress(OSError):
        for thread in Path(f"/proc/{pid}/task").iterdir():
            count += (thread / "stat").read_text().rpartition(")")[2].split()[0] == "R"
    return count
