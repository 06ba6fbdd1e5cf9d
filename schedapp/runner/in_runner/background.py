"""Decides when a job is over: once nothing of it is left that its `background` waits for, or that a stop must end."""

from schedapp.runner.descendants import KILL_AFTER_SECONDS, ProcessTable, Termination, describe
from schedapp.runner.in_runner.job import Job
from schedapp.runner.reasons import tidy
from schedapp.runner.task import Note

_QUIET_SECONDS = 1  # A shorter wait is not worth a note.
# For a daemon to start its own session, before `stop` takes it for a leftover. One that is still at work gets longer.
_DETACH_SECONDS, _BUSY_DETACH_SECONDS = 0.1, 2
_LEAST_SECONDS, _MOST_SECONDS = 0.005, 0.5


def seconds_to_next_check(job: Job, table: ProcessTable, now: float) -> float | None:
    """Return when to check again on a job that has returned or been stopped, or None if it is over."""
    assert job.process and job.returned_at is not None
    waited = now - job.returned_at
    if _is_over(job, table, now, waited):
        return None
    return min(max(waited / 10, _LEAST_SECONDS), _MOST_SECONDS)


def _is_over(job: Job, table: ProcessTable, now: float, waited: float) -> bool:
    assert job.process
    process = job.process
    if job.stopped_as and not job.termination and process.pid:
        # An engine would complain in the log about CONT if TERM had been enough.
        job.termination = Termination(process.pid, job.mark, now + KILL_AFTER_SECONDS, resume=not job.guard)
    if job.termination and job.termination.advance(table, now):
        if waited > KILL_AFTER_SECONDS + _QUIET_SECONDS:
            left = describe(job.termination.survivors.living)
            _note(job, f"It is being ended. Waiting for what could not be killed yet: {left}.")
        return False
    if process.exit_code is None:
        if not job.stopped_as:
            threads = ", ".join((job.reply or {}).get("threads", ()))
            job.waiting_for = f"its threads: {threads}" if threads else "Python to exit"
            if waited >= _QUIET_SECONDS:
                _note(job, f"Its function has returned. Waiting for {job.waiting_for}.")
        return False
    if job.guard:
        job.guard.release(remove=process.exit_code < 0 or job.stopped_as is not None)
        return job.guard.shell.returncode is not None
    return job.termination is not None or _is_background_over(job, table, now, waited)


def _is_background_over(job: Job, table: ProcessTable, now: float, waited: float) -> bool:
    assert job.process
    session, background = job.process.pid, job.launch.background
    if background == "leave" or not job.background.any_among(set(table.in_session(session))):
        return True
    if not job.background.living:
        return False
    job.waiting_for = f"what it left in the background: {describe(job.background.living)}"
    if background == "stop" and waited >= (_BUSY_DETACH_SECONDS if job.background.is_busy else _DETACH_SECONDS):
        job.spool.log("stderr", job.transcript.masked(f"Ended {job.waiting_for}.\n").encode(errors="replace"))
        job.termination = Termination(session, None, now + KILL_AFTER_SECONDS)
        job.termination.advance(table, now)
    elif waited >= _QUIET_SECONDS:
        _note(job, f"Its command has ended. Waiting for {job.waiting_for}.")
    return False


def _note(job: Job, text: str) -> None:
    if text != job.note:
        job.note = text
        job.spool.write(Note(tidy(job.transcript.masked(text))))
