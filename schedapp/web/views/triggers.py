"""The trigger list, and what its switches and buttons do."""

from datetime import datetime

from django.core.paginator import Paginator
from django.http import HttpResponse
from django.shortcuts import render
from django.urls import reverse
from django.utils.html import format_html

from schedapp.engine.access import Role
from schedapp.engine.operations.run_now import start_run
from schedapp.engine.scheduling.pause import pause_triggers, resume_triggers
from schedapp.engine.transactions import write_transaction
from schedapp.models import Trigger
from schedapp.models.clock import current_time
from schedapp.reports.catalog.trigger_search import Selection, select_triggers
from schedapp.reports.history.paused_span import paused_span
from schedapp.spec.problems import InvalidInput, NeedsConfirmation
from schedapp.timetable.wording import counted
from schedapp.web.actions import action
from schedapp.web.forms.filters import TriggerActionForm, TriggerFilter
from schedapp.web.middleware.access import Request, needs
from schedapp.web.presenters.backfill_links import backfill_url
from schedapp.web.presenters.trigger_rows import trigger_rows

PAGE_SIZE = 50
# The value of `show`, then the chip's name, colour and icon.
_CHIPS = [
    ("failing", "Failing", "failed", "failed"),
    ("late", "Late", "late", "clock"),
    ("paused", "Paused", "paused", "pause"),
    ("dst", "DST-affected", "warning", "globe"),
]


def _filtered(request: Request, now: datetime) -> tuple[Selection, list[int]]:
    """Return what the search finds, and the ids among those that the chosen chip shows."""
    query = TriggerFilter.lenient(request.GET)
    selection = select_triggers(now, query["q"], query["label"], soonest_first=query["sort"] == "next")
    return selection, selection.showing(query["show"])


@needs(Role.VIEWER)
def trigger_list(request: Request) -> HttpResponse:
    now = current_time()
    selection, shown = _filtered(request, now)
    page = Paginator(shown, PAGE_SIZE).get_page(request.GET.get("page"))
    context = {
        "now": now,
        "page": page,
        "rows": trigger_rows(list(page), now),
        "total": len(selection.all),
        "chips": [(*chip, len(selection.showing(chip[0]))) for chip in _CHIPS],
        "late": set(selection.late),
        "dst": set(selection.dst),
        "has_any": bool(selection.all) or Trigger.objects.live().exists(),
    }
    return render(request, "schedapp/triggers/list.html", context)


@needs(Role.OPERATOR)
@action
def act(request: Request) -> HttpResponse | str:
    """Apply `do` to each `trigger`, or with `matching` to all that the list's filter in the address finds."""
    now, values = current_time(), TriggerActionForm(request.POST).values()
    verb, ids = values["do"], values["trigger"]
    if values["matching"] and verb != "run":
        _, ids = _filtered(request, now)
    triggers = list(Trigger.objects.live().select_related("job").in_bulk(ids).values())
    if not triggers:
        raise InvalidInput("Choose a trigger first. If you did, it has been deleted since.")
    if verb == "pause":
        changed = pause_triggers([trigger for trigger in triggers if trigger.active], request.actor, now)
        return f"Paused {triggers[0] if len(triggers) == 1 else counted(changed, 'trigger')}."
    if verb == "resume":
        return _resume(request, triggers, now, values["confirmed"])
    if verb == "run":
        return _run(request, triggers, now)
    raise InvalidInput("use pause, resume or run", "do")


def _resume(request: Request, triggers: list[Trigger], now: datetime, confirmed: bool) -> HttpResponse | str:
    try:
        changed = resume_triggers(triggers, request.actor, now, confirmed=confirmed)
    except NeedsConfirmation as question:
        context = {"question": question, "fields": list(request.POST.lists())}
        response = render(request, "schedapp/triggers/confirm_resume.html", context, status=422)
        response["HX-Retarget"] = response["HX-Reselect"] = "#content"
        return response
    if len(triggers) > 1:
        return f"Resumed {counted(changed, 'trigger')}. What was due while they were paused will not run."
    if changed and (span := paused_span(triggers[0], current_time())):
        offer = 'Resumed {}. It skipped {} while paused. <a href="{}">Backfill</a>'
        link = backfill_url(triggers[0].pk, span.first, span.last)
        return format_html(offer, triggers[0], counted(span.count, "fire"), link)
    return f"Resumed {triggers[0]}."


def _run(request: Request, triggers: list[Trigger], now: datetime) -> str:
    runs = []
    with write_transaction():
        for trigger in triggers:
            try:
                runs.append(start_run(trigger, request.actor, now))
            except InvalidInput as error:
                raise InvalidInput(f"Nothing was started, because {trigger} cannot run: {error}") from error
    if len(runs) > 1:
        return f"Started {counted(len(runs), 'run')}."
    link = reverse("schedapp:run", args=[runs[0].pk])
    return format_html('Started {}. <a href="{}">Open the run</a>', triggers[0], link)
