"""Adds ended runs to the daily summaries, and looks for trends in those. The scheduler does this between fires."""

from collections.abc import Iterator
from datetime import datetime, timedelta

from django.db.models import F

from schedapp.engine.transactions import write_transaction
from schedapp.models import Setting, Trend
from schedapp.models.fields import to_micros
from schedapp.models.queries import summaries
from schedapp.models.summary import SUMMARISED_UNTIL, SUMMARY_DAYS
from schedapp.models.trends import find_trends

# A transaction takes its time before it waits for the write lock, so ends can be committed out of order.
_LAG = timedelta(minutes=5)
_RUNS_AT_ONCE = 250
_JOBS_AT_ONCE = 10
_TREND_LASTS = timedelta(hours=1)


def summarise(now: datetime) -> Iterator[None]:
    """Catch up with the runs that have ended. It yields after each batch, and any number may run at once."""
    earliest, latest = to_micros(now - timedelta(days=SUMMARY_DAYS)), to_micros(now - _LAG)
    if summaries.summarised_until()[0] > to_micros(now + timedelta(days=1)):  # The clock was far ahead.
        with write_transaction(idle_timeout=5):
            Setting.write(SUMMARISED_UNTIL, (latest, 0))
    to_judge: set[int] = set()
    while runs := summaries.runs_ended(after := summaries.summarised_until(), latest, _RUNS_AT_ONCE, since=earliest):
        new = summaries.summaries_of(runs)
        added = {key: summary.succeeded for key, summary in new.items()}  # Storing adds the earlier ones in.
        with write_transaction(idle_timeout=5):
            if summaries.summarised_until() == after:
                summaries.add_summaries(new)
                Setting.write(SUMMARISED_UNTIL, (runs[-1].finished_at, runs[-1].id))
        to_judge.update(
            summary.job_id for key, summary in new.items() if _may_change_trends(summary.succeeded, added[key])
        )
        yield
    is_current = Trend.objects.filter(judged_at__range=(now - _TREND_LASTS, now), job_version=F("job__version"))
    job_ids = sorted(to_judge.union(Trend.objects.exclude(pk__in=is_current).values_list("job", flat=True)))
    for start in range(0, len(job_ids), _JOBS_AT_ONCE):
        update_trends(job_ids[start : start + _JOBS_AT_ONCE], now)
        yield


def _may_change_trends(successes: int, added: int) -> bool:
    """Judge a job at each of a day's first successes and then as they double, so that a frequent one costs little."""
    before = successes - added
    return added > 0 and (before < 8 or before.bit_length() < successes.bit_length())


def update_trends(job_ids: list[int], now: datetime) -> None:
    """Replace these jobs' stored trends with those that hold now."""
    found, stored = find_trends(job_ids, now), Trend.objects.filter(job__id__any=job_ids)
    if found or stored.exists():
        with write_transaction(idle_timeout=5):
            stored.delete()
            Trend.objects.bulk_create(found)
