"""`schedapp backfill` and `schedapp backfills`."""

import sys
import time
from typing import Annotated, Any

import typer

from schedapp.cli.client import call, call_all, call_pages
from schedapp.cli.client.patience import patiently
from schedapp.cli.failure import Failure
from schedapp.cli.input.arguments import Downstream, DryRun, JobFilter, Labels, Limit, TeamFilter, TriggerName
from schedapp.cli.output import AsJson, Columns, print_json, report, say, show_list, show_one, warn
from schedapp.cli.output.downstream import print_followers
from schedapp.timetable.wording import counted

app = typer.Typer()
backfills = typer.Typer(help="Follow and cancel backfills.", no_args_is_help=True)
app.add_typer(backfills, name="backfills")

BackfillId = Annotated[int, typer.Argument(metavar="BACKFILL", min=0, help="A backfill's id.")]
Wait = Annotated[bool, typer.Option("--wait", help="Show progress until it ends; exit with 1 unless all went well.")]

_POLL_SECONDS = 0.25
_PLAN: Columns = {
    "DUE": "scheduled_for",
    "INTERVAL FROM": "interval_start",
    "INTERVAL TO": "interval_end",
    "ACTION": "action",
    "RUN": "run_id",
    "STATE": "state",
}
_FIELDS: Columns = {
    "Id": "id",
    "Trigger": lambda row: f"{row['job']}/{row['trigger']}",
    "State": "state",
    "From": "first_due_at",
    "To": "last_due_at",
    "Done": lambda row: f"{row['done']:,} of {row['total']:,}",
    "Failed": "failed",
    "Cancelled": "cancelled",
    "Reprocess": "reprocess",
    "Concurrency": "concurrency",
    "Downstream": "downstream",
    "By": "created_by",
}


@app.command()
def backfill(
    trigger: TriggerName,
    start: Annotated[str, typer.Option("--from", help="The first due time, in the schedule's zone.")],
    end: Annotated[str, typer.Option("--to", help="The last. A date includes that day.")],
    reprocess: Annotated[str, typer.Option(help="Due times that ran and run again: none, failed or all.")] = "none",
    concurrency: Annotated[int, typer.Option(min=1, help="How many of its runs go at once.")] = 1,
    downstream: Downstream = False,
    dry_run: DryRun = False,
    limit: Annotated[int, typer.Option("--limit", "-n", min=1, help="How many due times a dry run lists.")] = 1000,
    wait: Wait = False,
    as_json: AsJson = False,
) -> None:
    """Run a past range of a trigger's due times."""
    asked = {"trigger": trigger, "from": start, "to": end, "reprocess": reprocess.lower()}
    if dry_run:
        plan = call_pages("POST", "backfills/plan", asked, limit)
        show_list(plan["items"], _PLAN, as_json, "This range holds no due time.")
        if plan["next"]:
            warn(f"These are the first {limit:,} of {plan['due_times']:,} due times. Raise --limit for more.")
        if not as_json:
            say(f"A backfill would make {counted(plan['total'], 'run')} at revision {plan['revision']}.")
            print_followers(plan, downstream)
        return
    made = call("POST", "backfills", asked | {"concurrency": concurrency, "downstream": downstream})
    tell = warn if as_json else say
    if made["total"]:
        tell(f"Started backfill {made['id']}: {counted(made['total'], 'run')} at revision {made['revision']}.")
    else:
        tell("There is nothing to run in this range; --dry-run shows why.")
    if wait:
        _wait_for(made, as_json)
    elif as_json:
        print_json(made)
    elif made["total"]:
        say(f"To follow it: schedapp backfills show {made['id']} --wait")


def _wait_for(found: dict[str, Any], as_json: bool) -> None:
    key, label = found["id"], f"Backfill {found['id']}"
    try:
        total, hidden = found["total"], not sys.stderr.isatty()
        with typer.progressbar(length=total, label=label, show_pos=True, hidden=hidden, file=sys.stderr) as bar:
            bar.update(found["done"])
            while not found["finished_at"]:
                time.sleep(_POLL_SECONDS)
                found = patiently(lambda: call("GET", f"backfills/{key}"))
                bar.update(found["done"] - bar.pos)
    except KeyboardInterrupt:
        raise Failure(f"{label} carries on. To stop it: schedapp backfills cancel {key}") from None
    outcome = f"{label} {found['state']}: {found['done']:,} of {found['total']:,} done, {found['failed']:,} failed."
    report(found, outcome, as_json)
    if found["failed"] or found["done"] < found["total"] or found["state"] != "finished":
        raise typer.Exit(1)


@backfills.command("list")
def list_backfills(
    job: JobFilter = None,
    label: Labels = None,
    team: TeamFilter = None,
    limit: Limit = 50,
    as_json: AsJson = False,
) -> None:
    """List backfills, newest first."""
    columns = {heading.upper(): field for heading, field in _FIELDS.items()}
    show_list(
        call_all("backfills", limit, job=job, label=label, team=team), columns, as_json, "There are no backfills."
    )


@backfills.command()
def show(backfill_id: BackfillId, wait: Wait = False, as_json: AsJson = False) -> None:
    """Show a backfill's progress."""
    found = call("GET", f"backfills/{backfill_id}")
    if wait:
        _wait_for(found, as_json)
    else:
        show_one(found, _FIELDS, as_json)


@backfills.command()
def cancel(backfill_id: BackfillId, as_json: AsJson = False) -> None:
    """Cancel a backfill and its unfinished runs."""
    found = call("POST", f"backfills/{backfill_id}/cancel")
    report(found, f"Cancelled backfill {backfill_id}.", as_json)
