"""What needs attention."""

from typing import Annotated

import typer

from schedapp.cli.client import call
from schedapp.cli.output import AsJson, print_json, show_list, warn

app = typer.Typer()


@app.command()
def problems(
    limit: Annotated[int, typer.Option(help="List at most this many, up to 1,000.")] = 100,
    check: Annotated[bool, typer.Option("--check", help="Exit with status 1 if there is any problem.")] = False,
    dismiss: Annotated[
        str | None, typer.Option(metavar="JOB/NAME", help="First take the flag off this trigger.")
    ] = None,
    as_json: AsJson = False,
) -> None:
    """List what is failing, stalled, skipping, flagged or held, and clock changes in the next 14 days."""
    if dismiss:
        call("DELETE", "overview/flag", trigger=dismiss)
    overview = call("GET", "overview", limit=limit)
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
