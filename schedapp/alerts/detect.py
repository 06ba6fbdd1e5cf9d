"""Finds what there is to tell, from runs as they are stored.

Ends are read by `finished_at`. A transaction takes its time before it waits for the write lock, so ends can be
committed out of order. The stored cursor therefore trails the clock, and `Noticed` holds the ends past it that have
been dealt with. Any pass can be repeated, by any scheduler, and tells nothing twice.
"""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from datetime import datetime, timedelta

from django.db.models import Exists, Max, OuterRef, Q

from schedapp.alerts.announce import Finding, announce, only_news
from schedapp.alerts.approvals import forget_answered, tell_of_approvals
from schedapp.alerts.deadlines import follow_clock_back, tell_of_deadlines, warn_of_deadlines
from schedapp.alerts.digest import send_digests
from schedapp.alerts.routing import Route, Router
from schedapp.alerts.watches import tell_of_unwatched_files
from schedapp.alerts.workers import tell_of_silent_workers
from schedapp.engine.transactions import write_transaction
from schedapp.models import Alert, Incident, LogChunk, Noticed, Run, Setting
from schedapp.models.enums import AlertState, Occasion, RunState, SkipCause
from schedapp.models.fields import from_micros, to_micros
from schedapp.models.queries.alerts import recovering_runs
from schedapp.reports.health.stalls.late import delays, delays_before_start
from schedapp.reports.health.stalls.long import overruns, overruns_before_end
from schedapp.reports.health.stalls.stall import MAY_HAVE_STALLED, Stall, rules_with_limits, runs_out_of_touch
from schedapp.reports.health.status import Fleet
from schedapp.spec.alerts import SKIPS_IN_A_ROW

CURSOR = "alerts_cursor"
CURSOR_LAG = timedelta(minutes=5)
KEPT_FOR = timedelta(days=30)
_BATCH = 500


def detect(now: datetime, since: datetime | None = None, *, trust_leases: bool = True) -> None:
    """Put alerts in the outbox. With `since` it is a quick look that writes nothing unless it finds something.

    Without, it reads everything past the cursor, and moves that. Leases cannot be trusted just after an outage,
    until workers have had the time to renew them.
    """
    router = Router()
    if not router.channels:
        return
    _tell_of_ends(router, since, now)
    _tell_of_recoveries(router, since, now)
    _tell_of_unfinished(router, now, is_quick=since is not None, trust_leases=trust_leases)
    tell_of_approvals(router, now)
    tell_of_deadlines(router, now)
    warn_of_deadlines(router, now)
    if since is None:
        with write_transaction():
            move_cursor(max(min(_cursor(now), now), now - CURSOR_LAG))
            _forget_old(now)
            forget_answered()
            follow_clock_back(now)
        tell_of_unwatched_files(router, now)
        send_digests(router.channels.values(), now)
        if trust_leases:
            tell_of_silent_workers(router, now)


def move_cursor(to: datetime) -> None:
    Setting.write(CURSOR, to_micros(to))
    Noticed.objects.filter(finished_at__lt=to).delete()


def _cursor(now: datetime) -> datetime:
    stored = Setting.read(CURSOR)
    return now if stored is None else from_micros(stored)


def _start(since: datetime | None, now: datetime) -> datetime:
    return max(_cursor(now), since) if since else _cursor(now)


def _tell_of_ends(router: Router, since: datetime | None, now: datetime) -> None:
    # Runs are read and judged without the write lock. Under it, what another scheduler got to first is left out.
    while runs := _load(_notable_ends(router, _start(since, now))):
        findings = [found for run in runs for found in _findings_of_end(router, run)]
        with write_transaction():
            new = _notice(runs, _cursor(now))
            announce([found for found in findings if found.run.pk in new], now)


def _notable_ends(router: Router, start: datetime) -> list[int]:
    """Return the ids of unnoticed runs that may need an alert, so that the many others are never loaded."""
    failed_or_skipped = (
        Q(state=RunState.FAILED) | Q(state=RunState.MISSED) | Q(cause=SkipCause.OVERLAP) | Q(cause=SkipCause.REPLACED)
    )
    printed = Q(Exists(LogChunk.objects.filter(attempt__run=OuterRef("pk"))))
    if not any(Occasion.OUTPUT in channel.on for channel in router.channels.values()):
        printed &= Q(job__revision__alerts_on_output=True)
    succeeded = Q(state=RunState.SUCCEEDED)
    if not any(Occasion.SUCCEEDED in channel.on for channel in router.channels.values()):
        succeeded &= Q(job__revision__alerts_on_success=True)
    is_noticed = Exists(Noticed.objects.filter(finished_at=OuterRef("finished_at"), run_id=OuterRef("pk")))
    is_notable = failed_or_skipped | MAY_HAVE_STALLED | printed | succeeded
    runs = Run.objects.filter(is_notable, ~is_noticed, finished_at__gte=start)
    return list(runs.order_by("finished_at").values_list("pk", flat=True)[:_BATCH])


def _notice(runs: list[Run], cursor: datetime) -> set[int]:
    """Record these ends, and return the ids of the runs whose ends had not been dealt with."""
    ends = {(run.pk, run.finished_at) for run in runs if run.finished_at and run.finished_at >= cursor}
    ends -= set(Noticed.objects.filter(finished_at__in={at for _, at in ends}).values_list("run_id", "finished_at"))
    Noticed.objects.bulk_create(Noticed(run_id=run_id, finished_at=at) for run_id, at in ends)
    return {run_id for run_id, _ in ends}


