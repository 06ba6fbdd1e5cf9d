"""Says what a command did to a run, and with `--wait` how the run ended."""

import json
import sys
from typing import Annotated, Any

import typer

from schedapp.cli.commands.runs.logs import LogReader, follow
from schedapp.cli.output import print_json, say, warn

Wait = Annotated[bool, typer.Option("--wait", help="Print the log and any result; exit with 1 unless it succeeds.")]


def announce_and_wait(run: dict[str, Any], done: str, as_json: bool, wait: bool) -> dict[str, Any]:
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


def finish(reply: Any, as_json: bool, wait: bool) -> None:
    """Print the run or runs if JSON is wanted, and exit with 1 if one that was waited for failed."""
    if as_json:
        print_json(reply)
    states = {run["state"] for run in (reply if isinstance(reply, list) else [reply])}
    if wait and states - {"succeeded", "skipped"}:
        raise typer.Exit(1)


def report_run(run: dict[str, Any], done: str, as_json: bool, wait: bool = False) -> None:
    finish(announce_and_wait(run, done, as_json, wait), as_json, wait)


def led_to(started: dict[str, Any]) -> str:
    trigger = started["trigger"]
    return f"run {started['run']} of {trigger}" if started["run"] else f"{trigger}, which waits for its other jobs"


def offer_to_give_up(run: dict[str, Any]) -> None:
    if run.get("out_of_touch"):
        warn(f"If you know that its job has stopped: schedapp runs give-up {run['id']}")
