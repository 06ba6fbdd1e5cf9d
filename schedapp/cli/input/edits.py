"""Edits a definition from options, and saves or deletes it after any confirmation."""

from typing import Annotated, Any

import typer

from schedapp.cli.client import call
from schedapp.cli.input.arguments import pairs
from schedapp.cli.input.confirmation import confirm, confirming
from schedapp.cli.output.changes import print_changes
from schedapp.spec.problems import InvalidInput

Settings = Annotated[
    list[str] | None,
    typer.Option("--set", metavar="KEY=VALUE", help="Any key of a file, such as retries=2 or env_vars.MODE=fast."),
]
Unset = Annotated[list[str] | None, typer.Option("--unset", metavar="KEY", help="Remove this key; repeatable.")]
Version = Annotated[int | None, typer.Option(help="Refuse if the version that `show` gave has changed since.")]
_MOST_NAMED = 50


def save(method: str, path: str, definition: Any, yes: bool, as_json: bool, **query: Any) -> None:
    print_changes(confirming(lambda agreed: call(method, path, definition, confirmed=agreed, **query), yes), as_json)


def delete(path: str, yes: bool, as_json: bool) -> None:
    """Delete something, after naming all that will go with it and asking."""
    if not yes:
        names = [f"{change['kind']} {change['name']}" for change in call("DELETE", path, dry_run=True)["changes"]]
        if len(names) > _MOST_NAMED:  # The thing itself comes last.
            names[_MOST_NAMED - 2 : -1] = [f"... and {len(names) - _MOST_NAMED + 1:,} more triggers"]
        confirm("This deletes:\n  " + "\n  ".join(names) + "\nRun history stays. Delete?", yes)
    print_changes(call("DELETE", path), as_json)


def edited(definition: dict[str, Any], settings: list[str] | None, unset: list[str] | None = None) -> dict[str, Any]:
    """Return the definition after `--set` and `--unset`. `map.key` reaches one level in."""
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
