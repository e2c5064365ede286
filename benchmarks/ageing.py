"""A model of the bank's calls of 2008, monitored on other calls of that year and on later years."""

import tempfile
from pathlib import Path

import pandas as pd

from benchmarks.harness import data_path, publish
from benchmarks.monitoring import monitored, trained
from fairsieve.errors import named


def main() -> None:
    calls = pd.read_csv(data_path("real/bank.csv.gz"))
    year = pd.to_datetime(calls.pop("date")).dt.year
    kept_back = calls[year == 2008].sample(3000, random_state=0)
    batches = {"2008, held back": kept_back} | {f"{y}": calls[year == y] for y in (2009, 2010)}
    rows = []
    with tempfile.TemporaryDirectory() as folder:
        early = calls[year == 2008].drop(kept_back.index)
        model = trained("bank", early, Path(folder), capacity=0.1).selected.model
        for name, batch in batches.items():
            batch.to_parquet(file := Path(folder, "new.parquet"))
            blind, informed = (monitored(model, file, target).alerts for target in (None, "y"))
            about = list(dict.fromkeys(each.column or each.kind for each in blind))
            added = list(dict.fromkeys(each.kind for each in informed if each.column == "y"))
            rows.append([name, f"{len(batch):,}", len(blind), named(about), named(added)])
    publish("ageing", ["calls of", "rows", "alerts", "about", "outcomes add"], rows)


if __name__ == "__main__":
    main()
