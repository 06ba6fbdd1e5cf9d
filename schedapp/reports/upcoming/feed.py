"""Coming fires as an iCalendar file."""

from collections.abc import Iterable, Iterator
from datetime import datetime, timedelta
from heapq import merge, nsmallest
from itertools import islice
from typing import NamedTuple

from schedapp import page_paths
from schedapp.models import Feed, Job, Team
from schedapp.models.scope import Scope
from schedapp.reports.history.usual_times import usual_durations
from schedapp.reports.upcoming.planned import Planned, planned_triggers
from schedapp.timetable.days import day_at, day_start
from schedapp.timetable.instants import DAY, END_OF_TIME, to_date, to_datetime, to_instant

DAYS = 30
MOST_EVENTS = 1000
_LINE_BYTES = 75  # A longer line is folded.
_MOST_A_DAY = 12  # A trigger with more fires than this in a day gets one all-day event.


class _Item(NamedTuple):
    starts: int
    trigger_id: int
    due: int
    fires: int


def scopes_in_words(feeds: Iterable[Feed]) -> list[str]:
    scopes = [Scope(**feed.filter) for feed in feeds]
    jobs = dict(Job.objects.filter(pk__in=[scope.job_id or 0 for scope in scopes]).values_list("id", "name"))
    words = []
    teams = Team.objects.in_bulk([key for scope in scopes for key in scope.team_ids or ()])
    for job_id, label, team_ids in scopes:
        parts = [f"job {jobs[job_id]}" if job_id else "", f"label {label}" if label else ""]
        if team_ids is not None:
            parts += [f"team {teams[key]}" for key in team_ids] or ["no team"]
        words.append(", ".join(filter(None, parts)) or "every trigger")
    return words


def feed_text(feed: Feed, now: datetime, address: str) -> bytes:
    """`address` is the installation's, for links."""
    # Lines, not the library's components, which are too slow for a full feed.
    from icalendar import vText
    from icalendar.parser import Contentline

    def text(words: str) -> str:
        return vText(words).to_ical().decode()

    def folded(line: str) -> bytes:
        data = line.encode()
        return data if len(data) < _LINE_BYTES else Contentline(line).to_ical()  # type: ignore[no-untyped-call]

    triggers, items = _soonest(Scope(**feed.filter), now)
    durations = usual_durations(list({triggers[item.trigger_id].job_id for item in items}))
    lines = ["BEGIN:VCALENDAR", "VERSION:2.0", "PRODID:-//schedapp//EN", f"X-WR-CALNAME:{text(feed.name)}"]
    lines.append("X-PUBLISHED-TTL:PT1H")
    for index, item in enumerate(items):
        trigger = triggers[item.trigger_id]
        ends = item.starts + max(60, round(durations.get(trigger.job_id, 0)))
        key, summary, times = str(item.due), str(trigger), [f"DTSTART:{_utc(item.starts)}", f"DTEND:{_utc(ends)}"]
        if index == MOST_EVENTS:
            summary = f"This feed is full at {MOST_EVENTS:,} events: narrow it to see later runs"
        elif item.fires > 1:
            day = to_date(day_at(trigger.timing.table.zone, item.due))
            key, summary = str(day), f"{trigger}: {item.fires:,} runs"
            times = [f"DTSTART;VALUE=DATE:{day:%Y%m%d}", f"DTEND;VALUE=DATE:{day + timedelta(1):%Y%m%d}"]
        path = page_paths.run(trigger.run_id) if trigger.run_id else page_paths.trigger(trigger.id)
        spec, link = trigger.timing.spec, address + path
        description = f"{spec.describe()} ({spec.timezone})\n{link}"
        lines += [
            "BEGIN:VEVENT",
            f"UID:{key}-{trigger.id}-{feed.digest[:8]}@schedapp",
            f"DTSTAMP:{_utc(to_instant(now))}",
            *times,
            f"SUMMARY:{text(summary)}",
            f"DESCRIPTION:{text(description)}",
            f"URL:{link}",
            "TRANSP:TRANSPARENT",  # It does not make its reader look busy.
            "END:VEVENT",
        ]
    lines.append("END:VCALENDAR")
    return b"".join(folded(line) + b"\r\n" for line in lines)


def _utc(instant: int) -> str:
    return f"{to_datetime(instant):%Y%m%dT%H%M%SZ}"


def _soonest(scope: Scope, now: datetime) -> tuple[dict[int, Planned], list[_Item]]:
    """Return up to one item more than fits. If the next hours fill the feed, later triggers are not read."""
    first = to_instant(now) + 1
    last = first + DAYS * DAY
    for until in (first + 3 * 3600, last):
        # Each trigger has an event at its next fire, so those beyond the limit can be left out at once.
        triggers = nsmallest(MOST_EVENTS + 1, planned_triggers(now, scope, until=until), key=_next_start)
        items = list(islice(merge(*(_items(trigger, last) for trigger in triggers)), MOST_EVENTS + 1))
        if len(items) > MOST_EVENTS and items[-1].starts <= until:
            break
    return {trigger.id: trigger for trigger in triggers}, items


def _next_start(trigger: Planned) -> int:
    if not trigger.walk.pauses:
        return trigger.walk.cursor + trigger.walk.jitter
    return next((to_instant(fire.starts) for fire in trigger.walk.fires()), END_OF_TIME)


def _items(trigger: Planned, last: int) -> Iterator[_Item]:
    table, jitter = trigger.timing.table, trigger.walk.jitter
    spans = [span for span in trigger.walk.spans(0, last) if not span.pause]
    after = 0
    while dues := [due for span in spans if (due := table.next_after(max(after, span.first - 1))) and due <= span.last]:
        first, after = dues[0], day_start(table.zone, day_at(table.zone, dues[0]) + 1) - 1
        today = [(max(first, span.first), min(after, span.last)) for span in spans]
        if (count := sum(table.count(*part) for part in today)) > _MOST_A_DAY:
            yield _Item(first + jitter, trigger.id, first, count)
        else:
            for low, high in today:
                yield from (_Item(due + jitter, trigger.id, due, 1) for due in table.instants(low - 1, high))
