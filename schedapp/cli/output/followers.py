"""Says what a backfill or a clear would start downstream."""

from typing import Any

from schedapp.cli.output import say


def print_followers(reply: dict[str, Any], is_asked: bool) -> None:
    if followers := reply.get("would_follow"):
        say(
            "These would follow:"
            if is_asked
            else "Nothing downstream would start. With --downstream, these would follow:"
        )
        for each in followers:
            say(f"    {each['trigger']}: {each['when']}{'' if each['active'] else ' (paused, so only recorded)'}")
