"""The time of whole runs, beside an earlier commit's: `python -m benchmarks.release COMMIT [TABLE
...]`. The table is only printed, since the manual describes one release."""

import compileall
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import pandas as pd

from benchmarks.runs import ROOT, acs, on_sites, run
from fairsieve.runtime.demo import write_partners

_USED = {"the demo": ["--use-protected=sex"]}
"""What makes today's scores use the protected column, as an earlier commit's do."""
_TRIES = 2


def on_the_demo(folder: Path) -> list[object]:
    """With the earlier commit's settings, which both sides can read."""
    write_partners(folder / "partners")
    return ["--config", shutil.copy(folder / "conf" / "demo.yaml", folder)]


def measure(table: str, arguments: list[object], earlier: Path) -> pd.DataFrame:
    """The sides take turns, and each shows its best try."""
    alike = [*arguments, *_USED.get(table, ())]
    sides = {
        "earlier": (arguments, earlier),
        "--no-refit": ([*alike, "--no-refit"], ROOT),
        "default": (alike, ROOT),
    }
    tries = []
    for side, (words, code) in [*sides.items()] * _TRIES:
        found = run(words, f"{earlier}/home-of-{code.name}", code=code)
        whole = found.stages.sum()
        tries.append([side, whole, whole - found.compute_seconds, found.gigabytes])
    columns = ["side", "seconds", "outside screening and learning", "GB"]
    best = pd.DataFrame(tries, columns=columns).groupby("side", sort=False).min()
    return best.assign(times=best["seconds"] / best.loc["earlier", "seconds"])


def main(commit: str, *tables: str) -> None:
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        subprocess.run(
            ["git", "archive", f"--output={folder}/then.tar", commit], cwd=ROOT, check=True
        )
        subprocess.run(["tar", "-xf", "then.tar"], cwd=folder, check=True)
        for code in (folder, ROOT):  # Or a side may compile its modules in every run.
            for part in ("src", "flows", "tasks"):
                compileall.compile_dir(code / part, quiet=1)
        cases = {
            "the demo": on_the_demo(folder),
            "GUSTO": on_sites("GUSTO"),
            "bank": on_sites("bank"),
            "the ACS sample": acs("acs_income_sample"),
        }
        for table in tables or cases:
            print(table, measure(table, cases[table], folder).round(2), sep="\n", flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
