"""Undoes a switch-over: gives beat back the entries whose triggers are active, with their last runs."""

from dataclasses import dataclass, field

from django.db import transaction

from schedapp.discovery import read_celery_app
from schedapp.engine import audit
from schedapp.engine.access import Actor, Role
from schedapp.engine.definitions.beat_import import sending_jobs, triggers_by_entry
from schedapp.engine.scheduling.cursor import CURSOR_FIELDS, deactivate
from schedapp.engine.transactions import write_transaction
from schedapp.importers.beat_project import task_jobs
from schedapp.importers.beat_tables import beat_database, enable_rows, has_tables
from schedapp.importers.result import Imported, Notice
from schedapp.models import Job, Trigger
from schedapp.models.bulk import insert_all, save_fields
from schedapp.models.clock import current_time
from schedapp.timetable.wording import counted

_MOST_NAMED = 10


@dataclass
class BeatReturn:
    notices: list[Notice]
    triggers: dict[str, Trigger] = field(default_factory=dict)  # By the names of their entries.
    enabled: int = 0

    def summary(self) -> str:
        if not self.triggers:
            return "No active trigger stands for one of beat's entries, so there is nothing to switch back."
        rows = f", and enabled {counted(self.enabled, 'periodic task')} in beat's table" if self.enabled else ""
        return f"Switched off {counted(len(self.triggers), 'trigger')}{rows}. Now start beat."


def switch_back(actor: Actor, *, dry_run: bool = False) -> BeatReturn:
    """A due time that the scheduler has not reached is left for beat to send, so this works while that is down."""
    actor.require(Role.EDITOR)
    wanted, found = task_jobs(Imported(), read_celery_app(), current_time()), Imported()
    with transaction.atomic(beat_database()), write_transaction():
        now, done = current_time(), BeatReturn(found.notices)
        stored = triggers_by_entry(sending_jobs(list(Job.objects.select_related("revision"))))
        firing = {key: each for key, each in stored.items() if each.active and each.next_due_at and not each.deleted_at}
        for job in wanted:
            for call in job.calls:
                if trigger := firing.get((job.config["task"], call.trigger["name"])):
                    done.triggers[call.entry.name] = trigger
        triggers = set(done.triggers.values())
        if others := sorted(map(str, set(firing.values()) - triggers)):
            names = ", ".join(others[:_MOST_NAMED]) + (", ..." if others[_MOST_NAMED:] else "")
            found.warn(counted(len(others), "trigger"), f"not in beat, so only schedapp can go on sending: {names}")
        if triggers and not has_tables():
            found.warn(
                "beat", "delete its state file before you start it, or it repeats what was sent since the switch"
            )
        if not dry_run:
            done.enabled = enable_rows({name: trigger.previous_due_at for name, trigger in done.triggers.items()})
            for trigger in triggers:
                deactivate(trigger)
            save_fields(list(triggers), CURSOR_FIELDS)
            insert_all([audit.event(actor, now, "trigger.switched_back", trigger) for trigger in triggers])
    return done
