"""Progress is logged, so that a terminal can draw it and a server can keep it."""

import logging

logger = logging.getLogger("fairsieve.progress")


def report_progress(stage: str, done: int = 0, total: int | None = None) -> None:
    level = logging.DEBUG if done else logging.INFO
    logger.log(level, stage, extra={"done": done, "total": total})
