"""Every ratio of speed and scale, with its target: `python -m benchmarks [speed|scale]`."""

import sys

from benchmarks import scale, speed
from benchmarks.harness import publish

TABLES = {
    "speed": (
        speed.flea_on_adult,
        speed.flea_on_states,
        speed.report,
        speed.sleeping_experts,
        speed.whole_run,
        speed.two_cores,
    ),
    "scale": (scale.rows, scale.sources, scale.widths),
}

for block in sys.argv[1:] or TABLES:
    rows = []
    for part in TABLES[block]:
        rows += (found := part())
        print(*found, sep="\n", file=sys.stderr)
    publish(block, ["work", "measured", "target", ""], rows)
