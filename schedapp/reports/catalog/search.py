"""Finds jobs and triggers by a few words, and triggers also by label and condition."""

from datetime import datetime

from django.db.models import Q, QuerySet

from schedapp.models import Job, Trigger
from schedapp.models.fields import has_label
from schedapp.models.queries.upcoming import read_triggers
from schedapp.reports.health.stalls.late import late_trigger_ids
from schedapp.reports.upcoming.clock_changes import coming_changes
from schedapp.reports.upcoming.fires import Pauses, next_fire, paused_trigger_ids
from schedapp.spec.names import composed
from schedapp.timetable.instants import END_OF_TIME, to_datetime

_MOST_WORDS = 8
_NEVER = to_datetime(END_OF_TIME)


def words_of(search: str) -> list[str]:
    """Split a search into words, without the characters that PostgreSQL refuses, which no name holds."""
    return "".join(letter if letter.isprintable() else " " for letter in composed(search[:200])).split()[:_MOST_WORDS]


def matching_jobs(search: str, *, sources_too: bool = False) -> QuerySet[Job]:
    """Every word must be in the name or the description, or be a label as `key=value`."""
    jobs = Job.objects.live()
    for word in words_of(search):
        matches = Q(name__icontains=word) | Q(description__icontains=word)
        if sources_too:
            matches |= Q(source__icontains=word)
        if "=" in word:
            matches |= has_label(word)
        jobs = jobs.filter(matches)
    return jobs


def matching_triggers(search: str = "", label: str = "") -> QuerySet[Trigger]:
    """Every word must be in `JOB/NAME`, the job's description or the schedule, or be a label as `key=value`."""
    triggers = Trigger.objects.live()
    if label:
        triggers = triggers.filter(has_label(label))
    if not (words := words_of(search)):
        return triggers
    by_name = Q()
    for word in words:
        if "=" in word:
            by_name &= has_label(word)
            continue
        job, slash, name = word.partition("/")
        named = Q(job__name__iendswith=job, name__istartswith=name) if slash else Q(name__icontains=word)
        by_name &= named | Q(job__name__icontains=word) | Q(job__description__icontains=word) | _in_schedule(word)
    # The fields of an expression mean nothing apart: `0 9 * * *` must not find `9 0 * * *`.
    is_expression = len(words) > 1 and not any(letter.isalpha() for letter in words[0] + words[1])
    return triggers.filter(_in_schedule(" ".join(words)) if is_expression else by_name)


def _in_schedule(text: str) -> Q:
    return Q(schedule__search_text__icontains=text) | Q(schedule__name__icontains=text)


def select_triggers(
    now: datetime, search: str = "", label: str = "", *, soonest_first: bool = False
) -> dict[str, list[int]]:
    """Return the ids that match, in the list's order, for each choice of the list's `show` parameter."""
    failing = dict(matching_triggers(search, label).order_by("job__name", "name").values_list("pk", "failing"))
    ids = list(failing)
    if soonest_first:
        pauses = Pauses(now)
        next_at = {row.id: next_fire(row, now, pauses) for row in read_triggers()}
        ids.sort(key=lambda key: next_at.get(key) or _NEVER)
    late, paused = late_trigger_ids(now), paused_trigger_ids(now)
    affected = {item.trigger.id for change in coming_changes(now) for item in change.effects}
    return {
        "all": ids,
        "failing": [key for key in ids if failing[key]],
        "late": [key for key in ids if key in late],
        "paused": [key for key in ids if key in paused],
        "dst": [key for key in ids if key in affected],
    }
