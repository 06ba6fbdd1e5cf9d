"""How an edit to a named schedule or a calendar changes the fires of every trigger that uses it."""

from collections import defaultdict
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from datetime import datetime

from schedapp.engine.definitions.deploy.changes import Change
from schedapp.engine.definitions.edit import dry_run_trigger
from schedapp.engine.scheduling.skip_moves import skip_moves
from schedapp.models import Schedule, Trigger
from schedapp.models.enums import PauseCause
from schedapp.reports.upcoming.chains.impact import Hit
from schedapp.reports.upcoming.chains.links import Links
from schedapp.reports.upcoming.fire_diff import FireDiff, diff_of
from schedapp.reports.upcoming.fires import Pauses
from schedapp.web.editor.save_preview import hits_of


@dataclass
class SharedDiff:
    groups: list[tuple[FireDiff, list[Trigger]]] = field(default_factory=list)  # Triggers that change alike.
    unchanged: int = 0
    moved_skips: list[str] = field(default_factory=list)  # A sentence for each.
    hits: list[Hit] = field(default_factory=list)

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

    def dry_run(trigger: Trigger) -> tuple[Trigger, Change]:
        return dry_run_trigger(trigger.spec(), edited(trigger.schedule), now, stored=trigger)

    found, pauses = SharedDiff(), Pauses(now)
    alike: dict[object, list[Trigger]] = defaultdict(list)
    for trigger in filter(Trigger.is_readable, triggers):
        timing, waits = trigger.timing(), trigger.definition.get("wait_for_interval")
        alike[timing, trigger.anchor is None, waits, timing.spec.max_fires and trigger.fire_count].append(trigger)
        if trigger.anchor and any(pause.cause == PauseCause.SKIPPED_BY_HAND for pause in pauses.of_trigger(trigger)):
            after, change = dry_run(trigger)
            moves, _ = skip_moves(after, change.before, pauses.spans_of(trigger), now)
            found.moved_skips += [move.describe() for move in moves]
    for group in alike.values():
        diff = diff_of(dry_run(group[0])[1], now)
        if diff.changes or diff.starts_at_once:
            found.groups.append((diff, group))
        else:
            found.unchanged += len(group)
    linked = Links().job_ids
    changed = (each for _, group in found.groups for each in group if each.job_id in linked or each.deadline)
    found.hits = hits_of([(trigger, dry_run(trigger)[1]) for trigger in changed], now)
    return found
