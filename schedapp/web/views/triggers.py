"""The list of triggers, one trigger's page, and what their buttons do."""

from django.contrib import messages
from django.core.paginator import Paginator
from django.db.models import QuerySet
from django.http import HttpResponse
from django.shortcuts import redirect, render
from django.urls import reverse
from django.utils.html import format_html

from schedapp.engine.access import Role
from schedapp.engine.definitions import edit
from schedapp.engine.operations.run_now import start_run
from schedapp.engine.scheduling.files import decide_on_existing
from schedapp.engine.scheduling.flags import dismiss_flag
from schedapp.engine.scheduling.pause import pause_triggers, resume_triggers
from schedapp.engine.transactions import write_transaction
from schedapp.engine.webhooks.addresses import address_for
from schedapp.models import Trigger
from schedapp.models.clock import current_time
from schedapp.reports.catalog.search import by_next_fire, select_triggers
from schedapp.reports.history.paused_span import paused_span
from schedapp.reports.upcoming.chains.impact import impact_of_pausing
from schedapp.reports.upcoming.clock_changes import affected_trigger_ids
from schedapp.spec.problems import InvalidInput, NeedsConfirmation
from schedapp.timetable.wording import counted
from schedapp.web.actions import action
from schedapp.web.confirmation import confirm_pause, confirm_resume
from schedapp.web.forms.filters import TriggerActionForm, TriggerFilter
from schedapp.web.links import backfill_url
from schedapp.web.lookup import trigger_or_404
from schedapp.web.middleware.access import Request, needs
from schedapp.web.presenters.teams import narrowed_to
from schedapp.web.presenters.trigger_details import trigger_details
from schedapp.web.presenters.trigger_rows import trigger_rows

PAGE_SIZE = 50
# The value of `show`, then the chip's name, colour and icon.
_CHIPS = [
    ("failing", "Failing", "failed", "failed"),
    ("late", "Late", "late", "clock"),
    ("paused", "Paused", "paused", "pause"),
    ("dst", "DST-affected", "warning", "globe"),
]


def _filtered(request: Request) -> tuple[dict[str, QuerySet[Trigger]], str]:
    """Return what the search finds for each chip, and which chip is chosen."""
    query = TriggerFilter.lenient(request.GET)
    selection = select_triggers(request.now, query["q"], query["label"], narrowed_to(request))
    return selection, query["show"] if query["show"] in selection else "all"


@needs(Role.VIEWER)
def trigger_list(request: Request) -> HttpResponse:
    selection, chosen = _filtered(request)
    counts = {key: triggers.count() for key, triggers in selection.items()}
    page = Paginator(range(counts[chosen]), PAGE_SIZE).get_page(request.GET.get("page"))
    start, end = (page.number - 1) * PAGE_SIZE, page.number * PAGE_SIZE
    if TriggerFilter.lenient(request.GET)["sort"] == "next":
        ids = by_next_fire(selection[chosen], end, request.now)[start:]
    else:
        ids = list(selection[chosen].values_list("pk", flat=True)[start:end])
    context = {
        "page": page,
        "rows": trigger_rows(ids, request.now),
        "total": counts["all"],
        "chips": [(*chip, counts[chip[0]]) for chip in _CHIPS],
        "late": set(selection["late"].filter(pk__any=ids).values_list("pk", flat=True)) if counts["late"] else (),
        "dst": affected_trigger_ids(request.now),
        "has_any": bool(counts["all"]) or Trigger.objects.live().exists(),
    }
    return render(request, "schedapp/triggers/list.html", context)


