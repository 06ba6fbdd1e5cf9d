"""Coming clock changes in the zones that triggers use, and what each trigger will do about them."""

from collections import defaultdict
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import date, datetime
from functools import lru_cache
from typing import NamedTuple

from django.db.models import TextField
from django.db.models.functions import Cast

from schedapp.models import Schedule, Trigger
from schedapp.models.enums import PauseCause
from schedapp.models.queries.upcoming import read_triggers
from schedapp.models.scope import Scope, TeamIds
from schedapp.models.timing import Timing, stored_timing
from schedapp.reports.upcoming.fires import Pauses
from schedapp.reports.upcoming.planned import Planned, definitions_version, plan_each, planned_triggers
from schedapp.timetable import clock_effects
from schedapp.timetable.clock_effects import ClockEffect, effect_of
from schedapp.timetable.durations import duration_in_words
from schedapp.timetable.instants import DAY, END_OF_TIME, to_date, to_datetime, to_instant
from schedapp.timetable.walk import PausedSpan, Walk, cut_at_pauses
from schedapp.timetable.wording import counted, join_words
from schedapp.timetable.zones import ClockChange, get_zone

YEAR_OF_DAYS = 366
_MOST_NAMED = 3
_KEPT_SECONDS = 900  # Clocks change on a quarter of an hour.


class Affected(NamedTuple):
    trigger: Planned
    effect: ClockEffect

    @property
    def paused(self) -> bool:
        """It is switched off until somebody resumes it, so this is what it would do."""
        return any(map(_is_until_resumed, self.trigger.walk.pauses))


@dataclass
class Change:
    """Zones whose clocks move by the same amount on the same local date. Shared between callers: do not alter it."""

    day: date
    seconds: int  # Negative when they go back.
    at: datetime  # In the first zone to change.
    zones: list[str] = field(default_factory=list)
    effects: list[Affected] = field(default_factory=list)
    unaffected: int = 0

    @property
    def affected(self) -> int:
        return len(self.effects)

    @property
    def key(self) -> str:
        return f"{self.day}_{self.seconds // 60}"

    @property
    def movement(self) -> str:
        return f"go {'forward' if self.seconds > 0 else 'back'} {duration_in_words(abs(self.seconds))}"

    @property
    def zones_in_words(self) -> str:
        others = len(self.zones) - _MOST_NAMED
        return join_words([*self.zones[:_MOST_NAMED], f"{others} other zones"] if others > 1 else self.zones)

    @property
    def summary(self) -> str:
        when = f"{self.day:%a} {self.day.day} {self.day:%b %Y}"
        whom = counted(self.affected, "trigger") if self.affected else "no trigger"
        return f"Clocks {self.movement} in {self.zones_in_words} on {when}, which affects {whom}."


def coming_changes(
    now: datetime, days: int = YEAR_OF_DAYS, *, paused_too: bool = True, team_ids: TeamIds = None
) -> list[Change]:
    """Return the changes, soonest first, leaving out triggers that will have ended or whose pause covers the change.

    `paused_too` includes triggers that are switched off until somebody resumes them.
    """
    after = to_instant(now) // _KEPT_SECONDS * _KEPT_SECONDS
    return _changes(after, days, paused_too, Scope(team_ids=team_ids), definitions_version())


