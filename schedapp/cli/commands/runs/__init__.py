"""`schedapp run` and `schedapp runs`."""

import json
import shlex
import sys
from datetime import datetime
from typing import Annotated, Any

import typer

from schedapp.cli.client import call, call_all, segment
from schedapp.cli.commands.runs import filters
from schedapp.cli.commands.runs.logs import LogReader, follow, print_logs
from schedapp.cli.input.arguments import (
    Downstream,
    DryRun,
    JobFilter,
    JobName,
    Labels,
    Limit,
    RunId,
    TeamFilter,
    Zone,
    pairs,
    typed_range,
    typed_zone,
)
from schedapp.cli.output import (
    AsJson,
    Columns,
    Yes,
    code_places,
    confirm,
    print_json,
    report,
    say,
    shortened,
    show_list,
    show_one,
    warn,
)
from schedapp.cli.output.followers import print_followers
from schedapp.spec.alerts import GIVE_UP_RISK
from schedapp.spec.problems import InvalidInput
from schedapp.timetable.durations import format_duration
from schedapp.timetable.wording import counted

app = typer.Typer()
runs = typer.Typer(help="See what ran and what did not, read logs, and correct runs.", no_args_is_help=True)
app.add_typer(runs, name="runs")
runs.command("logs")(print_logs)

Wait = Annotated[bool, typer.Option("--wait", help="Print the log and any result; exit with 1 unless it succeeds.")]


def _length(seconds: float | None) -> str | None:
    return None if seconds is None else format_duration(round(max(seconds, 0), 2 if seconds < 60 else 0))


def _took(run: dict[str, Any]) -> str | None:
    return _length(run.get("duration"))


def _attempt_took(attempt: dict[str, Any]) -> str | None:
    if not (attempt["started_at"] and attempt["finished_at"]):
        return None
    took = datetime.fromisoformat(attempt["finished_at"]) - datetime.fromisoformat(attempt["started_at"])
    return _length(took.total_seconds())


def _output(attempt: dict[str, Any]) -> str | None:
    return None if attempt["output"] is None else shortened(repr(attempt["output"]))


def _led_to(started: dict[str, Any]) -> str:
    trigger = started["trigger"]
    return f"run {started['run']} of {trigger}" if started["run"] else f"{trigger}, which waits for its other jobs"


def _state(run: dict[str, Any]) -> str:
    if run.get("out_of_touch"):
        return "out of touch"
    outcome = str(run.get("outcome", run["state"]))
    return f"{outcome} x{run['count']:,}" if run.get("count", 1) > 1 else outcome


_COLUMNS: Columns = {"ID": "id", "JOB": "job", "TRIGGER": "trigger", "STATE": _state, "DUE": "scheduled_for"}
_FIELDS: Columns = {
    "Run": "id",
    "Job": "job",
    "Revision": "revision",
    "Code": lambda run: code_places({each["step"]: each.get("code") for each in run["attempts"]}),
    "Trigger": "trigger",
    "Kind": "kind",
    "State": _state,
    "Reason": "reason",
    "Due": "scheduled_for",
    "Deadline": lambda run: run.get("deadline"),
    "Times out": lambda run: run.get("times_out_at"),
    "Interval from": "interval_start",
    "Interval to": "interval_end",
    "Started": "started_at",
    "Took": _took,
    "By": "created_by",
    "Led to": lambda run: [_led_to(each) for each in run.get("downstream", ())],
    "Key": lambda run: run.get("key"),
    "Arguments": lambda run: run["settings"].get("call", {}).get("args"),
    "Inputs": "inputs",
    "Labels": "labels",
    "Annotations": lambda run: run["settings"].get("annotations"),
}
_ATTEMPTS: Columns = {
    "STEP": "step",
    "ATTEMPT": "number",
    "STATE": _state,
    "STARTED": "started_at",
    "TOOK": _attempt_took,
}
_ITEMS: Columns = {
    "ITEM": "item",
    "VALUE": lambda attempt: attempt.get("for_worker") or shortened(repr(attempt["item_value"])),
    "ATTEMPT": "number",
    "STATE": _state,
    "TOOK": _attempt_took,
    "OUTPUT": _output,
    "REASON": "reason",
}
_MOST_FAILED_ITEMS = 10


