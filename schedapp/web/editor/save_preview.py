"""What saving a draft would lead to. Nothing here writes, so typing never holds up the scheduler."""

import json
from collections.abc import Iterator, Sequence
from dataclasses import replace
from datetime import datetime
from typing import Any

from schedapp.engine.definitions.deploy.chains import check_chains
from schedapp.engine.definitions.deploy.changes import Change, retimed_triggers
from schedapp.engine.definitions.edit import dry_run_trigger
from schedapp.engine.scheduling.skip_moves import SkipMove, skip_moves
from schedapp.models import Job, Schedule, Trigger
from schedapp.models.fields import SECOND
from schedapp.reports.history.usual_times import usual_duration, usual_step_durations
from schedapp.reports.upcoming.chains.impact import Hit, impact_of_edits
from schedapp.reports.upcoming.fire_diff import diff_of
from schedapp.reports.upcoming.fires import Pauses
from schedapp.spec.job import JobSpec
from schedapp.spec.preview.fires import preview
from schedapp.spec.preview.step_starts import UsualSteps
from schedapp.spec.trigger import TriggerSpec
from schedapp.timetable.instants import to_instant
from schedapp.timetable.lint.findings import FindingKind
from schedapp.web.editor.preview_panel import Panel

_MOST_CHANGES = 20
_LONGEST_VALUE = 200


def trigger_panel(
    spec: TriggerSpec,
    schedule: Schedule,
    now: datetime,
    job: Job | None = None,
    stored: Trigger | None = None,
    steps: Sequence[dict[str, Any]] | None = None,
) -> Panel:
    """`steps` are the job's as they are being edited; otherwise those of the trigger's revision are read."""
    trigger, change = dry_run_trigger(spec, schedule, now, job, stored)
    steps = steps if steps is not None else trigger.revision.steps if job else []
    step_durations = usual_step_durations(job) if any("window" in step for step in steps) else {}
    timing, delay = trigger.timing(to_instant(now)), trigger.jitter // SECOND
    walk, moves = None, list[SkipMove]()
    if trigger.anchor is not None:
        moves, pauses = skip_moves(trigger, change.before, Pauses(now).spans_of(trigger) if job else [], now)
        walk = trigger.walk(pauses).after(to_instant(now))
        if not trigger.active:
            walk = walk._replace(pauses=())
    shown = preview(timing.spec, now, calendars=timing.calendars, walk=walk, usual_seconds=usual_duration(job))
    if change.starts_at_once:
        shown.warnings[:] = [warning for warning in shown.warnings if warning.code != FindingKind.NEVER_FIRES]
    diff = diff_of(change, now)
    notes = [move.describe() for move in moves]
    if not trigger.active:
        notes.append("This trigger is paused, and saving leaves it so. These are its times once it is resumed.")
    if timing.spec.jitter and job is None:
        notes.append("Its own delay within the jitter is drawn when the job is saved, and then never changes.")
    return Panel(
        shown,
        delay=delay,
        diff=diff if stored or diff.starts_at_once else None,
        steps=UsualSteps(steps, step_durations, delay),
        notes=notes,
        hits=hits_of([(stored, change)], now) if stored else [],
    )


def event_preview(
    spec: TriggerSpec, schedule: Schedule, now: datetime, job: Job | None, stored: Trigger | None
) -> dict[str, Any]:
    """Return what stands in for the panel of a trigger that has no schedule."""
    trigger, change = dry_run_trigger(spec, schedule, now, job, stored)
    if spec.after:
        check_chains([(trigger, None)], [], set(), set())
    if stored and stored.has_clock:
        return {"clockless": trigger, "diff": diff_of(change, now), "hits": hits_of([(stored, change)], now)}
    return {"clockless": trigger}


def hits_of(edits: list[tuple[Trigger, Change]], now: datetime) -> list[Hit]:
    """Return what the edits would hit downstream. Each change is given its trigger's stored `JOB/NAME` for that."""
    return impact_of_edits(retimed_triggers([replace(change, name=str(stored)) for stored, change in edits]), now)


def setting_changes(job: Job, spec: JobSpec) -> tuple[list[tuple[str, str, str]], int]:
    """Return the key, old value and new value of the first few settings that change, and how many more do."""
    old = dict(_flat({"name": job.name, **job.current.definition}))
    new = dict(_flat({"name": spec.name, **spec.definition()}))
    was, will = [step["name"] for step in job.current.definition.get("steps", ())], [step.name for step in spec.steps]
    if [name for name in was if name in will] != [name for name in will if name in was]:
        old, new = {"order of steps": ", ".join(was)} | old, new | {"order of steps": ", ".join(will)}
    changes = [
        (key, old.get(key, "")[:_LONGEST_VALUE], new.get(key, "")[:_LONGEST_VALUE])
        for key in old | new
        if old.get(key) != new.get(key)
    ]
    return changes[:_MOST_CHANGES], max(0, len(changes) - _MOST_CHANGES)


def _flat(data: dict[str, Any], prefix: str = "") -> Iterator[tuple[str, str]]:
    for key, value in data.items():
        if key == "steps" and not prefix:
            yield from _flat({step["name"]: step for step in value}, "steps.")
        elif isinstance(value, dict) and value:
            yield from _flat(value, f"{prefix}{key}.")
        else:
            yield prefix + key, json.dumps(value, ensure_ascii=False)
