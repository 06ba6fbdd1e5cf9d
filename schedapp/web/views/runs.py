"""One run's page, and an operator's corrections."""

from typing import Any

from django.contrib import messages
from django.http import HttpResponse
from django.shortcuts import redirect, render

from schedapp.engine.access import Role
from schedapp.engine.operations.approve import answer_approval
from schedapp.engine.operations.cancel import cancel_run, give_up_run
from schedapp.engine.operations.clear import clear_run, mark_step, waive_past
from schedapp.engine.operations.downstream import start_downstream
from schedapp.models import Event
from schedapp.models.enums import AttemptState, RunKind
from schedapp.models.lookup import find_run
from schedapp.reports.catalog.code_place import code_place
from schedapp.reports.history import lineage
from schedapp.spec.actions import Answer
from schedapp.spec.problems import GIVE_UP_RISK
from schedapp.web.actions import action
from schedapp.web.charts.gantt import Gantt
from schedapp.web.forms.runs import AnswerForm, MarkForm, RunQuery
from schedapp.web.links import backfill_offer
from schedapp.web.middleware.access import Request, needs
from schedapp.web.presenters import run_details
from schedapp.web.presenters.log import LogView
from schedapp.web.presenters.run import RunView


@needs(Role.VIEWER)
def run_page(request: Request, run_id: int) -> HttpResponse:
    run, now, query = find_run(run_id), request.now, RunQuery.lenient(request.GET)
    if run.kind == RunKind.SKIP:
        return render(request, "schedapp/runs/skip.html", {"run": run, "backfill": backfill_offer(run)})
    view = RunView(run, now)
    step = view.step_to_show(query["step"])
    listed = run_details.item_page(view, step, query)
    item = query["item"] or next((row[0].item for row in listed.get("item_rows", ())), None)
    step, attempt = view.choose(step, query["attempt"] if query["item"] or not item else None, item)
    is_poll, shown = query["shown"] is not None, run.attempts.filter(pk=query["shown"]).first()
    # The log moves on to the next attempt only for a reader who follows it, and only once this one has ended.
    if shown and not (shown.finished_at and query["follow"] and not query["q"]):
        listed = listed if shown.step == step else run_details.item_page(view, shown.step, query)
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
        "tabs": run_details.attempt_tabs(tries, attempt),
        "gantt": view.has_steps and Gantt(view, step),
        "stages": run_details.stages(view),
        "sections": run_details.settings_sections(run, request.actor.edits(run)),
        "output": attempt and attempt.output is not None and run_details.output_text(attempt.output),
        "links": run_details.web_links(attempt) if attempt else [],
        "item_value": attempt and attempt.item and run_details.item_text(attempt),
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
    approved = values.pop("do") == "approve"
    given = Answer.parse(values | {"note": values["note"].replace("\r\n", "\n")})
    step = answer_approval(run, given, request.actor, request.now, approved=approved)
    return f"{'Approved' if approved else 'Rejected'} {step if len(run.revision.plan.steps) > 1 else 'it'}."


@action(Role.OPERATOR)
def waive(request: Request, run_id: int) -> str:
    names = waive_past(find_run(run_id), request.actor, request.now)
    return f"No longer waiting for the previous due time: {', '.join(names)}."
