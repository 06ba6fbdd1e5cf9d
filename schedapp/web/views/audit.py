"""The audit log, whole or as a fragment for a job's, a trigger's or a run's page."""

from typing import Any

from django.http import Http404, HttpResponse
from django.shortcuts import render

from schedapp import page_paths
from schedapp.engine.access import Role
from schedapp.models import Event, Trigger
from schedapp.reports.history import audit
from schedapp.spec.problems import InvalidInput, NotFound
from schedapp.web.forms.filters import AuditFilter
from schedapp.web.middleware.access import Request, needs
from schedapp.web.presenters.teams import has_teams, narrowed_to

PAGE, RECENT = 50, 8
_SHOWN_AT_ONCE, _MOST_SHOWN = 4, 200


@needs(Role.VIEWER)
def log(request: Request) -> HttpResponse:
    form = AuditFilter(request.GET, is_admin=request.actor.is_admin, has_teams=has_teams(request))
    context: dict[str, Any] = {
        "form": form,
        "is_filtered": any(request.GET[name] for name in request.GET if name != "timezone"),
    }
    try:
        context |= _rows(request, form, PAGE)
        context["trigger"] = Trigger.objects.filter(pk=form.cleaned_data["trigger"]).first()
    except (InvalidInput, NotFound) as error:
        context["error"] = str(error)
    return render(request, "schedapp/audit/log.html", context)


@needs(Role.VIEWER)
def recent(request: Request) -> HttpResponse:
    form = AuditFilter(request.GET, is_admin=request.actor.is_admin)
    try:
        return render(request, "schedapp/audit/recent.html", _rows(request, form, RECENT))
    except InvalidInput as error:
        raise Http404(str(error)) from None


def _rows(request: Request, form: AuditFilter, most: int) -> dict[str, Any]:
    events = audit.find_events(form.query(), form.cleaned_data["timezone"].key, request.actor.managed_teams)
    events = audit.about_teams(events, narrowed_to(request))
    if (trigger_id := form.cleaned_data["trigger"]) is not None:
        events = events.filter(trigger_id=trigger_id)
    if (before := form.cleaned_data["before"]) is not None:
        events = events.filter(pk__lt=before)
    found = list(events.select_related("job")[: most + 1])
    return {
        "rows": [_row(event, request.actor.edits(event)) for event in found[:most]],
        "older": found[most - 1].pk if len(found) > most else None,
    }


def _row(event: Event, can_edit: bool) -> dict[str, Any]:
    kind, _, verb = event.action.partition(".")
    changes = audit.differences(event, can_edit=can_edit)
    return {
        "event": event,
        "what": f"{kind.capitalize()} {verb.replace('_', ' ')}",
        "path": _subject_path(event),
        "changes": changes[:_MOST_SHOWN],
        "count": len(changes),
        "left_out": max(len(changes) - _MOST_SHOWN, 0),
        "is_collapsed": len(changes) > _SHOWN_AT_ONCE,
    }


def _subject_path(event: Event) -> str:
    if event.run_id:
        return page_paths.run(event.run_id)
    if event.trigger_id:
        return page_paths.trigger(event.trigger_id)
    return page_paths.job(event.job.name) if event.job else ""
