"""What a newcomer waits for: the help, and the demo in a new home."""

import tempfile

from benchmarks.harness import FAIRSIEVE, cost_of, publish, verdict


def main() -> None:
    helped = min(cost_of([*FAIRSIEVE, "--help"]).seconds for _ in range(3))
    with tempfile.TemporaryDirectory() as home:
        demo = cost_of([*FAIRSIEVE, "demo"], {"FAIRSIEVE_HOME": home})
    rows = [
        ["`fairsieve --help`", f"{helped:.2f} s", "under 1 s", verdict(helped < 1)],
        ["`fairsieve demo`", f"{demo.seconds:.0f} s", "under 60 s", verdict(demo.seconds < 60)],
        ["its memory", f"{demo.gigabytes:.2f} GB", "under 2 GB", verdict(demo.gigabytes < 2)],
    ]
    publish("startup", ["work", "measured", "target", ""], rows)


if __name__ == "__main__":
    main()