def _tell(run: dict[str, Any], done: str, as_json: bool, wait: bool) -> dict[str, Any]:
    """Say what was done, and return the run: with `wait`, as it ended."""
    if wait:
        warn(done)
        reader = LogReader()
        reader.skip_earlier_attempts(run)
        run = follow(run, reader, sys.stderr if as_json else sys.stdout)
        if not as_json:
            _print_results(run)
        warn(f"Run {run['id']} {run.get('outcome', run['state'])}. {run['reason']}".strip())
    elif not as_json:
        say(f"{done} It is {run['state']}. {run['reason']}".strip())
    return run


def _print_results(run: dict[str, Any]) -> None:
    """Print what steps returned. The output of a shell or HTTP step is left out, because its log has shown that."""
    for attempt in run["attempts"]:
        if attempt["current"] and attempt["output"] is not None and attempt.get("kind") in ("python", "connector"):
            whose = f" of {attempt['step']}" if len(run["steps"]) > 1 else ""
            say(f"Result{whose}: {json.dumps(attempt['output'], ensure_ascii=False)}")


def _finish(reply: Any, as_json: bool, wait: bool) -> None:
    """Print the run or runs if JSON is wanted, and exit with 1 if one that was waited for failed."""
    if as_json:
        print_json(reply)
    states = {run["state"] for run in (reply if isinstance(reply, list) else [reply])}
    if wait and states - {"succeeded", "skipped"}:
        raise typer.Exit(1)


def _report(run: dict[str, Any], done: str, as_json: bool, wait: bool = False) -> None:
    _finish(_tell(run, done, as_json, wait), as_json, wait)


def _has_parameters(job: str) -> bool:
    """Such a job reads text as their types. This asks for a revision, since the job comes with all its triggers."""
    path = f"jobs/{segment(job)}/revisions"
    [latest] = call_all(path, limit=1)
    return "parameters" in call("GET", f"{path}/{latest['number']}")["definition"]


@app.command("run")
def start(
    job: JobName,
    inputs: Annotated[list[str] | None, typer.Option("--input", "-i", metavar="KEY=VALUE", help="Repeatable.")] = None,
    wait: Wait = False,
    overwrite_cache: Annotated[bool, typer.Option("--overwrite-cache", help="Recompute cached steps.")] = False,
    at: Annotated[str | None, typer.Option(help="Start it at this time, or after a duration such as 2h.")] = None,
    zone: Zone = None,
    key: Annotated[str | None, typer.Option(help="If the job has a run with this key, start nothing.")] = None,
    as_json: AsJson = False,
) -> None:
    """Start a run, now or later. With JOB/TRIGGER it has that trigger's inputs and overrides."""
    name, _, trigger = job.partition("/")
    given = pairs(inputs, "--input", as_text=bool(inputs) and _has_parameters(name))
    body = {"trigger": trigger or None, "inputs": given, "overwrite_cache": overwrite_cache}
    timing = {} if at is None else {"at": at, "timezone": typed_zone(zone)}
    run = call("POST", f"jobs/{segment(name)}/runs", body | timing, key=key)
    owner = f"{run['job']}/{run['trigger']}" if run["trigger"] else run["job"]
    if key is None:
        done = f"{'Started' if at is None else 'Made'} run {run['id']} of {owner}."
    else:
        done = f"The run of {owner} with this key is {run['id']}."
    _report(run, done, as_json, wait)
    for other in call_all("triggers", job=run["job"], failing=True) if wait and not trigger else ():
        full_name = f"{run['job']}/{other['name']}"
        warn(f"{full_name} is still failing. To run it: schedapp run {shlex.quote(full_name)}")


@runs.command("list")
def list_runs(
    context: typer.Context,
    job: JobFilter = None,
    search: filters.Search = None,
    trigger: filters.Trigger = None,
    state: filters.State = None,
    kind: filters.Kind = None,
    backfill: filters.Backfill = None,
    label: Labels = None,
    team: TeamFilter = None,
    last: filters.Last = None,
    since: filters.Since = None,
    until: filters.Until = None,
    zone: Zone = None,
    limit: Limit = 50,
    as_json: AsJson = False,
) -> None:
    """List runs, and due times that got none, newest first."""
    found = call_all("runs", limit, **filters.given_filters(context))
    show_list(found, {**_COLUMNS, "TOOK": _took, "REASON": "reason"}, as_json, "There are no such runs.")


