"""What jobs share: named schedules, calendars and pools."""

from typing import Any
from uuid import UUID

from ninja import Body, Query
from pydantic import Field

from schedapp.api.changes import Changes, Editing, show_changes
from schedapp.api.router import EDITOR, VIEWER, Request, Router
from schedapp.api.schemas import Page, Paging, Shape, fill, page_of
from schedapp.engine.definitions import edit
from schedapp.models import Calendar, Pool, Schedule
from schedapp.models.lookup import find_named, find_schedule
from schedapp.models.references import triggers_using
from schedapp.reports.health.status import Fleet
from schedapp.spec.files.loc import type_and_payload
from schedapp.spec.schedule import ScheduleSpec

router = Router(tags=["schedules, calendars and pools"])


class ResourceOut(Shape):
    name: str
    version: int = Field(description="Changes with its definition.")
    source: str
    description: str
    definition: dict[str, Any] = Field(description="As in a file. `PUT` takes it back.")


class ScheduleOut(ResourceOut):
    id: UUID
    type: str = Field(description="`Cron`, `TimeUnit`, `Once` or `RRule`.")
    payload: dict[str, Any]
    when: str


class ScheduleDetail(ScheduleOut):
    triggers: list[str]


class PoolOut(ResourceOut):
    slots: int
    in_use: int


def _show(row: Schedule | Calendar | Pool) -> dict[str, Any]:
    written = row.written()
    return fill(ResourceOut, row, description=written.get("description", ""), definition=written)


def _show_schedule(schedule: Schedule) -> dict[str, Any]:
    kind, payload = type_and_payload(schedule.definition)
    when = ScheduleSpec.parse(schedule.definition).describe()
    return _show(schedule) | {"id": schedule.uuid, "type": kind, "payload": payload, "when": when}


def _show_pool(pool: Pool, fleet: Fleet) -> dict[str, Any]:
    return _show(pool) | {"slots": pool.slots, "in_use": fleet.running.by_pool[pool.name]}


def _save(key: str, name: str, definition: dict[str, Any], request: Request, options: Editing) -> Any:
    definition.setdefault("name", name)
    result = edit.save_shared(key, definition, request.auth, request.now, old_name=name, **options.model_dump())
    return show_changes(result, options.dry_run)


def _delete(row: Schedule | Calendar | Pool, request: Request, dry_run: bool) -> Any:
    return show_changes(edit.delete(row, request.auth, request.now, dry_run=dry_run), dry_run)


@router.get("/schedules", auth=VIEWER, response=Page[ScheduleOut])
def list_schedules(request: Request, paging: Query[Paging]) -> Any:
    """Named schedules."""
    return page_of(Schedule.objects.named(), paging, "name", _show_schedule)


@router.get("/schedules/{name}", auth=VIEWER, response=ScheduleDetail)
def get_schedule(request: Request, name: str) -> Any:
    """A schedule, by name or id, and the triggers that use it."""
    schedule = find_schedule(name)
    return _show_schedule(schedule) | {"triggers": sorted(map(str, triggers_using(schedule).select_related("job")))}


@router.put("/schedules/{name}", auth=EDITOR, response=Changes)
def save_schedule(request: Request, name: str, definition: Body[dict[str, Any]], options: Query[Editing]) -> Any:
    """Create or replace a schedule. Its triggers follow it from now on. Another `name` renames it."""
    return _save("schedules", name, definition, request, options)


@router.delete("/schedules/{name}", auth=EDITOR, response=Changes)
def delete_schedule(request: Request, name: str, dry_run: bool = False) -> Any:
    """Delete a schedule and the triggers that use it. Run history stays."""
    return _delete(find_schedule(name), request, dry_run)


@router.get("/calendars", auth=VIEWER, response=Page[ResourceOut])
def list_calendars(request: Request, paging: Query[Paging]) -> Any:
    """Calendars."""
    return page_of(Calendar.objects.all(), paging, "name", _show)


@router.get("/calendars/{name}", auth=VIEWER, response=ResourceOut)
def get_calendar(request: Request, name: str) -> Any:
    """A calendar."""
    return _show(find_named(Calendar.objects.all(), name))


@router.put("/calendars/{name}", auth=EDITOR, response=Changes)
def save_calendar(request: Request, name: str, definition: Body[dict[str, Any]], options: Query[Editing]) -> Any:
    """Create or replace a calendar. Another `name` renames it."""
    return _save("calendars", name, definition, request, options)


@router.delete("/calendars/{name}", auth=EDITOR, response=Changes)
def delete_calendar(request: Request, name: str, dry_run: bool = False) -> Any:
    """Delete a calendar that nothing uses."""
    return _delete(find_named(Calendar.objects.all(), name), request, dry_run)


@router.get("/pools", auth=VIEWER, response=Page[PoolOut])
def list_pools(request: Request, paging: Query[Paging]) -> Any:
    """Pools, and how full they are."""
    fleet = Fleet(request.now)
    return page_of(Pool.objects.all(), paging, "name", lambda pool: _show_pool(pool, fleet))


@router.get("/pools/{name}", auth=VIEWER, response=PoolOut)
def get_pool(request: Request, name: str) -> Any:
    """A pool."""
    return _show_pool(find_named(Pool.objects.all(), name), Fleet(request.now))


@router.put("/pools/{name}", auth=EDITOR, response=Changes)
def save_pool(request: Request, name: str, definition: Body[dict[str, Any]], options: Query[Editing]) -> Any:
    """Create or resize a pool. Another `name` renames it."""
    return _save("pools", name, definition, request, options)


@router.delete("/pools/{name}", auth=EDITOR, response=Changes)
def delete_pool(request: Request, name: str, dry_run: bool = False) -> Any:
    """Delete a pool that nothing uses."""
    return _delete(find_named(Pool.objects.all(), name), request, dry_run)
