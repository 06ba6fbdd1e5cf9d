"""`schedapp preview`. It needs no server and no database, unless it is asked about a stored calendar or job."""

import shlex
from dataclasses import replace
from datetime import UTC, datetime
from typing import TYPE_CHECKING, Annotated, Any, cast

import typer

from schedapp.cli.client import call
from schedapp.cli.output import AsJson, print_json, say, show_list
from schedapp.spec.problems import InvalidInput

if TYPE_CHECKING:
    from schedapp.spec.preview.answer import PreviewAnswer

app = typer.Typer()

_OPTIONS = {"timezone": "--tz", "count": "-n", "zones": "--zone", "cron": "EXPR"}


def _option(help_text: str, metavar: str, *names: str) -> Any:
    return typer.Option(*names, help=help_text, metavar=metavar, show_default=False)


@app.command()
def preview(
    cron: Annotated[str | None, typer.Argument(metavar="EXPR", help="Cron, or another tool's schedule.")] = None,
    timezone: Annotated[str | None, _option("The schedule's time zone (default UTC).", "ZONE", "--tz")] = None,
    after: Annotated[str | None, _option("Look from this time instead of now.", "TIME")] = None,
    count: Annotated[int, typer.Option("-n", "--count", help="How many fires to show.")] = 8,
    on_gap: Annotated[str | None, _option("For a time that the clocks skip.", "shift|delay|skip")] = None,
    on_repeat: Annotated[str | None, _option("For a time that happens twice.", "first|second|both")] = None,
    every: Annotated[str | None, _option("An interval, instead of EXPR.", "DURATION")] = None,
    at: Annotated[str | None, _option("One time, instead of EXPR.", "TIME")] = None,
    rrule: Annotated[str | None, _option("An RFC 5545 rule, instead of EXPR.", "RULE")] = None,
    start: Annotated[str | None, _option("The schedule's start.", "TIME")] = None,
    end: Annotated[str | None, _option("The schedule's end.", "TIME")] = None,
    except_at: Annotated[list[str] | None, _option("Leave out this day or time.", "TIME")] = None,
    max_fires: Annotated[int | None, _option("Stop after so many fires.", "N")] = None,
    jitter: Annotated[str | None, _option("Start up to this much later.", "DURATION")] = None,
    business_day: Annotated[str | None, _option("Only on this business day of the month.", "N|last")] = None,
    holidays: Annotated[list[str] | None, _option("Leave out a place's holidays, such as GB-ENG.", "PLACE")] = None,
    weekends: Annotated[bool, typer.Option("--weekends", help="Leave out Saturdays and Sundays.")] = False,
    calendar: Annotated[list[str] | None, _option("Leave out a stored calendar's days.", "NAME")] = None,
    on_excluded: Annotated[str | None, _option("For a day that is left out.", "skip|next|previous")] = None,
    zones: Annotated[list[str] | None, _option("Show the fires in this zone too.", "ZONE", "--zone")] = None,
    window: Annotated[str | None, _option("Show when a step with this window starts.", "HH:MM-HH:MM")] = None,
    takes: Annotated[str | None, _option("How long the job usually takes.", "DURATION")] = None,
    job: Annotated[str | None, _option("Use a stored job's windows and usual times.", "NAME")] = None,
    as_json: AsJson = False,
) -> None:
    """Show when a schedule fires, and warn of its traps in the next 12 months."""
    given = locals() | {"as_json": None}  # Every other argument has the name of a key of `PreviewQuestion`.
    if [cron, every, at, rrule].count(None) != 3:
        raise InvalidInput('give one schedule: an expression such as "30 2 * * *", --every, --at or --rrule')
    opens, _, closes = (window or "").partition("-")
    given["window"] = {"from": opens, "to": closes} if window else None
    try:
        found = _ask({key: value for key, value in given.items() if value is not None})
    except InvalidInput as error:
        problems = [replace(p, path=(_option_name(str(p.path[0])),) if p.path else ()) for p in error.problems]
        raise InvalidInput(problems) from None
    if as_json:
        print_json(found)
    else:
        _show(found)


def _ask(question: dict[str, Any]) -> "PreviewAnswer":
    if question.get("calendar") or "job" in question:
        return cast("PreviewAnswer", call("POST", "preview", question))
    from schedapp.spec.preview.answer import PreviewQuestion, answer

    return answer(PreviewQuestion.parse(question), datetime.now(UTC))


def _option_name(key: str) -> str:
    return _OPTIONS.get(key, f"--{key.replace('_', '-')}")


def _show(found: "PreviewAnswer") -> None:
    from schedapp.timetable.foreign.reading import Reading
    from schedapp.timetable.instants import to_instant
    from schedapp.timetable.wording import local_moment
    from schedapp.timetable.zones import get_zone

    def local(moment: str, zone: str = found["timezone"]) -> str:
        return local_moment(to_instant(datetime.fromisoformat(moment)), get_zone(zone))

    notes: dict[str, list[str]] = {fire: [] for fire in found["fires"]}
    for start in found["starts"]:
        outcome = f"starts {local(start['starts'])}" if start["starts"] else "is skipped"
        notes[start["due"]].append(f"{start['step']} {outcome}")
    for left in found["excluded"]:
        outcome = f"moved to {local(left['moved_to'])}" if left["moved_to"] else "left out"
        notes[left["at"]] = [f"{outcome}: {left['reason']}"]
    zones = [found["timezone"], *found["zones"]]
    rows = [{zone: local(at, zone) for zone in zones} | {"NOTE": "; ".join(notes[at])} for at in sorted(notes)]
    columns = [*zones, "NOTE"] if any(notes.values()) else zones
    for number, reading in enumerate(Reading(**each) for each in found.get("readings", [])):
        say(f"{'Or read' if number else 'Read'} as {reading.tool}: {reading.written}")
        if reading.command:
            say(f"  The rest is the command: {reading.command}")
        for note in reading.notes:
            say(f"  {note}")
        say("What follows is for the first reading.\n" if number else "")
    say(f"{found['description']} ({found['timezone']})\n")
    show_list(rows, {name: name for name in columns}, empty="It has no more fires.")
    for warning in found["warnings"]:
        say(f"\nWarning ({warning['code']}): {warning['message']}")
        if fix := warning["fix"]:
            words = [
                shlex.quote(value) if key == "cron" else f"{_option_name(key)} {shlex.quote(value)}"
                for key, value in fix["changes"].items()
                if value is not None
            ]
            if fix["step"]:
                words = [f"set {key} to {value}" for key, value in fix["changes"].items()]
            say(f"  {fix['label']}: {' '.join(words)}" if words else f"  {fix['label']}")
