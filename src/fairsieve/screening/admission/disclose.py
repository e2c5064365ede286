"""Hide from all later steps what could identify a person."""

from collections.abc import Sequence
from dataclasses import replace

from fairsieve.groups.declared import named_values
from fairsieve.screening.admission.admit import Admitted
from fairsieve.screening.admission.agree import Agreement, GivenRows
from fairsieve.screening.settings import ScreeningSettings
from fairsieve.table.disclosure import Disclosure
from fairsieve.table.partitions import RowTable


def rows_with_a_say(
    sources: Sequence[Admitted], agreement: Agreement, config: ScreeningSettings
) -> RowTable:
    """Those of the sources that are not excluded, the test file and the reference."""
    voters = (each.table for each in sources if each.record.name not in config.exclude)
    given = (each.table for each in (agreement.test, agreement.reference) if each)
    return sum([*voters, *given], RowTable([]))


def disclose(
    sources: Sequence[Admitted], agreement: Agreement, config: ScreeningSettings
) -> tuple[list[Admitted], Agreement]:
    """The same sources and agreement, with identifiers named and rare values pooled."""
    table = rows_with_a_say(sources, agreement, config)
    if not table.count():
        return list(sources), agreement
    roles, named = agreement.roles, named_values(table, agreement.roles, config.keep)
    disclosure = Disclosure.of(table, roles, named, config.sample_rows).with_classes_pooled()

    def applied(rows: GivenRows | None) -> GivenRows | None:
        return rows and replace(rows, table=disclosure.applied_to(rows.table))

    return [replace(each, table=disclosure.applied_to(each.table)) for each in sources], replace(
        agreement,
        roles=disclosure.roles,
        test=applied(agreement.test),
        reference=applied(agreement.reference),
        notes=[*agreement.notes, *disclosure.notes],
    )
