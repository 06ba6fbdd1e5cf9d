"""What surrounds every page: the menus, and whether the installation is healthy."""

from datetime import datetime
from itertools import chain
from typing import Any, NamedTuple

from django.urls import get_resolver, get_urlconf, reverse
from django.utils import timezone

from schedapp.engine.access import Role
from schedapp.reports.health.status import NO_SCHEDULER, warnings


class Link(NamedTuple):
    title: str
    route: str
    icon: str
    role: Role = Role.VIEWER

    @property
    def url(self) -> str:
        return reverse(self.route)

    @property
    def exists(self) -> bool:
        """A project need not have an admin site."""
        return self.route.partition(":")[0] in get_resolver(get_urlconf()).namespace_dict


_SECTIONS = [
    Link("Overview", "schedapp:overview", "pulse"),
    Link("Triggers", "schedapp:triggers", "bolt"),
    Link("Calendar", "schedapp:calendar", "calendar"),
    Link("Jobs", "schedapp:jobs", "terminal"),
    Link("Runs", "schedapp:runs", "list"),
    Link("Preview", "schedapp:preview", "clock"),
]
_MORE = [
    [
        Link("Schedules and pools", "schedapp:resources", "calendar"),
        Link("Clock changes", "schedapp:clock-changes", "globe"),
        Link("Why did it not run?", "schedapp:why", "question"),
        Link("Maintenance", "schedapp:maintenance", "pause"),
        Link("Calendar feeds", "schedapp:feeds", "feed"),
        Link("Import", "schedapp:import", "upload", Role.EDITOR),
    ],
    [
        Link("Alerts", "schedapp:alerts", "bell"),
        Link("Secrets", "schedapp:secrets", "lock", Role.ADMIN),
        Link("Users", "schedapp:users", "user", Role.ADMIN),
        Link("Audit log", "schedapp:audit", "history"),
    ],
    [
        Link("Status", "schedapp:status", "pulse"),
        Link("API reference", "schedapp:api-docs", "file"),
        Link("Django admin", "admin:index", "settings"),
    ],
]


class Menus(NamedTuple):
    sections: list[Link]
    more: list[list[Link]]
    current: Link | None


def menus_for(path: str, role: Role) -> Menus:
    more = [[link for link in group if role >= link.role and link.exists] for group in _MORE]
    overview, *others = chain(_SECTIONS, *more)
    # Every path begins with the overview's, so that one must match exactly.
    current = overview if path == overview.url else next((link for link in others if path.startswith(link.url)), None)
    return Menus(_SECTIONS, more, current)


def top_bar(now: datetime) -> dict[str, Any]:
    found, zone = warnings(now), timezone.get_current_timezone_name()
    city = zone.rpartition("/")[2].replace("_", " ")
    return {"warnings": found, "ticking": NO_SCHEDULER not in found, "zone": zone, "city": city}
