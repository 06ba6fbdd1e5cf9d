"""Shows and confirms changes to definitions."""

from collections import Counter
from typing import Annotated, Any

import typer

from schedapp.cli.client import call
from schedapp.cli.input.arguments import pairs
from schedapp.cli.output import confirm, confirming, print_json, say, warn, when
from schedapp.spec.problems import InvalidInput
from schedapp.timetable.wording import counted

Settings = Annotated[
    list[str] | None,
    typer.Option("--set", metavar="KEY=VALUE", help="Any key of a file, such as retries=2 or env_vars.MODE=fast."),
]
Unset = Annotated[list[str] | None, typer.Option("--unset", metavar="KEY", help="Remove this key; repeatable.")]
Version = Annotated[int | None, typer.Option(help="Refuse if the job's version, as `show` gave it, has moved on.")]

_MOST_LISTED = 200
_MOST_NAMED = 3
_STILL_FIRING = {"job": "its triggers keep firing", "trigger": "it keeps firing"}
_VERBS = {"created": "create", "updated": "update", "deleted": "delete"}


def print_changes(reply: dict[str, Any], as_json: bool = False) -> None:
    if as_json:
        print_json(reply)
        return
    changes, dry_run = reply["changes"], reply["dry_run"]
    # What starts at once is never among those left out.
    listed = [change for index, change in enumerate(changes) if index < _MOST_LISTED or change["starts_at_once"]]
    for change in listed:
        say("\n    ".join([_line(change, dry_run), *change["fires"]]))
    if len(changes) > len(listed):
        totals = Counter((change["kind"], change["action"]) for change in changes)
        summary = ", ".join(f"{counted(count, kind)} {action}" for (kind, action), count in totals.items())
        say(f"... and {len(changes) - len(listed):,} more, which --json lists. In all: {summary}.")
    for warning in reply["warnings"]:
        warn(_warning(warning))
    if reply["more_warnings"]:
        warn(f"There are more warnings than these {len(reply['warnings'])}.")
    if not changes:
        say("Nothing would change." if dry_run else "Nothing changed.")
    elif dry_run:
        say("This was a dry run: nothing was saved.")
    for notice in reply["notices"]:
        warn(notice)
    for leftover in reply["leftovers"]:
        kind, name = leftover["kind"], leftover["name"]
        effect = _STILL_FIRING.get(kind, "it is kept")
        advice = "" if kind in _STILL_FIRING else " once nothing uses it"
        warn(f"The {kind} {name} is no longer declared, but {effect}; --prune deletes it{advice}.")


def _line(change: dict[str, Any], dry_run: bool) -> str:
    action = f"Would {_VERBS[change['action']]}" if dry_run else change["action"].capitalize()
    line = f"{action} {change['kind']} {change['name']}"
    if change["fields"]:
        line += f" ({', '.join(change['fields'])})"
    if change["starts_at_once"]:
        line += f": {counted(change['starts_at_once'], 'run')} will start at once"
    elif change["kind"] == "trigger" and change["action"] != "deleted":
        line += f": next run {when(change['next_fire_at'])}" if change["next_fire_at"] else ": no next run"
    return line


def _warning(warning: dict[str, Any]) -> str:
    named, others = warning["subjects"][:_MOST_NAMED], warning["subjects"][_MOST_NAMED:]
    subjects = ", ".join(named) + f" and {len(others):,} more" * bool(others)
    fix = f" To fix: {warning['fix']}." if warning["fix"] else ""
    return f"Warning ({warning['code']}) for {subjects}: {warning['message']}{fix}"


def save(method: str, path: str, definition: Any, yes: bool, as_json: bool, **query: Any) -> None:
    print_changes(confirming(lambda agreed: call(method, path, definition, confirmed=agreed, **query), yes), as_json)


def delete(path: str, yes: bool, as_json: bool) -> None:
    """Names all that will go before it asks."""
    if not yes:
        doomed = [f"{change['kind']} {change['name']}" for change in call("DELETE", path, dry_run=True)["changes"]]
        confirm("This deletes:\n  " + "\n  ".join(doomed) + "\nRun history stays. Delete?", yes)
    print_changes(call("DELETE", path), as_json)


def edited(definition: dict[str, Any], settings: list[str] | None, unset: list[str] | None = None) -> dict[str, Any]:
    """The definition after `--set` and `--unset`. `map.key` reaches one level in."""
    for path, value in (dict.fromkeys(unset or ()) | pairs(settings, "--set")).items():
        outer, _, inner = path.partition(".")
        holder = definition.setdefault(outer, {}) if inner else definition
        if not isinstance(holder, dict):
            raise InvalidInput("this has no keys of its own; set it as a whole", outer)
        if value is not None:
            holder[inner or outer] = value
        elif holder.pop(inner or outer, None) is None:
            raise InvalidInput("this is not set, so there is nothing to remove", path)
    return definition
