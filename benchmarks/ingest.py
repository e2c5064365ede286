"""Reading a clean million-row CSV, beside pandas' own reader."""

import gzip
import tempfile
from pathlib import Path

import pandas as pd
import psutil

from benchmarks.harness import data_path, peak_gigabytes, publish, seconds, verdict
from fairsieve.config import load_config
from fairsieve.screening.admission.ingest import read_required_file


def main() -> None:
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "acs.csv")
        path.write_bytes(gzip.decompress(data_path("real/acs_income.csv.gz").read_bytes()))
        config = load_config(None, {"sources": [str(path)], "target": "PINCP"})
        before = psutil.Process().memory_info().rss / 1e9
        with peak_gigabytes(interval=0.005) as peak:
            table = read_required_file(config.sources[0], config).whole()
        used, final = peak() - before, table.memory_usage(deep=True).sum() / 1e9
        ours = seconds(lambda: read_required_file(config.sources[0], config), repeats=5)
        theirs = seconds(lambda: pd.read_csv(path), repeats=5)
    rows = [
        [
            "time over `pandas.read_csv`'s",
            f"{ours / theirs:.1f} ({ours:.2f} s, {theirs:.2f} s)",
            "at most 2",
            verdict(ours <= 2 * theirs),
        ],
        [
            "peak memory over the final table's",
            f"{used / final:.1f} ({used:.2f} GB, {final:.2f} GB)",
            "at most 3",
            verdict(used <= 3 * final),
        ],
    ]
    publish("ingest", ["work", "measured", "target", ""], rows)


if __name__ == "__main__":
    main()
