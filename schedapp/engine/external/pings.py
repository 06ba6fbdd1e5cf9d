"""Records a report from an external job, in one transaction."""

from datetime import datetime
from enum import Enum, auto
from hashlib import sha256
from http import HTTPStatus
from typing import NamedTuple

from schedapp.engine.execution.enqueue import FinishedStep
from schedapp.engine.execution.logs import store_logs
from schedapp.engine.execution.propagate import propagate
from schedapp.engine.external.matching import REPEAT_SECONDS, Matcher, current_triggers
from schedapp.engine.transactions import write_transaction
from schedapp.engine.webhooks.deliveries import Refused
from schedapp.models import PingAddress
from schedapp.models.account import credential_digest
from schedapp.models.enums import AttemptState
from schedapp.models.fields import SECOND, to_json, to_micros
from schedapp.models.queries import pings as queries
from schedapp.models.queries.attempts import load_awaiting_report, load_latest_started
from schedapp.models.queries.log_chunks import end_of_log
from schedapp.models.queries.pings import ReportingJob
from schedapp.models.rows import AttemptRow
from schedapp.models.work import Work
from schedapp.runner.log_writer import LogWriter
from schedapp.runner.spool import CHUNK_BYTES
from schedapp.runner.task import Output
from schedapp.spec.external import DEFAULT_TIMEOUT
from schedapp.spec.problems import NotFound

_MOVED = "schedapp now runs this job itself. Remove it from where this report came from, or it runs twice."
_REPORTED_ENDS = (AttemptState.SUCCEEDED, AttemptState.FAILED)


class Signal(Enum):
    START = auto()
    SUCCESS = auto()
    FAIL = auto()
    LOG = auto()


class Report(NamedTuple):
    signal: Signal
    exit_code: int | None = None
    rid: str = ""  # The sender's own name for the run, which pairs an end with its start.
    body: bytes = b""

    @property
    def digest(self) -> str:
        return f"{self.signal.name}:{sha256(f'{self.exit_code}/{self.rid}/'.encode() + self.body).hexdigest()}"


def record_report(secret: str, report: Report, now: datetime) -> None:
    """Return once it is committed. Raises `NotFound` for an unknown address, and `Refused` if the job has moved."""
    digest = credential_digest(secret)
    if not queries.job_at(digest):  # So that guesses take no lock.
        raise NotFound("not found")
    with write_transaction():
        if not (job := queries.job_at(digest)):
            raise NotFound("not found")
        if _record(job, report, to_micros(now)):
            return
        PingAddress.objects.filter(pk=job.id).update(stray_at=now)
    raise Refused(HTTPStatus.CONFLICT, _MOVED)


def _record(job: ReportingJob, report: Report, now: int) -> bool:
    """Return False if the job is no longer external, and this is not about a run from when it was."""
    matcher = Matcher(job, current_triggers(job.id, now) if job.external else [], now)
    unfinished = load_awaiting_report(job.id)
    waiting = [attempt for attempt in unfinished if attempt.started_at is None]
    started = [each for each in unfinished if each.started_at and each.run.settings.get("rid", "") == report.rid]
    signal, attempt = report.signal, None
    if signal != Signal.START:
        # The latest, or after one run had crashed, every later end would go to the run before its own.
        attempt = started[-1] if started else _earlier_run(job, report, unfinished)
    elif started and report.rid and now - (started[-1].started_at or 0) < REPEAT_SECONDS * SECOND:
        return True
    is_like_last = report.digest == job.last_report
    if attempt and is_like_last and now - (job.reported_at or 0) < REPEAT_SECONDS * SECOND and signal != Signal.LOG:
        return True  # Or it would end a second run.
    if attempt is None:
        if not job.external:
            return False
        if (attempt := matcher.match(waiting, is_like_last)) is None:
            return True
        signal = Signal.START if signal == Signal.LOG else signal  # Its text needs a run to belong to.
    if report.body:
        _append_log(attempt.id, report.body, now)
    if signal == Signal.LOG:
        return True
    matcher.count_from_now(attempt, waiting)
    queries.note_report(job.id, report.digest, now)
    if signal == Signal.START:
        settings = to_json(attempt.run.settings | ({"rid": report.rid} if report.rid else {}))
        given_up_at = now + round((attempt.step.timeout or DEFAULT_TIMEOUT) * SECOND)
        queries.mark_started(attempt.run.id, attempt.id, settings, now, given_up_at)
    else:
        _end(attempt, report, now)
    return True


def _earlier_run(job: ReportingJob, report: Report, unfinished: list[AttemptRow]) -> AttemptRow | None:
    """Return the run that a log goes to, or whose end this is, where no running one has the report's `rid`."""
    if report.signal == Signal.LOG:
        running = [each for each in unfinished if each.started_at]
        return next(iter(running[::-1] or unfinished[::-1] or load_latest_started(job.id)), None)
    if not report.rid and (running := [each for each in unfinished if each.started_at]):
        return running[-1]
    if not job.last_report.startswith(Signal.START.name):
        return None
    # Its start was the last that was heard, and it has been given up or cancelled since.
    latest = next(iter(load_latest_started(job.id)), None)
    is_unended = latest and latest.step.external and latest.state not in _REPORTED_ENDS
    return latest if latest and is_unended and latest.run.settings.get("rid", "") == report.rid else None


def _end(attempt: AttemptRow, report: Report, now: int) -> None:
    state, reason = AttemptState.SUCCEEDED, ""
    if report.signal == Signal.FAIL:
        state = AttemptState.FAILED
        reason = f"It reported exit status {report.exit_code}." if report.exit_code else "It reported a failure."
    queries.mark_ended(attempt.run.id, attempt.id, state, reason, report.exit_code, now)
    work = Work(attempt.started_at and max(now - attempt.started_at, 0))  # Without a start, its duration is unknown.
    attempt.run.started_at, attempt.run.cancelling = attempt.started_at or now, False
    propagate([FinishedStep(attempt.run, attempt.step_name, state, reason, work)], now)


def _append_log(attempt_id: int, body: bytes, now: int) -> None:
    text = body if body.endswith(b"\n") else body + b"\n"
    position, line = end_of_log(attempt_id)
    writer = LogWriter(attempt_id, position)
    for start in range(0, len(text), CHUNK_BYTES):
        data = text[start : start + CHUNK_BYTES]
        writer.add(Output(stream="stdout", data=data, at=0, position=position + start, line=line))
        line += data.count(b"\n")
    store_logs([writer], now, local_now=0)
