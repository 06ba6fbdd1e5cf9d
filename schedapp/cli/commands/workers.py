"""Workers that need only an address and a token."""

from typing import Annotated

import typer

from schedapp.cli.client import call, call_all, create_if_missing, segment
from schedapp.cli.input.arguments import TeamFilter
from schedapp.cli.output import AsJson, report, show_list, warn

app = typer.Typer(
    name="workers", help="Add and revoke workers that need only an address and a token.", no_args_is_help=True
)


@app.command("add")
def add_worker(
    name: str,
    queue: Annotated[list[str] | None, typer.Option(help="A queue that it may serve; repeat it for several.")] = None,
    team: Annotated[str | None, typer.Option(help="The team whose jobs it runs.")] = None,
    as_json: AsJson = False,
) -> None:
    """Print a new worker's token. It cannot be shown again."""
    create_if_missing()
    added = call("POST", "workers", {"name": name, "queues": queue, "team": team})
    if not as_json:
        warn(f"{added['name']} serves: {', '.join(added['queues'])}. On its machine, run this with the token below:")
        warn("  SCHEDAPP_URL=ADDRESS SCHEDAPP_TOKEN=TOKEN schedapp worker")
    report(added, added["token"], as_json)


@app.command("list")
def list_workers(team: TeamFilter = None, as_json: AsJson = False) -> None:
    """List token workers, including those that are away or revoked."""
    found = call_all("workers", team=team)
    keys = ["name", "team", "queues", "state", "host", "version", "running", "slots"]
    columns = {key.upper(): key for key in keys}
    show_list(found, columns | {"SEEN": "seen_at"}, as_json, empty="There are none. Add one with: schedapp workers add")
    for worker in found:
        if worker["problem"] and not as_json:
            warn(f"{worker['name']}: {worker['problem']}")


@app.command("revoke")
def revoke_worker(name: str, as_json: AsJson = False) -> None:
    """Revoke a worker's token. The worker ends the steps that it is running, and exits.

    Given the name of a host instead, forget its stopped workers, which `on_each_worker` would report as away.
    """
    revoked = call("DELETE", f"workers/{segment(name)}")
    report(revoked, revoked["detail"], as_json)
