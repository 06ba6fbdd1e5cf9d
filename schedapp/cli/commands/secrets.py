"""Secrets, and the key that they are encrypted with."""

from typing import Annotated

import typer

from schedapp.cli.client import call, call_all, create_if_missing, is_remote, segment
from schedapp.cli.failure import failing_as
from schedapp.cli.input.arguments import TeamFilter
from schedapp.cli.input.confirmation import Yes, confirming
from schedapp.cli.input.private import read_private
from schedapp.cli.local import local_actor, open_existing, refuse_in_project
from schedapp.cli.output import AsJson, say, show_list
from schedapp.spec.problems import InvalidInput

app = typer.Typer(name="secrets", help="Values that steps get and nobody can read back.", no_args_is_help=True)


@app.command("set")
def set_secret(
    name: str, team: Annotated[str | None, typer.Option(help="The team whose jobs alone can use it.")] = None
) -> None:
    """Set a secret to what comes on standard input."""
    create_if_missing()
    call("PUT", f"secrets/{segment(name)}", {"value": read_private("value"), "team": team})
    say(f"Saved {name}.")


@app.command("list")
def list_secrets(team: TeamFilter = None, as_json: AsJson = False) -> None:
    """List the secrets' names, with those that jobs name and nobody has set."""
    columns = {
        "NAME": "name",
        "TEAM": "team",
        "SET": "is_set",
        "CHANGED": "updated_at",
        "BY": "updated_by",
        "JOBS": "jobs",
    }
    show_list(call_all("secrets", team=team), columns, as_json, empty="There are no secrets.")


@app.command("delete")
def delete_secret(name: str, yes: Yes = False) -> None:
    """Delete a secret. It asks first if jobs use it."""
    confirming(lambda agreed: call("DELETE", f"secrets/{segment(name)}", confirmed=agreed), yes, "Delete it?")
    say(f"Deleted {name}.")


@app.command("rotate-key")
def rotate_key(
    key_stdin: Annotated[bool, typer.Option("--key-stdin", help="Read the new key instead of making one.")] = False,
) -> None:
    """Encrypt every secret and channel address with a new key. Run it on the server."""
    if is_remote():
        raise InvalidInput("The key never travels over the API. Run this on the server, without SCHEDAPP_URL.")
    refuse_in_project("Change the project's SECRET_KEY, and put the old one in SECRET_KEY_FALLBACKS.")
    new_key = read_private("key") if key_stdin else None
    open_existing()
    from schedapp.engine.secrets import keys, rotation
    from schedapp.models.clock import current_time

    with failing_as("The rotation stopped, and nothing is lost:", OSError, keys.WrongKey):
        kept = rotation.rotate_key(local_actor(), current_time(), new_key)
    if kept:
        say(f"The new key is in {keys.key_file()}. Restart schedapp, and give the key to any other machines.")
        say(f"Earlier backups need the old key, now in {kept}. Move it somewhere safe, or delete it.")
    else:
        say("Set SCHEDAPP_SECRET_KEY to the new key everywhere, and restart. Earlier backups need the old key.")
