"""`schedapp schedules`, `calendars`, `pools` and `scheduled-jobs`."""

import json
from typing import Annotated, Any

import typer

from schedapp.cli.client import call, call_all, create_if_missing, segment
from schedapp.cli.input import edits
from schedapp.cli.input.arguments import DryRun
from schedapp.cli.input.confirmation import Yes
from schedapp.cli.input.edits import Settings, Unset, Version
from schedapp.cli.output import AsJson, Columns, show_definition, show_list, show_one
from schedapp.spec.names import composed

app = typer.Typer()

Name = Annotated[str, typer.Argument(metavar="NAME", callback=composed)]


def _add_group(path: str, about: str, columns: Columns, fields: Columns, deleting: str, can_save: bool = True) -> None:
    """Add a group with the commands `list`, `show` and `delete`, and perhaps `save`."""
    group, things = typer.Typer(help=about, no_args_is_help=True), path.replace("-", " ")
    app.add_typer(group, name=path)

    @group.command("list", help=f"List {things}.")
    def list_all(as_json: AsJson = False) -> None:
        show_list(call_all(path), columns, as_json, f"There are no {things}.")

    @group.command(help=f"Show a {things[:-1]}.")
    def show(name: Name, as_json: AsJson = False) -> None:
        found = call("GET", f"{path}/{segment(name)}")
        (show_definition if "definition" in found else show_one)(found, fields, as_json)

    @group.command(help=deleting)
    def delete(name: Name, yes: Yes = False, as_json: AsJson = False) -> None:
        edits.delete(f"{path}/{segment(name)}", yes, as_json)

    if not can_save:
        return

    @group.command(help=f"Create a {path[:-1]}, or change some of its keys. `--set name=NEW` renames it.")
    def save(
        name: Name,
        settings: Settings = None,
        unset: Unset = None,
        version: Version = None,
        dry_run: DryRun = False,
        yes: Yes = False,
        as_json: AsJson = False,
    ) -> None:
        create_if_missing(dry_run)
        found: dict[str, Any] = next((row for row in call_all(path) if row["name"] == name), {})
        definition = edits.edited(found.get("definition", {}), settings, unset)
        version = found.get("version") if version is None else version
        edits.save("PUT", f"{path}/{segment(name)}", definition, yes, as_json, dry_run=dry_run, version=version)


def _jobs(row: dict[str, Any]) -> list[str]:
    return [f"{job['job']} (revision {job['revision']})" for job in row["jobs"]]


_add_group(
    "schedules",
    "Named schedules, which triggers share.",
    {"ID": "id", "NAME": "name", "TYPE": "type", "PAYLOAD": lambda row: json.dumps(row["payload"])},
    {"Id": "id", "Version": "version", "Source": "source", "When": "when", "Triggers": "triggers"},
    "Delete a schedule and the triggers that use it. Run history stays.",
)
_add_group(
    "calendars",
    "Days on which schedules do not fire.",
    {"NAME": "name", "SOURCE": "source", "DESCRIPTION": "description"},
    {"Version": "version", "Source": "source"},
    "Delete a calendar that nothing uses.",
)
_add_group(
    "pools",
    "Limits on how many steps run at once.",
    {"NAME": "name", "SLOTS": "slots", "IN USE": "in_use", "SOURCE": "source", "DESCRIPTION": "description"},
    {"Version": "version", "Source": "source", "In use": "in_use"},
    "Delete a pool that nothing uses.",
)
_add_group(
    "scheduled-jobs",
    "Scheduled jobs that were deployed from LOC files.",
    {"NAME": "name", "SCHEDULE": "schedule", "JOBS": _jobs, "DESCRIPTION": "description"},
    {"Name": "name", "Description": "description", "Schedule": "schedule", "Jobs": _jobs},
    "Delete a scheduled job's triggers. Run history stays.",
    can_save=False,
)
