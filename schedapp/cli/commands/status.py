"""How the installation is doing: `status`, `problems` and `retention`."""

from typing import Annotated

import typer

from schedapp.cli.client import call, create_if_missing
from schedapp.cli.input.arguments import TeamFilter
from schedapp.cli.output import AsJson, print_json, say, show_list, show_one, warn

app = typer.Typer()


@app.command()
def status(as_json: AsJson = False) -> None:
    """Show schedulers, workers, queues and pools."""
    reply = call("GET", "status")
    if as_json:
        print_json(reply)
        return
    for key, columns in (
        ("processes", ("role", "host", "pid", "version", "running", "slots", "queues", "seen_at")),
        ("queues", ("name", "queued", "running", "workers", "slots")),
        ("pools", ("name", "queued", "running", "slots")),
    ):
        if reply[key]:
            headings = {"name": key.removesuffix("s"), "seen_at": "seen"}
            show_list(reply[key], {headings.get(name, name).upper(): name for name in columns})
            say()
    for warning in reply["warnings"]:
        warn(warning)


@app.command()
def problems(
    limit: Annotated[int, typer.Option(help="List at most this many, up to 1,000.")] = 100,
    team: TeamFilter = None,
    check: Annotated[bool, typer.Option("--check", help="Exit with status 1 if there is any problem.")] = False,
    dismiss: Annotated[
        str | None, typer.Option(metavar="JOB/NAME", help="First take the flag off this trigger.")
    ] = None,
    as_json: AsJson = False,
) -> None:
    """List what is failing, stalled, skipping, flagged or held, and clock changes in the next 14 days."""
    if dismiss:
        call("DELETE", "overview/flag", trigger=dismiss)
    overview = call("GET", "overview", limit=limit, team=team)
    counts, found = overview["counts"], overview["problems"]
    if as_json:
        print_json(found)
    else:
        warn(", ".join(f"{counts[name]:,} {name}" for name in ("failing", "late", "running", "queued", "paused")))
        show_list(found, {"PROBLEM": "title", "WHEN": "at", "CAUSE": "cause"}, empty="Nothing needs attention.")
    if counts["problems"] > len(found):
        warn(f"These are {len(found):,} of {counts['problems']:,}. Raise --limit for more.")
    if check and counts["problems"]:
        raise typer.Exit(1)


@app.command()
def retention(
    log_days: Annotated[int | None, typer.Option(help="Keep logs this many days.")] = None,
    run_days: Annotated[int | None, typer.Option(help="Keep runs this many days.")] = None,
    task_days: Annotated[int | None, typer.Option(help="Keep Django tasks' successful calls this many days.")] = None,
    as_json: AsJson = False,
) -> None:
    """Show or set how long history is kept."""
    if log_days is None and run_days is None and task_days is None:
        kept = call("GET", "retention")
    else:
        create_if_missing()
        kept = call("PATCH", "retention", {"log_days": log_days, "run_days": run_days, "task_days": task_days})
    what = {"logs": "log_days", "runs": "run_days", "successful task calls": "task_days"}
    show_one(kept, {f"Days that {name} are kept": key for name, key in what.items()}, as_json)