def affected_trigger_ids(now: datetime) -> frozenset[int]:
    """Return the triggers that `coming_changes` names. Only those whose schedule a change can affect are read."""
    return _affected(to_instant(now) // _KEPT_SECONDS * _KEPT_SECONDS, definitions_version())


@lru_cache(maxsize=2)
def _affected(after: int, version: object) -> frozenset[int]:
    changes, exposed = _changes_by_zone(after, YEAR_OF_DAYS), []
    texts = Schedule.objects.filter(timezone__any=list(changes)).annotate(text=Cast("definition", TextField()))
    for text, calendars, zone in texts.values_list("text", Cast("calendars", TextField()), "timezone").distinct():
        with suppress(ValueError):
            timing = stored_timing(text, calendars, after)
            if timing.spec.needs_anchor or any(_effect_of(timing, change) for change in changes[zone]):
                exposed.append(text)
    triggers = Trigger.objects.live().filter(schedule__in=texts.filter(text__any=exposed).values("pk"))
    rows = read_triggers(ids=list(triggers.values_list("pk", flat=True)))
    planned = plan_each(rows, Pauses(to_datetime(after)), after, unactivated_too=True)
    coming = (trigger._replace(walk=trigger.walk.starting_after(after)) for trigger in planned)
    return frozenset(item.trigger.id for change in _grouped(coming, changes, after, True) for item in change.effects)


def _changes_by_zone(after: int, days: int) -> dict[str, list[ClockChange]]:
    """Return the coming changes of each zone that a schedule uses, leaving out zones that have none."""
    found = {}
    for zone in Schedule.objects.values_list("timezone", flat=True).distinct():
        with suppress(ValueError):  # The scheduler flags the triggers of an unknown zone, and the overview says so.
            coming = clock_effects.coming_changes(get_zone(zone), after)
            found[zone] = [change for change in coming if after < change.at <= after + days * DAY]
    return {zone: changes for zone, changes in found.items() if changes}


@lru_cache(maxsize=16)
def _changes(after: int, days: int, paused_too: bool, scope: Scope, version: object) -> list[Change]:
    changes = _changes_by_zone(after, days)
    triggers = planned_triggers(to_datetime(after), scope, zones=list(changes), unactivated_too=paused_too)
    return _grouped(triggers, changes, after, paused_too)


def _grouped(
    planned: Iterable[Planned], changes: dict[str, list[ClockChange]], after: int, paused_too: bool
) -> list[Change]:
    by_zone: dict[str, list[Planned]] = defaultdict(list)
    for trigger in planned:
        by_zone[trigger.timing.table.zone.key].append(trigger)
    found: dict[tuple[date, int], Change] = {}
    for zone, triggers in by_zone.items():
        for change in changes[zone]:
            at, seconds = to_datetime(change.at), change.offset_after - change.offset_before
            day = to_date(clock_effects.changed_walls(change)[0] // DAY)
            group = found.setdefault((day, seconds), Change(day, seconds, at))
            group.at = min(group.at, at)
            group.zones.append(zone)
            for trigger in triggers:
                if not _is_firing(trigger.walk, change.at - abs(seconds), change.at + abs(seconds), paused_too):
                    continue
                effect = _effect_of(trigger.timing, change)
                if effect and trigger.walk.fires_left:  # Its last fire may come just before the change.
                    effect = effect_of(trigger.walk.timetable(after), change)
                if effect:
                    group.effects.append(Affected(trigger, effect))
                else:
                    group.unaffected += 1
    for group in found.values():
        group.zones.sort()
        group.effects.sort(key=lambda item: (item.effect.code, item.trigger.job, item.trigger.name))
    return sorted(found.values(), key=lambda group: group.at)


@lru_cache(maxsize=32_768)
def _effect_of(timing: Timing, change: ClockChange) -> ClockEffect | None:
    """This has a cache of its own, so that one edit does not make the next page look at every schedule again."""
    return effect_of(timing.table, change)


def _is_until_resumed(pause: PausedSpan) -> bool:
    return pause.cause == PauseCause.PAUSED and pause.last == END_OF_TIME


def _is_firing(walk: Walk, first: int, last: int, if_resumed: bool) -> bool:
    if not walk.pauses:
        return walk.end_by(last) >= first
    if if_resumed:
        walk = walk._replace(pauses=[pause for pause in walk.pauses if not _is_until_resumed(pause)])
    # Not `walk.spans`, which begins at the cursor: a fire that the gap drops lies before the trigger's next.
    return any(not span.pause for span in cut_at_pauses(first, walk.end_by(last), walk.pauses))
