"""`schedapp why`, `forecast`, `agenda`, `days`, `interruptions`, `clock-changes` and `quieter`."""

from datetime import datetime
from typing import Annotated, Any

import typer

from schedapp.cli.client import call, call_all
from schedapp.cli.input.arguments import JobFilter, Label, Limit, TeamFilter, TriggerName, Zone, typed_zone
from schedapp.cli.output import AsJson, Columns, print_json, report, say, show_list, when
from schedapp.timetable.wording import counted

app = typer.Typer()

Start = Annotated[str | None, typer.Option("--from", help="A time, or a duration from now. Default: now.")]
End = Annotated[str, typer.Option("--to", help="A time, a date, or a duration from the start.")]


@app.command()
def why(
    trigger: TriggerName,
    at: Annotated[
        list[str] | None, typer.Argument(metavar="[WHEN]", help="Such as tuesday, yesterday 9:30 or 2027-03-14 02:30.")
    ] = None,
    as_json: AsJson = False,
) -> None:
    """Say why a trigger did or did not run on a day, or at a time in its own zone."""
    reply = call("GET", "why", trigger=trigger, at=" ".join(at or ["today"]))
    lines = [reply["sentence"]]
    for answer in reply["answers"]:
        if answer["sentence"] != reply["sentence"]:
            lines.append(f"  {answer['sentence']}" + (f" (run {answer['run_id']})" if answer["run_id"] else ""))
    lines.append(f"Asked about {reply['asked']}, in {reply['timezone']}.")
    report(reply, "\n".join(lines), as_json)


@app.command()
def forecast(
    start: Start = None,
    end: End = "7d",
    job: JobFilter = None,
    label: Label = "",
    team: TeamFilter = None,
    zone: Zone = None,
    as_json: AsJson = False,
) -> None:
    """Show how many runs will be under way at once, against the workers' slots."""
    reply = call("GET", "forecast", start=start, end=end, job=job, label=label, team=team, timezone=typed_zone(zone))
    if as_json:
        print_json(reply)
        return
    slots = f"workers have {counted(reply['capacity'], 'slot')}" if reply["capacity"] else "no worker is running"
    say(f"At most {counted(reply['peak'], 'run')} at once, from {counted(reply['triggers'], 'trigger')}; {slots}.")
    if over := reply["minutes_over_capacity"]:
        say(f"Runs will wait for a slot in {counted(over, 'minute')}.")
    for short in reply["shortages"]:
        has = counted(short["slots"], "slot") if short["slots"] or short["kind"] == "pool" else "no worker"
        needs = f"needs {short['needed']:,}, from {when(short['first_at'])}"
        say(f"The {short['kind']} {short['name']} has {has} and {needs}.")
    if external := reply.get("external"):
        say(f"External, and so counted without needing a slot: {counted(external, 'trigger')}.")
    if reply["unmeasured"]:
        say(f"Counted as under a minute, for want of a finished run: {counted(reply['unmeasured'], 'trigger')}.")
    if until := reply.get("expected_until"):
        say(f"Runs that follow very frequent jobs are counted only until {when(until)}.")
    peaks: dict[str, int] = {}
    for hour in reply["hours"]:
        day = f"{datetime.fromisoformat(hour['at']).astimezone():%a %Y-%m-%d}"
        peaks[day] = max(peaks.get(day, 0), hour["running"])
    say()
    show_list(list(peaks.items()), {"DAY": lambda row: row[0], "PEAK": lambda row: row[1]})
    say()
    columns: Columns = {"BUSIEST MINUTE": "at", "AT ONCE": "running", "STARTING": "starting"}
    show_list(reply["busiest"], columns, empty="Nothing is due.")


def _note(row: dict[str, Any]) -> str:
    note = f"External. {row['reason']}".strip() if row.get("external") else str(row["reason"])
    return note + (f"; moved to {when(row['moved_to'])}" if row["moved_to"] else "")


@app.command()
def agenda(
    start: Start = None,
    end: End = "1d",
    job: JobFilter = None,
    label: Label = "",
    team: TeamFilter = None,
    zone: Zone = None,
    limit: Limit = 1000,
    as_json: AsJson = False,
) -> None:
    """List coming fires, and due times that got or will get no run."""
    rows = call_all("agenda", limit, start=start, end=end, job=job, label=label, team=team, timezone=typed_zone(zone))
    columns: Columns = {
        "FIRST": "starts_at",
        "TRIGGER": lambda row: (
            f"{row['job']}/{row['trigger']}" if row["trigger"] else f"{row['job']} (run {row['run_id']})"
        ),
        "FIRES": "count",
        "STATE": "state",
        "NOTE": _note,
    }
    show_list(rows, columns, as_json, "Nothing is due.")


@app.command()
def days(
    start: Start = None,
    end: End = "7d",
    job: JobFilter = None,
    label: Label = "",
    team: TeamFilter = None,
    zone: Zone = None,
    as_json: AsJson = False,
) -> None:
    """Count each day's runs: those so far, failed, missed and still to come."""
    rows = call("GET", "days", start=start, end=end, job=job, label=label, team=team, timezone=typed_zone(zone))
    columns: Columns = {name.upper(): name for name in ("day", "runs", "failed", "missed", "planned", "peak")}
    show_list(rows, columns, as_json)


@app.command()
def interruptions(
    start: Start = None,
    end: End = "7d",
    job: JobFilter = None,
    label: Label = "",
    team: TeamFilter = None,
    zone: Zone = None,
    as_json: AsJson = False,
) -> None:
    """List pauses, and outages of the scheduler."""
    rows = call(
        "GET", "interruptions", start=start, end=end, job=job, label=label, team=team, timezone=typed_zone(zone)
    )
    columns: Columns = {
        "FROM": "starts_at",
        "UNTIL": "ends_at",
        "KIND": "kind",
        "COVERS": lambda row: row["covers"] or "everything",
        "NOTE": "reason",
    }
    show_list(rows, columns, as_json)


@app.command("clock-changes")
def clock_changes(
    days: Annotated[int, typer.Option(min=1, max=366, help="How far to look ahead.")] = 366,
    team: TeamFilter = None,
    as_json: AsJson = False,
) -> None:
    """Show coming clock changes, and what each affected trigger will do."""
    changes = call("GET", "clock-changes", days=days, team=team)
    lines = []
    for change in changes:
        lines.append(change["summary"])
        for row in change["affected"]:
            detail = ", ".join([row["timezone"], *(mark for mark in ("paused", "external") if row.get(mark))])
            lines.append(f"  {row['job']}/{row['trigger']} ({detail}): {row['message']}")
    nothing = f"No zone in use changes its clocks in the next {counted(days, 'day')}."
    report(changes, "\n".join(lines) or nothing, as_json)


@app.command()
def quieter(
    cron: Annotated[str, typer.Argument(metavar="EXPR", help="A cron expression with one minute.")],
    zone: Annotated[str, typer.Option("--tz", help="The expression's zone.")] = "UTC",
    as_json: AsJson = False,
) -> None:
    """Suggest a minute at which a new trigger would meet fewer other runs."""
    reply = call("GET", "quieter-minute", cron=cron, timezone=zone)
    advice = f"\nUse: {reply['cron']}" if reply["cron"] else ""
    report(reply, reply["message"] + advice, as_json)
