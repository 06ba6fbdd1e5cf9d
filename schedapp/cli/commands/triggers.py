"""`schedapp triggers`."""

from collections.abc import Callable
from datetime import UTC, datetime
from typing import Annotated, Any

import typer

from schedapp.cli.client import call, call_all, segment
from schedapp.cli.input import edits
from schedapp.cli.input.arguments import DryRun, JobFilter, Labels, TeamFilter, TriggerName, TriggerNames, trigger_path
from schedapp.cli.input.confirmation import Yes, confirming
from schedapp.cli.input.edits import Settings, Unset, Version
from schedapp.cli.output import AsJson, Columns, report, show_definition, show_list, when
from schedapp.cli.output.downstream import print_pause_dry_run
from schedapp.spec.events import EVENT_KEYS
from schedapp.spec.names import printable
from schedapp.spec.problems import InvalidInput
from schedapp.timetable.wording import counted

app = typer.Typer(name="triggers", help="When jobs run.", no_args_is_help=True)

Cron = Annotated[str | None, typer.Option(help="A cron expression.")]
Every = Annotated[str | None, typer.Option(help="An interval, such as 10m.")]
At = Annotated[str | None, typer.Option(help="One time.")]
Zone = Annotated[str | None, typer.Option("--tz", help="The schedule's zone.")]
Named = Annotated[str | None, typer.Option(help="A named schedule.")]
After = Annotated[list[str] | None, typer.Option(metavar="JOB", help="Follow this job; repeatable.")]
Webhook = Annotated[bool, typer.Option("--webhook", help="Start on a request; see `schedapp url`.")]
Files = Annotated[str | None, typer.Option(metavar="PATTERN", help="Start for each new or changed file.")]
Everything = Annotated[bool, typer.Option("--all", help="Every trigger.")]

_KINDS = ("cron", "every", "at", "rrule", "schedule", *EVENT_KEYS)
_COLUMNS: Columns = {
    "TRIGGER": lambda row: f"{row['job']}/{row['name']}",
    "STATE": "state",
    "NEXT RUN": "next_fire_at",
    "SCHEDULE": "when",
    "ZONE": "timezone",
}
_FIELDS: Columns = {
    "Job": "job",
    "Revision": "revision",
    "Version": "version",
    "Source": "source",
    "State": "state",
    "Problem": "problem",
    "Resumes": "resume_at",
    "Schedule": "when",
    "Zone": "timezone",
    "Next runs": lambda row: [when(fire) for fire in row["next_fires"]],
}


@app.command("list")
def list_triggers(
    job: JobFilter = None,
    label: Labels = None,
    team: TeamFilter = None,
    active: Annotated[bool | None, typer.Option("--active/--paused", help="Only those that are so.")] = None,
    as_json: AsJson = False,
) -> None:
    """List triggers and their next runs."""
    found = sorted(
        call_all("triggers", job=job, label=label, team=team, active=active), key=lambda t: (t["job"], t["name"])
    )
    show_list(found, _COLUMNS, as_json, "There are no such triggers.")


@app.command()
def show(trigger: TriggerName, as_json: AsJson = False) -> None:
    """Show a trigger's definition and its next runs."""
    show_definition(call("GET", trigger_path(trigger)), _FIELDS, as_json)


def _rescheduled(
    definition: dict[str, Any], after: list[str] | None, webhook: bool, files: str | None, **keys: str | None
) -> dict[str, Any]:
    """Apply the schedule options that were given. A new kind of schedule replaces the old one."""
    given: dict[str, Any] = {key: value for key, value in keys.items() if value is not None}
    if after:
        given["after"] = definition.get("after", {}) | {"jobs": after}
    if webhook:
        given["webhook"] = definition.get("webhook", True)
    if files is not None:
        given["files"] = definition.get("files", {}) | {"pattern": files}
    replaced = _KINDS if given.keys() & _KINDS else ()
    return {key: value for key, value in definition.items() if key not in replaced} | given


@app.command()
def create(
    trigger: Annotated[str, typer.Argument(metavar="JOB/NAME", help="The job, and the new trigger's name.")],
    cron: Cron = None,
    every: Every = None,
    at: At = None,
    zone: Zone = None,
    schedule: Named = None,
    after: After = None,
    webhook: Webhook = False,
    files: Files = None,
    settings: Settings = None,
    dry_run: DryRun = False,
    yes: Yes = False,
    as_json: AsJson = False,
) -> None:
    """Add a trigger to a job."""
    job, _, name = trigger.partition("/")
    if not name:
        raise InvalidInput(f"name the new trigger too, as in {job}/nightly")
    definition = _rescheduled(
        {"name": name}, after, webhook, files, cron=cron, every=every, at=at, timezone=zone, schedule=schedule
    )
    definition = edits.edited(definition, settings)
    edits.save("POST", f"jobs/{segment(job)}/triggers", definition, yes, as_json, dry_run=dry_run)


