"""Reads the run of a call back as Django's `TaskResult`."""

import re
from typing import Any

from django.utils.module_loading import import_string

from schedapp.engine.execution.outputs import upstream_outputs
from schedapp.models import Run
from schedapp.models.enums import AttemptState, RunKind, RunState
from schedapp.models.queries.attempts import attempts_so_far
from schedapp.runner.in_step.django_task import Try, finished, result_of

_NOT_BEGUN = (AttemptState.WAITING, AttemptState.QUEUED)


def read_result(result_id: str) -> Any:
    """Return None if there is no such call."""
    if not (parts := re.fullmatch(r"([0-9]{1,18})-(\w+)", result_id)):
        return None
    run = Run.objects.select_related("revision").filter(pk=parts[1], kind=RunKind.TASK).first()
    if run is None or (call := run.settings["call"])["token"] != parts[2]:
        return None
    step = run.revision.plan.step_calling(call["function"]) or run.revision.plan.roots[0].name
    tries = [Try(*each) for each in attempts_so_far(run.pk, step)]
    is_running = run.state == RunState.RUNNING and not (tries and tries[-1].state in _NOT_BEGUN)
    if (
        run.finished_at
        and run.state != RunState.SUCCEEDED
        and not (tries and tries[-1].state != AttemptState.SUCCEEDED)
    ):
        tries.append(Try("", None, run.state, run.reason))  # Its own step is not what ended it.
    task = import_string(call["function"].replace(":", "."))
    result = result_of(task, run.pk, call, run.settings["inputs"], tries, "RUNNING" if is_running else "READY")
    if run.state == RunState.SUCCEEDED and run.finished_at:
        return finished(result, "SUCCESSFUL", run.finished_at, upstream_outputs(run.pk, [step])[0][step])
    return finished(result, "FAILED", run.finished_at) if run.finished_at else result
