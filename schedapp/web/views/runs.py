"""One run's page, and an operator's corrections."""

import json
import re
from dataclasses import replace
from datetime import datetime
from typing import Any

from django.contrib import messages
from django.core.paginator import Paginator
from django.http import HttpResponse
from django.shortcuts import redirect, render
from django.utils.text import Truncator
from django.utils.timezone import localtime

from schedapp.engine.access import Role
from schedapp.engine.operations.approve import answer_approval
from schedapp.engine.operations.cancel import cancel_run, give_up_run
from schedapp.engine.operations.clear import clear_run, mark_step, waive_past
from schedapp.engine.operations.downstream import start_downstream
from schedapp.models import Attempt, Event, Run
from schedapp.models.enums import AttemptState, HeldBy, RunKind
from schedapp.models.lookup import find_run
from schedapp.reports.catalog.code_place import code_place
from schedapp.reports.catalog.redact import hidden
from schedapp.reports.health.waiting import Waits
from schedapp.reports.history import lineage
from schedapp.spec.actions import Answer
from schedapp.spec.parameters import as_text
from schedapp.spec.problems import GIVE_UP_RISK
from schedapp.web.actions import action
from schedapp.web.charts.gantt import Gantt
from schedapp.web.forms.runs import AnswerForm, MarkForm, RunQuery
from schedapp.web.links import attempt_url, backfill_offer
from schedapp.web.middleware.access import Request, needs
from schedapp.web.presenters.log import LogView
from schedapp.web.presenters.run import RunView, shown_state
from schedapp.web.presenters.times import zone_label

_MOST_TABS = 12
_ITEMS_A_PAGE = 8
_WEB_ADDRESS = re.compile("https?://", re.IGNORECASE)
_LONGEST_VALUE = 2000
_SECTIONS = {"annotations": "Annotations", "custom_context": "Context", "env_vars": "Environment"}


@needs(Role.VIEWER)
def run_page(request: Request, run_id: int) -> HttpResponse:
    run, now, query = find_run(run_id), request.now, RunQuery.lenient(request.GET)
    if run.kind == RunKind.SKIP:
        return render(request, "schedapp/runs/skip.html", {"run": run, "backfill": backfill_offer(run)})
    view = RunView(run, now)
    step = view.telling_step(query["step"])
    listed = _items(view, step, query)
    item = query["item"] or next((row[0].item for row in listed.get("item_rows", ())), None)
    step, attempt = view.choose(step, query["attempt"] if query["item"] or not item else None, item)
    is_poll, shown = query["shown"] is not None, run.attempts.filter(pk=query["shown"]).first()
    # The log moves on to the next attempt only for a reader who follows it, and only once this one has ended.
    if shown and not (shown.finished_at and query["follow"] and not query["q"]):
        listed = listed if shown.step == step else _items(view, shown.step, query)
        step, attempt = view.choose(shown.step, shown.number, shown.item)
    tries = view.attempts_at(step, attempt.item if attempt else 0)
    trigger = run.trigger if run.trigger and not run.trigger.deleted_at else None
    next_revision = trigger.revision if trigger else run.job.current
    context: dict[str, Any] = {
        **listed,
        "run": run,
        "view": view,
        "step": step,
        "is_celery": view.is_celery(step),
        "is_approval": step in view.plan.steps and view.plan.steps[step].approval,
        "attempt": attempt,
        "code_place": code_place((attempt.revision.plan if attempt else view.plan).steps[step]),
        "trigger": trigger,
        "next_revision": next_revision,
        "new_steps": [name for name in next_revision.plan.steps if name not in view.plan.steps],
        "can_change": request.actor.operates(run) and not run.job.deleted_at,
        "can_change_step": step in view.plan.steps and not run.held,
        "tabs": _tabs(tries, attempt),
        "gantt": view.has_steps and Gantt(view, step),
        "stages": _stages(view),
        "sections": _sections(run, request.actor.edits(run)),
        "output": attempt and attempt.output is not None and _readable(attempt.output),
        "links": [link for link in (attempt and attempt.links) or [] if _WEB_ADDRESS.match(link.get("url", ""))],
        "item_value": attempt
        and attempt.item
        and Truncator(json.dumps(attempt.item_value, ensure_ascii=False).encode(errors="replace").decode()).chars(
            _LONGEST_VALUE
        ),
        "last_attempt": view.steps[step][-1] if view.steps[step] else None,
        "give_up_risk": GIVE_UP_RISK,
        "verdicts": (AttemptState.SUCCEEDED, AttemptState.FAILED),
        "events": Event.objects.filter(run_id=run.pk).order_by("-id")[:20],
        "upstream": lineage.upstream_runs(run),
        "started": lineage.started_by(run),
        "is_poll": is_poll,
        "has_new_log": not is_poll or attempt != shown,
    }
    if context["can_change"] and (run.finished_at or not is_poll) and (followers := lineage.would_follow(run.job_id)):
        context["followers"], context["untold"] = followers, lineage.untold_followers(run)
        # What follows a failed run is usually waiting for it, so going on is the likelier wish.
        context["resumes_chain"] = view.can_clear_failed and not run.backfill_id
    if attempt and context["has_new_log"] and not context["is_approval"]:
        context["log"] = LogView.of(attempt, request.GET)
    return render(request, "schedapp/runs/poll.html" if is_poll else "schedapp/runs/run.html", context)


def _items(view: RunView, step: str, query: dict[str, Any]) -> dict[str, Any]:
    """Return the context for a fan-out's summary and one page of its items, or nothing for another step."""
    if (items := view.items.get(step)) is None:
        return {}
    if query["state"] in items.counts:
        items = replace(items, state=query["state"])
    page, waits, rows = Paginator(items, _ITEMS_A_PAGE).get_page(query["page"]), Waits(view.now), []
    for each in page:
        text = waits.of_attempt(each) or each.reason or ("" if each.output is None else as_text(each.output))
        rows.append(
            (each, shown_state(each), text, each.started_at and (each.finished_at or view.now) - each.started_at)
        )
    return {"items": items, "page": page, "item_rows": rows, "whole": view.current.get(step)}


