from datetime import datetime
from typing import Any

from django.contrib import admin
from django.db.models import QuerySet
from django.http import HttpRequest

from schedapp.admin.base import (
    Facts,
    TeamFilter,
    choice_filter,
    links_to_some,
    shown_labels,
    shown_time,
    shown_yaml,
)
from schedapp.admin.definitions import DefinitionAdmin
from schedapp.admin.forms import DefinitionForm, JobForm, ProjectJobForm
from schedapp.conf import app_options
from schedapp.engine.access import Actor
from schedapp.engine.definitions import edit
from schedapp.engine.definitions.deploy.changes import DeployResult
from schedapp.models import Job
from schedapp.spec.problems import InvalidInput
from schedapp.web.editor.definition_form import opened_version
from schedapp.web.presenters.teams import has_teams, team_choices

_HEALTH = {"failing": "Failing", "healthy": "Healthy"}


class JobAdmin(DefinitionAdmin):
    trigger_key = "job_id"
    dashboard_route, dashboard_key = "schedapp:job", "name"
    list_display = ["name", "shown_labels", "source", "healthy", "next_fire"]
    list_filter = [
        TeamFilter,
        choice_filter("health", _HEALTH, lambda jobs, health: jobs.filter(failing=health == "failing")),
    ]
    search_fields = ["name", "description", "source"]
    search_help_text = "A name, a description, a source, or a label as key=value."
    ordering = ["name"]
    actions = ["run_now", "pause", "resume", "delete"]

    def get_queryset(self, request: HttpRequest) -> QuerySet[Job]:
        jobs: QuerySet[Job] = Job.objects.live().prefetch_related("team")
        return jobs

    def get_list_display(self, request: Any) -> list[Any]:
        name, *others = map(str, self.list_display)
        return [name, "shown_team", *others] if has_teams(request) else [name, *others]

    @admin.display(description="Team", ordering="team__name")
    def shown_team(self, job: Job) -> str | None:
        return job.team.name if job.team else None

    @admin.display(description="Labels")
    def shown_labels(self, job: Job) -> str:
        return shown_labels(job.labels)

    @admin.display(boolean=True, ordering="-failing")
    def healthy(self, job: Job) -> bool:
        return not job.failing

    def facts(self, job: Job, actor: Actor) -> Facts:
        triggers = job.triggers.filter(deleted_at=None).order_by("name")
        facts: Facts = {
            "Id": job.uuid,
            **({"Team": job.team.name} if job.team else {}),
            "Source": job.source,
            "Revision": job.current.number,
            "Next fire": shown_time(self.next_fires([job.pk]).get(job.pk)),
            "Triggers": links_to_some(triggers),
        }
        if not actor.edits(job):
            facts["Definition"] = shown_yaml(job.current.definition, actor, job)
        return facts

    def form_for(self, job: Job | None, data: Any, actor: Actor) -> DefinitionForm:
        form = JobForm if app_options().standalone else ProjectJobForm
        return form(data, job.written(triggers=[]) if job else {}, job.version if job else "", team_choices(actor))

    def save(self, job: Job | None, form: DefinitionForm, actor: Actor, now: datetime, confirmed: bool) -> DeployResult:
        data = form.written()
        if job is None:
            return edit.save_job(data, actor, now, confirmed=confirmed)
        if "triggers" in data:
            raise InvalidInput("add and change this job's triggers under Triggers", "triggers")
        version = opened_version(form.data)
        return edit.save_job(data, actor, now, job=job, version=version, keep_triggers=True, confirmed=confirmed)
