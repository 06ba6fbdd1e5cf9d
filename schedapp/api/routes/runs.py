"""Starting runs, and reading them."""

from dataclasses import replace
from datetime import datetime
from typing import Annotated, Any
from urllib.parse import unquote

from ninja import Header, Query
from pydantic import Field

from schedapp.api.router import OPERATOR, VIEWER, Request, Router
from schedapp.api.schemas import (
    Id,
    Labels,
    Page,
    Paging,
    PagingByOffset,
    Shape,
    TeamChoice,
    Term,
    fill,
    readable,
)
from schedapp.engine.accounts.teams import chosen_teams
from schedapp.engine.operations.run_now import start_run
from schedapp.models import Attempt, Run
from schedapp.models.enums import AttemptState, RunKind, RunState, WaitsFor, outcome_of
from schedapp.models.fields import SECOND
from schedapp.models.lookup import find_job, find_run, find_trigger
from schedapp.reports.catalog.code_place import CodeKind, code_kind
from schedapp.reports.health.waiting import Waits
from schedapp.reports.history import lineage
from schedapp.reports.history import runs as history
from schedapp.reports.history.items import Items, fan_out_step, items_by_step
from schedapp.spec.base import Spec, ZoneName
from schedapp.spec.fan_out import MAX_ITEMS
from schedapp.spec.moments import read_last, read_moment
from schedapp.timetable.zones import get_zone

router = Router(tags=["runs"])


class RunFilter(Shape):
    job: Term = Field("", description="A deleted job's runs can be listed too.")
    search: Term = Field("", description="Part of a job's name.")
    trigger: Term = Field("", description="`JOB/NAME`, or the name alone with `job`.")
    state: Term = ""
    kind: Term = ""
    backfill: Id | None = None
    label: Labels = []
    team: TeamChoice = ""
    last: Term = Field("", description="A duration such as `7d`: only runs that were due that recently.")
    since: Term = Field("", description="By due time, inclusive.")
    until: Term = ""
    timezone: ZoneName = Field("UTC", description="For times without an offset.")

    def read(self, request: Request) -> history.RunFilter:
        job, zone = find_job(self.job, deleted_too=True) if self.job else None, get_zone(self.timezone)
        trigger = f"{job}/{self.trigger}" if job and self.trigger and "/" not in self.trigger else self.trigger
        return history.RunFilter(
            job=job,
            search=self.search,
            trigger=find_trigger(trigger) if trigger else None,
            backfill_id=self.backfill,
            state=self.state.lower(),
            kind=self.kind.lower(),
            labels=tuple(self.label),
            team_ids=chosen_teams(self.team, request.auth),
            recent_since=read_last(self.last, "last", request.now) if self.last else None,
            since=read_moment(self.since, "since", zone) if self.since else None,
            until=read_moment(self.until, "until", zone, is_end=True) if self.until else None,
        )


class RunQuery(RunFilter, Paging):
    pass


class RunOut(Shape):
    id: int
    job: str
    trigger: str | None
    kind: RunKind
    state: RunState
    outcome: str = Field(description="As `state`, but `sent` if a Celery task was sent and its end is not known.")
    reason: str = Field(description="Why it ended as it did, or what it waits for.")
    out_of_touch: bool = Field(description="Whether the worker of a running step has stopped reporting.")
    count: int = Field(description="How many due times a skipped or missed record stands for.")
    scheduled_for: datetime
    interval_start: datetime
    interval_end: datetime
    started_at: datetime | None
    finished_at: datetime | None
    times_out_at: datetime | None = Field(description="While it is unfinished: when its `run_timeout` stops it.")
    duration: float | None = Field(description="Once it has finished, the seconds for which its steps were under way.")
    revision: int
    backfill: int | None
    created_by: str
    key: str | None = Field(description="The `Idempotency-Key` that it was asked for with, or its event's key.")
    labels: dict[str, str]


