"""Turns a claimed attempt into what the runner needs from the database. `machine.py` adds the rest."""

import json
from datetime import datetime
from functools import lru_cache
from typing import Any

from schedapp.engine.execution.celery_reports import celery_context
from schedapp.engine.execution.item_lists import open_item
from schedapp.engine.execution.outputs import followed_outputs, open_handle, upstream_outputs
from schedapp.engine.isolation import is_outage
from schedapp.engine.secrets.store import reveal
from schedapp.models.fields import SECOND, from_micros, to_micros
from schedapp.models.queries.attempts import attempts_so_far
from schedapp.models.queries.log_chunks import delete_chunks, end_of_log
from schedapp.models.rows import AttemptRow
from schedapp.runner.task import Task
from schedapp.runner.values import MAX_LIST_BYTES
from schedapp.spec.events import output_parameters
from schedapp.spec.step import StepSpec
from schedapp.timetable.durations import format_duration
from schedapp.timetable.zones import get_zone


def prepare_task(attempt: AttemptRow, now: datetime) -> Task | str:
    """Return the task, or the reason why there can be none. Call inside `write_transaction`."""
    if attempt.checks and attempt.step.sensor:
        delete_chunks(attempt.id)  # A sensor keeps only its latest check's output.
    try:
        return _task_for(attempt, now)
    except Exception as error:
        if is_outage(error):
            raise
        return str(error)


def _task_for(attempt: AttemptRow, now: datetime) -> Task:
    """Raises `LookupError` if a secret is not set."""
    run, step = attempt.run, attempt.step
    overrides, plan, zone = run.settings, run.plan, run.date_zone
    due, due_date = _as_text(run.scheduled_for, zone)
    start, start_date = _as_text(run.interval_start, zone)
    outputs, their_secrets = _outputs_for(attempt, step)
    task = Task(
        claim=attempt.claim,
        step=step,
        own_folder="",
        env_vars=step.env_vars | overrides.get("env_vars", {}),
        variables={
            "SCHEDAPP_SCHEDULED_FOR": due,
            "SCHEDAPP_INTERVAL_START": start,
            "SCHEDAPP_INTERVAL_END": due,
            "SCHEDAPP_DATE": due_date,
            "SCHEDAPP_INTERVAL_DATE": start_date,
            "SCHEDAPP_RUN_ID": str(run.id),
            "SCHEDAPP_ATTEMPT": str(attempt.number),
        },
        context={
            "job": attempt.job_name,
            "step": step.name,
            "run_id": run.id,
            "attempt": attempt.number,
            "scheduled_for": due,
            "interval_start": start,
            "inputs": overrides.get("inputs", {}),
            "time_input": overrides.get("time_input"),
            "outputs": outputs,
            "shares_inputs": len(plan.steps) > 1 or attempt.item > 0 or "has_event" in overrides,
            "labels": {} if attempt.labels == "{}" else json.loads(attempt.labels),
            "annotations": overrides.get("annotations", {}),
            "custom_context": overrides.get("custom_context", {}),
            "handle": attempt.handle and open_handle(attempt.handle),
            "stop": attempt.stop,
        },
        secrets=their_secrets,
    )
    if step.name in plan.sources and not attempt.item:
        task.output_limit = MAX_LIST_BYTES
    if attempt.item:
        task.context["item"], its_secrets = open_item(attempt)
        task.secrets += its_secrets
    if step.secrets:
        values = reveal(step.secrets.values(), plan.team_id)
        task.env_vars |= {variable: values[name] for variable, name in step.secrets.items()}
        task.secrets += values.values()
    if step.timeout or step.window:
        _limit_time(task, attempt, now)
    if add_for_kind := _FOR_KIND.get(step.kind.key):
        add_for_kind(task, attempt, now)
    return task


def _outputs_for(attempt: AttemptRow, step: StepSpec) -> tuple[dict[str, Any], list[str]]:
    """Return the outputs of the steps that it needs and of the jobs that its run follows, and the secrets in them."""
    outputs, secrets = upstream_outputs(attempt.run.id, step.outputs_needed) if step.needs else ({}, [])
    if not (upstream := attempt.run.settings.get("upstream")):
        return outputs, secrets
    followed, more_secrets = followed_outputs(attempt.run.job_id, upstream)
    # A job's name need not be a parameter's.
    if step.kind.takes_arguments or (step.connector and (step.connector.task or step.connector.is_celery)):
        followed |= {name: followed[job] for job, name in output_parameters(followed).items()}
    return followed | outputs, secrets + more_secrets


def _limit_time(task: Task, attempt: AttemptRow, now: datetime) -> None:
    step = task.step
    if step.timeout:
        task.timeout = step.timeout
        task.timeout_reason = f"It ran past its time-out of {format_duration(step.timeout)}."
    if step.window and step.window.on_close == "stop":
        left = (attempt.closes_at - to_micros(now)) / SECOND
        if task.timeout is None or left < task.timeout:
            task.timeout, task.timeout_reason = left, f"Its window closed at {step.window.closes}."


def _for_python(task: Task, attempt: AttemptRow, now: datetime) -> None:
    """In Django, the function may be a task. Only its own process can tell, so add what a `TaskResult` is made from."""
    call, step = attempt.run.settings.get("call"), task.step
    if call or step.django_settings or step.runs_in_own_project:
        only = [[attempt.worker, attempt.started_at, "running"]]
        task.context |= {
            "call": call if call and call["function"] == step.python else None,
            "attempts": attempts_so_far(attempt.run.id, step.name, attempt.item) if attempt.number > 1 else only,
            "has_retries_left": attempt.retries_used < step.retries,
        }


def _for_connector(task: Task, attempt: AttemptRow, now: datetime) -> None:
    assert task.step.connector
    if task.step.connector.is_celery:
        task.context["celery"] = celery_context(attempt, now)
    task.log_start = end_of_log(attempt.id)
    # The step's own limits span many calls, and the engine keeps those.
    task.timeout, task.timeout_reason = 300, "The connector did not answer within 5 minutes."


_FOR_KIND = {"python": _for_python, "connector": _for_connector}


@lru_cache(maxsize=256)
def _as_text(micros: int, zone: str) -> tuple[str, str]:
    """Return the time in UTC, and its date in the zone."""
    moment = from_micros(micros)
    return moment.isoformat(), moment.astimezone(get_zone(zone)).date().isoformat()
