"""Stores what a worker has seen of a trigger's files, with an event for each that has arrived."""

from collections.abc import Mapping
from datetime import datetime, timedelta
from hashlib import sha256
from pathlib import Path
from typing import NamedTuple

from schedapp.engine import audit
from schedapp.engine.access import Actor, Role
from schedapp.engine.scheduling.events import Occurrence, refusal_of
from schedapp.engine.scheduling.outside_events import fire_event
from schedapp.engine.transactions import write_transaction
from schedapp.models import SeenFile, Trigger, Watch
from schedapp.models.watch import FileState, existing_files, new_version
from schedapp.spec.events import EVENT_INPUTS, FILES
from schedapp.spec.names import printable
from schedapp.spec.problems import InvalidInput

REMEMBERED = timedelta(days=30)


class Seen(NamedTuple):
    """A `SeenFile`, without the weight of a model."""

    size: int
    mtime: float
    ctime: float
    state: str
    gone_at: datetime | None = None


class OutOfDate(Exception):
    """Somebody else has changed the watch since it was read."""


def hold_watch(watch: Watch, worker: str, *, can_read: bool, problem: str) -> None:
    if (watch.worker, watch.can_read, watch.problem) != (worker, can_read, problem):
        with write_transaction(idle_timeout=5):
            _advance(watch, worker=worker, can_read=can_read, problem=problem)


def record_files(watch: Watch, files: Mapping[str, Seen | None], now: datetime, arrived_in: str | None = None) -> None:
    """Store these, and forget those that are None. Given their folder, each gets its event in the same transaction."""
    keys = {path: sha256(f"{watch.pk}:{path}".encode()).hexdigest()[:32] for path in files}
    rows = [
        SeenFile(key=keys[path], watch_id=watch.pk, path=path, **seen._asdict()) for path, seen in files.items() if seen
    ]
    with write_transaction(idle_timeout=5):
        _advance(watch)
        SeenFile.objects.filter(key__any=list(keys.values())).delete()
        SeenFile.objects.bulk_create(rows)
        for path in files if arrived_in else ():
            inputs = {EVENT_INPUTS[FILES]: str(Path(arrived_in or "", path))}
            fire_event(watch.pk, Occurrence(f"the file {printable(path)}", inputs), now)


def _advance(watch: Watch, **changes: object) -> None:
    changes["version"] = new_version()
    if not Watch.objects.filter(pk=watch.pk, version=watch.version).update(**changes):
        raise OutOfDate
    vars(watch).update(changes)


def decide_on_existing(trigger: Trigger, actor: Actor, now: datetime, *, run: bool) -> int:
    """Run or ignore the files that were there before the trigger. Return how many there were."""
    actor.require_over(Role.OPERATOR, trigger)
    with write_transaction():
        trigger.refresh_from_db()
        if run and (refusal := refusal_of(trigger, now)):
            raise InvalidInput(f"{trigger} would not run them now. {refusal[1]}")
        if count := existing_files(trigger.pk).update(state=FileState.ACCEPTED if run else FileState.HANDLED):
            Watch.objects.filter(pk=trigger.pk).update(version=new_version())
            action = "trigger.files_accepted" if run else "trigger.files_ignored"
            audit.record(actor, now, action, trigger, after={"files": count})
    return count
