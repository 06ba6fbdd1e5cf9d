"""Plays a chain forward from now, with every step succeeding in the time that its history gives."""

from collections import defaultdict
from collections.abc import Callable, Iterator
from heapq import heappop, heappush
from itertools import count
from math import inf
from typing import Any

from schedapp.models import Pause, Run, Trigger
from schedapp.models.attempt import FAILURES, NEVER
from schedapp.models.chains import counts_as
from schedapp.models.dependencies import split_awaited_key
from schedapp.models.enums import AttemptState, Downstream, HeldBy, PauseCause, RunKind, RunState, WaitsFor
from schedapp.models.fields import SECOND, to_micros
from schedapp.models.queries.estimates import StepRecord
from schedapp.models.step_rules import EAGER, allows_start
from schedapp.reports.upcoming.chains.chain import Chain
from schedapp.reports.upcoming.chains.history import Took
from schedapp.reports.upcoming.chains.runs import ExpectedRun, ExpectedStep
from schedapp.timetable.walk import ON_TIME_SECONDS, Fire

MOST_FIRES, _FEWEST_FIRES = 1500, 50  # Of one trigger: it gets its share of `_FIRES_IN_ALL`, within these.
_FIRES_IN_ALL = 10_000
_LEAD_IN = 40  # Fires of each trigger that are played before the span, for the runs that reach into it.
_BACKLOG_READ = 10
_Awaited = tuple[int, int, str | None]  # A job, a due time, and a step or else the whole run.


