"""Jobs and their revisions."""

from datetime import datetime
from typing import Any
from uuid import UUID

from ninja import Body, Query
from pydantic import Field

from schedapp.api.changes import Changes, Editing, Saving, show_changes
from schedapp.api.router import EDITOR, VIEWER, Request, Router
from schedapp.api.schemas import (
    Id,
    Labels,
    Page,
    Paging,
    PagingByTeam,
    Reply,
    TeamName,
    Term,
    fill,
    page_of,
    read_from,
    readable,
)
from schedapp.engine.accounts.teams import chosen_teams
from schedapp.engine.definitions import edit
from schedapp.engine.webhooks.addresses import ping_address_for
from schedapp.models import Job, JobRevision, PingAddress, Trigger
from schedapp.models.fields import has_label
from schedapp.models.job import FROM_CODE
from schedapp.models.lookup import find_job, find_revision
from schedapp.models.scope import of_teams
from schedapp.reports.catalog.code_place import CodeKind, code_kind
from schedapp.reports.catalog.report_lines import report_lines
from schedapp.reports.catalog.revisions import revision_before, revision_diff, stored_files
from schedapp.reports.catalog.search import matching_jobs
from schedapp.reports.health.report_offsets import steady_offsets
from schedapp.reports.history.job_statistics import job_statistics
from schedapp.reports.history.job_trends import JobTrends, job_trends
from schedapp.spec.base import Spec

router = Router(tags=["jobs"])


class JobFilter(PagingByTeam):
    label: Labels = []
    source: Term = ""
    search: Term = Field("", description="Words of the name or the description, or labels as `key=value`.")


class JobOut(Reply):
    id: UUID = read_from("uuid")
    name: str
    team: TeamName
    revision: int = read_from("current.number")
    version: int = Field(description="Grows with each edit to its `definition`.")
    source: str
    description: str
    labels: dict[str, str]
    failing: bool
    external: bool = Field(description="It runs elsewhere, and reports here.")


class Statistics(Reply):
    runs: int
    succeeded: int
    failed: int
    success_rate: float | None
    median_duration: float | None
    p95_duration: float | None


class OffsetOut(Reply):
    trigger: str = read_from("trigger.name")
    seconds: int = Field(description="Negative if the reports are early.")
    sentence: str
    timezone: str | None = Field(description="A zone in which they would be on time.")
    grace: str | None = Field(description="A grace within which they would be on time.")


class ReportsOut(Reply):
    last_at: datetime | None = Field(description="Null while the job is not yet connected.")
    offsets: list[OffsetOut] = Field(description="The triggers whose reports are steadily off.")


class PingAddressOut(Reply):
    url: str = Field(description="Whoever has it can report for the job.")
    lines: dict[str, str] = Field(description="What to paste into a `crontab`, `unit`, `manifest` or `workflow`.")


class JobDetail(JobOut):
    reports: ReportsOut | None = Field(description="Null unless it is external.")
    definition: dict[str, Any] = Field(description="As in a file, without triggers from code. `PUT` takes it back.")
    commit: str = read_from("current.commit")
    triggers_from_code: int = Field(description="How many it has. `/triggers?job=` lists them.")
    code: dict[str, CodeKind] = Field(description="For each step with code or scripts: stored, or run in place.")
    statistics: Statistics


class RevisionOut(Reply):
    number: int
    created_at: datetime
    created_by: str
    commit: str = Field(description="Its file's git commit, or empty. `-dirty` follows if there were changes since.")


class RevisionDetail(RevisionOut):
    definition: dict[str, Any]
    files: list[str] = Field(description="The code, scripts and other files that are stored with it, for editors.")
    diff: list[str] = Field(description="A unified diff from the revision before it.")


class RevertIn(Spec):
    revision: Id = Field(le=2**31 - 1)
    version: int | None = None


@router.get("/jobs", auth=VIEWER, response=Page[JobOut])
def list_jobs(request: Request, wanted: Query[JobFilter]) -> Any:
    """Jobs, by name."""
    jobs = matching_jobs(wanted.search).filter(*map(has_label, wanted.label))
    jobs = jobs.filter(of_teams(chosen_teams(wanted.team, request.auth)))
    jobs = jobs.select_related("revision", "team").defer("revision__definition", "revision__steps")
    if wanted.source:
        jobs = jobs.filter(source=wanted.source)
    return page_of(jobs, wanted, "name")


