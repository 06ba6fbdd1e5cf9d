"""The top bar's search: jobs, triggers, and a run by its number."""

from contextlib import suppress

from django.http import HttpResponse
from django.shortcuts import render

from schedapp.engine.access import Role
from schedapp.models import Run
from schedapp.models.clock import current_time
from schedapp.reports.catalog.job_search import matching_jobs, words_of
from schedapp.reports.catalog.trigger_search import matching_triggers
from schedapp.timetable.cron.pattern import parse_cron
from schedapp.web.middleware.access import Request, needs
from schedapp.web.presenters.trigger_rows import trigger_rows

_MOST = 10


@needs(Role.VIEWER)
def search(request: Request) -> HttpResponse:
    text, now = " ".join(words_of(request.GET.get("q", ""))), current_time()
    context: dict[str, object] = {"now": now, "text": text}
    if text:
        jobs = matching_jobs(text).order_by("name")
        ids = list(matching_triggers(text).order_by("job__name", "name").values_list("pk", flat=True))
        context |= {"jobs": jobs[:_MOST], "job_count": jobs.count()}
        context |= {"rows": trigger_rows(ids[:_MOST], now), "trigger_count": len(ids)}
        if (number := text.lower().removeprefix("run ").removeprefix("#")).isdecimal():
            context["run"] = Run.objects.select_related("job").filter(pk=int(number)).first()
        with suppress(ValueError):
            context["is_expression"] = bool(parse_cron(text))
    return render(request, "schedapp/overview/search.html", context)
