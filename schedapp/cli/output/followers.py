"""Says what a backfill or a clear would start downstream."""

from typing import Any

from schedapp.cli.output import say, warn


def print_followers(reply: dict[str, Any], is_asked: bool) -> None:
    if followers := reply.get("would_follow"):
        say(
            "These would follow:"
            if is_asked
            else "Nothing downstream would start. With --downstream, these would follow:"
        )
        for each in followers:
            say(f"    {each['trigger']}: {each['when']}{'' if each['active'] else ' (paused, so only recorded)'}")


def warn_of_withheld(reply: dict[str, Any]) -> None:
    if reply.get("would_follow"):
        warn("A run that had ended starts nothing downstream again. Once it ends, `schedapp runs downstream RUN` does.")
