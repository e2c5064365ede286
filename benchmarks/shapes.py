"""Second runs, and tables of odd shapes: `python -m benchmarks.shapes`."""

import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks.harness import data_path, deal, publish, timed
from benchmarks.scale import slower
from fairsieve.config import Config, load_config
from fairsieve.environment import cores
from fairsieve.results import Result
from fairsieve.runtime.screening import screen_admitted
from fairsieve.screening.admission.admit import admit
from fairsieve.screening.admission.agree import read_and_agree
from fairsieve.screening.admission.validation import warm_up
from fairsieve.threads import allowing_threads, one_native_thread, parallel_map

_ACS = {"target": "PINCP", "groups": "SEX,RAC1P", "categorical": "COW,MAR,OCCP,POBP,RELP,RAC1P"}


def stages(config: Config, repeats: int = 1) -> tuple[float, float, Result]:
    """The seconds of reading and validating, and of screening, as a run does them."""
    with config.open_store() as store, allowing_threads(cores()), one_native_thread():
        start = time.perf_counter()
        agreed = read_and_agree(config, store.cache)
        admitted = parallel_map(lambda each: admit(each, config, store.cache), agreed.sources)
        reading = time.perf_counter() - start
        trusted, screening = timed(
            lambda: screen_admitted(admitted, agreed.agreement, config), repeats
        )
    return reading, screening, trusted.result


def written(tables: dict[str, pd.DataFrame], folder: Path, **settings: object) -> Config:
    (files := folder / "files").mkdir(exist_ok=True)
    for name, table in tables.items():
        table.to_csv(files / f"{name}.csv", index=False)
    return load_config(None, {"sources": [str(files)], "storage": str(folder)} | settings)


def second_run(acs: pd.DataFrame) -> list:
    states = {name: rows.drop(columns="STATE") for name, rows in acs.groupby("STATE")}
    with tempfile.TemporaryDirectory() as folder:
        first, _, _ = stages(written(states, Path(folder), **_ACS))
        config = written({"OH": states["OH"][:-1000]}, Path(folder), **_ACS)
        second, _, result = stages(config)
        _, _, fresh = stages(config.model_copy(update={"storage": f"{folder}/fresh"}))
    assert result.sources == fresh.sources
    assert result.distances == fresh.distances
    return slower("reading and validating, with 1 of 46 states changed", second, first, 0.2)


def costs(tables: dict[str, pd.DataFrame], repeats: int = 1, **settings: object) -> tuple:
    with tempfile.TemporaryDirectory() as folder:
        return stages(written(tables, Path(folder), **settings), repeats)[:2]


def synthetic(columns: int, classes: int = 2) -> dict[str, pd.DataFrame]:
    random = np.random.default_rng(0)
    numbers = random.normal(size=(10_000, columns)).round(3)
    signal = numbers[:, 0] + numbers[:, 1] * numbers[:, 2] + random.logistic(size=len(numbers))
    labels = np.char.add("class ", pd.qcut(signal, classes, labels=False).astype(str))
    return deal(pd.DataFrame(numbers).add_prefix("x").assign(y=labels), 10, seed=0)


def main() -> None:
    warm_up()
    acs = pd.read_csv(data_path("real/acs_income.csv.gz"))
    rows = acs.drop(columns="STATE").sample(10_000, random_state=0)
    (_, few), (admitting, many) = (costs(deal(rows, n, 0), 2, **_ACS) for n in (10, 500))
    narrow, wide = (costs(synthetic(columns), target="y")[1] for columns in (50, 500))
    two, twenty = (costs(synthetic(10, classes), target="y")[1] for classes in (2, 20))
    table = [
        second_run(acs),
        slower("screening 10,000 rows as 500 sources, beside 10", many, few, 3),
        ["reading and validating those 500", f"{admitting / 500 * 1000:.0f} ms each", "", ""],
        slower("screening 500 columns, beside 50", wide, narrow, 12),
        ["screening 20 classes, beside 2", f"{twenty / two:.1f} times ({twenty:.1f} s)", "", ""],
    ]
    publish("shapes", ["work", "measured", "target", ""], table)


if __name__ == "__main__":
    main()
