"""What a process's exit, or a warm child's reply, means for its task."""

import json
import signal
from typing import Any

from schedapp.runner.process import JobProcess
from schedapp.runner.task import Outcome, Task


def outcome_of_process(process: JobProcess, task: Task) -> Outcome:
    """For one that has exited unasked, and whose pipes have been emptied."""
    code, complaint = process.popen.returncode, process.last_line("stderr")
    if process.breach:
        return Outcome("failed", process.breach, code)
    if container := process.container:
        reply = container.reply()
        if outcome := outcome_of_reply(task, reply) if reply else container.failure(code, complaint):
            return outcome
    if code < 0 or (task.step.shell is None and code not in task.step.skip_exit_codes):
        return Outcome("failed", f"{_death_reason(code)} {complaint}", code)
    outcome = _outcome_of_status(task, code, complaint)
    if code == 0 and (line := process.last_line("stdout")):
        outcome.output = json.dumps(line)
    elif code == 0 and process.is_last_line_cut("stdout"):
        outcome.reason = "Its last line is over 1 MB, so it is not kept as its output."
    return outcome


def outcome_of_reply(task: Task, reply: dict[str, Any]) -> Outcome:
    if task.step.connector:
        return _outcome_of_call(task, reply, task.step.connector.poll_every)
    if "exit_code" in reply:
        return _outcome_of_status(task, reply["exit_code"], reply.get("error", ""))
    if "error" in reply:
        return Outcome("failed", reply["error"])
    if not reply.get("ready", True):
        return Outcome("failed", "The function returned a false value.")
    return Outcome("succeeded", output=reply["output"])


def _outcome_of_call(task: Task, reply: dict[str, Any], poll_every: float) -> Outcome:
    is_created = bool(task.context["handle"])
    news: dict[str, Any] = {"handle": reply.get("handle"), "links": reply.get("links")}
    if "waits" in reply:
        return Outcome("waiting", reply["waits"], again_in=poll_every if is_created else 0, **news)
    if "output" in reply:
        return Outcome("succeeded", output=reply["output"], **news)
    reason = reply.get("ended") or reply.get("error") or f"The connector exited with status {reply.get('exit_code')}."
    if is_created and "ended" not in reply and not task.context["stop"]:
        # This worker could not even ask, which says nothing about the work.
        return Outcome("waiting", f"The last poll failed, and will be retried: {reason}", again_in=poll_every)
    return Outcome("failed", reason, **news)


def _outcome_of_status(task: Task, code: int, last_error_line: str) -> Outcome:
    if code == 0:
        return Outcome("succeeded", exit_code=0)
    if code in task.step.skip_exit_codes:
        return Outcome("skipped", f"It exited with status {code}, which means skip.", code)
    return Outcome("failed", f"Exited with status {code}{': ' + last_error_line if last_error_line else '.'}", code)


def _death_reason(code: int) -> str:
    if code >= 0:
        return f"The Python process exited with status {code} before the step returned."
    return f"It was killed by signal {-code} ({signal.strsignal(-code)})."
