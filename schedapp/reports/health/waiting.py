"""What a run or an attempt waits for, in words."""

from collections import defaultdict
from collections.abc import Sequence
from datetime import datetime, timedelta, tzinfo
from functools import cached_property

from django.db.models import Case, Min, Q, QuerySet, When, Window
from django.db.models.functions import RowNumber
from django.utils import timezone
from django.utils.text import Truncator

from schedapp.models import Attempt, FanOut, Process, Run
from schedapp.models.attempt import lane, split_lane
from schedapp.models.compiled import compiled
from schedapp.models.dependencies import Dependency, awaited_run, previous_run
from schedapp.models.enums import AttemptState, HeldBy, ProcessRole, SkipCause, WaitsFor
from schedapp.models.fields import from_micros
from schedapp.models.queries.runs import load_runs
from schedapp.reports.health.stalls.stall import runs_out_of_touch
from schedapp.reports.health.status import Fleet, no_worker_of_team
from schedapp.reports.upcoming.fires import Pauses
from schedapp.spec.celery_tasks import NOT_CELERYS_QUEUE
from schedapp.spec.conditions import SensorSpec
from schedapp.spec.step import StepSpec
from schedapp.timetable.wording import counted

_MOST_NAMED = 3
_LONGEST_COMMAND = 80