class ItemCounts(Shape):
    total: int
    states: dict[str, int] = Field(description="How many items are in each state. The rest have not been started.")


class AttemptOut(Shape):
    id: int
    step: str
    item: int | None = Field(description="In a fan-out, the item's place in the list, from 1.")
    item_value: Any
    for_worker: str = Field(description="Under `on_each_worker`, the worker that this item is for.")
    items: ItemCounts | None = Field(description="For a fan-out step's current attempt, once its list is known.")
    kind: str = Field(description="The step's kind, such as `shell` or `python`.")
    code: CodeKind | None = Field(description="Whether its Python code is stored with the revision, or runs in place.")
    number: int
    current: bool = Field(description="False once it has been retried or cleared.")
    state: AttemptState
    outcome: str = Field(description="As `state`, but `sent` if a Celery task was sent and its end is not known.")
    reason: str
    worker: str
    adopted_by: str | None = Field(description="The worker that looks after it, if that is no longer `worker`.")
    out_of_touch: bool
    give_up_at: datetime | None = Field(description="While it is out of touch: when it will be given up, if ever.")
    started_at: datetime | None
    finished_at: datetime | None
    exit_code: int | None
    peak_memory: int | None = Field(description="Bytes that its largest process held, if that was measured.")
    cached_from_run_id: int | None
    links: list[dict[str, Any]] | None
    output: Any


class StartedOut(Shape):
    trigger: str = Field(description="`JOB/NAME`")
    run: int | None = Field(description="Null while the trigger waits for its other jobs.")


class RunDetail(RunOut):
    deadline: datetime | None = Field(description="When it should have succeeded, by its trigger's `deadline`.")
    awaiting_approval: list[str] = Field(description="The steps that wait for it now.")
    upstream: list[int] = Field(description="The runs whose ends started it.")
    downstream: list[StartedOut] = Field(description="What its end led to.")
    inputs: dict[str, Any]
    settings: dict[str, Any] = Field(description="The trigger's overrides, annotations and custom context.")
    steps: list[str]
    attempts: list[AttemptOut]


class ItemQuery(PagingByOffset):
    step: Term = Field("", description="Needed if the run has several fan-outs.")
    state: AttemptState | None = None
    item: int | None = Field(None, ge=1, le=MAX_ITEMS, description="Instead, every attempt at this item.")


class StartIn(Spec):
    trigger: Term | None = Field(None, description="Use this trigger's inputs and overrides.")
    inputs: dict[str, Any] = {}
    overwrite_cache: bool = False
    at: Term | None = Field(None, description="A time, or a duration from now. If it has passed, the run starts now.")
    timezone: ZoneName = Field("UTC", description="For an `at` without an offset.")


def _show(run: dict[str, Any], reason: str, waits: Waits) -> dict[str, Any]:
    """`run` has the columns of `run_summaries`."""
    return run | {
        "job": run["job__name"],
        "trigger": run["trigger__name"],
        "revision": run["revision__number"],
        "backfill": run["backfill_id"],
        "outcome": outcome_of(run["state"], run["reason"]),
        "reason": reason,
        "out_of_touch": run["state"] == RunState.RUNNING and run["id"] in waits.out_of_touch,
        "duration": None if run["worked"] is None else run["worked"] / SECOND,
    }


def _show_attempt(attempt: Attempt, waits: Waits, items: Items | None = None) -> dict[str, Any]:
    reason, out_of_touch = waits.of_attempt(attempt) or attempt.reason, attempt.is_out_of_touch(waits.now)
    give_up_at = attempt.give_up_at if out_of_touch else None
    step = attempt.revision.plan.steps[attempt.step]
    of_step: dict[str, Any] = {"kind": step.kind.key, "code": code_kind(step), "item": attempt.item or None}
    of_step["items"] = {"total": items.total, "states": items.counts} if items is not None and attempt.current else None
    if attempt.waits_for == WaitsFor.ITEMS and attempt.started_at:
        of_step["state"] = AttemptState.RUNNING
    return fill(AttemptOut, attempt, **of_step, reason=reason, out_of_touch=out_of_touch, give_up_at=give_up_at)


