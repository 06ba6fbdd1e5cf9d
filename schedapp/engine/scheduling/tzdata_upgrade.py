"""New time zone or holiday data can move due times that were worked out with the old."""

from datetime import datetime
from importlib.metadata import version

from schedapp.engine import audit
from schedapp.engine.access import SYSTEM
from schedapp.engine.isolation import flag_trigger, isolate
from schedapp.engine.scheduling.cursor import CURSOR_FIELDS, move_cursor_after
from schedapp.engine.scheduling.skip_moves import skip_moves
from schedapp.engine.transactions import in_batches, write_transaction
from schedapp.models import Event, Setting, Trigger
from schedapp.models.bulk import save_fields
from schedapp.models.pauses import spans_by_trigger
from schedapp.timetable.instants import to_instant

DATA_VERSIONS = "data_versions"
_RULES = "2"  # Raise this when schedapp itself changes which days a calendar leaves out.
_LARGEST_MOVE = 3 * 3600  # So that a fire which has moved to just before now is still seen, as late.


def recompute_if_data_changed(now: datetime) -> None:
    versions = {package: version(package) for package in ("tzdata", "holidays")} | {"rules": _RULES}
    if Setting.objects.filter(key=DATA_VERSIONS, value=versions).exists():
        return
    coming = list(Trigger.objects.exclude(next_due_at=None).values_list("id", flat=True))
    for batch in in_batches(coming):  # All at once, they would fill memory and keep other writers waiting.
        with write_transaction():
            isolate(list(batch), lambda keys: _recompute_all(keys, now), flag_trigger)
    with write_transaction():
        Setting.write(DATA_VERSIONS, versions)


def _recompute_all(trigger_ids: list[int], now: datetime) -> None:
    triggers, moved = Trigger.objects.select_related("job", "schedule").in_bulk(trigger_ids), []
    for trigger in triggers.values():
        if (before := trigger.next_due_at) and trigger.is_readable() and _recompute(trigger, before, now):
            moved.append(trigger)
            times = [{"next_due_at": due and due.isoformat()} for due in (before, trigger.next_due_at)]
            audit.record(SYSTEM, now, "trigger.recomputed", trigger, *times)
    save_fields(moved, CURSOR_FIELDS)
    readable = [trigger for trigger in triggers.values() if trigger.is_readable()]
    for key, pauses in spans_by_trigger(readable, now).items():
        moves, _ = skip_moves(triggers[key], None, pauses, now)
        Event.objects.bulk_create([move.save(SYSTEM, now) for move in moves])


def _recompute(trigger: Trigger, stored_at: datetime, now: datetime) -> bool:
    timing, stored = trigger.timing(), to_instant(stored_at)
    settled = to_instant(trigger.previous_due_at) if trigger.previous_due_at else min(trigger.anchor or 0, stored - 1)
    was_set_aside = trigger.active and trigger.next_fire_at is None  # The old data may have been why.
    is_still_due = timing.table.next_after(stored - 1) == stored
    after = stored - 1 if is_still_due else stored - _LARGEST_MOVE
    if timing.calendars:  # A day that is no longer a holiday may come first.
        after = min(after, to_instant(now))
    move_cursor_after(trigger, max(settled, after))
    return was_set_aside or trigger.next_due_at != stored_at
