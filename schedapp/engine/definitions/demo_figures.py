"""Sample figures for the charts of two of the demo's jobs, whose descriptions say so. No run is made up."""

import random
from collections.abc import Callable
from datetime import datetime, timedelta

from schedapp.engine.storage.summarise import update_trends
from schedapp.models import DailySummary, Job
from schedapp.models.fields import SECOND, to_micros
from schedapp.models.queries.summaries import add_summaries
from schedapp.models.summary import SUMMARY_DAYS, Summary, day_of

SLOWED, GROWING = "ledger-close", "search-reindex"
_SLOWED_DAYS_AGO = 9


def add_sample_figures(jobs: dict[str, Job], now: datetime) -> None:
    """Give each a past that leads up to how long it really takes. `SLOWED` must have a revision before its present."""
    if job := jobs.get(SLOWED):
        number = job.current.number
        for revision, days in ((number - 1, SUMMARY_DAYS), (number, _SLOWED_DAYS_AGO)):
            job.revisions.filter(number=revision).update(created_at=now - timedelta(days))
        _add_days(job, range(SUMMARY_DAYS - 1, _SLOWED_DAYS_AGO, -1), number - 1, 1, lambda _: 6.7, now)
        _add_days(job, range(_SLOWED_DAYS_AGO, 0, -1), number, 1, lambda _: 20, now)
    if job := jobs.get(GROWING):
        _add_days(job, range(SUMMARY_DAYS - 1, 0, -1), job.current.number, 40, lambda ago: max(96 - 1.1 * ago, 30), now)
    update_trends([job.pk for job in jobs.values()], now)


def remove_figures(jobs: dict[str, Job]) -> None:
    DailySummary.objects.filter(job__in=jobs.values()).delete()


def _add_days(
    job: Job, days_ago: range, revision: int, runs: int, seconds: Callable[[int], float], now: datetime
) -> None:
    chance, summaries = random.Random(job.name), {}
    for ago in days_ago:
        key = job.pk, day_of(to_micros(now)) - ago, revision
        failed = (runs // 5 or 1) if ago % 23 == 17 else 0
        summary = summaries[key] = Summary(*key, succeeded=runs - failed, failed=failed)
        summary.peak_memory = round((40 + 4 * seconds(ago)) * chance.uniform(0.95, 1.05) * 1e6)
        for _ in range(summary.succeeded):
            summary.durations.add(round(seconds(ago) * chance.lognormvariate(0, 0.08) * SECOND))
            summary.lateness.add(round(chance.lognormvariate(9.5, 0.5)))
    add_summaries(summaries)
