"""The options that choose runs, for the commands that list, retry and cancel them."""

from typing import Annotated, Any

import typer

from schedapp.cli.input.arguments import typed_range

Search = Annotated[str | None, typer.Option(metavar="TEXT", help="Only of jobs whose names contain this.")]
Trigger = Annotated[str | None, typer.Option(metavar="JOB/NAME", help="Only this trigger's.")]
State = Annotated[str | None, typer.Option(help="Such as failed, running, missed or delayed.")]
Kind = Annotated[str | None, typer.Option(help="scheduled, manual, task, backfill or skip.")]
Backfill = Annotated[int | None, typer.Option(help="Only this backfill's.")]
Last = Annotated[str | None, typer.Option(metavar="DURATION", help="Due within this long before now, such as 7d.")]
Since = Annotated[str | None, typer.Option(help="Due at or after this.")]
Until = Annotated[str | None, typer.Option(help="Due at or before this.")]

_AS_IN_API = ("job", "search", "trigger", "state", "kind", "backfill", "label", "team", "last")


def given_filters(context: typer.Context) -> dict[str, Any]:
    """Return the filters that the command was given, as the API takes them."""
    given = context.params
    wanted = {name: given[name] for name in _AS_IN_API} | typed_range(given["since"], given["until"], given["zone"])
    return {name: value for name, value in wanted.items() if value not in (None, (), [])}
