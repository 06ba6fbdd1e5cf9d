"""Finds what there is to tell, from runs as they are stored.

Ends are read by `finished_at`. A transaction takes its time before it waits for the write lock, so ends can be
committed out of order. The stored cursor therefore trails the clock, and `Noticed` holds the ends past it that have
been dealt with. Any pass can be repeated, by any scheduler, and tells nothing twice.
"""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from datetime import datetime, timedelta

from schedapp.alerts.announce import Finding, announce, only_news
from schedapp.alerts.routing import Route, Router
from schedapp.engine.scheduling.overlap import OVERLAP, REPLACED_REASON
from schedapp.engine.transactions import write_transaction
from schedapp.models import Alert, Incident, Noticed, Run, Setting, sql
from schedapp.models.fields import SECOND, from_micros, to_micros
from schedapp.reports.health.stalls.late import delays, delays_before_start
from schedapp.reports.health.stalls.long import overruns, overruns_before_end
from schedapp.reports.health.stalls.out_of_touch import runs_out_of_touch
from schedapp.reports.health.stalls.stall import Stall, rules_with_limits
from schedapp.reports.health.status import Fleet
from schedapp.spec.alerts import LATE_AFTER, SKIPS_IN_A_ROW, AlertSpec

CURSOR = "alerts_cursor"
CURSOR_LAG = timedelta(minutes=5)
KEPT_FOR = timedelta(days=30)
_BATCH = 500

# A cheap sieve in SQL, so that a run with nothing to tell is never loaded. The rules themselves are judged in Python.
_MENTIONS = """EXISTS (SELECT 1 FROM schedapp_job j JOIN schedapp_revision v ON v.id = j.revision_id
    WHERE j.id = r.job_id AND v.definition LIKE '%"alerts"%{}%')"""
_ENDS = f"""SELECT r.id FROM schedapp_run r WHERE r.finished_at >= ? AND (
        r.state = 'failed' OR r.state = 'missed' OR r.cause = '{OVERLAP}' OR r.reason = '{REPLACED_REASON}'
        OR r.started_at - coalesce(r.unserved_since, r.scheduled_for) > {LATE_AFTER * SECOND} AND r.kind <> 'backfill'
        OR EXISTS (
            SELECT 1 FROM schedapp_attempt a JOIN schedapp_logchunk c ON c.attempt_id = a.id WHERE a.run_id = r.id
        ) AND (? OR {_MENTIONS.format('"output"')})
        OR r.finished_at - coalesce(r.unserved_since, r.scheduled_for) > {SECOND} AND {_MENTIONS.format('_after"')}
    ) AND NOT EXISTS (SELECT 1 FROM schedapp_noticed n WHERE n.finished_at = r.finished_at AND n.run_id = r.id)
    ORDER BY r.finished_at LIMIT {_BATCH}"""
_RECOVERIES = f"""SELECT min(r.id), i.id FROM schedapp_run r CROSS JOIN schedapp_incident i
    WHERE r.finished_at >= ? AND r.state = 'succeeded' AND i.job_id = r.job_id AND i.occasion = 'failed'
        AND (i.trigger_id = 0 OR i.trigger_id = r.trigger_id) AND i.recovered_at IS NULL
        AND r.finished_at > i.last_at + i.probation
    GROUP BY i.id LIMIT {_BATCH}"""


def detect(now: datetime, since: datetime | None = None, *, trust_leases: bool = True) -> None:
    """Put alerts in the outbox. With `since` it is a quick look that writes nothing unless it finds something.

    Without, it reads everything past the cursor, and moves that. Leases cannot be trusted just after an outage,
    until workers have had the time to renew them.
    """
    router = Router()
    if not router.channels:
        return
    _tell_of_ends(router, since, now)
    _tell_of_unfinished(router, now, is_quick=since is not None, trust_leases=trust_leases)
    if since is None:
        with write_transaction():
            move_cursor(max(min(_cursor(now), now), now - CURSOR_LAG))
            _forget_old(now)


def move_cursor(to: datetime) -> None:
    Setting.write(CURSOR, to_micros(to))
    Noticed.objects.filter(finished_at__lt=to).delete()


def _cursor(now: datetime) -> datetime:
    stored = Setting.read(CURSOR)
    return now if stored is None else from_micros(stored)


def _tell_of_ends(router: Router, since: datetime | None, now: datetime) -> None:
    any_output = any("output" in channel.on for channel in router.channels.values())

    def start() -> int:
        cursor = _cursor(now)
        return to_micros(max(cursor, since or cursor))

    # Runs are read and judged without the write lock. Under it, what another scheduler got to first is left out.
    while runs := _load(sql.query(_ENDS, start(), any_output)):
        findings = [found for run in runs for found in _findings_of_end(router, run)]
        with write_transaction():
            new = _notice(runs, _cursor(now))
            announce([found for found in findings if found.run.pk in new], now)
    failing = Incident.objects.filter(occasion="failed", recovered_at=None)
    while failing.exists() and (ends := sql.query(_RECOVERIES, start())):
        successes = {run.pk: run for run in _load([(run_id,) for run_id, _ in ends])}
        routes = {key: _routes(router, run, "recovered") for key, run in successes.items()}
        with write_transaction():
            incidents, findings = failing.in_bulk([key for _, key in ends]), []
            # An incident ends whether or not anybody wants to hear of that.
            Incident.objects.filter(pk__in=incidents).update(recovered_at=now)
            for run_id, key in ends:
                for route in routes.get(run_id, ()) if key in incidents else ():
                    if route.audience == incidents[key].audience:
                        findings.append(Finding(successes[run_id], "recovered", route, incident=incidents[key]))
            announce(list({found.key: found for found in findings}.values()), now)


