"""Says what a dry run would hit downstream."""

from typing import Any

from schedapp.cli.output import print_json, say


def print_hits(hits: list[dict[str, Any]]) -> None:
    if hits:
        say("\n    ".join(["This would hit:", *(f"{hit['trigger']}: {hit['effect']}" for hit in hits)]))


def print_dry_run(reply: dict[str, Any], as_json: bool) -> None:
    if as_json:
        print_json(reply)
        return
    print_hits(reply["downstream"])
    if not reply["downstream"]:
        say("No job or deadline downstream would be hit.")
    say("This was a dry run: nothing was paused.")
