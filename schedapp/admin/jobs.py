from datetime import datetime
from typing import Any

from django.contrib import admin
from django.db.models import QuerySet
from django.http import HttpRequest
from django.urls import reverse
from django.utils.html import format_html, format_html_join

from schedapp.admin.base import Facts, choice_filter, link_to, shown_labels, shown_time
from schedapp.admin.definitions import DefinitionAdmin, earliest_cursor, read_version
from schedapp.admin.forms import DefinitionForm, JobForm
from schedapp.engine.access import Actor
from schedapp.engine.definitions import edit
from schedapp.engine.definitions.deploy.changes import DeployResult
from schedapp.engine.operations.run_now import start_run
from schedapp.engine.transactions import write_transaction
from schedapp.models import Job
from schedapp.models.written import written_job
from schedapp.reports.catalog.revisions import as_yaml
from schedapp.spec.problems import InvalidInput


class JobAdmin(DefinitionAdmin):
    trigger_key = "job_id"
    list_display = ["name", "shown_labels", "source", "healthy", "next_fire"]
    list_filter = [choice_filter("health", {"failing": {"failing": True}, "healthy": {"failing": False}})]
    search_fields = ["name", "description", "source"]
    search_help_text = "A name, a description, a source, or a label as key=value."
    ordering = ["name"]
    actions = ["run_now", "pause", "resume", "delete"]

    def get_queryset(self, request: HttpRequest) -> QuerySet[Job]:
        jobs: QuerySet[Job] = Job.objects.live().annotate(cursor=earliest_cursor("job"))
        return jobs

    @admin.display(description="Labels")
    def shown_labels(self, job: Job) -> str:
        return shown_labels(job.labels)

    @admin.display(boolean=True, ordering="-failing")
    def healthy(self, job: Job) -> bool:
        return not job.failing

    @admin.action(description="Run selected jobs now", permissions=["operate"])
    def run_now(self, request: HttpRequest, jobs: QuerySet[Job]) -> None:
        self.for_each(request, jobs, start_run, "Started")

    def dashboard_url(self, job: Job) -> str:
        return reverse("schedapp:job", args=[job.name])

    def facts(self, job: Job, actor: Actor) -> Facts:
        triggers = job.triggers.filter(deleted_at=None).order_by("name")
        facts: Facts = {
            "Id": job.uuid,
            "Source": job.source,
            "Revision": job.current.number,
            "Next fire": shown_time(self.next_fires([job]).get(job.pk)),
            "Triggers": format_html_join("", "<div>{}</div>", ([link_to(trigger)] for trigger in triggers)),
        }
        if not actor.can_edit:
            facts["Definition"] = format_html("<pre>{}</pre>", as_yaml(job.current.definition, reveal=False))
        return facts

    def form_for(self, job: Job | None, data: Any) -> DefinitionForm:
        if job is None:
            return JobForm(data, {}, "")
        return JobForm(data, {"name": job.name, **job.current.definition}, str(job.version))

    def save(self, job: Job | None, form: DefinitionForm, actor: Actor, now: datetime, confirmed: bool) -> DeployResult:
        data = form.written()
        if job is None:
            return edit.save_job(data, actor, now, confirmed=confirmed)
        if "triggers" in data:
            raise InvalidInput("add and change this job's triggers under Triggers", "triggers")
        with write_transaction():
            data["triggers"] = written_job(job).get("triggers")
            return edit.save_job(data, actor, now, job=job, version=read_version(form), confirmed=confirmed)
