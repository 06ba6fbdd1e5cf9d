"""What surrounds every page: the menus, and whether the installation is healthy."""

from dataclasses import dataclass
from datetime import datetime
from itertools import chain
from typing import NamedTuple

from django.urls import reverse

from schedapp.engine.access import Role
from schedapp.reports.health.status import NO_SCHEDULER


class _Entry(NamedTuple):
    title: str
    route: str
    icon: str
    role: Role = Role.VIEWER


_SECTIONS = [
    _Entry("Overview", "schedapp:overview", "pulse"),
    _Entry("Triggers", "schedapp:triggers", "bolt"),
    _Entry("Calendar", "schedapp:calendar", "calendar"),
    _Entry("Jobs", "schedapp:jobs", "terminal"),
    _Entry("Runs", "schedapp:runs", "list"),
    _Entry("Preview", "schedapp:preview", "clock"),
]
_MORE = [
    [
        _Entry("Schedules and pools", "schedapp:resources", "calendar"),
        _Entry("Clock changes", "schedapp:clock-changes", "globe"),
        _Entry("Why did it not run?", "schedapp:why", "question"),
        _Entry("Maintenance", "schedapp:maintenance", "pause"),
        _Entry("Calendar feeds", "schedapp:feeds", "feed"),
        _Entry("Import", "schedapp:import", "upload", Role.EDITOR),
    ],
    [
        _Entry("Alerts", "schedapp:alerts", "bell"),
        _Entry("Secrets", "schedapp:secrets", "lock", Role.ADMIN),
        _Entry("Users", "schedapp:users", "user", Role.ADMIN),
        _Entry("Audit log", "schedapp:audit", "history"),
    ],
    [
        _Entry("Status", "schedapp:status", "pulse"),
        _Entry("API reference", "schedapp:api-docs", "file"),
        _Entry("Django admin", "admin:index", "settings"),
    ],
]


class Link(NamedTuple):
    title: str
    url: str
    icon: str


class Menus(NamedTuple):
    sections: list[Link]
    more: list[list[Link]]
    current: Link | None


def menus_for(path: str, role: Role) -> Menus:
    def links(entries: list[_Entry]) -> list[Link]:
        return [Link(entry.title, reverse(entry.route), entry.icon) for entry in entries if role >= entry.role]

    sections, more = links(_SECTIONS), [links(group) for group in _MORE]
    overview, *others = chain(sections, *more)
    # Every path begins with the overview's, so that one must match exactly.
    current = overview if path == overview.url else next((link for link in others if path.startswith(link.url)), None)
    return Menus(sections, more, current)


@dataclass(frozen=True)
class TopBar:
    now: datetime
    zone: str
    warnings: list[str]

    @property
    def ticking(self) -> bool:
        return NO_SCHEDULER not in self.warnings

    @property
    def city(self) -> str:
        return self.zone.rpartition("/")[2].replace("_", " ")
