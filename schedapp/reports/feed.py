"""Coming fires as an iCalendar file."""

from collections.abc import Iterable, Iterator
from datetime import datetime, timedelta
from heapq import merge, nsmallest
from itertools import islice
from typing import NamedTuple

from schedapp.models import Feed, Job
from schedapp.reports.planned import Planned, Scope, planned_triggers, usual_durations
from schedapp.timetable.days import day_at, day_start
from schedapp.timetable.instants import DAY, to_date, to_datetime, to_instant

DAYS = 30
MOST_EVENTS = 1000
_MOST_A_DAY = 12  # A trigger with more fires than this in a day gets one all-day event.


class _Item(NamedTuple):
    starts: int
    trigger_id: int
    due: int
    fires: int


def scopes_in_words(feeds: Iterable[Feed]) -> list[str]:
    scopes = [Scope(**feed.filter) for feed in feeds]
    jobs = dict(Job.objects.filter(pk__in=[scope.job_id or 0 for scope in scopes]).values_list("id", "name"))
    parts = ([job_id and f"job {jobs[job_id]}", label and f"label {label}"] for job_id, label in scopes)
    return [", ".join(str(part) for part in given if part) or "every trigger" for given in parts]


def feed_text(feed: Feed, now: datetime, address: str) -> bytes:
    """`address` is the installation's, for links."""
    from icalendar import Calendar, Event

    first = to_instant(now) + 1
    # Each trigger has an event at its next fire, so those beyond the limit can be left out at once.
    soonest = nsmallest(MOST_EVENTS + 1, planned_triggers(now, Scope(**feed.filter)), key=_next_start)
    triggers = {trigger.id: trigger for trigger in soonest}
    items = list(islice(merge(*(_items(trigger, first + DAYS * DAY) for trigger in soonest)), MOST_EVENTS + 1))
    durations = usual_durations([trigger.job_id for trigger in soonest])
    calendar = Calendar()
    heading = {"prodid": "-//schedapp//EN", "version": "2.0", "x-wr-calname": feed.name, "x-published-ttl": "PT1H"}
    for key, text in heading.items():
        calendar.add(key, text)
    for index, item in enumerate(items):
        trigger, starts = triggers[item.trigger_id], to_datetime(item.starts)
        spec, link = trigger.timing.spec, f"{address}/triggers/{trigger.id}/"
        values: dict[str, object] = {
            "uid": f"{item.due}-{trigger.id}-{feed.digest[:8]}@schedapp",
            "dtstamp": now,
            "dtstart": starts,
            "dtend": starts + timedelta(seconds=max(60, round(durations.get(trigger.job_id, 0)))),
            "summary": str(trigger),
            "description": f"{spec.describe()} ({spec.timezone})\n{link}",
            "url": link,
            "transp": "TRANSPARENT",  # It does not make its reader look busy.
        }
        if index == MOST_EVENTS:
            values["summary"] = f"This feed is full at {MOST_EVENTS:,} events: narrow it to see later runs"
        elif item.fires > 1:
            day = to_date(day_at(trigger.timing.table.zone, item.due))
            values |= {"dtstart": day, "dtend": day + timedelta(1), "summary": f"{trigger}: {item.fires:,} runs"}
            values["uid"] = f"{day}-{trigger.id}-{feed.digest[:8]}@schedapp"
        event = Event()
        for key, value in values.items():
            event.add(key, value)
        calendar.add_component(event)
    return bytes(calendar.to_ical())


def _next_start(trigger: Planned) -> float:
    if not trigger.pauses:
        return trigger.coming_from + trigger.jitter
    return next((item.starts for item in _items(trigger, trigger.coming_from + DAYS * DAY)), float("inf"))


def _items(trigger: Planned, last: int) -> Iterator[_Item]:
    table = trigger.timing.table
    spans = [span for span in trigger.spans(0, last) if not span.pause]
    after = trigger.coming_from - 1
    while dues := [due for span in spans if (due := table.next_after(max(after, span.first - 1))) and due <= span.last]:
        first, after = dues[0], day_start(table.zone, day_at(table.zone, dues[0]) + 1) - 1
        today = [(max(first, span.first), min(after, span.last)) for span in spans]
        if (count := sum(table.count(*part) for part in today)) > _MOST_A_DAY:
            yield _Item(first + trigger.jitter, trigger.id, first, count)
        else:
            for low, high in today:
                yield from (_Item(due + trigger.jitter, trigger.id, due, 1) for due in table.instants(low - 1, high))
