"""`schedapp feeds`."""

from typing import Annotated

import typer

from schedapp.cli.client import call, call_all, create_if_missing
from schedapp.cli.input.arguments import JobFilter, Label, TeamFilter
from schedapp.cli.output import AsJson, Columns, report, say, show_list

app = typer.Typer(name="feeds", help="Follow coming fires in a calendar program.", no_args_is_help=True)


@app.command()
def create(
    name: Annotated[str, typer.Argument(help="What calendar programs call it.")],
    job: JobFilter = None,
    label: Label = "",
    team: TeamFilter = None,
    as_json: AsJson = False,
) -> None:
    """Make an iCalendar feed, and print its secret address. That cannot be shown again."""
    create_if_missing()
    feed = call("POST", "feeds", {"name": name, "job": job or "", "label": label, "team": team or ""})
    report(feed, feed["url"], as_json)


@app.command("list")
def list_feeds(as_json: AsJson = False) -> None:
    """List your feeds or, for an administrator, everybody's."""
    columns: Columns = {"ID": "id", "NAME": "name", "COVERS": "covers", "BY": "created_by", "CREATED": "created_at"}
    show_list(call_all("feeds"), columns, as_json)


@app.command()
def revoke(feed_id: Annotated[int, typer.Argument(metavar="ID", min=0)]) -> None:
    """Stop a feed's address from working."""
    call("DELETE", f"feeds/{feed_id}")
    say(f"Feed {feed_id} is revoked.")
