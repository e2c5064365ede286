"""Whether a run's interval for a new site holds the sites that it never saw."""

import tempfile
from itertools import product

import numpy as np
import pandas as pd

from benchmarks.harness import in_parallel, publish
from benchmarks.pipeline import FittedPool
from benchmarks.sites import SITES, rows_of
from fairsieve import group_report
from fairsieve.training.sites import try_sites

TABLES = ("stroke", "GUSTO", "mortgages", "ACS")
_MOST_ROWS, _MIN_OF_EACH_OUTCOME = 45_000, 10


def left_out(name: str, half: int) -> list[dict]:
    """A run on every other site, in the order of their sizes, and its figures on the rest."""
    table, rows = SITES[name], rows_of(name).sample(frac=1, random_state=0)[:_MOST_ROWS]
    is_known = rows[table.site].isin(rows[table.site].value_counts().index[half::2])
    with tempfile.NamedTemporaryFile(suffix=".parquet") as file:
        rows[is_known].to_parquet(file.name, index=False)
        settings = {"target": table.target, "source_column": table.site, "categorical": table.codes}
        pool = FittedPool.of(sources=[file.name], refit=True, **settings)
        run = pool.run(try_sites(pool.scored.prepared))
    records = []
    for _, own in rows[~is_known].groupby(table.site):
        truth = own[table.target].astype(int)
        if min(truth.sum(), (1 - truth).sum()) >= _MIN_OF_EACH_OUTCOME:
            scores = run.candidate.shipped.model.predict(
                own.drop(columns=table.site), {"output": "scores"}
            )
            risks = scores.filter(like="probability_").to_numpy()[:, 1]
            found = group_report(truth, (risks > 0.5) * 1, np.zeros(len(own)), y_score=risks).iloc[
                0
            ]
            held = {r.figure: r.low <= found[r.figure] <= r.high for r in run.result.new_site}
            records.append({"table": name} | held)
    return records


def main() -> None:
    held = pd.DataFrame(in_parallel(left_out, product(TABLES, range(2))))
    parts = [*held.groupby("table", sort=False), ("all", held)]
    rows = [
        [name, len(own), *(f"{each:.0%}" for each in own.iloc[:, 1:].mean())] for name, own in parts
    ]
    publish("new sites", ["table", "sites", "AUC", "observed / expected", "slope"], rows)


if __name__ == "__main__":
    main()
