"""Evidently's default drift report: `python evidently_report.py REFERENCE BATCH...` prints a line
of JSON for each batch. It imports nothing of ours, so it can run in an environment of its own."""

import json
import os
import sys
import time

os.environ["DO_NOT_TRACK"] = "1"

import pandas as pd
from evidently import Report
from evidently.presets import DataDriftPreset

reference = pd.read_parquet(sys.argv[1])
for path in sys.argv[2:]:
    start = time.perf_counter()
    batch = pd.read_parquet(path)[reference.columns]
    tests = Report([DataDriftPreset()], include_tests=True).run(batch, reference).dict()["tests"]
    seconds = time.perf_counter() - start
    failed = [each["metric_config"]["params"] for each in tests if each["status"] == "FAIL"]
    columns = [each["column"] for each in failed if "column" in each]
    print(json.dumps({"columns": columns, "whole": len(failed) > len(columns), "seconds": seconds}))