def _notice(runs: list[Run], cursor: datetime) -> set[int]:
    """Records these ends. Returns the runs whose ends had not been dealt with."""
    ends = {(run.pk, to_micros(run.finished_at)) for run in runs if run.finished_at and run.finished_at >= cursor}
    statement = "SELECT run_id, finished_at FROM schedapp_noticed WHERE finished_at IN ?"
    ends -= set(sql.query(statement, list({at for _, at in ends})))
    sql.insert("schedapp_noticed", ("run_id", "finished_at"), list(ends))
    return {key for key, _ in ends}


def _findings_of_end(router: Router, run: Run) -> Iterator[Finding]:
    if not (ended := run.finished_at):
        return  # It has just been cleared.
    is_overlap = run.cause == OVERLAP or (run.state == "cancelled" and run.reason == REPLACED_REASON)
    skips = max(run.count, run.trigger.skips_in_a_row) if run.trigger and is_overlap else 0
    happened = {
        "failed": run.state == "failed",
        "missed": run.state == "missed",
        "skipped": skips >= SKIPS_IN_A_ROW,
        "late": run.started_at is not None,
        "long": run.started_at is not None,
        "output": run.started_at is not None,
    }
    for occasion in filter(happened.__getitem__, happened):
        routes = [route for route in _routes(router, run, occasion) if ended >= route.channel.created_at]
        if not routes or (occasion == "output" and not run.attempts.filter(chunks__isnull=False).exists()):
            continue
        if occasion in ("late", "long"):
            measure = delays_before_start if occasion == "late" else overruns_before_end
            yield from _judge(run, occasion, routes, measure(run, [route.rule for route in routes]))
        else:
            yield from (Finding(run, occasion, route) for route in routes)


def _judge(run: Run, occasion: str, routes: list[Route], stalls: Sequence[Stall]) -> Iterator[Finding]:
    """Yield a finding for each route whose rule objects to one of the run's stalls."""
    for route in routes:
        for stall in stalls:
            if (seconds := stall.judge(route.rule)) is not None:
                yield Finding(run, occasion, route, seconds, stall)
                break


def _tell_of_unfinished(router: Router, now: datetime, *, is_quick: bool, trust_leases: bool) -> None:
    silent, rules = runs_out_of_touch(now), rules_with_limits()
    # Such a run may have ended long ago, with its result still on its way.
    unknown = set() if trust_leases else {stall.run_id for stall in silent}
    found: dict[str, Sequence[Stall]] = {
        "out_of_touch": silent,
        "late": delays(Fleet(now), rules),
        "long": overruns(now, rules),
    }
    for occasion, stalls in found.items():
        # A quick look leaves reminders to the next full one, so that it loads no run that has been told of.
        told = _last_told(occasion) if is_quick and stalls else {}
        by_run = defaultdict(list)
        for stall in sorted(stalls, key=lambda stall: stall.since):
            if stall.run_id not in unknown and told.get((stall.job_id, stall.trigger_id or 0), 0) < stall.since:
                by_run[stall.run_id].append(stall)
        keys = [(key,) for key in by_run]
        for start in range(0, len(keys), _BATCH):
            findings = [
                finding
                for run in _load(keys[start : start + _BATCH])
                if run.finished_at is None
                for finding in _judge(run, occasion, _routes(router, run, occasion), by_run[run.pk])
            ]
            if news := only_news(findings, now):
                with write_transaction():
                    announce(news, now)


def _last_told(occasion: str) -> dict[tuple[int, int], int]:
    statement = "SELECT job_id, trigger_id, max(told_at) FROM schedapp_incident WHERE occasion = ? GROUP BY 1, 2"
    return {(job_id, trigger_id): at for job_id, trigger_id, at in sql.query(statement, occasion)}


def _routes(router: Router, run: Run, occasion: str) -> list[Route]:
    """By the job's current revision, so that a change to its alerts applies at once, even to pinned triggers."""
    if run.job.deleted_at:
        return []
    rules = [AlertSpec.parse(rule) for rule in run.job.current.definition.get("alerts", [])]
    # An attempt that is out of touch may be a failure in the making, so it goes to whoever hears of failures.
    return router.routes(rules, run.job.labels | run.labels, "failed" if occasion == "out_of_touch" else occasion)


def _load(keys: list[tuple[int]]) -> list[Run]:
    runs = Run.objects.filter(pk__in=[key for (key,) in keys]).select_related("job__revision", "trigger")
    return list(runs.defer("settings", "job__revision__steps").order_by("finished_at", "id"))


def _forget_old(now: datetime) -> None:
    old = Alert.objects.filter(created_at__lt=now - KEPT_FOR).exclude(state="pending")
    Alert.objects.filter(pk__in=list(old.values_list("pk", flat=True)[:1000])).delete()
    Incident.objects.filter(recovered_at__lt=now - KEPT_FOR).delete()
