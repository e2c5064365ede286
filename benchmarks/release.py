"""The time of whole runs, beside an earlier commit's: `python -m benchmarks.release COMMIT [TABLE
...]`."""

import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np

from benchmarks.harness import FAIRSIEVE, Cost, cost_of, data_path, publish, verdict
from benchmarks.runs import acs
from benchmarks.sites import SITES
from fairsieve.runtime.demo import write_partners

ROOT = Path(__file__).parent.parent
_LIMIT = 1.6
_USED = {"the demo": ["--use-protected=sex"]}


def on_the_demo(folder: Path) -> list[object]:
    """With the earlier commit's settings, which both sides can read."""
    write_partners(folder / "partners")
    return ["run", "--config", shutil.copy(folder / "conf" / "demo.yaml", folder)]


def on_sites(name: str) -> list[object]:
    return ["run", data_path(f"real/{SITES[name].file}"), *SITES[name].flags]


def afresh(arguments: list[object], env: dict[str, str], folder: str) -> Cost:
    """With no sources stored by an earlier try."""
    shutil.rmtree(Path(env["FAIRSIEVE_HOME"], "fairsieve-store"), ignore_errors=True)
    return cost_of([*FAIRSIEVE, *arguments], env, folder)


def main(commit: str, *tables: str) -> None:
    with tempfile.TemporaryDirectory() as name:
        folder, rows = Path(name), []
        subprocess.run(
            ["git", "archive", f"--output={folder}/then.tar", commit], cwd=ROOT, check=True
        )
        subprocess.run(["tar", "-xf", "then.tar"], cwd=folder, check=True)
        now, then = (
            {"PYTHONPATH": str(code / "src"), "FAIRSIEVE_HOME": f"{folder}/home-{side}"}
            for side, code in enumerate([ROOT, folder])
        )
        cases = {
            "the demo": (on_the_demo(folder), 2),
            "GUSTO": (on_sites("GUSTO"), 1),
            "bank": (on_sites("bank"), 1),
            "the ACS sample": (["run", *acs("acs_income_sample")], 1),
        }
        for table in tables or cases:
            arguments, tries = cases[table]
            # The earlier commit's scores use the protected column.
            alike = [*arguments, *_USED.get(table, ())]
            sides = [(arguments, then), ([*alike, "--no-refit"], now), (alike, now)]
            costs = [[afresh(*side, name) for side in sides] for _ in range(tries)]
            figures = np.min([[(c.seconds, c.gigabytes) for c in each] for each in costs], axis=0)
            cells = [f"{seconds:.1f} s, {memory:.2f} GB" for seconds, memory in figures]
            tested, shipped = figures[1:, 0] / figures[0, 0]
            ratios = f"{tested:.2f}; {shipped:.2f}"
            rows.append([table, *cells, ratios, verdict(shipped <= _LIMIT)])
            print(*rows[-1], file=sys.stderr)
    header = ["a whole run on", f"at `{commit}`", "`--no-refit`", "default", "times over the first"]
    publish("release", [*header, f"at most {_LIMIT}"], rows)


if __name__ == "__main__":
    main(*sys.argv[1:])
