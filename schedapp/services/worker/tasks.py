"""Turns a claimed attempt into what the runner needs."""

import json
from datetime import datetime
from functools import lru_cache

from schedapp.conf import app_options
from schedapp.engine.definitions.bundles import unpacked
from schedapp.engine.execution.celery_reports import celery_context
from schedapp.engine.execution.item_lists import open_item
from schedapp.engine.execution.outputs import followed_outputs, open_handle, upstream_outputs
from schedapp.engine.isolation import is_outage
from schedapp.engine.secrets.store import reveal
from schedapp.models.fields import SECOND, from_micros, to_micros
from schedapp.models.queries.attempts import attempts_so_far
from schedapp.models.queries.log_chunks import delete_chunks, end_of_log
from schedapp.models.rows import AttemptRow
from schedapp.project import own_project
from schedapp.runner.task import Task
from schedapp.runner.values import MAX_LIST_BYTES
from schedapp.spec.events import output_parameters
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


def own_folder(job_uuid: str) -> str:
    return f"{app_options().home}/jobs/{job_uuid.replace('-', '')}"


def _task_for(attempt: AttemptRow, now: datetime) -> Task:
    """Raises `LookupError` if a secret is not set."""
    run, step = attempt.run, attempt.step
    overrides = run.settings
    due, due_date = _as_text(run.scheduled_for, run.date_zone)
    start, start_date = _as_text(run.interval_start, run.date_zone)
    outputs, their_secrets = upstream_outputs(run.id, step.outputs_needed)
    if upstream := overrides.get("upstream"):
        followed, more_secrets = followed_outputs(upstream)
        # A job's name need not be a parameter's.
        if step.python or (step.connector and (step.connector.task or step.connector.is_celery)):
            followed |= {name: followed[job] for job, name in output_parameters(followed).items()}
        outputs, their_secrets = followed | outputs, their_secrets + more_secrets
    task = Task(
        claim=attempt.claim,
        step=step,
        own_folder=own_folder(attempt.job_uuid),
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
            "shares_inputs": len(run.plan.steps) > 1 or attempt.item > 0 or "has_event" in overrides,
            "labels": {} if attempt.labels == "{}" else json.loads(attempt.labels),
            "annotations": overrides.get("annotations", {}),
            "custom_context": overrides.get("custom_context", {}),
            "handle": attempt.handle and open_handle(attempt.handle),
            "stop": attempt.stop,
        },
        secrets=their_secrets,
        code=unpacked(step.code) if step.code else None,
        stored_files=unpacked(step.stored_files) if step.stored_files else None,
        project=own_project(),
    )
    if step.name in run.plan.sources and not attempt.item:
        task.output_limit = MAX_LIST_BYTES
    if attempt.item:
        task.context["item"], its_secrets = open_item(attempt)
        task.secrets += its_secrets
    if step.python:
        task.context |= _for_django_task(attempt)
    if step.secrets:
        values = reveal(step.secrets.values())
        task.env_vars |= {variable: values[name] for variable, name in step.secrets.items()}
        task.secrets += values.values()
    if step.connector and step.connector.is_celery:
        task.context["celery"] = celery_context(attempt, now)
    if step.kind.is_polled:  # The step's own limits span many calls, and the engine keeps those.
        task.log_start = end_of_log(attempt.id)
        task.timeout, task.timeout_reason = 300, "The connector did not answer within 5 minutes."
        return task
    if step.timeout:
        task.timeout = step.timeout
        task.timeout_reason = f"It ran past its time-out of {format_duration(step.timeout)}."
    if step.window and step.window.on_close == "stop":
        left = (attempt.closes_at - to_micros(now)) / SECOND
        if task.timeout is None or left < task.timeout:
            task.timeout, task.timeout_reason = left, f"Its window closed at {step.window.closes}."
    return task


def _for_django_task(attempt: AttemptRow) -> dict[str, object]:
    """Return what its `TaskResult` is made from. Only the step's own process can tell whether it calls a task."""
    call, step = attempt.run.settings.get("call"), attempt.step
    only = [[attempt.worker, attempt.started_at, "running"]]
    return {
        "call": call if call and call["function"] == step.python else None,
        "attempts": attempts_so_far(attempt.run.id, step.name, attempt.item) if attempt.number > 1 else only,
        "has_retries_left": attempt.retries_used < step.retries,
    }


@lru_cache(maxsize=256)
def _as_text(micros: int, zone: str) -> tuple[str, str]:
    """Return the time in UTC, and its date in the zone."""
    moment = from_micros(micros)
    return moment.isoformat(), moment.astimezone(get_zone(zone)).date().isoformat()
