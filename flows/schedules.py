"""A deployment's schedules: the one of its configuration, and those that were added in Prefect."""

from datetime import timedelta
from uuid import UUID

from prefect.client.orchestration import SyncPrefectClient
from prefect.client.schemas.actions import DeploymentScheduleCreate
from prefect.client.schemas.objects import DeploymentSchedule
from prefect.client.schemas.schedules import CronSchedule, IntervalSchedule
from pydantic import ValidationError

from fairsieve.config import Timing
from fairsieve.errors import InputError

OWN_SLUG = "from-the-configuration"

Schedule = CronSchedule | IntervalSchedule


def schedule_of(timing: Timing) -> Schedule:
    try:
        if timing.interval:
            return IntervalSchedule(interval=timedelta(seconds=timing.interval))
        return CronSchedule(cron=timing.cron or "", timezone=timing.timezone)
    except ValidationError as error:
        raise InputError(
            f"schedule: {error.errors()[0]['input']!r} is no valid {error.errors()[0]['loc'][0]}. "
            'Write it like `{cron: "0 2 * * *", timezone: Europe/Paris}`.'
        ) from None


def set_own_schedule(client: SyncPrefectClient, deployment: UUID, wanted: Schedule | None) -> None:
    """Make the configuration's schedule the wanted one. If it is paused, it stays so."""
    present = client.read_deployment_schedules(deployment)
    own = next((each for each in present if each.slug == OWN_SLUG), None)
    if wanted and not own:
        # An earlier release gave its schedule no name, and it would run beside its successor.
        unnamed = (each for each in present if not (each.slug or each.parameters))
        own = next((each for each in unnamed if _has_timing(each, wanted)), None)
    if own and wanted:
        changed = None if _has_timing(own, wanted) else wanted
        client.update_deployment_schedule(deployment, own.id, schedule=changed, slug=OWN_SLUG)
    elif own:
        client.delete_deployment_schedule(deployment, own.id)
    elif wanted:
        new = DeploymentScheduleCreate(schedule=wanted, active=True, slug=OWN_SLUG)
        client.create_deployment_schedules(deployment, [new])


def _has_timing(present: DeploymentSchedule, wanted: Schedule) -> bool:
    """Whether a schedule has this timing, whatever moment its interval counts from."""
    if isinstance(present.schedule, IntervalSchedule) and isinstance(wanted, IntervalSchedule):
        return present.schedule.interval == wanted.interval
    return present.schedule == wanted
