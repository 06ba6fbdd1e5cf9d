"""Teams and their members."""

from typing import Annotated, Any

import typer

from schedapp.cli.client import call, call_all, create_if_missing, segment
from schedapp.cli.input.confirmation import Yes, confirm, confirming
from schedapp.cli.output import AsJson, Columns, say, show_list
from schedapp.spec.problems import InvalidInput

app = typer.Typer(name="teams", help="Who owns which jobs, secrets, channels and workers.", no_args_is_help=True)

_SHARED_WORKERS = typer.Option(
    "--shared-workers/--own-workers", help="Whether its jobs may also run on workers that belong to no team."
)
Member = Annotated[str | None, typer.Argument(metavar="[USER]")]
Group = Annotated[str | None, typer.Option(help="Instead of a user: a group at the single sign-on provider.")]


@app.command("list")
def list_teams(as_json: AsJson = False) -> None:
    """List the teams, with the members of your own; an administrator sees everybody's."""
    columns: Columns = {
        "NAME": "name",
        "SHARED WORKERS": "uses_shared_workers",
        "MEMBERS": lambda team: [f"{each['user']} ({each['role']})" for each in team["members"] or ()],
        "GROUPS": lambda team: [f"{group} ({role})" for group, role in (team["groups"] or {}).items()],
    }
    show_list(call_all("teams"), columns, as_json, empty="There are no teams.")


@app.command("create")
def create_team(name: str, shared: Annotated[bool, _SHARED_WORKERS] = False, yes: Yes = False) -> None:
    """Create a team."""
    create_if_missing()
    body = {"name": name, "uses_shared_workers": shared}
    team = confirming(lambda agreed: call("POST", "teams", body, confirmed=agreed), yes)
    say(f"Created {team['name']}. {_where_it_runs(team)}")


@app.command("update")
def update_team(name: str, shared: Annotated[bool | None, _SHARED_WORKERS] = None, yes: Yes = False) -> None:
    """Let a team use the shared workers, or keep it to its own."""
    if shared is None:
        raise InvalidInput("Say what to change: --shared-workers or --own-workers.")
    body = {"uses_shared_workers": shared}
    team = confirming(lambda agreed: call("PATCH", f"teams/{segment(name)}", body, confirmed=agreed), yes)
    say(f"Saved {team['name']}. {_where_it_runs(team)}")


@app.command("delete")
def delete_team(name: str, yes: Yes = False) -> None:
    """Delete a team that owns no job, secret, channel or worker."""
    confirm(f"Delete the team {name}, and revoke its tokens?", yes)
    call("DELETE", f"teams/{segment(name)}")
    say(f"Deleted {name}.")


@app.command()
def grant(
    team: str,
    role: Annotated[str, typer.Option(help="viewer, operator or editor.")],
    user: Member = None,
    group: Group = None,
) -> None:
    """Give a user or a group a role in a team, or change that role."""
    granted = call("POST", f"teams/{segment(team)}/grant", {"user": user, "group": group, "role": role})
    who = user or f"From their next sign-in, everybody in {group}"
    say(f"{who} has the {role.strip().lower()} role in {granted['name']}.")


@app.command()
def revoke(team: str, user: Member = None, group: Group = None) -> None:
    """Take a user or a group out of a team."""
    revoked = call("POST", f"teams/{segment(team)}/revoke", {"user": user, "group": group})
    say(f"{user or group} is no longer in {revoked['name']}.")


def _where_it_runs(team: Any) -> str:
    if team["uses_shared_workers"]:
        return "Its jobs run on its own workers and on the shared ones."
    return "Its jobs run only on its own workers, which schedapp workers add makes."