@router.post("/jobs", auth=EDITOR, response=Changes)
def create_job(request: Request, definition: Body[dict[str, Any]], options: Query[Saving]) -> Any:
    """Create a job, written as in a file."""
    result = edit.save_job(definition, request.auth, request.now, **options.model_dump())
    return show_changes(result, options.dry_run)


@router.get("/jobs/{job}", auth=VIEWER, response=JobDetail)
def get_job(request: Request, job: str) -> Any:
    """A job, by name or id."""
    found = find_job(job)
    definition = readable(found.written(), request.auth, found)
    from_code = found.triggers.filter(deleted_at=None, source=FROM_CODE).count()
    code = {name: kind for name, step in found.current.plan.steps.items() if (kind := code_kind(step))}
    details = {"definition": definition, "triggers_from_code": from_code, "code": code}
    return fill(JobDetail, found, **details, statistics=job_statistics(found), reports=_reports(found))


def _reports(job: Job) -> dict[str, Any] | None:
    if not job.external:
        return None
    last_at = PingAddress.objects.filter(job=job).values_list("reported_at", flat=True).first()
    return {"last_at": last_at, "offsets": steady_offsets(Trigger.objects.live().filter(job=job))}


@router.post("/jobs/{job}/url", auth=EDITOR, response=PingAddressOut)
def ping_address(request: Request, job: str, rotate: bool = False) -> Any:
    """The secret address that an external job reports to, which the first call makes. `rotate` replaces it."""
    found = find_job(job)
    url = ping_address_for(found, request.auth, request.now, rotate=rotate)
    return {"url": url, "lines": {lines.key: lines.text for lines in report_lines(found, url)}}


@router.put("/jobs/{job}", auth=EDITOR, response=Changes)
def replace_job(request: Request, job: str, definition: Body[dict[str, Any]], options: Query[Editing]) -> Any:
    """Replace a job and its triggers, but keep those from code. Another `name` renames it."""
    result = edit.save_job(definition, request.auth, request.now, job=find_job(job), **options.model_dump())
    return show_changes(result, options.dry_run)


@router.delete("/jobs/{job}", auth=EDITOR, response=Changes)
def delete_job(request: Request, job: str, dry_run: bool = False) -> Any:
    """Delete a job and its triggers. Run history stays."""
    return show_changes(edit.delete(find_job(job), request.auth, request.now, dry_run=dry_run), dry_run)


@router.get("/jobs/{job}/trends", auth=VIEWER, response=JobTrends)
def get_trends(request: Request, job: str) -> JobTrends:
    """A job's duration, lateness, success and peak memory on each of the last 90 days, and any trend in them."""
    return job_trends(find_job(job), request.now)


@router.get("/jobs/{job}/revisions", auth=VIEWER, response=Page[RevisionOut])
def list_revisions(request: Request, job: str, paging: Query[Paging]) -> Any:
    """A job's revisions, newest first."""
    return page_of(find_job(job).revisions.defer("definition", "steps"), paging, "-number")


@router.get("/jobs/{job}/revisions/{number}", auth=VIEWER, response=RevisionDetail)
def get_revision(request: Request, job: str, number: int) -> Any:
    """One revision's definition."""
    revision = find_revision(find_job(job), number)
    before = revision_before(revision) or JobRevision(definition={})
    reveal, definition = request.auth.edits(revision.job), readable(revision.definition, request.auth, revision.job)
    files = list(stored_files(revision) or ()) if reveal else []
    diff = revision_diff(before, revision, reveal)
    return fill(RevisionDetail, revision, definition=definition, diff=diff, files=files)


@router.post("/jobs/{job}/revert", auth=EDITOR, response=Changes)
def revert_job(request: Request, job: str, body: RevertIn) -> Any:
    """Make a new revision that is the same as an earlier one. Triggers stay as they are."""
    return show_changes(edit.revert_job(find_job(job), body.revision, request.auth, request.now, body.version))
