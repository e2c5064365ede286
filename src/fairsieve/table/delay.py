"""Setting aside the rows whose outcome cannot be known yet."""

import numpy as np

from fairsieve.errors import InputError, counted
from fairsieve.table.partitions import RowTable
from fairsieve.table.rows import Use


def without_unripe(table: RowTable, delay: float | None) -> tuple[RowTable, list[str]]:
    """The table without the rows that are less than `delay` older than its latest, and a note."""
    if not delay or not table.count():
        return table, []
    # Rows without an outcome show how late it is, too.
    latest = max(table.each(lambda each: np.nanmax(each.key("time"), initial=-np.inf)))
    table = table.map(lambda each: each.set_aside(each.key("time") > latest - delay, Use.UNRIPE))
    if not table.count():
        raise InputError(
            f"outcome_delay: no row is {delay:g} older than the latest, so no outcome is final. "
            "Shorten the delay, which counts days for dates, or add older rows."
        )
    rows = counted(table.uses()[Use.UNRIPE], "row")
    return table, [
        f"Set aside {rows} whose outcome is not final, by an outcome_delay of {delay:g}."
    ]
