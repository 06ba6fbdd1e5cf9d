"""Catches a `wait_for` whose due times never meet those of the job that it waits for.

It is refused only if it is new, the deploy declares both jobs, and none of its triggers could ever get past it.
Anything less certain is a notice: a trigger from another file, or from code, may be about to put it right.
"""

from collections import defaultdict
from collections.abc import Iterator
from functools import cache
from typing import Any, NamedTuple

from schedapp.engine.definitions.deploy.deployment import Deployment
from schedapp.engine.definitions.deploy.references import jobs_that_wait
from schedapp.models import Follow, Trigger, sql
from schedapp.models.job import ReferenceKind
from schedapp.models.timing import Timing
from schedapp.spec.actions import WaitForSpec
from schedapp.spec.events import AFTER
from schedapp.timetable.durations import format_duration
from schedapp.timetable.instants import YEAR, to_instant
from schedapp.timetable.wording import local_moment

_MOST_TRIGGERS = 50  # A job with more is not checked.
_FEWEST_LEAPS, _MOST_LEAPS = 1500, 20_000


class _Clocks(NamedTuple):
    """Where a job's due times come from: its own schedules, and those of the jobs that it follows."""

    triggers: list[Trigger]
    is_complete: bool  # It has no trigger of another kind, and none that has yet to be activated.


def check_waits_can_match(deployment: Deployment) -> None:
    """Call this once the deploy's writes are made."""
    changes = {change.name: change for change in deployment.result.changes if change.kind in ("job", "trigger")}
    if not (changes and sql.exists("schedapp_reference WHERE kind = ?", ReferenceKind.JOB.value)):
        return
    touched = {name.partition("/")[0] for name in changes}
    followed = defaultdict(set)
    for follower, name in Follow.objects.values_list("trigger__job__name", "job__name"):
        followed[follower].add(name)
    upstream = cache(lambda name: _with_upstream(name, followed))
    declared = {spec.name: (spec, location) for spec, location in deployment.declared("jobs")}
    clocks_of = cache(lambda name: _clocks_of(upstream(name)))
    may_meet, now = cache(_may_meet), to_instant(deployment.now)
    for job in jobs_that_wait().order_by("name"):
        for index, step in enumerate(job.current.steps):
            if "wait_for" not in step or touched.isdisjoint(upstream(job.name) | upstream(step["wait_for"]["job"])):
                continue
            wait = WaitForSpec.parse(step["wait_for"])
            ours, theirs, offset = clocks_of(job.name), clocks_of(wait.job), round(wait.offset)
            if not (ours and theirs and theirs.triggers):
                continue
            others = [trigger.timing(now) for trigger in theirs.triggers]
            stuck = [t for t in ours.triggers if not any(may_meet(t.timing(now), b, offset, now) for b in others)]
            if not stuck:
                continue
            problem = _describe(stuck[0], others, wait, now)
            is_certain = ours.is_complete and theirs.is_complete and stuck == ours.triggers and not deployment.exports
            change = changes.get(job.name)
            is_new = change and step["wait_for"] not in _waits_in((change.before or {}).get("definition", {}))
            if is_certain and is_new and declared.keys() >= {job.name, wait.job}:
                spec, location = declared[job.name]
                raise location.error(problem, *(("steps", index) if spec.steps else ()), "wait_for")
            deployment.result.notices.append(f"{job}: In step {step['name']}, {problem}.")


def _waits_in(definition: dict[str, Any]) -> Iterator[Any]:
    return (step.get("wait_for") for step in definition.get("steps") or [definition])


def _with_upstream(name: str, followed: dict[str, set[str]]) -> set[str]:
    found, nearest = {name}, {name}
    while nearest := {other for each in nearest for other in followed.get(each, ())} - found:
        found |= nearest
    return found


def _clocks_of(names: set[str]) -> _Clocks | None:
    """Return None if there are too many to check."""
    rows = Trigger.objects.live().filter(job__name__any=names).exclude(automation=AFTER)
    triggers = list(rows.select_related("job", "schedule").order_by("id")[: _MOST_TRIGGERS + 1])
    clocks = [trigger for trigger in triggers if trigger.has_clock and trigger.is_readable()]
    is_complete = clocks == triggers and all(trigger.anchor is not None for trigger in clocks)
    return _Clocks(clocks, is_complete) if len(triggers) <= _MOST_TRIGGERS else None


def _may_meet(ours: Timing, theirs: Timing, offset: int, now: int) -> bool:
    """Leap between the two timetables for over a year, which takes in the clock changes. In doubt, say yes."""
    first = due = ours.table.next_after(min(ours.table.start or now, now) - 1)
    if first is None or ours.table.next_after(now) is None:
        return True  # It has nothing left to wait for.
    for leaps in range(_MOST_LEAPS):
        if due is None or due > now + 40 * YEAR or (leaps > _FEWEST_LEAPS and due > now + 1.1 * YEAR):
            return False
        if (other := theirs.unbounded().next_after(due - offset - 1)) is None:
            return False
        if other == due - offset:
            return True
        due = ours.table.next_after(other + offset - 1)
    return True


def _describe(trigger: Trigger, others: list[Timing], wait: WaitForSpec, now: int) -> str:
    table = trigger.timing(now).table
    due = table.next_after(now) or now
    earlier = max((other.unbounded().last_until(due) or 0 for other in others), default=0)
    advice = f"set offset: {format_duration(due - earlier)}" if earlier else "set an offset"
    return (
        f"this would wait for ever: {wait.job} is never due at the times that {trigger} looks for, such as "
        f"{local_moment(due - round(wait.offset), table.zone)}; {advice}, or start the job with after: {wait.job}"
    )
