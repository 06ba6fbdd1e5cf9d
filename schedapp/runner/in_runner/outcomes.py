"""What a job's exit status, its reply and a stop mean for its attempt."""

import json
import re
import signal
from contextlib import suppress
from dataclasses import replace

from schedapp.runner.frames import Message, read_frame
from schedapp.runner.in_runner.job import Job
from schedapp.runner.task import Launch, Outcome, OutcomeState
from schedapp.runner.values import megabytes

_ENGINE_FAILURES = (125, 126, 127)  # The exit statuses with which Docker and Podman say that they could not start it.
_KILLED = 137
# What a container engine prints after its error.
_AFTERWORD = re.compile(r"(?m)^(?:(?:See|Run) '\S+ run --help'|Usage: +docker run |(?:time=|ERRO).*error waiting for)")


def outcome_of(job: Job) -> Outcome:
    """Return the outcome of a job that is over, once its pipes have been emptied."""
    own, stop = _own_outcome(job), job.stopped_as
    if stop is None or (job.launch.connector and job.reply):  # A connector's reply may hold its only handle.
        return own
    if own.state == OutcomeState.SUCCEEDED and not job.had_exited:
        # Whether it finished or only gave way politely cannot be told from here.
        return replace(own, state=stop.state, reason=stop.reason, may_have_finished=True)
    if job.waiting_for and stop.reason:
        return replace(stop, reason=f"{stop.reason} It was waiting for {job.waiting_for}.")
    return stop


def peak_memory_of(job: Job) -> int | None:
    """The process of a container or a connector only waits for work that is done elsewhere."""
    if job.process is None or job.launch.container or job.launch.connector:
        return None
    return job.process.peak_memory or (job.reply or {}).get("peak_memory")


def _own_outcome(job: Job) -> Outcome:
    assert job.process
    launch, code = job.launch, job.process.exit_code
    last_line = job.transcript.last_printed() if code or job.reply is None else ""
    if job.breach:
        return Outcome(OutcomeState.FAILED, job.breach, code)
    if reply := job.reply or _reply_from_container(launch):
        outcome = _outcome_of_reply(launch, reply)
        if code and outcome.state == OutcomeState.SUCCEEDED and not launch.connector:
            return Outcome(OutcomeState.FAILED, f"{_death_reason(code, 'after')} {last_line}", code)
        return outcome
    assert code is not None
    if failure := _failure_of_container(launch, code, job.transcript.last_errors()):
        return failure
    if code < 0 or (not launch.is_shell and code not in launch.skip_exit_codes):
        return Outcome(OutcomeState.FAILED, f"{_death_reason(code, 'before')} {last_line}", code)
    outcome = _outcome_of_status(launch, code, last_line)
    if code == 0 and (line := job.transcript.last_line("stdout")):
        outcome.output = json.dumps(line)
    elif code == 0 and job.transcript.is_last_line_cut("stdout"):
        outcome.reason = f"Its last line is over {megabytes(launch.output_limit)}, so it is not kept as its output."
    return outcome


def _reply_from_container(launch: Launch) -> Message | None:
    if launch.container and not launch.is_shell:
        with suppress(OSError), open(launch.container["exchange"], "rb") as file:  # noqa: PTH123
            file.seek(launch.container["reply_at"])
            return reply if isinstance(reply := read_frame(file), dict) else None
    return None


def _failure_of_container(launch: Launch, code: int, errors: str) -> Outcome | None:
    """Return a failure if the exit status is the container engine's rather than the step's."""
    if launch.container and code == _KILLED and launch.memory_limit:
        reason = f"Its container was killed, most likely for passing its memory limit of {launch.memory_limit[1]}."
        return Outcome(OutcomeState.FAILED, reason, code)
    if launch.container and code in _ENGINE_FAILURES and (error := _engine_error(errors)):
        reason = f"Could not start it in the image {launch.container['image']}. {error}"
        return Outcome(OutcomeState.FAILED, reason, code, never_started=True)
    return None


def _engine_error(errors: str) -> str:
    """Return Docker's error, which can take several lines, or Podman's. Nothing, if the step printed these."""
    before, *afterwords = _AFTERWORD.split(errors)
    if "\ndocker: " in f"\n{before}":
        return f"\n{before}".rpartition("\ndocker: ")[2].strip()
    line = before.rstrip().rpartition("\n")[2]
    return line if afterwords or line.startswith("Error") else ""


def _outcome_of_reply(launch: Launch, reply: Message) -> Outcome:
    if launch.connector:
        return _outcome_of_connector(reply, **launch.connector)
    if "exit_code" in reply:
        return _outcome_of_status(launch, reply["exit_code"], reply.get("error", ""))
    if "error" in reply:
        return Outcome(OutcomeState.FAILED, reply["error"], output=reply.get("output"))
    if not reply.get("ready", True):
        return Outcome(OutcomeState.FAILED, "The function returned a false value.")
    return Outcome(OutcomeState.SUCCEEDED, output=reply["output"])


def _outcome_of_connector(reply: Message, poll_every: float, is_created: bool, is_stopping: bool) -> Outcome:
    news: Message = {"handle": reply.get("handle"), "links": reply.get("links")}
    if "waits" in reply:
        again_in = reply.get("again_in", poll_every if is_created else 0)
        return Outcome(OutcomeState.WAITING, reply["waits"], again_in=again_in, **news)
    if "output" in reply:
        return Outcome(OutcomeState.SUCCEEDED, reply.get("note", ""), output=reply["output"], **news)
    reason = reply.get("ended") or reply.get("error") or f"The connector exited with status {reply.get('exit_code')}."
    if is_created and "ended" not in reply and not is_stopping:
        # This worker could not even ask, which says nothing about the work.
        reason = f"The last poll failed, and will be retried: {reason}"
        return Outcome(OutcomeState.WAITING, reason, again_in=poll_every)
    return Outcome(OutcomeState.FAILED, reason, **news)


def _outcome_of_status(launch: Launch, code: int, last_line: str) -> Outcome:
    if code == 0:
        return Outcome(OutcomeState.SUCCEEDED, exit_code=0)
    if code in launch.skip_exit_codes:
        return Outcome(OutcomeState.SKIPPED, f"It exited with status {code}, which means skip.", code)
    detail = f": {last_line}" if last_line else "."
    return Outcome(OutcomeState.FAILED, f"Exited with status {code}{detail}", code)


def _death_reason(code: int, when: str) -> str:
    if code >= 0:
        return f"The Python process exited with status {code} {when} the step returned."
    return f"It was killed by signal {-code} ({signal.strsignal(-code)})."
