"""A run's steps and attempts, as its page and the job's page show them."""

from collections import defaultdict
from dataclasses import dataclass
from datetime import datetime
from enum import StrEnum, auto
from functools import cached_property

from schedapp.engine.access import ROLES, Role
from schedapp.models import Attempt, Run
from schedapp.models.attempt import FAILURES
from schedapp.models.enums import AttemptState, RunState, WaitsFor
from schedapp.reports.health.waiting import Waits, dependency_of
from schedapp.reports.history.items import items_by_step
from schedapp.reports.history.logs import log_before
from schedapp.reports.history.work_so_far import add_work_so_far
from schedapp.web.links import backfill_url

_MOST_EARLIER_ATTEMPTS = 500
_MOST_EXPLAINED = 3
_TONES: dict[str, str] = {RunState.FAILED: "danger", RunState.MISSED: "warning"}


class PageState(StrEnum):
    """States that pages show for a step, and no row holds."""

    RETRYING = auto()


def shown_state(attempt: Attempt) -> str:
    return state_name(attempt.outcome, attempt.waits_for, attempt.started_at is not None)


def state_name(state: str, waits_for: str, has_started: bool) -> str:
    if waits_for in (WaitsFor.ITEMS, WaitsFor.REPORT):
        return AttemptState.RUNNING if has_started else state
    return PageState.RETRYING if state == AttemptState.WAITING and waits_for == WaitsFor.RETRY else state


@dataclass(frozen=True)
class Explanation:
    tone: str  # A banner's class.
    text: str
    step: str = ""
    last_line: str = ""  # The last thing that a failed attempt printed.
    next_at: datetime | None = None
    can_waive: bool = False
    can_give_up: bool = False
    backfill: str = ""
    other_run_id: int | None = None
    approval: int | None = None  # The id of the attempt that waits for one.
    approver: Role = Role.ADMIN