@runs.command()
def show(run_id: RunId, as_json: AsJson = False) -> None:
    """Show a run and its attempts."""
    run = call("GET", f"runs/{run_id}")
    show_one(run, _FIELDS, as_json)
    if run["attempts"] and not as_json:
        say()
        show_list(run["attempts"], {**_ATTEMPTS, "OUTPUT": _output, "REASON": "reason"})
        for attempt in run["attempts"]:
            if attempt.get("items"):
                _sum_up_items(run_id, attempt["step"], **attempt["items"])
    _offer_to_give_up(run)


def _sum_up_items(run_id: int, step: str, total: int, states: dict[str, int]) -> None:
    counts = states | {"not started": total - sum(states.values())}
    parts = [f"{count:,} {state.replace('_', ' ')}" for state, count in counts.items() if count]
    say(f"\n{step} has {counted(total, 'item')}{': ' if parts else ''}{', '.join(parts)}.")
    if failed := sum(states.get(state, 0) for state in ("failed", "timed_out", "lost")):
        show_list(call_all(f"runs/{run_id}/items", min(failed, _MOST_FAILED_ITEMS), step=step), _ITEMS)


@runs.command("items")
def list_items(
    run_id: RunId,
    step: Annotated[str | None, typer.Option(help="Needed if the run has several fan-outs.")] = None,
    state: Annotated[str | None, typer.Option(help="Only items in this state, such as failed.")] = None,
    limit: Limit = 50,
    as_json: AsJson = False,
) -> None:
    """List the items of a fan-out, those that failed first."""
    found = call_all(f"runs/{run_id}/items", limit, step=step, state=state)
    show_list(found, _ITEMS, as_json, "There are no such items.")


def _offer_to_give_up(run: dict[str, Any]) -> None:
    if run.get("out_of_touch"):
        warn(f"If you know that its job has stopped: schedapp runs give-up {run['id']}")


@runs.command("cancel", help="Cancel runs, ending their processes: those named, or all that match the filters.")
@runs.command("retry", help="Continue failed runs from their failed steps: those named, or all that match the filters.")
def retry_or_cancel(
    context: typer.Context,
    run_ids: Annotated[list[int] | None, typer.Argument(metavar="[RUN]...", min=0, help="Runs' ids.")] = None,
    job: JobFilter = None,
    search: filters.Search = None,
    trigger: filters.Trigger = None,
    state: filters.State = None,
    kind: filters.Kind = None,
    backfill: filters.Backfill = None,
    label: Labels = None,
    team: TeamFilter = None,
    last: filters.Last = None,
    since: filters.Since = None,
    until: filters.Until = None,
    zone: Zone = None,
    downstream: Downstream = False,
    yes: Yes = False,
    as_json: AsJson = False,
) -> None:
    action, wanted = str(context.command.name), filters.given_filters(context)
    if not (run_ids or wanted):
        raise InvalidInput("give RUN, or a filter such as --job or --state")
    if action == "cancel" and downstream:
        raise InvalidInput("this is only for a retry", "--downstream")
    if action == "cancel" and run_ids and len(run_ids) == 1 and not wanted:
        run = call("POST", f"runs/{run_ids[0]}/cancel")
        _report(run, f"Cancelled run {run['id']}.", as_json)
        _offer_to_give_up(run)
        return
    left_out = []
    if wanted:  # Only the runs that were counted are acted on, whatever has come to match since.
        found = call("POST", f"runs/{action}", wanted | ({"runs": run_ids} if run_ids else {}) | {"dry_run": True})
        run_ids, left_out = found["runs"], found["refused"]
        if run_ids:
            confirm(f"{action.capitalize()} {counted(len(run_ids), 'run')}?", yes)
    body = {"runs": run_ids, "downstream": downstream}
    result = call("POST", f"runs/{action}", body) if run_ids else {"runs": [], "refused": []}
    result["refused"] += left_out
    done = "Retrying" if action == "retry" else "Cancelled"
    report(result, f"{done} {counted(len(result['runs']), 'run')}.", as_json)
    for refusal in result["refused"]:
        warn(f"Run {refusal['run']}: {refusal['reason']}")
    if result["refused"]:
        raise typer.Exit(1)


@runs.command("give-up")
def give_up(run_id: RunId, yes: Yes = False, as_json: AsJson = False) -> None:
    """Stop waiting for a run's steps that are out of touch, and record them as lost."""
    confirm(f"{GIVE_UP_RISK} Give up what is out of touch in run {run_id}?", yes)
    _report(call("POST", f"runs/{run_id}/give-up"), f"Gave up what was out of touch in run {run_id}.", as_json)


