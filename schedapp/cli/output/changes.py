"""Prints what a deploy or an edit changed."""

from collections import Counter
from typing import Any

from schedapp.cli.output import print_json, say, warn, when
from schedapp.cli.output.downstream import print_impact
from schedapp.timetable.wording import counted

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
    print_impact(reply.get("downstream", []))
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
    elif starts := change.get("when"):
        line += f": runs {starts[0].lower()}{starts[1:]}"
    elif change["kind"] == "trigger" and change["action"] != "deleted":
        line += f": next run {when(change['next_fire_at'])}" if change["next_fire_at"] else ": no next run"
    return line


def _warning(warning: dict[str, Any]) -> str:
    named, others = warning["subjects"][:_MOST_NAMED], warning["subjects"][_MOST_NAMED:]
    subjects = ", ".join(named) + (f" and {len(others):,} more" if others else "")
    fix = f" To fix: {warning['fix']}." if warning["fix"] else ""
    return f"Warning ({warning['code']}) for {subjects}: {warning['message']}{fix}"
