"""Who changed or did what."""

from typing import Annotated, Any

import typer

from schedapp.cli.client import call_all
from schedapp.cli.input.arguments import Limit, TeamFilter, Zone, typed_range
from schedapp.cli.output import AsJson, shortened, show_list

app = typer.Typer()

_COLUMNS = {"WHEN": "at", "WHO": "actor", "DOOR": "door", "ACTION": "action", "SUBJECT": "subject"}
_MOST_CHANGES = 4


@app.command()
def audit(
    job: Annotated[str | None, typer.Option(help="This job, with its triggers and runs.")] = None,
    trigger: Annotated[str | None, typer.Option(help="This trigger, as JOB/NAME.")] = None,
    run: Annotated[int | None, typer.Option(help="This run.")] = None,
    team: TeamFilter = None,
    actor: Annotated[str | None, typer.Option(help="Who did it.")] = None,
    door: Annotated[str | None, typer.Option(help="page, admin, api, cli, folder or system.")] = None,
    action: Annotated[str | None, typer.Option(help="Such as trigger.paused, or just trigger.")] = None,
    subject: Annotated[str | None, typer.Option(help="Any part of the thing's name.")] = None,
    since: Annotated[str | None, typer.Option(help="A date or time.")] = None,
    until: Annotated[str | None, typer.Option(help="A date alone includes that day.")] = None,
    zone: Zone = None,
    limit: Limit = 50,
    as_json: AsJson = False,
) -> None:
    """Show who changed or did what, newest first. The JSON has all of before and after."""
    about = {"job": job, "trigger": trigger, "run": run, "team": team, "subject": subject, "action": action}
    events = call_all("audit", limit, **about, actor=actor, door=door, **typed_range(since, until, zone))
    show_list(events, {**_COLUMNS, "CHANGES": _changes}, as_json, empty="Nothing matches.")


def _changes(event: Any) -> str:
    parts = []
    for change in event["changes"][:_MOST_CHANGES]:
        before, after = ("(none)" if text is None else shortened(text) for text in (change["before"], change["after"]))
        parts.append(f"{change['key']}: {before} -> {after}" if event["before"] else f"{change['key']}: {after}")
    if (more := len(event["changes"]) - _MOST_CHANGES) > 0:
        parts.append(f"and {more} more")
    return "; ".join(parts)
