"""Hidden strata as new groups, so that the learners can correct them."""

from fairsieve.arrays import Floats
from fairsieve.groups.rules import Rule
from fairsieve.learners.pool import Labelled
from fairsieve.strata.conditions import Conditions
from fairsieve.strata.confirm import confirmed_strata


def hidden_strata(judged: Labelled, losses: Floats, most: int, seed: int) -> list[Rule]:
    """Where a model with these out-of-fold losses does badly.

    Its own losses are searched, and so is its excess over each global member. The other global
    members' losses are searched too: a slice that follows another rule shows plainly in a linear
    model's errors, and only faintly in those of trees that have half learned it.
    """
    frame = judged.opinions.table.frame
    # A threshold on a raw date would not read as one, so dates are not searched.
    conditions = Conditions.of(frame.select_dtypes(exclude=["datetime", "datetimetz"]))
    others = [
        judged.losses(n)[1] for n, member in enumerate(judged.pool.members) if not member.group
    ]
    others = [each for each in others if (each != losses).any()]
    searches = [(losses, most), *((s, -(-most // 3)) for o in others for s in (o, losses - o))]
    found = [confirmed_strata(conditions, each, seed, count) for each, count in searches]

    rules, taken = list[Rule](), [group.holds(frame) for group in judged.pool.groups]
    # Each search's best comes before any search's second best.
    for _, stratum in sorted(
        (pair for each in found for pair in enumerate(each)), key=lambda pair: pair[0]
    ):
        rows = stratum.rule.holds(frame)
        is_new = all((rows & other).sum() < 0.7 * (rows | other).sum() for other in taken)
        if is_new and losses[rows].mean() > losses.mean():
            rules.append(stratum.rule)
            taken.append(rows)
    return rules[:most]