class Waits:
    """Explains waits as they are at `now`, with times in the active display zone. Make one for each page or reply."""

    def __init__(self, now: datetime, zone: tzinfo | None = None) -> None:
        self.now, self.fleet, self.zone = now, Fleet(now), zone or timezone.get_current_timezone()

    def reasons(self, runs: Sequence[Run]) -> dict[int, str]:
        """Return, by id, what each run waits for, or its own `reason` once it has finished."""
        reasons = {run.pk: run.reason for run in runs}
        unfinished = [run for run in runs if run.finished_at is None]
        if not unfinished:
            return reasons
        waiting = self._first_waiting_attempts(unfinished)
        for run in unfinished:
            own = waiting.get(run.pk, [])
            silent = [attempt for attempt in own if attempt.is_out_of_touch(self.now)]
            if run.cancelling:
                reasons[run.pk] = " ".join([self.of_cancelled(run, bool(silent)), *map(self.of_step, silent)])
            elif run.held:
                reasons[run.pk] = self._held(run)
            else:
                reasons[run.pk] = " ".join(map(self.of_step, dict.fromkeys([*silent, *own])))
        return reasons

    def _first_waiting_attempts(self, runs: list[Run]) -> dict[int, list[Attempt]]:
        by_run, run_with_id = defaultdict(list), {run.pk: run for run in runs}
        for attempt in _attempts_to_name(list(run_with_id), self.now):
            attempt.run = run_with_id[attempt.run_id]
            by_run[attempt.run_id].append(attempt)
        return by_run

    @staticmethod
    def of_cancelled(run: Run, out_of_touch: bool) -> str:
        if out_of_touch:
            return f"{run.reason} It cannot be stopped until its worker is back."
        return f"{run.reason} It is being stopped."

    @cached_property
    def out_of_touch(self) -> set[int]:
        """The ids of the runs that have an attempt which is out of touch."""
        return {stall.run_id for stall in runs_out_of_touch(self.now)}

    def of_attempt(self, attempt: Attempt) -> str:
        """Return what an attempt waits for. That is empty once it has ended, and while it runs uneventfully."""
        if attempt.is_out_of_touch(self.now):
            return self._out_of_touch(attempt)
        if attempt.state == AttemptState.RUNNING:
            return attempt.reason
        if attempt.state == AttemptState.QUEUED:
            return self._queued(attempt)
        if attempt.state != AttemptState.WAITING:
            return ""
        if dependency := dependency_of(attempt):
            return self._dependency(attempt, dependency)
        step, when = attempt.revision.plan.steps[attempt.step], self._time(attempt.not_before or self.now)
        if attempt.waits_for == WaitsFor.APPROVAL and step.approval:
            limit = f", until {when}" if attempt.not_before else ""
            return f"Waiting for an {step.approval.role} to approve it{limit}. {step.approval.message}".strip()
        if attempt.waits_for == WaitsFor.REPORT:
            if attempt.run.cause == SkipCause.UNKNOWN:
                return f"Waiting for a report until {when}. One may have been lost while schedapp was down."
            if attempt.started_at:
                return f"It is running elsewhere, and fails unless it reports its end by {when}."
            return f"It runs elsewhere, and is missed unless it reports by {when}."
        if attempt.waits_for == WaitsFor.WINDOW and step.window:
            hours = step.window.hours(attempt.run.settings.get("timezone", "UTC"))
            return f"Waiting for its window ({hours}), which opens at {when}."
        if attempt.waits_for == WaitsFor.SENSOR and step.sensor:
            checks = counted(attempt.checks, "check")
            progress = f"It is not ready after {checks}; the next is at {when}."
            deadline = self._sensor_deadline(attempt, step.sensor)
            return f"The sensor checks {_what_is_checked(step)}. {progress} {deadline} Last check: {attempt.reason}"
        if attempt.waits_for == WaitsFor.CONNECTOR:
            if step.connector and step.connector.is_celery:
                return attempt.reason
            return f"It is running in the other system; the next poll is at {when}. {attempt.reason}".strip()
        if attempt.waits_for == WaitsFor.MAINTENANCE:
            return f"Held until {when if attempt.not_before else 'the pause is ended'}. {attempt.reason}"
        if attempt.waits_for == WaitsFor.ITEMS:
            return self._items(attempt, step, when)
        if attempt.waits_for == WaitsFor.RETRY:
            return f"Retry {attempt.retries_used} of {step.retries} starts at {when}."
        return f"It starts at {when}."

    def _items(self, attempt: Attempt, step: StepSpec, when: str) -> str:
        fan_outs = FanOut.objects.filter(run=attempt.run_id, attempt_id=attempt.pk)
        for total, reached, under_way in fan_outs.values_list("total", "reached", "under_way"):
            is_full = under_way >= step.max_parallel and reached < total
            limit = f" Its max_parallel is {step.max_parallel:,}." if is_full else ""
            return f"{reached - under_way:,} of {counted(total, step.item_noun)} done.{limit}"
        is_due = (attempt.not_before or self.now) <= self.now
        return "A scheduler has yet to start its items." if is_due else f"Its items start at {when}."

    def _sensor_deadline(self, attempt: Attempt, sensor: SensorSpec) -> str:
        if not sensor.timeout:
            return "It has no time-out."
        deadline = (attempt.started_at or self.now) + timedelta(seconds=sensor.timeout)
        return f"It gives up at {self._time(deadline)}, and {'is skipped' if sensor.on_timeout == 'skip' else 'fails'}."

    def of_step(self, attempt: Attempt) -> str:
        if attempt.item:
            return f"{attempt.item_title}: {self.of_attempt(attempt)}"
        several = len(attempt.revision.plan.steps) > 1
        return f"Step {attempt.step}: {self.of_attempt(attempt)}" if several else self.of_attempt(attempt)

    @cached_property
    def _pauses(self) -> Pauses:
        return Pauses(self.now)

    def _delayed(self, run: Run) -> str:
        if run.scheduled_for <= self.now:
            return "A scheduler has yet to start it."
        due, start = self._time(run.scheduled_for), self._pauses.start_of(run)
        if start == run.scheduled_for:
            return f"It starts at {due}."
        return f"It is due at {due}, and maintenance holds it until {self._time(start) if start else 'that is ended'}."

    def _held(self, run: Run) -> str:
        if run.held == HeldBy.TIME:
            return self._delayed(run)
        if run.held == HeldBy.LIMIT:
            return f"Waiting its turn: the job's max_active_runs is {run.job.max_active_runs}."
        return "Waiting its turn: the trigger's previous run is unfinished."

    @cached_property
    def _hosts(self) -> dict[str, str]:
        return dict(Process.objects.filter(role=ProcessRole.WORKER).values_list("name", "host"))

    @cached_property
    def _revoked(self) -> set[str]:
        return set(Process.objects.filter(token_worker__revoked_at__isnull=False).values_list("name", flat=True))

    def _out_of_touch(self, attempt: Attempt) -> str:
        worker = attempt.adopted_by or attempt.worker
        host = self._hosts.get(worker, "its machine")
        if attempt.give_up_at:
            what_next = f"It will be given up at {self._time(attempt.give_up_at)}."
        else:
            what_next = f"It waits for a worker on {host}."
        since = self._time(attempt.lease_until or self.now)
        name = worker.partition("@")[0]  # A token worker's, without that of its process.
        cause = "was revoked" if worker in self._revoked else "is silent"
        silence = f"Out of touch since {since}: {name} on {host} {cause}, but the job may still be running."
        return f"{silence} {what_next}"

    def _queued(self, attempt: Attempt) -> str:
        queue, pool, interruptible, team_id, _ = split_lane(attempt.lane)
        workers = self.fleet.serving(attempt.lane)
        if not workers and attempt.for_worker:
            return "The worker is away. This fails unless it is back within two minutes of its last contact."
        if not workers:
            if team_id and not self.fleet.serving(lane(queue, pool, True, team_id)):
                return no_worker_of_team(queue, team_id)
            if not interruptible and self.fleet.serving(lane(queue, pool, True, team_id)):
                return f"Only interruptible workers serve the queue {queue}, and this step is not interruptible."
            connector = attempt.revision.plan.steps[attempt.step].connector
            is_mistakable = connector and connector.is_celery and queue != "default"
            return f"No worker serves the queue {queue}.{f' {NOT_CELERYS_QUEUE}' if is_mistakable else ''}"
        size = self.fleet.pool_sizes.get(pool) if pool else None
        if size is not None and (used := self.fleet.running.by_pool[pool]) >= size:
            return f"Pool {pool} is full: {used} of {size}."
        slots = sum(worker.slots for worker in workers)
        busy = sum(self.fleet.running_by_worker.get(worker.name, 0) for worker in workers)
        if busy < slots:
            if attempt.checks and attempt.revision.plan.steps[attempt.step].connector:  # Only a poll is queued.
                return attempt.reason or "It has begun, and a worker is about to ask how it stands."
            return "A worker is about to start it."
        return f"Waiting for a free slot on the queue {queue}: {busy} of {slots} are in use."

    def _dependency(self, attempt: Attempt, dependency: Dependency) -> str:
        record, due = dependency.record, self._time(from_micros(dependency.due))
        wait_for = attempt.revision.plan.steps[attempt.step].wait_for
        if attempt.waits_for == WaitsFor.RUN and wait_for:
            target = f"step {wait_for.step} of {wait_for.job}" if wait_for.step else wait_for.job
            state = f"run {record.pk} is {record.state}" if record else "it has no such run yet"
            deadline = f" It gives up at {self._time(attempt.not_before)}." if attempt.not_before else ""
            return f"Waiting for {target} to succeed for {due}; {state}.{deadline}"
        if dependency.is_gap and record:
            return f"It depends on the previous due time, {due}, which was {record.state}. Backfill that, or waive it."
        state = f"; run {record.pk} is {record.state}" if record else ""
        return f"Waiting for this step to succeed for the previous due time, {due}{state}."

    def _time(self, moment: datetime) -> str:
        local = moment.astimezone(self.zone)
        clock = f"{local:%H:%M:%S}".removesuffix(":00")
        day = "" if local.date() == self.now.astimezone(self.zone).date() else f" on {local.day} {local:%b %Y}"
        return f"{clock} {local:%Z}{day}"


