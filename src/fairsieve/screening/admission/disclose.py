"""Hide from all later steps what could identify a person."""

from collections.abc import Sequence
from dataclasses import replace

from fairsieve.groups.declared import named_values
from fairsieve.screening.admission.admit import Admitted
from fairsieve.screening.admission.agree import Agreement
from fairsieve.screening.settings import ScreeningSettings
from fairsieve.table.disclosure import Disclosure
from fairsieve.table.partitions import RowTable


def voting_rows(
    sources: Sequence[Admitted], agreement: Agreement, config: ScreeningSettings
) -> RowTable:
    """The rows of the sources that are not excluded, of the test file and of the reference."""
    voters = (each.table for each in sources if each.record.name not in config.exclude)
    given = (each.table for each in (agreement.test, agreement.reference) if each)
    return sum([*voters, *given], RowTable([]))


def disclose(
    sources: Sequence[Admitted], agreement: Agreement, config: ScreeningSettings
) -> tuple[list[Admitted], Agreement]:
    """The same sources and agreement, with identifiers named and rare values pooled."""
    table = voting_rows(sources, agreement, config)
    if not table.count():
        return list(sources), agreement
    roles, named = agreement.roles, named_values(table, agreement.roles, config.keep)
    disclosure = Disclosure.of(table, roles, named, config.sample_rows).with_classes_pooled()

    notes = [*agreement.notes, *disclosure.notes]
    pooled = [replace(each, table=disclosure.applied_to(each.table)) for each in sources]
    agreement = agreement.with_given(disclosure.applied_to)
    # Here an ID would take people out of training, which is too much to do on a guess.
    is_held_out = agreement.test or agreement.reference or config.split_kind == "sources"
    person = None if is_held_out else disclosure.person
    return pooled, replace(agreement, roles=disclosure.roles, notes=notes, person=person)
