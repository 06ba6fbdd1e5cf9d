"""`schedapp jobs`."""

from collections.abc import Callable
from typing import Annotated, Any

import typer

from schedapp.cli.client import call, call_all, create_if_missing, segment
from schedapp.cli.input import edits
from schedapp.cli.input.arguments import DryRun, JobName, Labels, TeamFilter
from schedapp.cli.input.confirmation import Yes
from schedapp.cli.input.edits import Settings, Unset, Version
from schedapp.cli.output import (
    AsJson,
    Columns,
    code_locations,
    print_json,
    report,
    say,
    show_definition,
    show_list,
    warn,
    when,
)
from schedapp.cli.output.changes import print_changes
from schedapp.timetable.durations import format_duration

app = typer.Typer(name="jobs", help="What runs.", no_args_is_help=True)

Shell = Annotated[str | None, typer.Option(help="The command that it runs.")]
Number = Annotated[int, typer.Argument(metavar="REVISION", min=1, help="A revision's number.")]


def _recent_runs(job: dict[str, Any]) -> str | None:
    figures = job["statistics"]
    if figures["success_rate"] is None:
        return None
    median = figures["median_duration"]
    typical = "" if median is None else f", median {format_duration(round(median, 2))}"
    return f"{figures['succeeded']:,} succeeded, {figures['failed']:,} failed{typical}"


@app.command("list")
def list_jobs(
    label: Labels = None,
    team: TeamFilter = None,
    source: Annotated[str | None, typer.Option(help="Only those of this source.")] = None,
    search: Annotated[str | None, typer.Option(help="Words of the name or the description.")] = None,
    as_json: AsJson = False,
) -> None:
    """List jobs."""
    columns = {name.upper(): name for name in ("id", "name", "team", "revision", "source", "labels", "description")}
    show_list(
        call_all("jobs", label=label, team=team, source=source, search=search),
        columns,
        as_json,
        "There are no such jobs.",
    )


def _reports(reports: dict[str, Any]) -> str:
    offsets = [f"{offset['trigger']}: {offset['sentence']}" for offset in reports["offsets"]]
    return " ".join([f"Last at {when(reports['last_at'])}.", *offsets]) if reports["last_at"] else "Not yet connected"


def _files(revision: dict[str, Any]) -> str:
    return ", ".join(revision["files"])


@app.command()
def show(
    job: JobName,
    revision: Annotated[int | None, typer.Option(min=1, help="An earlier revision instead.")] = None,
    as_json: AsJson = False,
) -> None:
    """Show a job's definition."""
    fields: Columns
    if revision:
        found = call("GET", f"jobs/{segment(job)}/revisions/{revision}")
        fields = {"Revision": "number", "Made": "created_at", "By": "created_by", "Commit": "commit", "Files": _files}
    else:
        found = call("GET", f"jobs/{segment(job)}")
        fields = {
            "Id": "id",
            "Team": "team",
            "Revision": "revision",
            "Version": "version",
            "Source": "source",
            "Recent runs": _recent_runs,
            "Triggers from code": lambda job: job["triggers_from_code"] or None,
            "Commit": "commit",
            "Reports": lambda job: _reports(job["reports"]) if job.get("reports") else None,
            "Code": lambda job: code_locations(job.get("code", {})),
        }
    show_definition(found, fields, as_json)


@app.command()
def create(
    name: Annotated[str, typer.Argument(help="The new job's name.")],
    shell: Shell = None,
    settings: Settings = None,
    dry_run: DryRun = False,
    yes: Yes = False,
    as_json: AsJson = False,
) -> None:
    """Create a job without a file."""
    definition = edits.edited({"name": name, "shell": shell}, settings)
    create_if_missing(dry_run)
    edits.save("POST", "jobs", definition, yes, as_json, dry_run=dry_run)


@app.command()
def update(
    job: JobName,
    shell: Shell = None,
    settings: Settings = None,
    unset: Unset = None,
    version: Version = None,
    dry_run: DryRun = False,
    yes: Yes = False,
    as_json: AsJson = False,
) -> None:
    """Change some of a job's keys. `--set name=NEW` renames it."""
    found = call("GET", path := f"jobs/{segment(job)}")
    definition = edits.edited(found["definition"] | ({} if shell is None else {"shell": shell}), settings, unset)
    version = found["version"] if version is None else version
    edits.save("PUT", path, definition, yes, as_json, dry_run=dry_run, version=version)


@app.command()
def delete(job: JobName, yes: Yes = False, as_json: AsJson = False) -> None:
    """Delete a job and its triggers. Run history stays."""
    edits.delete(f"jobs/{segment(job)}", yes, as_json)


@app.command()
def trends(job: JobName, as_json: AsJson = False) -> None:
    """Show a job's duration, lateness, success and peak memory on each of the last 90 days."""
    from schedapp.runner.values import size_in_words

    found = call("GET", f"jobs/{segment(job)}/trends")
    if as_json:
        print_json(found)
        return
    columns: Columns = {
        "DAY (UTC)": "day",
        "SUCCEEDED": "succeeded",
        "FAILED": "failed",
        "MISSED": lambda day: "some" if day["missed"] else None,
        "MEDIAN": _seconds("median_duration"),
        "P95": _seconds("p95_duration"),
        "LATE BY": _seconds("median_lateness"),
        "MEMORY": lambda day: day["peak_memory"] and size_in_words(day["peak_memory"]),
        "NEW REVISIONS": lambda day: [str(made["number"]) for made in found["revisions"] if made["day"] == day["day"]],
    }
    show_list(found["days"], columns, empty="No run of it has ended in the last 90 days.")
    for problem in found["problems"]:
        say(f"\n{problem['title']}. {problem['cause']}")
    if not found["complete"]:
        warn("A scheduler has yet to count some runs, so some days may be missing.")


def _seconds(key: str) -> Callable[[dict[str, Any]], str | None]:
    return lambda day: None if day[key] is None else format_duration(round(day[key], 2 if day[key] < 10 else 0))


@app.command()
def revisions(job: JobName, as_json: AsJson = False) -> None:
    """List a job's revisions, newest first."""
    columns = {"REVISION": "number", "MADE": "created_at", "BY": "created_by", "COMMIT": "commit"}
    show_list(call_all(f"jobs/{segment(job)}/revisions"), columns, as_json)


@app.command()
def diff(job: JobName, revision: Number, as_json: AsJson = False) -> None:
    """Show what a revision changed."""
    lines = call("GET", f"jobs/{segment(job)}/revisions/{revision}")["diff"]
    report(lines, "\n".join(lines), as_json)


@app.command()
def revert(job: JobName, revision: Number, version: Version = None, as_json: AsJson = False) -> None:
    """Make a new revision that is the same as an earlier one."""
    reply = call("POST", f"jobs/{segment(job)}/revert", {"revision": revision, "version": version})
    print_changes(reply, as_json)
