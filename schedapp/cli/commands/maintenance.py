"""`schedapp skip` and `schedapp maintenance`."""

from typing import Annotated

import typer

from schedapp.cli.client import call, call_all, create_if_missing
from schedapp.cli.input.arguments import DryRun, Label, TriggerName, Zone, typed_zone
from schedapp.cli.output import AsJson, Columns, report, say, show_list, warn, when
from schedapp.cli.output.downstream import print_pause_dry_run
from schedapp.timetable.wording import counted

app = typer.Typer()
maintenance = typer.Typer(help="Pause everything, or a label, for a while.", no_args_is_help=True)
app.add_typer(maintenance, name="maintenance")


@app.command()
def skip(
    trigger: TriggerName,
    due: Annotated[
        str | None, typer.Option("--at", help="Its due time, in the schedule's zone. Default: next.")
    ] = None,
    undo: Annotated[bool, typer.Option("--undo", help="Take a skip back.")] = False,
    as_json: AsJson = False,
) -> None:
    """Skip one coming fire."""
    if undo:
        fire = call("DELETE", "skipped-fires", trigger=trigger, due=due)
    else:
        fire = call("POST", "skipped-fires", {"trigger": trigger, "due": due})
    verb = "no longer skips" if undo else "will skip"
    report(fire, f"{fire['job']}/{fire['trigger']} {verb} {when(fire['due_at'])}.", as_json)


@app.command()
def skipped(as_json: AsJson = False) -> None:
    """List coming fires that will be skipped by hand."""
    columns: Columns = {"TRIGGER": lambda row: f"{row['job']}/{row['trigger']}", "DUE": "due_at", "REASON": "reason"}
    show_list(call_all("skipped-fires"), columns, as_json)


@maintenance.command("start")
def start_maintenance(
    until: Annotated[str, typer.Option(help="When it ends by itself: a time, or a duration such as 2h.")],
    start: Annotated[str | None, typer.Option("--from", help="A time, or a duration from now. Default: now.")] = None,
    label: Label = "",
    note: Annotated[str, typer.Option(help="Why; it is kept with each skipped fire.")] = "",
    zone: Zone = None,
    dry_run: DryRun = False,
    as_json: AsJson = False,
) -> None:
    """Begin or plan a maintenance pause. Due times within it are recorded and never replayed."""
    body = {"until": until, "start": start, "label": label, "note": note, "timezone": typed_zone(zone)}
    if dry_run:
        print_pause_dry_run(call("POST", "maintenance", body | {"dry_run": True}), as_json)
        return
    create_if_missing()
    pause = call("POST", "maintenance", body)
    if label and not pause["triggers"]:
        warn(f"No trigger has the label {label} at present.")
    span = f"from {when(pause['starts_at'])} until {when(pause['until'])}"
    report(pause, f"Maintenance pause {pause['id']} covers {counted(pause['triggers'], 'trigger')} {span}.", as_json)


@maintenance.command("list")
def list_maintenance(as_json: AsJson = False) -> None:
    """List maintenance pauses that are in force or still to come."""
    columns: Columns = {
        "ID": "id",
        "COVERS": lambda row: row["label"] or "everything",
        "FROM": "starts_at",
        "UNTIL": "until",
        "REASON": "reason",
    }
    show_list(call_all("maintenance"), columns, as_json)


@maintenance.command("end")
def end_maintenance(pause_id: Annotated[int, typer.Argument(metavar="ID", min=0)]) -> None:
    """End a maintenance pause early, or call off one that has not begun."""
    call("DELETE", f"maintenance/{pause_id}")
    say(f"Maintenance pause {pause_id} is over.")