@runs.command()
def clear(
    run_id: Annotated[int | None, typer.Argument(metavar="[RUN]", min=0, help="A run's id.")] = None,
    failed: Annotated[bool, typer.Option("--failed", help="Only the failed steps, and what follows them.")] = False,
    step: Annotated[str | None, typer.Option(help="Only this step, and what follows it.")] = None,
    job: Annotated[str | None, typer.Option(help="Instead of RUN: the failed steps of all its failed runs.")] = None,
    since: filters.Since = None,
    until: filters.Until = None,
    zone: Zone = None,
    downstream: Downstream = False,
    dry_run: DryRun = False,
    wait: Wait = False,
    yes: Yes = False,
    as_json: AsJson = False,
) -> None:
    """Run a run's steps again. Earlier attempts and logs stay."""
    if (run_id is None) != bool(job) or (not job and (since or until or zone)):
        raise InvalidInput("give either RUN, or --job with any of --since, --until and --tz")
    if job:
        found = call_all("runs", job=job, state="failed", **typed_range(since, until, zone))[::-1]
        if found and not dry_run:
            confirm(f"This runs {counted(len(found), 'failed run')} of {job} again. Clear them?", yes)
        elif not found:
            warn(f"{job} has no such failed runs.")
    body = {"failed": failed or bool(job and not step), "step": step, "downstream": downstream, "dry_run": dry_run}
    cleared = [call("POST", f"runs/{key}/clear", body) for key in ([run["id"] for run in found] if job else [run_id])]
    if dry_run:
        lines = [f"Would clear run {run['id']}: {', '.join(run['cleared'])}." for run in cleared]
        report(cleared if job else cleared[0], "\n".join(lines), as_json)
        if cleared and not as_json:
            print_followers(cleared[0], downstream)
        return
    if cleared and cleared[0]["would_follow"] and not downstream:
        warn("A run that had ended starts nothing downstream again. Once it ends, `schedapp runs downstream RUN` does.")
    ended = [
        _tell(run, f"Cleared run {run['id']}, which now uses revision {run['revision']}.", as_json, wait)
        for run in cleared
    ]
    _finish(ended if job else ended[0], as_json, wait)


@runs.command("downstream")
def start_downstream(run_id: RunId, as_json: AsJson = False) -> None:
    """Start what follows a run that was backfilled, cleared or marked."""
    run = call("POST", f"runs/{run_id}/downstream")
    report(run, f"Run {run_id} led to {'; '.join(map(_led_to, run['downstream']))}.", as_json)


@runs.command()
def mark(
    run_id: RunId,
    state: Annotated[str, typer.Argument(help="succeeded or failed.")],
    step: Annotated[str | None, typer.Option(help="The step, if the job has several.")] = None,
    as_json: AsJson = False,
) -> None:
    """Declare that a step succeeded or failed."""
    steps = [step] if step else call("GET", f"runs/{run_id}")["steps"]
    if len(steps) > 1:
        raise InvalidInput(f"name one of {', '.join(steps)}", "--step")
    run = call("POST", f"runs/{run_id}/mark", {"step": steps[0], "state": state.lower()})
    _report(run, f"Marked step {steps[0]} {state.lower()} in run {run_id}.", as_json)


@runs.command("reject", help="Reject the step that waits for approval, which fails it.")
@runs.command("approve", help="Approve the step that waits for it.")
def approve_or_reject(
    context: typer.Context,
    run_id: RunId,
    note: Annotated[str, typer.Option(help="Kept with the answer, in the run and the audit log.")] = "",
    step: Annotated[str | None, typer.Option(help="The step, if several wait.")] = None,
    wait: Wait = False,
    as_json: AsJson = False,
) -> None:
    action = context.command.name
    run = call("POST", f"runs/{run_id}/{action}", {"note": note, "step": step})
    _report(run, f"{'Approved' if action == 'approve' else 'Rejected'} run {run_id} of {run['job']}.", as_json, wait)


@runs.command()
def waive(run_id: RunId, as_json: AsJson = False) -> None:
    """Let steps that wait on depends_on_past go ahead."""
    _report(call("POST", f"runs/{run_id}/waive"), f"Run {run_id} no longer waits for the past.", as_json)
