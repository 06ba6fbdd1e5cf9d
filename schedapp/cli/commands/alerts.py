"""Alert channels, and what has been sent to them."""

from typing import Annotated

import typer

from schedapp.cli.client import call, call_all, create_if_missing, segment
from schedapp.cli.failure import Failure
from schedapp.cli.input.arguments import Limit, TeamFilter
from schedapp.cli.input.confirmation import Yes, confirm
from schedapp.cli.input.private import read_private
from schedapp.cli.output import AsJson, report, say, show_list, when

app = typer.Typer(name="alerts", help="Where alerts go, and what has been sent.", no_args_is_help=True)


@app.command("set")
def set_channel(
    name: str,
    url_stdin: Annotated[
        bool, typer.Option("--url-stdin", help="Read its Apprise address from standard input.")
    ] = False,
    default: Annotated[
        bool | None, typer.Option("--default/--no-default", help="Whether it hears of jobs that have no other channel.")
    ] = None,
    label: Annotated[
        list[str] | None, typer.Option(help="It hears of jobs with this key=value; repeat for several, '' for none.")
    ] = None,
    on: Annotated[
        list[str] | None,
        typer.Option(
            help="Any of failed, recovered, late, long, missed, skipped, deadline, approval, succeeded and output."
        ),
    ] = None,
    digest: Annotated[
        str | None, typer.Option(help="When it gets a weekly digest, such as 'Monday 09:00 Europe/Berlin'; or off.")
    ] = None,
    team: Annotated[str | None, typer.Option(help="The team whose jobs alone it hears of.")] = None,
) -> None:
    """Create a channel, or change the settings that are given."""
    settings = {
        "url": read_private("url") if url_stdin else None,
        "default": default,
        "digest": digest,
        "team": team,
        "labels": list(filter(None, label)) if label else None,
        "on": " ".join(on).replace(",", " ").split() if on else None,
    }
    create_if_missing()
    channel = call("PUT", f"channels/{segment(name)}", settings)
    say(f"Saved {name} ({channel['service']}).")
    if digest and channel["digest"]:
        say(f"Its next digest is due {when(channel['digest_due_at'])}.")


@app.command("channels")
def list_channels(team: TeamFilter = None, as_json: AsJson = False) -> None:
    """List the channels."""
    columns = {
        "NAME": "name",
        "TEAM": "team",
        "SERVICE": "service",
        "DEFAULT": "default",
        "LABELS": "labels",
        "ON": "on",
        "DIGEST": "digest",
    }
    show_list(call_all("channels", team=team), columns, as_json, empty="There are no channels, so nobody is alerted.")


@app.command("test")
def test_channel(name: str) -> None:
    """Send a test to a channel now."""
    alert = call("POST", f"channels/{segment(name)}/test")
    if alert["error"]:
        raise Failure(f"The test did not reach {'all of ' if alert['sent_at'] else ''}{name}: {alert['error']}")
    say(f"Sent a test to {name}.")


@app.command("digest")
def preview_digest(name: str, as_json: AsJson = False) -> None:
    """Print a channel's weekly digest as it would be now, without sending it."""
    digest = call("GET", f"channels/{segment(name)}/digest")
    report(digest, f"{digest['title']}\n\n{digest['body']}", as_json)


@app.command("delete")
def delete_channel(name: str, yes: Yes = False) -> None:
    """Delete a channel."""
    confirm(f"Delete the channel {name}, and any alerts that wait for it?", yes)
    call("DELETE", f"channels/{segment(name)}")
    say(f"Deleted {name}.")


@app.command("list")
def list_alerts(
    channel: Annotated[str | None, typer.Option(help="Only this channel's.")] = None,
    state: Annotated[str | None, typer.Option(help="pending, sent or failed.")] = None,
    team: TeamFilter = None,
    limit: Limit = 50,
    as_json: AsJson = False,
) -> None:
    """List alerts, newest first, with how their delivery went."""
    columns = {"WHEN": "created_at", "CHANNEL": "channel", "STATE": "state", "ALERT": "title", "ERROR": "error"}
    show_list(
        call_all("alerts", limit, channel=channel, state=state, team=team),
        columns,
        as_json,
        empty="There are no alerts.",
    )
