"""Finds jobs and triggers by a few words, and triggers also by label and condition."""

from datetime import datetime
from itertools import islice

from django.db.models import Q, QuerySet

from schedapp.models import Job, Trigger
from schedapp.models.fields import has_label
from schedapp.models.scope import TeamIds, of_teams
from schedapp.models.trigger_status import resumable
from schedapp.reports.health.stalls.late import late_trigger_ids
from schedapp.reports.upcoming.clock_changes import affected_trigger_ids
from schedapp.reports.upcoming.fires import Pauses
from schedapp.reports.upcoming.soonest import soonest_first
from schedapp.spec.names import composed

_MOST_WORDS = 8
_FEW = 5000  # Fewer matches than this are passed on as a list of ids.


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
    now: datetime, search: str = "", label: str = "", team_ids: TeamIds = None
) -> dict[str, QuerySet[Trigger]]:
    """Return the triggers that match, in order of name, for each choice of the list's `show` parameter."""
    found = matching_triggers(search, label).filter(of_teams(team_ids, "job__team"))
    if (search or label) and len(ids := set(found.values_list("pk", flat=True)[:_FEW])) < _FEW:
        found = Trigger.objects.filter(pk__any=ids)  # So that the search is made once, and not for each choice.
    found = found.order_by("job__name", "name")
    return {
        "all": found,
        "failing": found.filter(failing=True),
        "late": found.filter(pk__any=late_trigger_ids(now)),
        "paused": found.filter(pk__in=resumable(Trigger.objects.all()).values("pk")),
        "dst": found.filter(pk__any=affected_trigger_ids(now)),
    }


def by_next_fire(triggers: QuerySet[Trigger], count: int, now: datetime) -> list[int]:
    """Return the ids of the first `count`. Those without a next fire come last, in the order that they had."""
    ids = [key for _, key in islice(soonest_first(triggers, now, Pauses(now)), count)]
    if len(ids) < count:
        ids += triggers.exclude(pk__any=ids).values_list("pk", flat=True)[: count - len(ids)]
    return ids
