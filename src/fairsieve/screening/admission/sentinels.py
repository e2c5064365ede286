"""Set aside the admitted rows whose numeric target is a sentinel, in every part of the split."""

from collections.abc import Sequence
from dataclasses import replace

from fairsieve.screening.admission.admit import Admitted
from fairsieve.screening.admission.agree import Agreement, GivenRows
from fairsieve.screening.admission.disclose import rows_with_a_say
from fairsieve.screening.settings import ScreeningSettings
from fairsieve.table.rows import Use
from fairsieve.table.sentinel_rows import about_sentinels, sentinels_of, without_sentinels


def set_aside_sentinels(
    sources: Sequence[Admitted], agreement: Agreement, config: ScreeningSettings
) -> tuple[list[Admitted], Agreement]:
    """They are judged among all rows together, with those of the test file and the reference."""
    roles, table = agreement.roles, rows_with_a_say(sources, agreement, config)
    if config.keep_extremes or not (sentinels := sentinels_of(table, roles)):
        return list(sources), agreement

    def of_source(source: Admitted) -> Admitted:
        own = without_sentinels(source.table, roles, sentinels)
        update = {
            "warnings": [*source.record.warnings, *about_sentinels(own, roles)],
            "rows_with_sentinel": own.uses()[Use.SENTINEL],
        }
        return replace(source, table=own, record=source.record.model_copy(update=update))

    def of_given(rows: GivenRows | None) -> GivenRows | None:
        return rows and replace(rows, table=without_sentinels(rows.table, roles, sentinels))

    test, reference = of_given(agreement.test), of_given(agreement.reference)
    notes = [
        f"In the {name}, {phrase}."
        for name, rows in (("test file", test), ("reference", reference))
        if rows
        for phrase in about_sentinels(rows.table, roles)
    ]
    changed = replace(agreement, test=test, reference=reference, notes=[*agreement.notes, *notes])
    return list(map(of_source, sources)), changed
