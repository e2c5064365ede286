"""Set aside the admitted rows whose numeric target is a sentinel, in every part of the split."""

from collections.abc import Sequence
from dataclasses import replace

from fairsieve.screening.admission.admit import Admitted
from fairsieve.screening.admission.agree import Agreement
from fairsieve.screening.admission.disclose import voting_rows
from fairsieve.screening.settings import ScreeningSettings
from fairsieve.table.rows import Use
from fairsieve.table.sentinel_rows import about_sentinels, sentinels_of, without_sentinels


def set_aside_sentinels(
    sources: Sequence[Admitted], agreement: Agreement, config: ScreeningSettings
) -> tuple[list[Admitted], Agreement]:
    """Find the sentinels among the rows of all sources and given files, and set them aside."""
    roles, table = agreement.roles, voting_rows(sources, agreement, config)
    if config.keep_extremes or not (sentinels := sentinels_of(table, roles)):
        return list(sources), agreement

    def of_source(source: Admitted) -> Admitted:
        own = without_sentinels(source.table, roles, sentinels)
        update = {
            "warnings": [*source.record.warnings, *about_sentinels(own, roles)],
            "rows_with_sentinel": own.uses()[Use.SENTINEL],
        }
        return replace(source, table=own, record=source.record.model_copy(update=update))

    agreement = agreement.with_given(lambda rows: without_sentinels(rows, roles, sentinels))
    notes = [
        f"In the {name}, {phrase}."
        for name, rows in (("test file", agreement.test), ("reference", agreement.reference))
        if rows
        for phrase in about_sentinels(rows.table, roles)
    ]
    return list(map(of_source, sources)), replace(agreement, notes=[*agreement.notes, *notes])
