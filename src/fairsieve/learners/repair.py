"""Hidden strata as new groups, so that the learners can correct them."""

import numpy as np

from fairsieve.arrays import Floats
from fairsieve.groups.rules import Rule
from fairsieve.learners.pool import OutOfSample
from fairsieve.strata.conditions import Conditions
from fairsieve.strata.confirm import confirmed_strata
from fairsieve.threads import parallel_map


def hidden_strata(held_out: OutOfSample, losses: Floats, most: int) -> list[Rule]:
    """Where a model with these out-of-fold losses does badly.

    Its own losses are searched, and so is its excess over each global member. The other global
    members' losses are searched too: a slice that follows another rule shows plainly in a linear
    model's errors, and only faintly in those of trees that have half learned it.
    """
    frame = held_out.predictions.table.frame
    # A threshold on a raw date would not read as one, so dates are not searched.
    conditions = Conditions.of(frame.select_dtypes(exclude=["datetime", "datetimetz"]))
    others = [
        held_out.losses(n)[1] for n, member in enumerate(held_out.pool.members) if not member.group
    ]
    others = [each for each in others if (each != losses).any()]
    searches = [(losses, most), *((s, -(-most // 3)) for o in others for s in (o, losses - o))]
    found = parallel_map(
        lambda search: confirmed_strata(conditions, search[0], held_out.sampling, search[1]),
        searches,
    )

    rules, taken = (
        list[Rule](),
        [held_out.cells.rows_in(n) for n in range(len(held_out.pool.groups))],
    )
    # Each search's best comes before any search's second best.
    for _, stratum in sorted(
        (pair for each in found for pair in enumerate(each)), key=lambda pair: pair[0]
    ):
        rows = stratum.rule.holds(frame)
        shared, sizes = np.array([(rows[other].sum(), len(other)) for other in taken]).T
        is_new = (shared < 0.7 * (rows.sum() + sizes - shared)).all()
        inside, overall = (np.average(losses, weights=held_out.weights * r) for r in (rows, True))
        if is_new and inside > overall:
            rules.append(stratum.rule)
            taken.append(np.flatnonzero(rows))
    return rules[:most]
