"""What `Client()` does. Each call is part of any transaction that its caller has open."""

from typing import Any

from schedapp.client.interface import RequestedRun
from schedapp.engine.access import Actor, Role
from schedapp.engine.definitions.pending import change_trigger
from schedapp.engine.operations.run_now import start_run
from schedapp.engine.transactions import locks_would_outlast_call
from schedapp.models.clock import current_time
from schedapp.models.enums import Door
from schedapp.models.lookup import find_job
from schedapp.spec.moments import read_moment
from schedapp.timetable.zones import get_zone

_PROJECT = Actor("the project", Role.EDITOR, Door.CODE)


def set_trigger(job: str, name: str, definition: dict[str, Any], confirmed: bool) -> None:
    change_trigger(find_job(job), name, definition, _PROJECT, current_time(), confirmed=confirmed)


def delete_trigger(job: str, name: str) -> None:
    change_trigger(find_job(job), name, None, _PROJECT, current_time())


def run(job: str, inputs: Any, at: str | None, key: str | None) -> RequestedRun:
    target, now = find_job(job), current_time()
    due = None if at is None else read_moment(at, "at", get_zone("UTC"), after=now)
    made = start_run(target, _PROJECT, now, inputs, at=due, key=key, lock_free=locks_would_outlast_call())
    return RequestedRun(made.pk, made.state, made.scheduled_for)
