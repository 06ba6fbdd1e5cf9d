"""What can start a trigger other than a clock."""

from typing import Any

# A trigger's automation is one of these two, or the key of its event.
BY_SCHEDULE, BY_HAND = "schedule", "none"
EVENT_KEYS: tuple[str, ...] = ()
# The keys of schedules and policies that mean something without a clock.
KEYS_BY_HAND = frozenset({"timezone"})
KEYS_OF_EVENTS = KEYS_BY_HAND | {"max_fires", "max_late", "overlap"}
EVENT_OVERLAPS = ("queue", "allow")


def describe_automation(automation: str, trigger: dict[str, Any]) -> str:
    """Say in a sentence what starts a trigger that has no schedule, given its stored definition."""
    return "Only when started by hand"
