"""The weekly digest: how the jobs that a channel looks after did in the last seven whole days."""

from collections.abc import Iterable
from datetime import datetime, timedelta
from functools import reduce
from operator import or_

from django.db.models import Count, Q, QuerySet, Sum

from schedapp import page_paths
from schedapp.engine.public_address import link_to
from schedapp.engine.transactions import write_transaction
from schedapp.models import Alert, Channel, DailySummary, Job, Trend
from schedapp.models.enums import Occasion
from schedapp.models.fields import SECOND, has_label, to_micros
from schedapp.models.queries.summaries import runs_ended, summarised_until
from schedapp.models.summary import day_of
from schedapp.spec.digest import next_digest
from schedapp.timetable.instants import DAY
from schedapp.timetable.wording import counted, wall_date

_MOST_LISTED = 10
_FURTHEST = timedelta(days=8)  # A digest that is due later than this was planned before the clock was set back.


def send_digests(channels: Iterable[Channel], now: datetime) -> None:
    """Put the digests that are due in the outbox. After an outage of any length, a channel gets one."""
    for channel in channels:
        if (due := channel.digest_due_at) is None or now < due < now + _FURTHEST:
            continue
        midnight = _today(now) * DAY * SECOND
        if runs_ended(summarised_until(), midnight, 1, since=midnight - 7 * DAY * SECOND):
            return  # The summaries do not yet hold the whole week.
        alert = digest_for(channel, now) if due <= now else None
        with write_transaction():
            # Only the scheduler that moves the due time on may send.
            unsent = Channel.objects.filter(pk=channel.pk, digest_due_at=due)
            if unsent.update(digest_due_at=next_digest(channel.digest, now)) and alert:
                alert.save()


def digest_for(channel: Channel, now: datetime) -> Alert:
    """Return the digest as an unsaved alert. It holds only names and figures, and never a reason or a log."""
    jobs, today = _jobs_of(channel), _today(now)
    summaries = DailySummary.objects.filter(job__in=jobs)
    week, week_before = (summaries.filter(day__gte=end - 7, day__lt=end) for end in (today, today - 7))
    succeeded, failed, job_count = _totals(week)
    lines = [f"{wall_date((today - 7) * DAY)} to {wall_date((today - 1) * DAY)}, in UTC."]
    if succeeded + failed:
        lines.append(f"{counted(job_count, 'job')}: {succeeded:,} of {counted(succeeded + failed, 'run')} succeeded.")
    succeeded_before, failed_before, _ = _totals(week_before)
    if runs_before := succeeded_before + failed_before:
        lines.append(f"In the week before, {succeeded_before:,} of {runs_before:,} did.")
    lines.append(link_to(page_paths.PROBLEMS))

    failing = jobs.filter(failing=True).order_by("name").values_list("name", flat=True)
    lines += _section("Failing now", list(failing))
    by_job = week.values_list("job__name").annotate(bad=Sum("failed"), good=Sum("succeeded"))
    failures = by_job.filter(bad__gt=0).order_by("-bad", "job__name")
    lines += _section("Failures", [f"{name}: {bad:,} of {counted(bad + good, 'run')}" for name, bad, good in failures])
    missed = week.filter(missed=True).values_list("job__name").annotate(days=Count("day", distinct=True))
    missed = missed.order_by("-days", "job__name")
    lines += _section("Missed due times", [f"{name}: on {counted(days, 'day')}" for name, days in missed])
    trends = Trend.objects.filter(job__in=jobs).values_list("job__name", "headline", "cause")
    lines += _section("Getting slower", [f"{name} {headline}. {cause}" for name, headline, cause in sorted(trends)])

    outcome = f"{failed:,} of {counted(succeeded + failed, 'run')} failed"
    return Alert(
        channel=channel.name,
        team_id=channel.team_id,
        occasion=Occasion.DIGEST,
        title=f"Weekly digest: {outcome if succeeded + failed else 'nothing ran'}",
        body="\n".join(lines),
        path=page_paths.PROBLEMS,
        created_at=now,
        next_try_at=now,
    )


def _today(now: datetime) -> int:
    return day_of(to_micros(now))


def _jobs_of(channel: Channel) -> QuerySet[Job]:
    jobs = Job.objects.live().filter(team=channel.team_id) if channel.team_id else Job.objects.live()
    return jobs if channel.default else jobs.filter(reduce(or_, map(has_label, channel.labels), Q()))


def _totals(summaries: QuerySet[DailySummary]) -> tuple[int, int, int]:
    totals = summaries.aggregate(good=Sum("succeeded"), bad=Sum("failed"), jobs=Count("job", distinct=True))
    return totals["good"] or 0, totals["bad"] or 0, totals["jobs"]


def _section(heading: str, entries: list[str]) -> list[str]:
    rest = [f"and {len(entries) - _MOST_LISTED:,} more"] if len(entries) > _MOST_LISTED else []
    return ["", f"{heading}:", *(f"- {entry}" for entry in entries[:_MOST_LISTED]), *rest] if entries else []
