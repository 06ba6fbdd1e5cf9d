"""Holds the database's records against the preview and against what the jobs wrote."""

from bisect import bisect_left, bisect_right
from collections import Counter, defaultdict
from datetime import datetime
from functools import cache
from sys import intern
from typing import NamedTuple

UNFINISHED = "SELECT count(*) FROM schedapp_run WHERE finished_at IS NULL"
RUNS = """SELECT r.id, j.name, r.kind, r.state, r.scheduled_for / 1000000, r.interval_end / 1000000, r.count
    FROM schedapp_run r JOIN schedapp_job j ON j.id = r.job_id"""
FILE_RUNS = "SELECT r.id FROM schedapp_run r JOIN schedapp_job j ON j.id = r.job_id WHERE j.name = 'on-file'"
# A fan-out's own attempt runs nothing.
_OF_WORK = "FROM schedapp_attempt WHERE id NOT IN (SELECT attempt_id FROM schedapp_fanout)"
# Long faults in a row can keep a worker away for so long that its item has to be tried again.
FAILURES = f"""SELECT run_id, number, worker, reason {_OF_WORK} AND state IN ('failed', 'timed_out')
    AND (current OR reason NOT LIKE 'The worker is away%')"""
WITH_A_KILLED_RUNNER = f"SELECT run_id, item, number {_OF_WORK} AND reason LIKE 'The process that ran it was%'"
ENDED_BY_THE_RELEASE = f"SELECT run_id, item, number {_OF_WORK} AND reason LIKE 'Its worker was shut down%'"
ATTEMPTS = f"SELECT run_id, item, number, state {_OF_WORK}"


class Record(NamedTuple):
    id: int
    job: str
    kind: str
    state: str
    first: int
    last: int
    count: int


class Mark(NamedTuple):
    """A line that a job wrote."""

    edge: str
    attempt: tuple[int, int, int]  # Its run, its item or 0, and its number.
    job: str
    due: int
    cause: str = ""  # What its event gave it.


def read_marks(text):
    instant = cache(lambda due: int(datetime.fromisoformat(due).timestamp()))
    return [
        Mark(intern(edge), (int(run), int(item), int(number)), intern(job), instant(due), *cause)
        for edge, run, item, number, job, due, *cause in map(str.split, text.splitlines())
    ]


def find_faults(workload, records, attempts, marks, killed=()):
    """Sentences, by the promise that they break.

    `attempts` holds the state of each (run, item, number), and `killed` those whose runner was killed under them.
    """
    return {
        "every due time has exactly one run or record": list(_unaccounted(workload, records)),
        "every event has exactly one run": list(_lost_or_doubled(workload, records, marks)),
        "no attempt ran twice": list(_repeated(marks, attempts)),
        "no item was left out": list(_left_out(workload, records, marks)),
        "no finished work was repeated": list(_redone(marks, killed)),
        "only a killed runner lost an attempt": [
            f"attempt {key} is lost" for key, state in attempts.items() if state == "lost" and key not in killed
        ],
        "the records agree with the jobs": list(_misreported(records, attempts, marks)),
        "no limit was exceeded": list(_over_limits(workload, marks)),
        "nothing is left running or queued": [
            *(f"run {record.id} is {record.state}" for record in records if record.state in ("queued", "running")),
            *(
                f"attempt {key} is {state}"
                for key, state in attempts.items()
                if state in ("queued", "waiting", "running")
            ),
        ],
    }


def _by_job(rows):
    by_job = defaultdict(list)
    for row in rows:
        by_job[row.job].append(row)
    return by_job


def _unaccounted(workload, records):
    by_job = _by_job(record for record in records if record.kind != "event")
    for job in workload.jobs:
        due, covered = workload.due_times(job), Counter()
        for record in by_job[job.name]:
            last = record.last if record.kind == "skip" else record.first
            times = due[bisect_left(due, record.first) : bisect_right(due, last)]
            covered.update(times)
            if len(times) != record.count:
                yield f"record {record.id} counts {record.count} due times and covers {len(times)}"
        yield from (f"{job.name} has {covered[time]} records for {time}" for time in due if covered[time] != 1)


def _lost_or_doubled(workload, records, marks):
    """A run that follows a scheduled job is known by the due time that it inherits."""
    records, marks = _by_job(records), _by_job(marks)
    for job in (job for job in workload.jobs if job.event):
        ended = {record.first for record in records[job.follows] if record.state == "succeeded"}
        events, runs = ended if job.follows else set(workload.sent), defaultdict(set)
        for mark in marks[job.name]:
            if mark.edge == "end":
                runs[mark.due if job.follows else mark.cause].add(mark.attempt[0])
        for event in sorted(events | runs.keys()):
            if event not in events:
                yield f"{job.name} ran for {event!r}, which never came"
            elif len(runs[event]) != 1:
                yield f"{job.name} had {len(runs[event])} runs for {event}"


def _repeated(marks, attempts):
    starts = Counter(mark.attempt for mark in marks if mark.edge == "start")
    yield from (f"attempt {attempt} started {count} times" for attempt, count in starts.items() if count > 1)
    for run, item, number in starts:
        if number > 1 and attempts.get((run, item, number - 1)) not in ("lost", "failed"):
            yield f"run {run} was tried again although no attempt of it was lost or failed"


def _left_out(workload, records, marks):
    items = {job.name: job.items for job in workload.jobs}
    ended = {mark.attempt[:2] for mark in marks if mark.edge == "end"}
    for record in records:
        for item in items[record.job] if record.state == "succeeded" else ():
            if (record.id, item) not in ended:
                yield f"run {record.id} succeeded without its item {item}"


def _redone(marks, killed):
    """Nothing can record a job that writes its last line in the instant before it is killed with its runner."""
    started = {mark.attempt for mark in marks}
    for run, item, number in {mark.attempt for mark in marks if mark.edge == "end"}.difference(killed):
        if (run, item, number + 1) in started:
            yield f"run {run} was tried again after attempt {number} had reached its end"


def _misreported(records, attempts, marks):
    runs, ended = {record.id: record for record in records}, {mark.attempt for mark in marks if mark.edge == "end"}
    for mark in marks:
        run = runs.get(mark.attempt[0])
        if not run or (run.job, run.first) != (mark.job, mark.due):
            yield f"{mark} belongs to no such run"
        elif attempts.get(mark.attempt) not in ("succeeded", "lost", "cancelled"):
            yield f"attempt {mark.attempt} ran, and is recorded as {attempts.get(mark.attempt)}"
    for attempt, state in attempts.items():
        if state == "succeeded" and attempt not in ended:
            yield f"attempt {attempt} succeeded without reaching its end"


def _over_limits(workload, marks):
    """The file's order is the order of events. An attempt runs from its first line to its last, whatever its record."""
    limits, running = {job.name: job.limit for job in workload.jobs}, defaultdict(set)
    last = {mark.attempt: index for index, mark in enumerate(marks)}
    for index, mark in enumerate(marks):
        if limits[mark.job]:
            name, most = limits[mark.job]
            running[name].add(mark.attempt)
            if len(running[name]) > most:
                yield f"{name} ran {sorted(running[name])} at once"
            if index == last[mark.attempt]:
                running[name].discard(mark.attempt)
