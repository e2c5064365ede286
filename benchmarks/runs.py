"""A whole `fairsieve run`, watched from outside, stage by stage."""

import json
import os
import re
import shutil
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from itertools import pairwise
from pathlib import Path

import pandas as pd
import psutil

from benchmarks.harness import FAIRSIEVE, data_path, peak_gigabytes, sampling
from benchmarks.sites import SITES

ROOT = Path(__file__).parent.parent
ACS_SETTINGS = [
    "--target=PINCP",
    "--groups=SEX,RAC1P,AGEP",
    "--categorical=COW,MAR,OCCP,POBP,RELP,RAC1P",
]


@dataclass(frozen=True)
class Run:
    stages: pd.Series
    """Seconds, by the stage's line of progress, without its numbers."""
    gigabytes: float
    threads: list[int]
    """How many threads were running or waiting for a core, at moments of the compute steps."""
    own_gigabytes: float
    own_cpu_seconds: float
    """Both of the flow's process alone."""
    record: dict

    @property
    def compute_seconds(self) -> float:
        """From the start of screening to that of publishing."""
        return self.stages["Screening sources":"Publishing"].iloc[:-1].sum()


def acs(file: str) -> list[object]:
    return [data_path(f"real/{file}.csv.gz"), "--source-column=STATE", *ACS_SETTINGS]


def on_sites(name: str) -> list[object]:
    return [data_path(f"real/{SITES[name].file}"), *SITES[name].flags]


def run(
    arguments: Sequence[object], home: str, cores: int = 2, watched: bool = True, code: Path = ROOT
) -> Run:
    """Only a watched run has its memory and threads. `code` is the checkout that runs."""
    interval = 0.25 if watched else threading.TIMEOUT_MAX
    command = [*FAIRSIEVE, "run", *map(str, arguments), "--json"]
    pin = partial(os.sched_setaffinity, 0, sorted(os.sched_getaffinity(0))[:cores])
    env = os.environ | {"FAIRSIEVE_HOME": home, "PYTHONPATH": str(code / "src")}
    starts = {"Starting Python": time.perf_counter()}

    shutil.rmtree(Path(home, "fairsieve-store"), ignore_errors=True)  # An earlier try's sources.

    def moment() -> tuple:
        used = process.memory_info().rss / 1e9, sum(process.cpu_times()[:2])
        return time.perf_counter(), _runnable(process.pid), *used

    with (
        tempfile.TemporaryFile("w+") as output,
        psutil.Popen(
            command, env=env, preexec_fn=pin, stdout=output, stderr=subprocess.PIPE, text=True
        ) as process,
        peak_gigabytes(process.pid, interval) as peak,
        sampling(moment, interval) as moments,
    ):
        for line in process.stderr:
            stage = re.sub(r" \(.*| [\d,]+(?= rows)", "", line).strip()
            starts.setdefault(stage, time.perf_counter())
        if process.wait():
            sys.exit("\n".join([f"{command} failed:", *starts]))
        output.seek(0)
        record = json.load(output)
    spans = [end - start for start, end in pairwise([*starts.values(), time.perf_counter()])]
    threads = [
        n for at, n, *_ in moments if starts["Screening sources"] < at < starts["Publishing"]
    ]
    own = (max((each[place] for each in moments), default=0) for place in (2, 3))
    return Run(pd.Series(spans, list(starts)), peak(), threads, *own, record)


def _runnable(pid: int) -> int:
    count = 0
    with suppress(OSError):
        for thread in Path(f"/proc/{pid}/task").iterdir():
            count += (thread / "stat").read_text().rpartition(")")[2].split()[0] == "R"
    return count
