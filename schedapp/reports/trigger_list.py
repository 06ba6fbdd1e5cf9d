"""Triggers by search, label and condition."""

from dataclasses import dataclass
from datetime import datetime, timedelta

from django.db.models import F, Q, QuerySet

from schedapp.models import Trigger, sql
from schedapp.models.fields import has_label, to_json, to_micros
from schedapp.reports.clock_changes.affected import affected_triggers
from schedapp.reports.search import words_of

LATE_AFTER = timedelta(seconds=60)


def late_triggers(now: datetime) -> dict[int, int | None]:
    """Those that are overdue, each with its oldest run that waits for a worker or a pool, or None if it has not fired.

    A run that waits by design, for a window, a sensor or another run, is not late.
    """
    limit = to_micros(now - LATE_AFTER)
    unfired = sql.query("SELECT id, NULL FROM schedapp_trigger WHERE next_fire_at < ?", limit)
    unstarted = sql.query(
        """SELECT trigger_id, min(id) FROM schedapp_run r
        WHERE finished_at IS NULL AND state = 'queued' AND kind = 'scheduled' AND queued_at < ? AND EXISTS (
            SELECT 1 FROM schedapp_attempt a WHERE a.run_id = r.id AND a.state = 'queued' AND a.queued_at < ?
        ) GROUP BY job_id, trigger_id""",
        *(limit, limit),
    )
    return dict(unfired + unstarted)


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
    """Among the values of the stored JSON. A word such as `time` must not match the key `timezone`."""
    needle = to_json(text)[1:-1]
    stored = "schedule__definition__icontains"
    if not needle.isalpha():
        return Q(**{stored: needle}) | Q(schedule__name__icontains=text)
    starts = [Q(**{stored: f"{before}{needle}"}) for before in (':"', "/", "_")]
    return Q(*starts, Q(schedule__name__icontains=text), _connector="OR")


@dataclass(frozen=True)
class Selection:
    """Ids, in the list's order."""

    all: list[int]
    failing: list[int]
    late: list[int]
    paused: list[int]
    dst: list[int]

    def showing(self, condition: str) -> list[int]:
        ids: list[int] = vars(self).get(condition, self.all)
        return ids


def select_triggers(now: datetime, search: str = "", label: str = "", *, soonest_first: bool = False) -> Selection:
    order = ("job__name", "name")
    triggers = matching_triggers(search, label).order_by(*order)
    if soonest_first:
        triggers = triggers.order_by(F("next_fire_at").asc(nulls_last=True), *order)
    rows = list(triggers.values_list("pk", "failing", "active"))
    late, affected = late_triggers(now), affected_triggers(now)
    return Selection(
        all=[key for key, _, _ in rows],
        failing=[key for key, failing, _ in rows if failing],
        late=[key for key, _, _ in rows if key in late],
        paused=[key for key, _, active in rows if not active],
        dst=[key for key, _, _ in rows if key in affected],
    )
