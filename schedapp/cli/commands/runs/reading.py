"""The `schedapp runs` commands that show runs, their items and their logs."""

from datetime import datetime
from typing import Annotated, Any

import typer

from schedapp.cli.client import call, call_all
from schedapp.cli.commands.runs import filters
from schedapp.cli.commands.runs.logs import print_logs
from schedapp.cli.commands.runs.outcome import led_to, offer_to_give_up
from schedapp.cli.input.arguments import JobFilter, Labels, Limit, RunId, TeamFilter, Zone
from schedapp.cli.output import AsJson, Columns, code_locations, say, shortened, show_list, show_one
from schedapp.timetable.durations import format_duration
from schedapp.timetable.wording import counted

app = typer.Typer()
app.command("logs")(print_logs)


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
    "Code": lambda run: code_locations({each["step"]: each.get("code") for each in run["attempts"]}),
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
    "Led to": lambda run: [led_to(each) for each in run.get("downstream", ())],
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


@app.command("list")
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


@app.command()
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
    offer_to_give_up(run)


def _sum_up_items(run_id: int, step: str, total: int, states: dict[str, int]) -> None:
    counts = states | {"not started": total - sum(states.values())}
    parts = [f"{count:,} {state.replace('_', ' ')}" for state, count in counts.items() if count]
    say(f"\n{step} has {counted(total, 'item')}{': ' if parts else ''}{', '.join(parts)}.")
    if failed := sum(states.get(state, 0) for state in ("failed", "timed_out", "lost")):
        show_list(call_all(f"runs/{run_id}/items", min(failed, _MOST_FAILED_ITEMS), step=step), _ITEMS)


@app.command("items")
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
