"""Users and their tokens."""

import sys
from typing import Annotated

import typer

from schedapp.cli.client import call

app, users, tokens = typer.Typer(), typer.Typer(no_args_is_help=True), typer.Typer(no_args_is_help=True)
app.add_typer(users, name="users", help="Who can sign in, and with which role.")
app.add_typer(tokens, name="tokens", help="API tokens.")


@users.command("create")
def create_user(
    name: str, role: Annotated[str, typer.Option()], password_stdin: Annotated[bool, typer.Option()] = False
) -> None:
    """Create a user."""
    password = sys.stdin.read().rstrip("\r\n") if password_stdin else typer.prompt("Password", hide_input=True)
    call("POST", "users", {"name": name, "role": role, "password": password})
    print(f"Created {name}.")


@tokens.command("create")
def create_token(user: str) -> None:
    """Print a new token."""
    print(call("POST", "tokens", {"user": user})["token"])
