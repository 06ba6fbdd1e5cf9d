"""Deploys what jobs share: pools, calendars and named schedules."""

from dataclasses import dataclass, field
from datetime import datetime
from typing import Any

from schedapp.engine.definitions.deploy.changes import Deployment, SourceLocation
from schedapp.models import Calendar, Pool, Schedule
from schedapp.models.timing import Timing
from schedapp.spec.problems import InvalidInput, did_you_mean
from schedapp.spec.schedule import ScheduleKeys, ScheduleSpec
from schedapp.timetable.instants import to_datetime, to_instant


@dataclass
class Shared:
    calendars: dict[str, Any]
    schedules: dict[str, Schedule] = field(default_factory=dict)
    # Existing schedules with new due times. They are saved only once their triggers are done with the old ones.
    retimed: dict[int, Schedule] = field(default_factory=dict)

    def calendars_of(self, keys: ScheduleKeys, place: SourceLocation) -> dict[str, Any]:
        for name in keys.calendar:
            if name not in self.calendars:
                advice = did_you_mean(name, list(self.calendars)) or "; declare it under calendars"
                raise place.refuse(f"there is no calendar {name!r}{advice}", "calendar")
        return {name: self.calendars[name] for name in keys.calendar}


def deploy_shared(deployment: Deployment) -> Shared:
    for spec, place in deployment.declared("pools"):
        _upsert(deployment, Pool, spec.name, {"slots": spec.slots, "description": spec.description}, place)
    shared, any_calendar_changed = Shared(dict(Calendar.objects.values_list("name", "definition"))), False
    for spec, place in deployment.declared("calendars"):
        written = shared.calendars[spec.name] = spec.written("renamed_from")
        any_calendar_changed |= _upsert(deployment, Calendar, spec.name, {"definition": written}, place)

    new = []
    shared.schedules = {str(schedule.name): schedule for schedule in Schedule.objects.named()}
    for spec, place in deployment.declared("schedules"):
        values: dict[str, Any] = {"definition": spec.own_schedule(), "description": spec.description}
        schedule, calendars = shared.schedules.get(spec.name), shared.calendars_of(spec, place)
        if place.file.loc and not spec.start:
            values["definition"] = _starting_now(values["definition"], schedule, deployment.now, place)
        is_new_timing = schedule is None or schedule.definition != values["definition"]
        if is_new_timing:
            refuse_past(deployment, values["definition"], calendars, place)
        if schedule is None:
            schedule = Schedule(name=spec.name, source=place.file.source, calendars=calendars, **values)
            shared.schedules[spec.name] = schedule
            new.append(schedule)
            deployment.note(schedule, "created", after=values)
        elif _update(deployment, schedule, values, place):
            schedule.calendars = calendars
            deployment.writes.update([schedule], ["source", "description"])
            if is_new_timing:
                shared.retimed[schedule.pk] = schedule
        schedule.set_definition(values["definition"])
    deployment.writes.number(new)
    deployment.writes.insert(new)

    for schedule in Schedule.objects.exclude(calendars={}) if any_calendar_changed else ():
        schedule = shared.schedules.get(str(schedule.name), schedule) if schedule.name else schedule
        current = {name: shared.calendars.get(name, old) for name, old in schedule.calendars.items()}
        if current != schedule.calendars:
            schedule.calendars, shared.retimed[schedule.pk] = current, schedule
    return shared


def _starting_now(
    definition: dict[str, Any], stored: Schedule | None, now: datetime, place: SourceLocation
) -> dict[str, Any]:
    """LOC's default start is one second after deployment. Deploying the same schedule again does not move it."""
    soon = to_instant(now) + 1
    kept = definition | {"start": stored and stored.definition.get("start")}
    if stored and stored.definition == kept and Timing.of(kept, {}, soon).table.start <= soon:
        return dict(stored.definition)
    try:
        return ScheduleSpec.parse(definition | {"start": to_datetime(soon).isoformat()}).own_schedule()
    except InvalidInput:
        raise place.refuse("this time has passed; choose a later one", "endTime") from None


def refuse_past(
    deployment: Deployment, schedule: dict[str, Any], calendars: dict[str, Any], place: SourceLocation
) -> None:
    instant = to_instant(deployment.now)
    if place.file.definitions.exported:  # It may hold what has fired and ended.
        return
    if "at" in schedule and Timing.of(schedule, calendars, instant).table.next_after(instant) is None:
        raise place.refuse("this time has passed, or is one that the schedule leaves out; choose a later one", "at")


def _upsert(
    deployment: Deployment, model: type[Pool | Calendar], name: str, values: dict[str, Any], place: SourceLocation
) -> bool:
    row = model.objects.filter(name=name).first()
    if row is None:
        row = model(name=name, source=place.file.source, **values)
        deployment.writes.add(row.save)
        deployment.note(row, "created", after=values)
        return False
    changed = _update(deployment, row, values, place)
    if changed:
        deployment.writes.add(row.save)
    return changed


def _update(
    deployment: Deployment, row: Pool | Calendar | Schedule, values: dict[str, Any], place: SourceLocation
) -> bool:
    before = {key: getattr(row, key) for key in values}
    if before == values and (row.source == place.file.source or not deployment.may_move(row.source, place)):
        return False
    deployment.check_owner(str(row), row.source, place)
    for key, value in (values | {"source": place.file.source}).items():
        setattr(row, key, value)
    deployment.note(row, "updated", before, values)
    return True
