"""Says what a change, a pause, a backfill or a clear would do to the jobs downstream."""

from typing import Any

from schedapp.cli.output import print_json, say, warn


def print_impact(hits: list[dict[str, Any]]) -> None:
    if hits:
        say("\n    ".join(["This would hit:", *(f"{hit['trigger']}: {hit['effect']}" for hit in hits)]))


def print_pause_dry_run(reply: dict[str, Any], as_json: bool) -> None:
    if as_json:
        print_json(reply)
        return
    print_impact(reply["downstream"])
    if not reply["downstream"]:
        say("No job or deadline downstream would be hit.")
    say("This was a dry run: nothing was paused.")


def print_followers(reply: dict[str, Any], with_downstream: bool) -> None:
    if followers := reply.get("would_follow"):
        say(
            "These would follow:"
            if with_downstream
            else "Nothing downstream would start. With --downstream, these would follow:"
        )
        for each in followers:
            say(f"    {each['trigger']}: {each['when']}{'' if each['active'] else ' (paused, so only recorded)'}")


def warn_of_unstarted_followers(reply: dict[str, Any]) -> None:
    if reply.get("would_follow"):
        warn("A run that had ended starts nothing downstream again. Once it ends, `schedapp runs downstream RUN` does.")
