"""Arguments that several commands take."""

from contextlib import suppress
from typing import Annotated, Any

import typer

from schedapp.cli.client import call_all, segment
from schedapp.spec.problems import InvalidInput
from schedapp.spec.values import read_value


def _complete_job(incomplete: str) -> list[str]:
    with suppress(Exception):  # Whatever is wrong, the middle of a command line is no place to say it.
        return [job["name"] for job in call_all("jobs", 1000, search=incomplete) if job["name"].startswith(incomplete)]
    return []


def _complete_trigger(incomplete: str) -> list[str]:
    job, slash, _ = incomplete.partition("/")
    with suppress(Exception):
        names = [f"{row['job']}/{row['name']}" for row in call_all("triggers", 1000, job=job if slash else None)]
        return [name for name in names if name.startswith(incomplete)]
    return []


JobName = Annotated[str, typer.Argument(metavar="JOB", help="A job's name or id.", autocompletion=_complete_job)]
JobFilter = Annotated[str | None, typer.Option("--job", help="Only this job's.", autocompletion=_complete_job)]
TriggerName = Annotated[
    str, typer.Argument(metavar="JOB/NAME", help="JOB alone will do if it has one.", autocompletion=_complete_trigger)
]
TriggerNames = Annotated[list[str] | None, typer.Argument(metavar="[JOB/NAME]...", autocompletion=_complete_trigger)]
RunId = Annotated[int, typer.Argument(metavar="RUN", min=0, help="A run's id.")]
Labels = Annotated[
    list[str] | None, typer.Option("--label", "-l", metavar="KEY[=VALUE]", help="Only with this label; repeatable.")
]
Label = Annotated[str, typer.Option("--label", "-l", metavar="KEY[=VALUE]", help="Only with this label.")]
TeamFilter = Annotated[
    str | None, typer.Option("--team", metavar="NAME|mine", help="Only this team's, or your teams'.")
]
Downstream = Annotated[bool, typer.Option("--downstream", help="Also start the triggers that follow the job.")]
DryRun = Annotated[bool, typer.Option("--dry-run", help="Show what would happen, and change nothing.")]
Limit = Annotated[int, typer.Option("--limit", "-n", min=1, help="How many at most.")]
Zone = Annotated[str | None, typer.Option("--tz", help="For times without an offset. Default: this machine's zone.")]


def typed_zone(given: str | None) -> str:
    """Return the zone for times that belong to no schedule: this machine's by default, as in what commands print."""
    from schedapp.spec.moments import machine_zone

    if not (zone := given or machine_zone()):
        raise InvalidInput("Cannot tell this machine's time zone; give --tz, such as --tz Europe/London.")
    return zone


def typed_range(since: str | None, until: str | None, zone: str | None) -> dict[str, Any]:
    return {"since": since, "until": until, "timezone": typed_zone(zone) if since or until else zone}


def trigger_path(reference: str) -> str:
    job, _, name = reference.partition("/")
    if not name:
        names = [trigger["name"] for trigger in call_all("triggers", 10, job=job)] if job else []
        if len(names) != 1:
            choices = ", ".join(f"{job}/{name}" for name in names)
            advice = f"use one of {choices}" if names else f"{job} has none"
            raise InvalidInput(f"name one trigger as JOB/NAME; {advice}")
        [name] = names
    return f"jobs/{segment(job)}/triggers/{segment(name)}"


def pairs(texts: list[str] | None, option: str, as_text: bool = False) -> dict[str, Any]:
    """Parse `KEY=VALUE` options."""
    found = {}
    for text in texts or ():
        key, equals, value = text.partition("=")
        if not equals or not key.strip():
            raise InvalidInput(f"write KEY=VALUE, not {text!r}", option)
        found[key.strip()] = value if as_text else read_value(value)
    return found
