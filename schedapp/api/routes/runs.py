"""Runs: starting, reading and correcting them."""

from datetime import datetime
from typing import Any, Literal

from ninja import Query
from pydantic import BaseModel, Field

from schedapp.api.router import OPERATOR, VIEWER, Request, Router
from schedapp.api.schemas import Id, Labels, Page, Paging, Reply, Term, fill, read_from, readable
from schedapp.engine.operations import cancel, clear
from schedapp.engine.operations.run_now import start_run
from schedapp.models import Attempt, Run
from schedapp.models.enums import AttemptState, RunKind, RunState
from schedapp.models.lookup import find_job, find_run, find_trigger
from schedapp.reports.health.waiting import Waits
from schedapp.reports.history import runs as history
from schedapp.spec.base import Spec, ZoneName
from schedapp.spec.moments import read_moment
from schedapp.spec.problems import InvalidInput
from schedapp.timetable.zones import get_zone

router = Router(tags=["runs"])


class RunFilter(Paging):
    job: Term = Field("", description="A deleted job's runs can be listed too.")
    trigger: Term = Field("", description="`JOB/NAME`, or the name alone with `job`.")
    state: Term = ""
    kind: Term = ""
    backfill: Id | None = None
    label: Labels = []
    since: Term = Field("", description="By due time, inclusive.")
    until: Term = ""
    timezone: ZoneName = Field("UTC", description="For times without an offset.")


class RunOut(Reply):
    id: int
    job: str = read_from("job.name")
    trigger: str | None
    kind: RunKind
    state: RunState
    reason: str = Field(description="Why it ended as it did, or what it waits for.")
    out_of_touch: bool = Field(description="Whether the worker of a running step has stopped reporting.")
    count: int = Field(description="How many due times a skipped or missed record stands for.")
    scheduled_for: datetime
    interval_start: datetime
    interval_end: datetime
    started_at: datetime | None
    finished_at: datetime | None
    duration: float | None = Field(description="Once it has finished, the seconds for which its steps were under way.")
    revision: int = read_from("revision.number")
    backfill: int | None = read_from("backfill_id")
    created_by: str
    labels: dict[str, str]


class AttemptOut(BaseModel):
    id: int
    step: str
    kind: str = Field(description="The step's kind, such as `shell` or `python`.")
    number: int
    current: bool = Field(description="False once it has been retried or cleared.")
    state: AttemptState
    reason: str
    worker: str
    adopted_by: str | None = Field(description="The worker that looks after it, if that is no longer `worker`.")
    out_of_touch: bool
    give_up_at: datetime | None = Field(description="While it is out of touch: when it will be given up, if ever.")
    started_at: datetime | None
    finished_at: datetime | None
    exit_code: int | None
    cached_from_run_id: int | None
    links: list[dict[str, Any]] | None
    output: Any


class RunDetail(RunOut):
    inputs: dict[str, Any]
    settings: dict[str, Any] = Field(description="The trigger's overrides, annotations and custom context.")
    steps: list[str]
    attempts: list[AttemptOut]


class StartIn(Spec):
    trigger: Term | None = Field(None, description="Use this trigger's inputs and overrides.")
    inputs: dict[str, Any] = {}
    overwrite_cache: bool = False


class ClearIn(Spec):
    failed: bool = Field(False, description="Only the failed steps, and what follows them.")
    step: Term | None = Field(None, description="Only this step, and what follows it.")


class MarkIn(Spec):
    step: Term
    state: Literal["succeeded", "failed"]


def _show(run: Run, reason: str, waits: Waits) -> dict[str, Any]:
    out_of_touch = run.state == RunState.RUNNING and run.pk in waits.out_of_touch
    trigger, duration = run.trigger and run.trigger.name, None if run.duration is None else run.duration.total_seconds()
    return fill(RunOut, run, trigger=trigger, reason=reason, out_of_touch=out_of_touch, duration=duration)


def _show_attempt(attempt: Attempt, waits: Waits) -> dict[str, Any]:
    reason, out_of_touch = waits.of_attempt(attempt) or attempt.reason, attempt.is_out_of_touch(waits.now)
    give_up_at = attempt.give_up_at if out_of_touch else None
    kind = attempt.revision.plan.steps[attempt.step].kind.key
    return fill(AttemptOut, attempt, kind=kind, reason=reason, out_of_touch=out_of_touch, give_up_at=give_up_at)


