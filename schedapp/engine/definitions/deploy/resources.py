"""Deploys what jobs share: pools, calendars and named schedules."""

from datetime import datetime
from typing import Any

from schedapp.engine.definitions.deploy.deployment import Deployment
from schedapp.engine.definitions.deploy.source_location import SourceLocation
from schedapp.models import Calendar, Pool, Schedule
from schedapp.models.bulk import load
from schedapp.models.timing import Timing
from schedapp.spec.problems import InvalidInput
from schedapp.spec.schedule import ScheduleKeys, ScheduleSpec
from schedapp.timetable.instants import to_datetime, to_instant


def deploy_resources(deployment: Deployment) -> None:
    for spec, location in deployment.declared("pools"):
        pool = Pool.objects.filter(name=spec.name).first() or Pool(name=spec.name)
        if _change(deployment, pool, {"slots": spec.slots, "description": spec.description}, location):
            deployment.writes.call(pool.save)
    deployment.calendars = {each.name: each.definition for each in load(Calendar, "TRUE")}
    any_calendar_changed = False
    for spec, location in deployment.declared("calendars"):
        calendar = Calendar.objects.filter(name=spec.name).first() or Calendar(name=spec.name)
        deployment.calendars[spec.name] = spec.written("renamed_from")
        if _change(deployment, calendar, {"definition": deployment.calendars[spec.name]}, location):
            deployment.writes.call(calendar.save)
            any_calendar_changed = True
    _deploy_schedules(deployment)
    if any_calendar_changed:
        _refresh_calendar_copies(deployment)


def _deploy_schedules(deployment: Deployment) -> None:
    new = []
    deployment.schedules = {str(schedule.name): schedule for schedule in load(Schedule, "name > ''")}
    for spec, location in deployment.declared("schedules"):
        schedule = deployment.schedules.setdefault(spec.name, Schedule(name=spec.name, definition={}))
        definition, calendars = spec.own_schedule(), calendars_of(deployment, spec, location)
        if location.file.loc and not spec.start:
            definition = _starting_now(definition, schedule.definition, deployment.now, location)
        if is_new_timing := schedule.definition != definition:
            refuse_past(deployment, definition, calendars, location)
            schedule.calendars = calendars
        values = {"definition": definition, "description": spec.description}
        is_changed = _change(deployment, schedule, values, location)
        schedule.set_definition(definition)
        if not schedule.pk:
            new.append(schedule)
        elif is_changed:
            deployment.writes.update([schedule], ["source", "description"])
            if is_new_timing:
                deployment.retimed[schedule.pk] = schedule
    deployment.writes.assign_ids(new)
    deployment.writes.insert(new)


def _refresh_calendar_copies(deployment: Deployment) -> None:
    for stored in Schedule.objects.exclude(calendars={}):
        schedule = deployment.schedules[stored.name] if stored.name else stored
        current = {name: deployment.calendars.get(name, old) for name, old in schedule.calendars.items()}
        if current != schedule.calendars:
            schedule.calendars = current
            deployment.retimed[schedule.pk] = schedule


def calendars_of(deployment: Deployment, keys: ScheduleKeys, location: SourceLocation) -> dict[str, Any]:
    for name in keys.calendar:
        location.require("calendar", name, deployment.calendars)
    return {name: deployment.calendars[name] for name in keys.calendar}


def _starting_now(
    definition: dict[str, Any], stored: dict[str, Any], now: datetime, location: SourceLocation
) -> dict[str, Any]:
    """LOC's default start is one second after deployment. Deploying the same schedule again does not move it."""
    soon = to_instant(now) + 1
    if stored == definition | {"start": stored.get("start")} and Timing.of(stored, {}, soon).table.start <= soon:
        return stored
    try:
        return ScheduleSpec.parse(definition | {"start": to_datetime(soon).isoformat()}).own_schedule()
    except InvalidInput:
        raise location.error("this time has passed; choose a later one", "endTime") from None


def refuse_past(
    deployment: Deployment, schedule: dict[str, Any], calendars: dict[str, Any], location: SourceLocation
) -> None:
    instant = to_instant(deployment.now)
    if location.file.definitions.exported:  # It may hold what has fired and ended.
        return
    if "at" in schedule and Timing.of(schedule, calendars, instant).table.next_after(instant) is None:
        raise location.error("this time has passed, or is one that the schedule leaves out; choose a later one", "at")


def _change(
    deployment: Deployment, row: Pool | Calendar | Schedule, values: dict[str, Any], location: SourceLocation
) -> bool:
    """Give a stored or a new object these values. Return whether there is anything to save."""
    before = {key: getattr(row, key) for key in values} if row.pk else None
    if before == values and (row.source == location.file.source or not deployment.may_move(row.source, location)):
        return False
    if before:
        deployment.check_owner(str(row), row.source, location)
    for key, value in (values | {"source": location.file.source}).items():
        setattr(row, key, value)
    deployment.record(row, before, values)
    return True