@action(Role.OPERATOR)
def act(request: Request) -> HttpResponse | str:
    """Apply `do` to each `trigger`, or with `matching` to all that the list's filter in the address finds."""
    values = TriggerActionForm(request.POST).values()
    verb, ids = values["do"], values["trigger"]
    if values["matching"] and verb != "run":
        selection, chosen = _filtered(request)
        ids = list(selection[chosen].values_list("pk", flat=True))
    rows = Trigger.objects.live().filter(pk__any=ids).order_by("id")
    triggers = list(rows.only("pk") if len(ids) > PAGE_SIZE else rows.select_related("job"))
    if not triggers:
        raise InvalidInput("Choose a trigger first. If you did, it has been deleted since.")
    if verb == "pause":
        if not values["confirmed"] and (hits := impact_of_pausing(dict.fromkeys(ids), request.now)):
            subject = triggers[0] if len(triggers) == 1 else counted(len(triggers), "trigger")
            return confirm_pause(request, hits, f"Pause {subject}?")
        changed = pause_triggers(triggers, request.actor, request.now)
        return f"Paused {triggers[0] if len(triggers) == 1 else counted(changed, 'trigger')}."
    if verb == "resume":
        return _resume(request, triggers, values["confirmed"])
    if verb == "run":
        return _run(request, triggers)
    raise InvalidInput("use pause, resume or run", "do")


def _resume(request: Request, triggers: list[Trigger], confirmed: bool) -> HttpResponse | str:
    try:
        changed = resume_triggers(triggers, request.actor, request.now, confirmed=confirmed)
    except NeedsConfirmation as question:
        return confirm_resume(request, question)
    if len(triggers) > 1:
        return f"Resumed {counted(changed, 'trigger')}. What was due while they were paused will not run."
    if changed and not triggers[0].job.external and (span := paused_span(triggers[0], current_time())):
        offer = 'Resumed {}. It skipped {} while paused. <a href="{}">Backfill</a>'
        link = backfill_url(triggers[0].pk, span.first, span.last)
        return format_html(offer, triggers[0], counted(span.count, "fire"), link)
    return f"Resumed {triggers[0]}."


def _run(request: Request, triggers: list[Trigger]) -> str:
    runs = []
    with write_transaction():
        for trigger in triggers:
            try:
                runs.append(start_run(trigger, request.actor, request.now))
            except InvalidInput as error:
                raise InvalidInput(f"Nothing was started, because {trigger} cannot run: {error}") from error
    if len(runs) > 1:
        return f"Started {counted(len(runs), 'run')}."
    link = reverse("schedapp:run", args=[runs[0].pk])
    return format_html('Started {}. <a href="{}">Open the run</a>', triggers[0], link)


@needs(Role.VIEWER)
def trigger_page(request: Request, pk: int) -> HttpResponse:
    context = trigger_details(trigger_or_404(pk, deleted_too=True), request.actor, request.now)
    return render(request, "schedapp/triggers/trigger.html", context)


@action(Role.EDITOR)
def delete(request: Request, pk: int) -> HttpResponse:
    trigger = trigger_or_404(pk, deleted_too=True)
    edit.delete(trigger, request.actor, request.now)
    messages.success(request, f"Deleted {trigger}. Its runs are kept.")
    return redirect("schedapp:triggers")


@action(Role.OPERATOR)
def dismiss(request: Request, pk: int) -> None:
    dismiss_flag(trigger_or_404(pk, deleted_too=True), request.actor, request.now)


@action(Role.EDITOR)
def make_address(request: Request, pk: int) -> str:
    rotate = "rotate" in request.POST
    address_for(trigger_or_404(pk), request.actor, request.now, rotate=rotate)
    return "The old address no longer works. Give senders the new one." if rotate else "The webhook has its address."


@action(Role.OPERATOR)
def decide_on_files(request: Request, pk: int) -> str:
    if (run := "run" in request.POST) == ("ignore" in request.POST):
        raise InvalidInput("Choose whether to run them or to ignore them.")
    files = counted(decide_on_existing(trigger_or_404(pk), request.actor, request.now, run=run), "file")
    return f"{files} will run, oldest first." if run else f"Ignored {files}. One that changes will still run."