def _findings_of_end(router: Router, run: Run) -> Iterator[Finding]:
    if not (ended := run.finished_at):
        return  # It has just been cleared.
    for occasion in _possible_occasions(run):
        routes = [route for route in router.of_run(run, occasion) if ended >= route.channel.created_at]
        if not routes:
            continue
        rules = [route.rule for route in routes]
        if occasion == Occasion.LATE:
            yield from _judge(run, occasion, routes, delays_before_start(run, rules))
        elif occasion == Occasion.LONG:
            yield from _judge(run, occasion, routes, overruns_before_end(run, rules))
        elif occasion != Occasion.OUTPUT or run.attempts.filter(chunks__isnull=False).exists():
            yield from (Finding(run, occasion, route) for route in routes)


def _possible_occasions(run: Run) -> Iterator[Occasion]:
    if run.state in (RunState.FAILED, RunState.MISSED, RunState.SUCCEEDED):
        yield Occasion(run.state)
    overlapped = run.cause == SkipCause.OVERLAP or (run.state == RunState.CANCELLED and run.cause == SkipCause.REPLACED)
    if overlapped and run.trigger and max(run.count, run.trigger.skips_in_a_row) >= SKIPS_IN_A_ROW:
        yield Occasion.SKIPPED
    if run.started_at and not run.was_ended_by_mark:
        yield from (Occasion.LATE, Occasion.LONG, Occasion.OUTPUT)


def _tell_of_recoveries(router: Router, since: datetime | None, now: datetime) -> None:
    failing = Incident.objects.filter(occasion=Occasion.FAILED, recovered_at=None)
    while failing.exists() and (run_ids := recovering_runs(_start(since, now), _BATCH)):
        successes = {run.pk: run for run in _load(run_ids.values())}
        routes = {run_id: router.of_run(run, Occasion.RECOVERED) for run_id, run in successes.items()}
        with write_transaction():
            incidents, findings = failing.in_bulk(run_ids), []
            # An incident ends whether or not anybody wants to hear of that.
            Incident.objects.filter(pk__in=incidents).update(recovered_at=now)
            for incident in incidents.values():
                run_id = run_ids[incident.pk]
                for route in routes.get(run_id, ()):
                    if route.audience == incident.audience:
                        findings.append(Finding(successes[run_id], Occasion.RECOVERED, route, incident=incident))
            announce(list({found.key: found for found in findings}.values()), now)


def _judge(run: Run, occasion: Occasion, routes: list[Route], stalls: Sequence[Stall]) -> Iterator[Finding]:
    """Yield a finding for each route whose rule objects to one of the run's stalls."""
    for route in routes:
        for stall in stalls:
            if judged := stall.judge(route.rule):
                yield Finding(run, occasion, route, judged)
                break


def _tell_of_unfinished(router: Router, now: datetime, *, is_quick: bool, trust_leases: bool) -> None:
    silent, rules = runs_out_of_touch(now), rules_with_limits()
    # Such a run may have ended long ago, with its result still on its way.
    unknown = set() if trust_leases else {stall.run_id for stall in silent}
    found: dict[Occasion, Sequence[Stall]] = {
        Occasion.OUT_OF_TOUCH: silent,
        Occasion.LATE: delays(Fleet(now), rules),
        Occasion.LONG: overruns(now, rules),
    }
    for occasion, stalls in found.items():
        # A quick look leaves reminders to the next full one, so that it loads no run that has been told of.
        told = _last_told(occasion) if is_quick and stalls else {}
        by_run = defaultdict(list)
        for stall in sorted(stalls, key=lambda stall: stall.since):
            told_at = told.get((stall.job_id, stall.trigger_id or 0))
            if stall.run_id not in unknown and (told_at is None or told_at < stall.since):
                by_run[stall.run_id].append(stall)
        run_ids = list(by_run)
        for start in range(0, len(run_ids), _BATCH):
            findings: list[Finding] = []
            for run in _load(run_ids[start : start + _BATCH]):
                if run.finished_at is None:
                    findings += _judge(run, occasion, router.of_run(run, occasion), by_run[run.pk])
            if news := only_news(findings, now):
                with write_transaction():
                    announce(news, now)


def _last_told(occasion: Occasion) -> dict[tuple[int, int], datetime]:
    rows = Incident.objects.filter(occasion=occasion).values_list("job_id", "trigger_id").annotate(Max("told_at"))
    return {(job_id, trigger_id): at for job_id, trigger_id, at in rows}


def _load(run_ids: Iterable[int]) -> list[Run]:
    runs = Run.objects.filter(pk__in=run_ids).select_related("job__revision", "trigger")
    return list(runs.defer("settings", "job__revision__steps").order_by("finished_at", "id"))


def _forget_old(now: datetime) -> None:
    old = Alert.objects.filter(created_at__lt=now - KEPT_FOR).exclude(state=AlertState.PENDING)
    Alert.objects.filter(pk__in=list(old.values_list("pk", flat=True)[:1000])).delete()
    Incident.objects.filter(recovered_at__lt=now - KEPT_FOR).delete()
