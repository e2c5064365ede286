"""The `audit` command: read a file, measure its predictions, and add the notes."""

from fairsieve.audit.audit import audit_frame
from fairsieve.errors import InputError, errors_in
from fairsieve.learners.decision.policy import Policy
from fairsieve.learners.settings import LearningSettings
from fairsieve.report.notes import about_one_sided_groups, about_rare_outcomes
from fairsieve.results import Result
from fairsieve.screening.admission.ingest import Source, read_required_file
from fairsieve.table.reading.sources import source_name


def audit(config: LearningSettings) -> Result:
    """The record of the predictions in the configuration's one file."""
    if not config.prediction or len(config.sources) > 1:
        raise InputError("audit takes one file, and its column of predictions as --prediction.")
    file = read_required_file(config.sources[0], config)
    with errors_in(file.name):
        result = audit_frame(file.whole(), config.prediction, config)
    source = Source(file.entry.name or source_name(file.name), [file])
    record = source.record("trusted", "audited as given")
    record = record.model_copy(update={"rows_used": result.groups[0].rows})
    warnings = (f"{file.name}: {warning}." for warning in record.warnings)
    rare = about_rare_outcomes(result) if result.threshold and not Policy.of(config) else []
    result = result.noting(
        *rare, *about_one_sided_groups(result), *warnings, *config.unused_by("audit")
    )
    return result.model_copy(update={"sources": [record]})