def _detail(run: Run, request: Request) -> dict[str, Any]:
    waits, settings = Waits(request.now), dict(run.settings)
    inputs = settings.pop("inputs", {})
    if key := settings.pop("time_input", None):
        inputs = inputs | {key: run.scheduled_for}
    attempts = run.attempts.prefetch_related("revision").order_by("id")
    return _show(run, waits.reasons([run])[run.pk], waits) | {
        "inputs": inputs,
        "settings": readable(settings, request.auth),
        "steps": list(run.revision.plan.steps),
        "attempts": [_show_attempt(attempt, waits) for attempt in attempts],
    }


@router.get("/runs", auth=VIEWER, response=Page[RunOut])
def list_runs(request: Request, wanted: Query[RunFilter]) -> Any:
    """Runs, and records of due times that got none, latest due time first."""
    job, zone = find_job(wanted.job, deleted_too=True) if wanted.job else None, get_zone(wanted.timezone)
    trigger = f"{job}/{wanted.trigger}" if job and wanted.trigger and "/" not in wanted.trigger else wanted.trigger
    chosen = history.RunFilter(
        job=job,
        trigger=find_trigger(trigger) if trigger else None,
        backfill_id=wanted.backfill,
        state=wanted.state.lower(),
        kind=wanted.kind.lower(),
        labels=tuple(wanted.label),
        since=read_moment(wanted.since, "since", zone) if wanted.since else None,
        until=read_moment(wanted.until, "until", zone, is_end=True) if wanted.until else None,
    )
    page = history.list_runs(chosen, wanted.limit, wanted.after)
    waits = Waits(request.now)
    reasons = waits.reasons(page.runs)
    return {"items": [_show(run, reasons[run.pk], waits) for run in page.runs], "next": page.older}


@router.post("/jobs/{job}/runs", auth=OPERATOR, response=RunDetail)
def run_job(request: Request, job: str, body: StartIn = StartIn()) -> Any:  # noqa: B008
    """Start a run now."""
    target = find_trigger(f"{job}/{body.trigger}") if body.trigger else find_job(job)
    run = start_run(target, request.auth, request.now, body.inputs, overwrite_cache=body.overwrite_cache)
    return _detail(run, request)


@router.get("/runs/{run_id}", auth=VIEWER, response=RunDetail)
def get_run(request: Request, run_id: int) -> Any:
    """A run, with every attempt of its steps."""
    return _detail(find_run(run_id), request)


@router.post("/runs/{run_id}/cancel", auth=OPERATOR, response=RunDetail)
def cancel_run(request: Request, run_id: int) -> Any:
    """Cancel a run. Its processes get TERM, then KILL."""
    cancel.cancel_run(run := find_run(run_id), request.auth, request.now)
    return _detail(run, request)


@router.post("/runs/{run_id}/give-up", auth=OPERATOR, response=RunDetail)
def give_up(request: Request, run_id: int) -> Any:
    """End the attempts that are out of touch as lost. If the job is still running there, a retry would double it."""
    cancel.give_up_run(run := find_run(run_id), request.auth, request.now)
    return _detail(run, request)


@router.post("/runs/{run_id}/clear", auth=OPERATOR, response=RunDetail)
def clear_run(request: Request, run_id: int, body: ClearIn = ClearIn()) -> Any:  # noqa: B008
    """Run steps again, at the revision that the trigger resolves to now. Earlier attempts and logs stay."""
    if body.failed and body.step is not None:
        raise InvalidInput("clear either the failed steps or one step, not both", "step")
    clear.clear_run(run := find_run(run_id), request.auth, request.now, failed_only=body.failed, step=body.step)
    return _detail(run, request)


@router.post("/runs/{run_id}/mark", auth=OPERATOR, response=RunDetail)
def mark_step(request: Request, run_id: int, body: MarkIn) -> Any:
    """Declare that a step succeeded or failed."""
    clear.mark_step(run := find_run(run_id), body.step, body.state, request.auth, request.now)
    return _detail(run, request)


@router.post("/runs/{run_id}/waive", auth=OPERATOR, response=RunDetail)
def waive_past(request: Request, run_id: int) -> Any:
    """Let steps that wait on `depends_on_past` go ahead."""
    clear.waive_past(run := find_run(run_id), request.auth, request.now)
    return _detail(run, request)