@compiled
def _attempts_to_name(run_ids: list[int], now: datetime) -> QuerySet[Attempt]:
    """A run may have hundreds of waiting steps. Only a few are named, those that are out of touch first."""
    is_silent = Q(state=AttemptState.RUNNING, lease_until__lt=now)
    unfinished = Attempt.objects.filter(run__id__any=run_ids, finished_at=None)
    position = Window(RowNumber(), partition_by="run", order_by=[Case(When(is_silent, then=0), default=1), "id"])
    # Of a fan-out's items, only the first that waits is named: the rest would say the same.
    first_items = unfinished.filter(token=None, item__gt=0).values("run", "step").annotate(first=Min("id"))
    unfinished = unfinished.filter(Q(item=0) | is_silent | Q(pk__in=first_items.values("first")))
    ranked = unfinished.filter(Q(token=None) | ~Q(reason="") | is_silent).alias(position=position)
    attempts = Attempt.objects.select_related("revision").defer("revision__definition", "revision__steps")
    return attempts.filter(pk__in=ranked.filter(position__lte=_MOST_NAMED).values("id")).order_by("id")


def _what_is_checked(step: StepSpec) -> str:
    if step.http:
        return step.http.url.partition("?")[0]  # This goes into alerts, and a query may hold a key.
    command = (step.shell or step.python or step.manage or step.image or "").strip()
    return "with a script" if "\n" in command else f"with `{Truncator(command).chars(_LONGEST_COMMAND)}`"


def dependency_of(attempt: Attempt) -> Dependency | None:
    """Return the other run that a waiting attempt needs. If `is_gap`, offer to backfill or waive it."""
    if attempt.state != AttemptState.WAITING or not attempt.awaits:
        return None
    [run] = load_runs([attempt.run_id])
    wait_for = attempt.revision.plan.steps[attempt.step].wait_for
    if attempt.waits_for == WaitsFor.RUN and wait_for:
        return awaited_run(run, wait_for)
    return previous_run(run, attempt.step)
