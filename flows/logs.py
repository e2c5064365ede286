"""Prefect's logs of a deployment's run, for someone who has only those to go by."""

import logging

from prefect.exceptions import FailedRun

from fairsieve.errors import InputError, ServiceError


def _is_worth_logging(record: logging.LogRecord) -> bool:
    """Name the task in each of its lines, and keep tracebacks for what nobody foresaw."""
    if (task := getattr(record, "task_run_name", None)) and not record.args:
        record.msg = f"{task}: {record.msg}"
    error = record.exc_info[1] if record.exc_info else None
    if isinstance(error, InputError | ServiceError):
        record.msg, record.args, record.exc_info = str(error), (), None
    # A run that ended in a failed state of ours has already said why.
    return not isinstance(error, FailedRun)


def keep_logs_plain() -> None:
    for name in ("prefect.flow_runs", "prefect.task_runs"):
        logging.getLogger(name).addFilter(_is_worth_logging)
