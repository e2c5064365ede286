"""Whether a serving process grows, or leaves files behind, over twenty runs."""

import os
import re
import tempfile
from pathlib import Path

import psutil

from benchmarks.harness import publish, verdict
from tests.servers import PrefectApi
from tests.support import free_port, lenders, started, write

RUNS = 20
WARM_UP = 5
CONFIG = "{sources: partners, target: repaid, learners: global, registered_model: loans}"


def main() -> None:
    with tempfile.TemporaryDirectory() as name:
        folder, temporary = Path(name), Path(name, "tmp")
        temporary.mkdir()
        write(lenders(3), folder / "partners")
        (folder / "loans.yaml").write_text(CONFIG)
        command = ["serve", "--config", folder / "loans.yaml", "--port", free_port()]
        env = {"FAIRSIEVE_HOME": name, "TMPDIR": os.fspath(temporary)}
        with started(*command, env=env) as process:
            process.stdout.readline()
            api = PrefectApi(*re.findall(r"=(\S+)", (folder / "prefect.env").read_text()))
            serving = psutil.Process(process.pid)
            watched = {"the serving process": serving, "its Prefect server": serving.children()[0]}
            sizes = {label: [] for label in watched}
            for _ in range(RUNS):
                assert api.ended(api.trigger("fairsieve-run/loans"))["state_type"] == "COMPLETED"
                for label, each in watched.items():
                    sizes[label].append(each.memory_info().rss / 1e6)
            process.terminate()
            process.wait()
        left = [*temporary.iterdir(), *(folder / "scratch").iterdir()]

    rows = [
        [
            f"memory of {label}, after run {RUNS} over after run {WARM_UP}",
            f"{last / first:.2f} ({last:.0f} MB, {first:.0f} MB)",
            "at most 1.05",
            verdict(last <= 1.05 * first),
        ]
        for label, (first, *_, last) in ((key, each[WARM_UP - 1 :]) for key, each in sizes.items())
    ]
    rows.append(["files left in temporary folders", len(left), 0, verdict(not left)])
    publish("serving", ["work", "measured", "target", ""], rows)


if __name__ == "__main__":
    main()
