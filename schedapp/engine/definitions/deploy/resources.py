"""Deploys what jobs share: pools, calendars and named schedules."""

from datetime import datetime
from typing import Any

from schedapp.engine.definitions.deploy.deployment import Deployment, SourceLocation
from schedapp.models import Calendar, Pool, Schedule
from schedapp.models.timing import Timing
from schedapp.spec.problems import InvalidInput, did_you_mean
from schedapp.spec.schedule import ScheduleKeys, ScheduleSpec
from schedapp.timetable.instants import to_datetime, to_instant


def deploy_resources(deployment: Deployment) -> None:
    for spec, location in deployment.declared("pools"):
        _upsert(deployment, Pool, spec.name, {"slots": spec.slots, "description": spec.description}, location)
    deployment.calendars = dict(Calendar.objects.values_list("name", "definition"))
    any_calendar_changed = False
    for spec, location in deployment.declared("calendars"):
        written = deployment.calendars[spec.name] = spec.written("renamed_from")
        any_calendar_changed |= _upsert(deployment, Calendar, spec.name, {"definition": written}, location)
    _deploy_schedules(deployment)
    if any_calendar_changed:
        _refresh_calendar_copies(deployment)


def _deploy_schedules(deployment: Deployment) -> None:
    new = []
    deployment.schedules = {str(schedule.name): schedule for schedule in Schedule.objects.named()}
    for spec, location in deployment.declared("schedules"):
        schedule, definition = deployment.schedules.get(spec.name), spec.own_schedule()
        calendars = calendars_of(deployment, spec, location)
        if location.file.loc and not spec.start:
            definition = _starting_now(definition, schedule, deployment.now, location)
        is_new_timing = schedule is None or schedule.definition != definition
        if is_new_timing:
            refuse_past(deployment, definition, calendars, location)
        values = {"definition": definition, "description": spec.description}
        if schedule is None:
            schedule = Schedule(name=spec.name, source=location.file.source, calendars=calendars, **values)
            deployment.schedules[spec.name] = schedule
            new.append(schedule)
            deployment.record(schedule, "created", after=values)
        elif _update(deployment, schedule, values, location):
            deployment.writes.update([schedule], ["source", "description"])
            if is_new_timing:
                schedule.calendars = calendars
                deployment.retimed[schedule.pk] = schedule
        schedule.set_definition(definition)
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
        if name not in deployment.calendars:
            advice = did_you_mean(name, list(deployment.calendars)) or "; declare it under calendars"
            raise location.error(f"there is no calendar {name!r}{advice}", "calendar")
    return {name: deployment.calendars[name] for name in keys.calendar}


def _starting_now(
    definition: dict[str, Any], stored: Schedule | None, now: datetime, location: SourceLocation
) -> dict[str, Any]:
    """LOC's default start is one second after deployment. Deploying the same schedule again does not move it."""
    soon = to_instant(now) + 1
    kept = definition | {"start": stored and stored.definition.get("start")}
    if stored and stored.definition == kept and Timing.of(kept, {}, soon).table.start <= soon:
        return dict(stored.definition)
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


def _upsert(
    deployment: Deployment, model: type[Pool | Calendar], name: str, values: dict[str, Any], location: SourceLocation
) -> bool:
    row = model.objects.filter(name=name).first()
    if row is None:
        row = model(name=name, source=location.file.source, **values)
        deployment.writes.call(row.save)
        deployment.record(row, "created", after=values)
        return False
    changed = _update(deployment, row, values, location)
    if changed:
        deployment.writes.call(row.save)
    return changed


def _update(
    deployment: Deployment, row: Pool | Calendar | Schedule, values: dict[str, Any], location: SourceLocation
) -> bool:
    before = {key: getattr(row, key) for key in values}
    if before == values and (row.source == location.file.source or not deployment.may_move(row.source, location)):
        return False
    deployment.check_owner(str(row), row.source, location)
    for key, value in (values | {"source": location.file.source}).items():
        setattr(row, key, value)
    deployment.record(row, "updated", before, values)
    return True