@app.command()
def update(
    trigger: TriggerName,
    cron: Cron = None,
    every: Every = None,
    at: At = None,
    zone: Zone = None,
    schedule: Named = None,
    after: After = None,
    webhook: Webhook = False,
    files: Files = None,
    settings: Settings = None,
    unset: Unset = None,
    version: Version = None,
    dry_run: DryRun = False,
    yes: Yes = False,
    as_json: AsJson = False,
) -> None:
    """Change some of a trigger's keys. A new schedule applies from now on."""
    found = call("GET", path := trigger_path(trigger))
    definition = _rescheduled(
        found["definition"], after, webhook, files, cron=cron, every=every, at=at, timezone=zone, schedule=schedule
    )
    version = found["version"] if version is None else version
    definition = edits.edited(definition, settings, unset)
    edits.save("PUT", path, definition, yes, as_json, dry_run=dry_run, version=version)


@app.command()
def delete(trigger: TriggerName, yes: Yes = False, as_json: AsJson = False) -> None:
    """Delete a trigger. Run history stays."""
    edits.delete(trigger_path(trigger), yes, as_json)


@app.command()
def pause(
    names: TriggerNames = None,
    job: JobFilter = None,
    label: Labels = None,
    everything: Everything = False,
    until: Annotated[str | None, typer.Option(help="Resume by itself: a time in its zone, or such as 2h.")] = None,
    dry_run: DryRun = False,
    as_json: AsJson = False,
) -> None:
    """Pause triggers. Their due times are recorded as paused, and never replayed."""
    path, chosen = _chosen(names or [], job, label or [], everything)
    if dry_run:
        print_pause_dry_run(call("POST", f"{path}/pause", chosen | {"until": until, "dry_run": True}), as_json)
        return
    _report(call("POST", f"{path}/pause", chosen | {"until": until}), _paused, "They are all paused already.", as_json)


@app.command()
def resume(
    names: TriggerNames = None,
    job: JobFilter = None,
    label: Labels = None,
    everything: Everything = False,
    yes: Yes = False,
    as_json: AsJson = False,
) -> None:
    """Resume triggers at their next due times."""
    path, chosen = _chosen(names or [], job, label or [], everything)
    reply = confirming(lambda agreed: call("POST", f"{path}/resume", chosen | {"confirmed": agreed}), yes)
    _report(reply, _resumed, "They are all active already.", as_json)


@app.command("files")
def existing_files(
    trigger: TriggerName,
    run: Annotated[bool | None, typer.Option("--run/--ignore", help="Decide on the files that it lists.")] = None,
    limit: Annotated[int, typer.Option("--limit", "-n", min=1, help="How many files to list.")] = 1000,
    as_json: AsJson = False,
) -> None:
    """Show who watches a trigger's files, and which were there before it."""
    path = f"{trigger_path(trigger)}/files"
    if run is not None:
        reply = call("POST", path, {"existing": "run" if run else "ignore"})
        report(reply, f"{counted(reply['files'], 'file')} will {'run' if run else 'be ignored'}.", as_json)
        return
    watch = call("GET", path, limit=limit)
    lines = [watch["problem"] or (f"Watched by {watch['worker']}." if watch["worker"] else "No worker has looked yet.")]
    if watch["existing"]:
        lines += [f"It found {counted(watch['existing'], 'file')} already there. Decide with --run or --ignore."]
    report(watch, "\n".join([*lines, *map(printable, watch["files"])]), as_json)


def _chosen(names: list[str], job: str | None, labels: list[str], everything: bool) -> tuple[str, dict[str, Any]]:
    """Return the route and the body for one trigger, or for many."""
    if len(names) == 1 and job is None and not labels:
        return trigger_path(names[0]), {}
    return "triggers", {"triggers": names, "job": job, "label": labels, "all": everything}


def _report(reply: Any, sentence: Callable[[Any], str], unchanged: str, as_json: bool) -> None:
    triggers = reply if isinstance(reply, list) else [reply]
    report(reply, "\n".join(map(sentence, triggers)) or unchanged, as_json)


def _paused(trigger: dict[str, Any]) -> str:
    ending = f" until {when(trigger['resume_at'])}" if trigger["resume_at"] else ""
    return f"Paused {trigger['job']}/{trigger['name']}{ending}."


def _resumed(trigger: dict[str, Any]) -> str:
    coming = f"Its next run is at {when(at)}." if (at := trigger["next_fire_at"]) else "It has no next run."
    if trigger.get("automation", "schedule") != "schedule" and trigger["state"] != "ended":
        coming = f"It runs {trigger['when'][0].lower()}{trigger['when'][1:]}."
    if at and datetime.fromisoformat(at) <= datetime.now(UTC):
        coming = f"It starts at once, with what has been due since {when(at)}."
    return f"Resumed {trigger['job']}/{trigger['name']}. {coming}"