class Simulation:
    """Fires the schedules up to `until`, and follows every run to its end. Times are microseconds.

    It is right from `since` on. With `replay`, steps take what they took that many successes ago.
    """

    def __init__(self, chain: Chain, since: int, until: int, replay: int | None = None) -> None:
        self.chain, self.runs = chain, list[ExpectedRun]()
        self.now = self._clock = to_micros(chain.now)
        self._until, self._replay = until, replay
        self._events: list[tuple[int, int, Callable[..., None], tuple[Any, ...]]] = []
        self._order = count()
        self._cut: dict[int, int] = {}  # By job, the first fire that was one too many.
        self._played_from: dict[int, int] = {}  # By job, if earlier fires were passed over.
        self._pauses = {key: chain.pauses.of_trigger(trigger) for key, trigger in chain.triggers.items()}
        self._fires_left: dict[int, float] = {
            key: trigger.schedule.definition.get("max_fires", inf) - trigger.fire_count
            for key, trigger in chain.triggers.items()
        }
        self._held: dict[int, list[ExpectedRun]] = defaultdict(list)  # These two are by job.
        self._active: dict[int, list[ExpectedRun]] = defaultdict(list)
        self._free = dict(chain.slots)
        self._queues: dict[str, list[tuple[int, int, ExpectedStep]]] = defaultdict(list)
        self._reached: set[_Awaited] = set()
        self._awaiting: dict[_Awaited, list[ExpectedStep]] = defaultdict(list)
        self._handovers: dict[int, dict[int, int]] = defaultdict(dict)  # Due times, by trigger and job.
        for trigger_id, job_id, due in chain.handovers:
            self._handovers[trigger_id][job_id] = to_micros(due)

        for stored in chain.unfinished:
            self._take_up(stored)
        clocks = [trigger for trigger in chain.triggers.values() if trigger.next_due_at]
        most = min(max(_FIRES_IN_ALL // (len(clocks) or 1), _FEWEST_FIRES), MOST_FIRES)
        for trigger in clocks:
            self._plan_fire(trigger, self._fires_of(trigger, since), most)
        while self._events:
            self._clock, _, action, arguments = heappop(self._events)
            action(*arguments)

    def known_until(self, job_id: int) -> int:
        """Return the time from which the job's runs are left out, because a schedule upstream has too many fires."""
        upstream = self.chain.links.with_upstream([job_id]) if self._cut else ()
        return min((self._cut.get(each, NEVER) for each in upstream), default=NEVER)

    def _at(self, moment: int, action: Callable[..., None], *arguments: Any) -> None:
        heappush(self._events, (max(moment, self._clock), next(self._order), action, arguments))

    # Fires

    def _fires_of(self, trigger: Trigger, since: int) -> Iterator[Fire]:
        walk = trigger.walk(self.chain.pauses.spans_of(trigger))
        overdue = self.now // SECOND - walk.jitter
        if walk.cursor <= overdue and trigger.missed != "all":
            last = walk.table.last_until(overdue) or overdue
            walk = walk.after(last if trigger.missed == "skip" and overdue - last > ON_TIME_SECONDS else last - 1)
        if (earlier := walk.table.count(walk.cursor, since // SECOND)) > _LEAD_IN:
            walk = walk.after(walk.table.nth_from(walk.cursor, earlier - _LEAD_IN, since // SECOND))
            self._played_from[trigger.job_id] = walk.cursor * SECOND
        return walk.fires()

    def _plan_fire(self, trigger: Trigger, fires: Iterator[Fire], left: int) -> None:
        if (fire := next(fires, None)) and (due := to_micros(fire.due)) <= self._until:
            if left:
                self._at(due + trigger.jitter, self._fire_and_plan, trigger, due, fires, left - 1)
            else:
                self._cut[trigger.job_id] = min(due, self._cut.get(trigger.job_id, due))

    def _fire_and_plan(self, trigger: Trigger, due: int, fires: Iterator[Fire], left: int) -> None:
        self._fire(trigger, due)
        self._plan_fire(trigger, fires, left)

    def _fire(self, trigger: Trigger, due: int, after: ExpectedStep | None = None) -> None:
        active = self._active[trigger.job_id] if trigger.overlap in ("skip", "replace") else ()
        earlier = [run for run in active if _overlaps(run, trigger)]
        if earlier and trigger.overlap == "skip":
            return
        for old in earlier:
            self._end_run(old, RunState.CANCELLED)
        run = ExpectedRun(trigger.job, trigger, trigger.revision.plan, due, self._clock, after=after)
        run.is_from_schedule = after is None or after.run.is_from_schedule
        self.runs.append(run)
        self._hold(run)

    def _hand_over(self, run: ExpectedRun) -> None:
        for link in self.chain.followers.get(run.job.id, ()):
            trigger = self.chain.triggers.get(link.trigger_id or 0)
            if trigger and counts_as(link.state, run.state, run.start is not None):
                ended = self._handovers[trigger.id]
                ended[run.job.id] = run.due
                if ended.keys() >= self.chain.followed[trigger.id]:
                    del self._handovers[trigger.id]
                    if self._takes_event(trigger):
                        self._fires_left[trigger.id] -= 1
                        self._at(self._clock, self._fire, trigger, max(ended.values()), run.after)

    def _takes_event(self, trigger: Trigger) -> bool:
        for pause in self._pauses[trigger.id]:
            if pause.cause != PauseCause.MAINTENANCE and _is_in_force(pause, self._clock):
                return False
        return self._fires_left[trigger.id] > 0

    # Runs

    def _take_up(self, stored: Run) -> None:
        """Carry on with a run that exists."""
        job, trigger = self.chain.jobs[stored.job_id], self.chain.triggers.get(stored.trigger_id or 0)
        due, queued = to_micros(stored.scheduled_for), to_micros(stored.queued_at)
        run = ExpectedRun(job, trigger, stored.revision.plan, due, queued, stored)
        run.is_from_schedule = stored.pk in self.chain.from_schedule
        run.start = to_micros(stored.started_at) if stored.started_at else None
        self.runs.append(run)
        if stored.held:
            self._at(due if stored.held == HeldBy.TIME else self.now, self._hold, run)
            return
        self._active[job.pk].append(run)
        for name, record in self.chain.steps[stored.pk].items():
            if spec := run.plan.steps.get(name):
                self._take_up_step(run.steps.setdefault(name, ExpectedStep(run, spec, record.queued_at, None)), record)

    def _take_up_step(self, step: ExpectedStep, record: StepRecord) -> None:
        step.start = record.first_started_at
        earlier = [step.run.steps[name] for name in step.spec.needs if name in step.run.steps]
        step.after = max(earlier, key=lambda need: need.end or 0, default=None)
        if record.finished_at:
            step.end = record.finished_at
            self._at(self.now, self._end_step, step, record.state)
        elif record.awaits:
            wanted = step.spec.name if record.waits_for == WaitsFor.PAST else step.spec.wait_for.step  # type: ignore[union-attr]
            self._await(step, (*split_awaited_key(record.awaits), wanted), record.not_before)
        elif record.started_at or not step.spec.kind.takes_slot:
            # A step that has outlasted its usual time may end at any moment. Any later guess would raise false alarms.
            began = record.started_at or record.queued_at
            step.start, pool = step.start or began, step.spec.pool if record.state == AttemptState.RUNNING else None
            if pool in self._free:
                self._free[pool] -= 1
            self._at(began + self._took(step).worked, self._end_step, step, AttemptState.SUCCEEDED, pool)
        else:
            step.hold = "retry" if record.waits_for == WaitsFor.RETRY else ""
            is_timed = record.waits_for in (WaitsFor.RETRY, WaitsFor.START)
            self._at((record.not_before or 0) if is_timed else self.now, self._queue, step)

    def _hold(self, run: ExpectedRun) -> None:
        if self._held[run.job.id] or self._active[run.job.id]:
            self._held[run.job.id].append(run)
            self._admit(run.job.id)
        else:
            self._activate(run)

    def _admit(self, job_id: int, after: ExpectedStep | None = None) -> None:
        """Apply `overlap` and `max_active_runs`."""
        held, active, limit = self._held[job_id], self._active[job_id], self.chain.jobs[job_id].max_active_runs
        # A long backlog is not read through each time.
        for run in held[:_BACKLOG_READ] + held[max(_BACKLOG_READ, len(held) - 1) :]:
            trigger = run.trigger
            takes_turns = trigger and trigger.overlap != "allow" and _overlaps(run, trigger)
            if (limit and len(active) >= limit) or (takes_turns and any(_overlaps(each, trigger) for each in active)):
                continue
            held.remove(run)
            run.after = after or run.after
            self._activate(run)

    def _activate(self, run: ExpectedRun) -> None:
        self._active[run.job.id].append(run)
        for spec in run.plan.roots:
            self._begin(run.steps.setdefault(spec.name, ExpectedStep(run, spec, self._clock, run.after)))

    def _end_run(self, run: ExpectedRun, state: str) -> None:
        run.state, run.end = state, self._clock
        self._active[run.job.id].remove(run)
        if state == RunState.SUCCEEDED:
            self._reach((run.job.id, run.due, None), run.after)
        if run.stored is None or _goes_downstream(run.stored):
            self._hand_over(run)
        if self._held[run.job.id]:
            self._admit(run.job.id, run.after)

    # Steps

    def _took(self, step: ExpectedStep) -> Took:
        took = self.chain.history.took(step.run.job.id, step.spec.name, self._replay)
        # A fan-out's past wait includes its items' wait for the window, which is played here and must not count twice.
        return took._replace(queued=0) if step.spec.window and step.spec.is_fan_out else took

    def _begin(self, step: ExpectedStep) -> None:
        if not (wait := step.spec.wait_for):
            self._queue(step)
            return
        other = self.chain.job_ids.get(wait.job, 0)
        due = step.run.due - round(wait.offset * SECOND)
        is_assumed = self.now < due < self._played_from.get(other, 0)
        if not step.run.is_from_schedule:  # It waits for the last run before its time.
            due = max((run.due for run in self.runs if run.job.id == other and run.due <= due), default=0)
            is_assumed = not due
        awaited = other, due, wait.step
        if awaited in self._reached or is_assumed or self.chain.has_got_there(wait, due):
            self._at(self._clock, self._end_step, step, AttemptState.SUCCEEDED)
        else:
            self._await(step, awaited, step.spec.timeout and self._clock + step.spec.timeout * SECOND)

    def _await(self, step: ExpectedStep, awaited: _Awaited, times_out_at: float | None) -> None:
        self._awaiting[awaited].append(step)
        if times_out_at and step.spec.wait_for:
            self._at(int(times_out_at), self._end_step, step, AttemptState.TIMED_OUT)

    def _reach(self, awaited: _Awaited, by: ExpectedStep | None) -> None:
        self._reached.add(awaited)
        for step in self._awaiting.pop(awaited, ()):
            if not step.state:
                step.after, step.ready = by, self._clock
                if step.spec.wait_for:
                    self._at(self._clock, self._end_step, step, AttemptState.SUCCEEDED)
                else:
                    self._queue(step)

    def _queue(self, step: ExpectedStep) -> None:
        pool = step.spec.pool
        if self._is_put_off(step):
            return
        if pool in self._free:
            heappush(self._queues[pool], (-step.spec.priority, next(self._order), step))
            self._at(self._clock, self._fill, pool)
        else:
            since = step.ready if step.run.stored and not step.hold else self._clock
            self._start(step, max(since + self._took(step).queued, self._clock))

    def _is_put_off(self, step: ExpectedStep) -> bool:
        """Return whether its window or maintenance keeps the step from starting now. If so, this deals with it."""
        run, now = step.run, self._clock
        if window := step.spec.window:
            opens = window.next_span(now // SECOND, run.trigger.timezone if run.trigger else "UTC")[0] * SECOND
            if opens > now:
                if window.outside == "skip":
                    self._at(now, self._end_step, step, AttemptState.SKIPPED)
                else:
                    step.hold = "window"
                    self._at(opens, self._queue, step)
                return True
        for pause in self._pauses[run.trigger.id] if run.trigger else ():
            is_exempt = run.stored and run.stored.kind == RunKind.MANUAL and run.stored.queued_at >= pause.start
            if pause.cause == PauseCause.MAINTENANCE and _is_in_force(pause, now) and not is_exempt:
                step.hold = "maintenance"
                if pause.end:
                    self._at(to_micros(pause.end), self._queue, step)
                return True
        return False

    def _fill(self, pool: str) -> None:
        while self._free[pool] > 0 and self._queues[pool]:
            step = heappop(self._queues[pool])[-1]
            if not self._is_put_off(step):
                self._free[pool] -= 1
                step.hold = step.hold or ("pool" if self._clock > step.ready else "")
                self._start(step, self._clock, pool)

    def _start(self, step: ExpectedStep, start: int, pool: str | None = None) -> None:
        run, state = step.run, AttemptState.SUCCEEDED
        if run.start is None and run.trigger and run.trigger.max_late and start > run.fired + run.trigger.max_late:
            state = AttemptState.CANCELLED
        else:
            step.start, run.start = start, min(start, run.start or start)
        self._at(start + self._took(step).worked if step.start else start, self._end_step, step, state, pool)

    def _end_step(self, step: ExpectedStep, state: str, pool: str | None = None) -> None:
        run = step.run
        if pool in self._free:
            self._free[pool] += 1
            self._at(self._clock, self._fill, pool)
        if step.state or run.state:
            return
        step.state, step.end = state, step.end or self._clock
        run.after = step
        run.steps_ended += 1
        if state == AttemptState.SUCCEEDED:
            self._reach((run.job.id, run.due, step.spec.name), step)
        for name in run.plan.followers[step.spec.name]:
            spec = run.plan.steps[name]
            if name in run.steps or not (spec.when in EAGER or run.steps_ended >= len(spec.needs)):
                continue
            needs = [run.steps[need].state if need in run.steps else "" for need in spec.needs]
            if allows_start(spec.when, needs):
                self._begin(run.steps.setdefault(name, ExpectedStep(run, spec, self._clock, step)))
            elif all(needs):
                unstarted = run.steps[name] = ExpectedStep(run, spec, self._clock, step)
                ending = AttemptState.SKIPPED if FAILURES.isdisjoint(needs) else AttemptState.UPSTREAM_FAILED
                self._at(self._clock, self._end_step, unstarted, ending)
        if run.steps_ended == len(run.plan.steps):
            self._end_run(run, _result_of(run))


def _is_in_force(pause: Pause, now: int) -> bool:
    return to_micros(pause.start) <= now and (pause.end is None or now < to_micros(pause.end))


def _overlaps(run: ExpectedRun, trigger: Trigger | None) -> bool:
    return run.trigger is trigger and run.is_automatic


def _goes_downstream(stored: Run) -> bool:
    if stored.downstream:
        return stored.downstream == Downstream.ASKED
    return stored.backfill is None or stored.backfill.downstream


def _result_of(run: ExpectedRun) -> RunState:
    states = {step.state for step in run.steps.values()}
    if AttemptState.CANCELLED in states or (run.stored and run.stored.cancelling):
        return RunState.CANCELLED
    if not FAILURES.isdisjoint(states):
        return RunState.FAILED
    return RunState.SUCCEEDED if AttemptState.SUCCEEDED in states else RunState.SKIPPED
