"""Users and their tokens."""

import sys
from typing import Annotated, Any

import typer

from schedapp.cli.client import call, call_all, create_if_missing, segment
from schedapp.cli.input.arguments import TeamFilter
from schedapp.cli.input.private import read_private
from schedapp.cli.output import AsJson, say, show_list, warn
from schedapp.spec.problems import InvalidInput

app = typer.Typer()
users = typer.Typer(help="Who can sign in, and with which role.", no_args_is_help=True)
tokens = typer.Typer(help="Tokens for the API and for this command on other machines.", no_args_is_help=True)
app.add_typer(users, name="users")
app.add_typer(tokens, name="tokens")

_ROLE = typer.Option(help="viewer, operator, editor or admin; none for somebody who works only in teams.")
_EMAIL = typer.Option(help="The address by which OpenID Connect first recognises them.")
PasswordStdin = Annotated[bool, typer.Option("--password-stdin", help="Read the password from standard input.")]


@users.command("list")
def list_users(as_json: AsJson = False) -> None:
    """List the users."""
    columns = {"NAME": "name", "ROLE": "role", "STATE": "state", "EMAIL": "email", "LAST SIGN-IN": "last_sign_in_at"}
    show_list(call_all("users"), columns, as_json, empty="There are no users.")


@users.command("create")
def create_user(
    name: str, role: Annotated[str, _ROLE], password_stdin: PasswordStdin = False, email: Annotated[str, _EMAIL] = ""
) -> None:
    """Create a user with a password."""
    if not password_stdin and not sys.stdin.isatty():
        raise InvalidInput("Pass the password with --password-stdin, or let them choose it: schedapp users invite")
    create_if_missing()
    user = call("POST", "users", {"name": name, "role": role, "password": read_private("password"), "email": email})
    say(f"Created {user['name']} as {user['role']}.")


@users.command("invite")
def invite_user(name: str, role: Annotated[str, _ROLE], email: Annotated[str, _EMAIL] = "") -> None:
    """Create a user, and print a link with which they choose a password."""
    create_if_missing()
    _print_link(call("POST", "users", {"name": name, "role": role, "email": email}))


@users.command("update")
def update_user(
    name: str,
    role: Annotated[
        str | None, typer.Option(help="none, viewer, operator, editor or admin; nobody takes all access away.")
    ] = None,
    email: Annotated[str | None, _EMAIL] = None,
    password_stdin: PasswordStdin = False,
) -> None:
    """Change a user's role, email address or password."""
    if role is None and email is None and not password_stdin:
        raise InvalidInput("Say what to change: --role, --email or --password-stdin.")
    _update(name, role=role, email=email, password=read_private("password") if password_stdin else None)


@users.command("disable")
def disable_user(name: str) -> None:
    """Refuse a user's sign-ins, sessions and tokens."""
    _update(name, active=False)


@users.command("enable")
def enable_user(name: str) -> None:
    """Let a disabled user in again."""
    _update(name, active=True)


@users.command("reset")
def reset_user(name: str) -> None:
    """End a user's password and sessions, and print a link with which they choose a new one."""
    _print_link(call("POST", f"users/{segment(name)}/reset"))


@tokens.command("create")
def create_token(
    user: str,
    name: Annotated[str, typer.Option(help="What it is for.")] = "",
    expires_in: Annotated[str | None, typer.Option(help="Such as 90d. Without it, the token does not expire.")] = None,
    team: Annotated[str | None, typer.Option(help="It has the user's role in this team, and no other.")] = None,
) -> None:
    """Print a new token that acts as the user. It cannot be shown again."""
    say(call("POST", "tokens", {"user": user, "name": name, "expires_in": expires_in, "team": team})["token"])


@tokens.command("list")
def list_tokens(team: TeamFilter = None, as_json: AsJson = False) -> None:
    """List your tokens and those of teams that you edit; an administrator sees everybody's."""
    columns = {"ID": "id", "USER": "user", "TEAM": "team", "NAME": "name", "STATE": "state", "EXPIRES": "expires_at"}
    show_list(call_all("tokens", team=team), columns, as_json, empty="There are no tokens.")


@tokens.command("revoke")
def revoke_token(token_id: Annotated[int, typer.Argument(metavar="ID", min=0)]) -> None:
    """Revoke a token, by the id that the list shows."""
    say(f"Revoked token {token_id} of {call('DELETE', f'tokens/{token_id}')['user']}.")


def _update(name: str, **changes: object) -> None:
    user = call("PATCH", f"users/{segment(name)}", changes)
    say(f"{user['name']}: {user['role']}, {user['state']}.")


def _print_link(user: Any) -> None:
    warn(f"Give this link to {user['name']}. It works once, within three days.")
    say(user["link"])
