"""How an edit to a named schedule or a calendar changes the fires of every trigger that uses it."""

from collections import defaultdict
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from datetime import datetime

from schedapp.engine.definitions.edit import dry_run_trigger
from schedapp.models import Schedule, Trigger
from schedapp.reports.upcoming.fire_diff import FireDiff
from schedapp.web.editor.save_preview import diff_of


@dataclass
class SharedDiff:
    groups: list[tuple[FireDiff, list[Trigger]]] = field(default_factory=list)  # Triggers that change alike.
    unchanged: int = 0

    @property
    def changed(self) -> int:
        return sum(len(triggers) for _, triggers in self.groups)

    @property
    def starts_at_once(self) -> int:
        return sum(diff.starts_at_once * len(triggers) for diff, triggers in self.groups)

    @property
    def total(self) -> FireDiff:
        return FireDiff(
            count_before=sum(diff.count_before * len(triggers) for diff, triggers in self.groups),
            count_after=sum(diff.count_after * len(triggers) for diff, triggers in self.groups),
        )


def shared_diff(triggers: Iterable[Trigger], edited: Callable[[Schedule], Schedule], now: datetime) -> SharedDiff:
    """`edited` returns a trigger's schedule as saving would leave it."""
    alike: dict[object, list[Trigger]] = defaultdict(list)
    for trigger in filter(Trigger.is_readable, triggers):
        timing, waits = trigger.timing(), trigger.definition.get("wait_for_interval")
        alike[timing, trigger.anchor is None, waits, timing.spec.max_fires and trigger.fire_count].append(trigger)
    found = SharedDiff()
    for group in alike.values():
        _, change = dry_run_trigger(group[0].spec(), edited(group[0].schedule), now, stored=group[0])
        diff = diff_of(change, now)
        if diff.changes or diff.starts_at_once:
            found.groups.append((diff, group))
        else:
            found.unchanged += len(group)
    return found