class RunView:
    def __init__(self, run: Run, now: datetime) -> None:
        self.run, self.now, self.plan = run, now, run.revision.plan
        add_work_so_far([run], now)
        self._rows = run.attempts.select_related("revision").defer(
            "output", "handle", "revision__definition", "revision__steps"
        )
        self.items = items_by_step(run)
        earlier = self._rows.of_steps().filter(current=False).order_by("-id")[:_MOST_EARLIER_ATTEMPTS]
        # Steps that a later revision dropped keep their attempts, after the others.
        self.steps: dict[str, list[Attempt]] = defaultdict(list, {name: [] for name in self.plan.steps})
        self.current = {attempt.step: attempt for attempt in self._rows.of_steps().filter(current=True).order_by("id")}
        for attempt in [*reversed(earlier), *self.current.values()]:
            self.steps[attempt.step].append(attempt)
        self.steps = dict(self.steps)

    @property
    def has_steps(self) -> bool:
        return len(self.steps) > 1

    @cached_property
    def failures(self) -> list[Attempt]:
        return [a for a in self.current.values() if a.state in FAILURES and a.state != AttemptState.UPSTREAM_FAILED]

    @cached_property
    def out_of_touch(self) -> list[Attempt]:
        silent = [attempt for attempt in self.current.values() if attempt.is_out_of_touch(self.now)]
        if self.items and not self.run.finished_at:
            for step in self.items:
                silent += self._rows.items_of(self.run.pk, step).out_of_touch(self.now)[:1]
        return silent

    @property
    def can_clear_failed(self) -> bool:
        return any(
            attempt.state in FAILURES or attempt.state == AttemptState.CANCELLED for attempt in self.current.values()
        )

    def is_celery(self, step: str) -> bool:
        connector = self.plan.steps[step].connector if step in self.plan.steps else None
        return bool(connector and connector.is_celery)

    def attempts_at(self, step: str, item: int) -> list[Attempt]:
        return list(self._rows.filter(item=item, step=step).order_by("number")) if item else self.steps[step]

    def step_to_show(self, step: str) -> str:
        """Return the step asked for, or else the first that failed, is running or waits, or else the last."""
        if step not in self.steps:
            current = list(self.current.values())
            ranked = [
                *self.failures,
                *(attempt for attempt in current if shown_state(attempt) == AttemptState.RUNNING),
                *(attempt for attempt in current if not attempt.finished_at and not attempt.awaits_approval),
                *(attempt for attempt in reversed(current) if attempt.started_at),
            ]
            step = ranked[0].step if ranked else next(iter(self.steps))
        return step

    def choose(self, step: str, number: int | None, item: int | None = None) -> tuple[str, Attempt | None]:
        """Return the step and attempt asked for, or else those to show first. In a fan-out the attempt is an item's."""
        step = self.step_to_show(step)
        if not item or not self._rows.filter(item=item, step=step).exists():
            first = self.items[step][:1] if step in self.items else []
            item, number = (first[0].item, None) if first else (0, number)
        if number is not None and (asked := self._rows.filter(item=item, step=step, number=number).first()):
            return step, asked
        attempts = self.attempts_at(step, item)
        # While a retry waits it has no log, and the one that failed has.
        if len(attempts) > 1 and not attempts[-1].started_at and shown_state(attempts[-1]) == PageState.RETRYING:
            return step, attempts[-2]
        return step, attempts[-1] if attempts else None

    def explanations(self) -> list[Explanation]:
        run, waits = self.run, Waits(self.now)
        found = [Explanation("danger", a.reason, a.step, _last_line(a)) for a in self.failures[:_MOST_EXPLAINED]]
        if run.finished_at:
            if run.reason and (run.cause or not (found and run.state == RunState.FAILED)):
                tone = _TONES.get(run.state, "info")
                found.insert(0, Explanation(tone, run.reason, other_run_id=run.other_run_id))
        elif run.cancelling:
            found.append(Explanation("info", waits.of_cancelled(run, bool(self.out_of_touch))))
        elif run.held:
            found.append(Explanation("info", waits.reasons([run])[run.pk]))
        else:
            unfinished = [a for a in self.current.values() if not a.finished_at and not a.is_out_of_touch(self.now)]
            waiting = [attempt for attempt in unfinished if attempt.state != AttemptState.RUNNING or attempt.reason]
            waiting = [attempt for attempt in waiting if not attempt.awaits_approval]
            waiting.sort(key=lambda attempt: attempt.waits_for not in (WaitsFor.PAST, WaitsFor.RETRY))
            found += [self._wait(attempt, waits) for attempt in waiting[:_MOST_EXPLAINED]]
        found[:0] = [_approval(attempt, waits) for attempt in self.current.values() if attempt.awaits_approval]
        silent = self.out_of_touch[:_MOST_EXPLAINED]
        found += [Explanation("warning", waits.of_attempt(a), a.step, can_give_up=a == silent[-1]) for a in silent]
        return found

    def _wait(self, attempt: Attempt, waits: Waits) -> Explanation:
        text, tries = waits.of_attempt(attempt), self.steps[attempt.step]
        if (items := self.items.get(attempt.step)) is not None and AttemptState.RUNNING not in items.counts:
            waiting = self._rows.items_of(self.run.pk, attempt.step).filter(state__in=["queued", "waiting"])
            text += "".join(f" {waits.of_step(each)}" for each in waiting.order_by("item")[:1])
        if shown_state(attempt) == PageState.RETRYING and len(tries) > 1:
            text = f"{tries[-2].reason.removesuffix('.')}. {text}"
            return Explanation("warning", text, attempt.step, _last_line(tries[-2]), attempt.not_before)
        if (dependency := dependency_of(attempt)) is None:
            next_at = attempt.not_before if attempt.state == AttemptState.WAITING else None
            if attempt.waits_for == WaitsFor.CONNECTOR and self.is_celery(attempt.step):
                next_at = None  # Its text does not speak of the next poll.
            return Explanation("info", text, attempt.step, next_at=next_at)
        is_past, record, run = attempt.waits_for == WaitsFor.PAST, dependency.record, self.run
        can_backfill = is_past and dependency.is_gap and run.trigger and not run.trigger.deleted_at
        return Explanation(
            "warning" if dependency.is_gap else "info",
            text,
            attempt.step,
            can_waive=is_past,
            backfill=backfill_url(run.trigger_id or 0, run.interval_start, run.interval_start) if can_backfill else "",
            other_run_id=record.pk if record else None,
        )


def _approval(attempt: Attempt, waits: Waits) -> Explanation:
    asked = attempt.revision.plan.steps[attempt.step].approval
    assert asked
    return Explanation(
        "warning", waits.of_attempt(attempt), attempt.step, approval=attempt.pk, approver=ROLES[asked.role]
    )


def _last_line(attempt: Attempt) -> str:
    """Return the last line that it printed, unless its reason already quotes the last line of a stream."""
    last_lines = []
    for stream in ("stderr", "stdout"):
        lines = reversed(log_before(attempt.pk, None, stream).lines)
        if line := next((line for line in lines if line.shown_text.strip()), None):
            last_lines.append((line.position, " ".join(line.shown_text.split())[:300]))
    if not last_lines or any(f" {text[:100]}" in f" {attempt.reason}" for _, text in last_lines):
        return ""
    return max(last_lines)[1]