def _tabs(attempts: list[Attempt], chosen: Attempt | None) -> list[tuple[Attempt, str, str]]:
    """Choose the attempts that get a tab: the first, the last, and those around the chosen one."""
    if chosen is None:
        return []
    nearest = sorted({*attempts, chosen}, key=lambda attempt: abs(attempt.number - chosen.number))[:_MOST_TABS]
    shown = sorted({attempts[0], *nearest, attempts[-1]}, key=lambda attempt: attempt.number) if attempts else nearest
    return [(attempt, shown_state(attempt), attempt_url(attempt)) for attempt in shown]


def _readable(output: object) -> str:
    """Text is shown as it was printed, without JSON's quotes and backslashes."""
    text = output if isinstance(output, str) and output.strip() else json.dumps(output, indent=2, ensure_ascii=False)
    return text.encode(errors="replace").decode()


def _stages(view: RunView) -> list[dict[str, Any]]:
    """List the run's stages, each with the time since the one before."""
    run = view.run
    # After an outage, the run's own end is when its result could be stored.
    ends = [attempt.finished_at for attempt in view.current.values() if attempt.finished_at]
    ended = max(ends) if ends and run.started_at and run.finished_at else run.finished_at
    times = {
        "Due": run.scheduled_for,
        "Queued again" if run.requeued_at else "Queued": run.requeued_at or run.queued_at,
        "Started": run.started_at,
        "Marked" if run.was_ended_by_mark else "Finished": ended,
    }
    if run.held == HeldBy.TIME:
        times["Queued"] = None
    stages: list[dict[str, Any]] = []
    previous: datetime | None = None
    for name, moment in times.items():
        is_operators_doing = name in ("Queued again", "Marked")  # The time until then was neither work nor a wait.
        after = moment - previous if moment and previous and not is_operators_doing else None
        stages.append({"name": name, "after": after, "time": moment and _clock(moment, previous or moment)})
        previous = moment or previous
    return stages


def _clock(moment: datetime, previous: datetime) -> str:
    """Write the time, with its date only if that has changed since `previous`."""
    local = localtime(moment)
    day = "" if local.date() == localtime(previous).date() else f"{local.day} {local:%b} "
    return f"{day}{local:%H:%M:%S} {zone_label(local)}"


def _sections(run: Run, reveal: bool) -> list[tuple[str, list[tuple[str, str]]]]:
    """List the run's settings as pairs, because a template would take a key called `items` for the method."""
    settings = run.settings if reveal else hidden(run.settings)
    inputs = dict(settings.get("inputs", {}))
    if name := settings.get("time_input"):
        inputs[name] = run.scheduled_for.isoformat()
    arguments = {str(place): value for place, value in enumerate(settings.get("call", {}).get("args", ()), 1)}
    sections = {
        "Arguments": arguments,
        "Inputs": inputs,
        **{title: settings.get(key) for key, title in _SECTIONS.items()},
    }
    return [
        (title, [(key, Truncator(as_text(value)).chars(_LONGEST_VALUE)) for key, value in values.items()])
        for title, values in sections.items()
        if values
    ]


@action(Role.OPERATOR)
def cancel(request: Request, run_id: int) -> None:
    cancel_run(find_run(run_id), request.actor, request.now)


@action(Role.OPERATOR)
def give_up(request: Request, run_id: int) -> str:
    give_up_run(find_run(run_id), request.actor, request.now)
    return "Gave up what was out of touch."


@action(Role.OPERATOR)
def clear(request: Request, run_id: int) -> HttpResponse:
    run, step = find_run(run_id), request.POST.get("step")
    failed_only, goes_on = "failed" in request.POST, "downstream" in request.POST
    names = clear_run(run, request.actor, request.now, failed_only=failed_only, step=step, downstream=goes_on)
    steps = f"{names[0]} runs" if len(names) == 1 else f"{len(names)} steps run"
    messages.success(request, f"{steps if len(run.revision.plan.steps) > 1 else 'It runs'} again, at {run.revision}.")
    return redirect("schedapp:run", run.pk)  # Not back: that may be an attempt which has just been set aside.


@action(Role.OPERATOR)
def downstream(request: Request, run_id: int) -> str:
    start_downstream(find_run(run_id), request.actor, request.now)
    return f"The end of run {run_id} has been passed on to the triggers that follow its job."


@action(Role.OPERATOR)
def mark(request: Request, run_id: int) -> HttpResponse:
    run, values = find_run(run_id), MarkForm(request.POST).values()
    mark_step(run, values["step"], values["state"], request.actor, request.now)
    messages.success(request, f"Marked {values['step']} {values['state']}.")
    return redirect("schedapp:run", run_id)


@action(Role.OPERATOR)
def answer(request: Request, run_id: int) -> str:
    run, values = find_run(run_id), AnswerForm(request.POST).values()
    approved, given = (
        values.pop("do") == "approve",
        Answer.parse(values | {"note": values["note"].replace("\r\n", "\n")}),
    )
    step = answer_approval(run, given, request.actor, request.now, approved=approved)
    return f"{'Approved' if approved else 'Rejected'} {step if len(run.revision.plan.steps) > 1 else 'it'}."


@action(Role.OPERATOR)
def waive(request: Request, run_id: int) -> str:
    names = waive_past(find_run(run_id), request.actor, request.now)
    return f"No longer waiting for the previous due time: {', '.join(names)}."
