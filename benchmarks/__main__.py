"""Every ratio of speed and scale, with its target: `python -m benchmarks [table ...]`."""

import sys

from benchmarks import scale, speed
from benchmarks.harness import publish

TABLES = {
    "speed": (
        speed.flea_on_adult,
        speed.flea_on_states,
        speed.report,
        speed.report_with_scores,
        speed.sleeping_experts,
        speed.whole_run,
    ),
    "catboost": (speed.beside_catboost,),
    "cores": (speed.two_cores, speed.two_processes),
    "rows": (scale.rows,),
    "sources": (scale.sources,),
    "widths": (scale.widths,),
}

if not set(sys.argv[1:]) <= set(TABLES):
    sys.exit(f"The tables are {', '.join(TABLES)}.")
for block in sys.argv[1:] or TABLES:
    rows = [row for part in TABLES[block] for row in part()]
    publish(block, ["work", "measured", "target", ""], rows)
