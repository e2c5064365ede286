"""How time and memory grow with the rows, the sources, the groups and the columns."""

import tempfile
from functools import cache, partial
from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks.harness import FAIRSIEVE, cost_of, data_path, deal, timed, verdict
from benchmarks.real import TABLES
from benchmarks.runs import Run, acs, run
from fairsieve import screen_sources
from fairsieve.screening.verdicts import MAX_PAIRWISE_SOURCES

_SOURCE_ROWS = 2000


def slower(work: str, larger: float, smaller: float, limit: float, unit: str = "s") -> list:
    measured = f"{larger / smaller:.2f} times ({larger:.3g} {unit}, {smaller:.3g} {unit})"
    return [work, measured, f"at most {limit}", verdict(larger <= limit * smaller)]


def rows() -> list[list]:
    with tempfile.TemporaryDirectory() as home:
        run(acs("acs_income_sample"), home)  # Creates the databases.
        sample, whole = (run(acs(file), home) for file in ("acs_income_sample", "acs_income"))
        (model, *_) = Path(home).glob("runs/*/model")
        streamed = _streaming(model, Path(home))
    return [
        slower(
            "a run on all of ACS, beside its sample", whole.stages.sum(), sample.stages.sum(), 12
        ),
        [
            "its memory",
            f"{whole.gigabytes:.2f} GB, {sample.gigabytes:.2f} GB",
            "under 4 GB",
            verdict(whole.gigabytes < 4),
        ],
        streamed,
    ]


def _streaming(model: Path, folder: Path) -> list:
    """A long remark in each row makes the file large."""
    file, table = folder / "large.csv", pd.read_csv(data_path("real/acs_income.csv.gz"))
    table.assign(remark="a remark " * 200).to_csv(file, index=False)
    used = cost_of([*FAIRSIEVE, "predict", model, file, "--out", folder / "out.parquet"]).gigabytes
    size = file.stat().st_size / 1e9
    work = f"memory of `predict` on a file of {size:.1f} GB"
    return [work, f"{used:.2f} GB", "less than the file", verdict(used < size)]


def _screening_seconds(method: str, count: int) -> float:
    """A tenth of the sources have their labels flipped."""
    codes = TABLES["ACS"].codes.split("|")
    table = pd.read_csv(data_path("real/acs_income.csv.gz"), dtype=dict.fromkeys(codes, "category"))
    table = table.drop(columns="STATE").sample(count * _SOURCE_ROWS, random_state=0)
    for name in codes:
        table[name] = table[name].cat.rename_categories("code {}".format)
    sources = deal(table, count, seed=0)
    bad = list(sources)[::10]
    sources |= {name: sources[name].eval("PINCP = 1 - PINCP") for name in bad}
    screen = partial(screen_sources, sources, "PINCP", "SEX", ["RAC1P"], method, len(bad))
    screening, seconds = timed(screen, repeats=2 if method == "auto" else 1)
    assert not set(bad) & set(screening.trusted)
    return seconds


def sources() -> list[list]:
    auto, flea = (partial(_screening_seconds, method) for method in ("auto", "flea"))
    most = MAX_PAIRWISE_SOURCES
    return [
        slower("`auto` on 500 sources, beside 50", auto(500), auto(50), 12),
        slower(
            f"`flea` on its limit of {most} sources, beside {most // 4}",
            flea(most),
            flea(most // 4),
            16,
        ),
    ]


@cache
def _synthetic_run(groups: int = 30, columns: int = 10, words: int = 10) -> Run:
    random, size = np.random.default_rng(0), 50_000
    numbers = random.normal(size=(size, columns - 2)).round(3)
    table = pd.DataFrame(numbers).add_prefix("x")
    table["group"] = np.char.add("g", random.integers(groups, size=size).astype(str))
    table["word"] = np.char.add("w", random.integers(words, size=size).astype(str))
    table["y"] = numbers[:, 0] + numbers[:, 1] * numbers[:, 2] + random.logistic(size=size) > 0
    table["source"] = np.arange(size) % 5
    with tempfile.TemporaryDirectory() as home:
        table.to_csv(file := Path(home, "table.csv"), index=False)
        return run([file, "--target=y", "--source-column=source", "--groups=group"], home)


def widths() -> list[list]:
    base, found = _synthetic_run(), []
    larger = {
        "300 groups, beside 30": (_synthetic_run(groups=300), 10, 2),
        "100 columns, beside 10": (_synthetic_run(columns=100), 10, 2),
        "a text column of 10,000 values, beside 10": (_synthetic_run(words=10_000), 2, 1.25),
    }
    for work, (each, time_limit, memory_limit) in larger.items():
        found += [
            slower(
                f"{work}: compute steps", each.compute_seconds, base.compute_seconds, time_limit
            ),
            slower(f"{work}: memory", each.gigabytes, base.gigabytes, memory_limit, "GB"),
        ]
    return found