def run_detail(run: Run, request: Request) -> dict[str, Any]:
    waits, settings = Waits(request.now), dict(run.settings)
    inputs = settings.pop("inputs", {})
    if key := settings.pop("time_input", None):
        inputs = inputs | {key: run.scheduled_for}
    attempts, items = history.attempts_of_steps(run), items_by_step(run)
    owners = {"job__name": run.job.name, "trigger__name": run.trigger and run.trigger.name}
    columns = vars(run) | owners | {"revision__number": run.revision.number}
    return _show(columns, waits.reasons([run])[run.pk], waits) | {
        "deadline": run.deadline,
        "awaiting_approval": [attempt.step for attempt in attempts if attempt.awaits_approval],
        "upstream": [other.pk for other in lineage.upstream_runs(run)],
        "downstream": [{"trigger": str(t), "run": other and other.pk} for t, other in lineage.started_by(run)],
        "inputs": inputs,
        "settings": readable(settings, request.auth, run),
        "steps": list(run.revision.plan.steps),
        "attempts": [_show_attempt(attempt, waits, items.get(attempt.step)) for attempt in attempts],
    }


@router.get("/runs", auth=VIEWER, response=Page[RunOut])
def list_runs(request: Request, wanted: Query[RunQuery]) -> Any:
    """Runs, and records of due times that got none, latest due time first."""
    keys, older = history.page_of_ids(wanted.read(request), wanted.limit, wanted.after)
    runs, waits = history.run_summaries(keys), Waits(request.now)
    unfinished = [run["id"] for run in runs if not run["finished_at"]]
    reasons = waits.reasons(history.runs_to_list(unfinished)) if unfinished else {}
    return {"items": [_show(run, reasons.get(run["id"], run["reason"]), waits) for run in runs], "next": older}


@router.post("/jobs/{job}/runs", auth=OPERATOR, response=RunDetail)
def run_job(
    request: Request,
    job: str,
    body: StartIn = StartIn(),  # noqa: B008
    key: Annotated[str | None, Header(alias="Idempotency-Key", description="Percent-encoded UTF-8.")] = None,
) -> Any:
    """Start a run, now or `at` a time. If the job has a run with this key, that is returned and nothing starts."""
    target = find_trigger(f"{job}/{body.trigger}") if body.trigger else find_job(job)
    at = None if body.at is None else read_moment(body.at, "at", get_zone(body.timezone), after=request.now)
    key = key and unquote(key, errors="surrogateescape")
    run = start_run(
        target, request.auth, request.now, body.inputs, overwrite_cache=body.overwrite_cache, at=at, key=key
    )
    return run_detail(run, request)


@router.get("/runs/{run_id}", auth=VIEWER, response=RunDetail)
def get_run(request: Request, run_id: int) -> Any:
    """A run, with every attempt of its steps."""
    return run_detail(find_run(run_id), request)


@router.get("/runs/{run_id}/items", auth=VIEWER, response=Page[AttemptOut])
def list_items(request: Request, run_id: int, wanted: Query[ItemQuery]) -> Any:
    """The current attempt of each item of a fan-out, those that failed first."""
    run, waits = find_run(run_id), Waits(request.now)
    step = fan_out_step(run, wanted.step)
    found: Items | list[Attempt] = []
    if wanted.item:
        tries = run.attempts.filter(item=wanted.item, step=step).prefetch_related("revision").order_by("number")
        found = [attempt for attempt in tries if wanted.state in (None, attempt.state)]
    elif (items := items_by_step(run).get(step)) is not None:
        found = replace(items, state=wanted.state or "")
    page = found[wanted.after : wanted.after + wanted.limit]
    return {"items": [_show_attempt(attempt, waits) for attempt in page], "next": wanted.following(len(found))}
