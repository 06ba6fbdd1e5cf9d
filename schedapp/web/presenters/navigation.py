"""What surrounds every page: the menus, and whether the installation is healthy."""

from dataclasses import dataclass
from datetime import datetime
from itertools import chain
from typing import NamedTuple

from django.utils import timezone

from schedapp.engine.access import Role
from schedapp.reports.health.status import NO_SCHEDULER, warnings


class Link(NamedTuple):
    title: str
    path: str
    icon: str
    role: Role = Role.VIEWER


SECTIONS = [
    Link("Overview", "/", "pulse"),
    Link("Triggers", "/triggers/", "bolt"),
    Link("Calendar", "/calendar/", "calendar"),
    Link("Jobs", "/jobs/", "terminal"),
    Link("Runs", "/runs/", "list"),
    Link("Preview", "/preview/", "clock"),
]
MORE = [
    [
        Link("Schedules and pools", "/schedules/", "calendar"),
        Link("Clock changes", "/clock-changes/", "globe"),
        Link("Why did it not run?", "/why/", "question"),
        Link("Maintenance", "/maintenance/", "pause"),
        Link("Calendar feeds", "/feeds/", "feed"),
        Link("Import", "/import/", "upload", Role.EDITOR),
    ],
    [
        Link("Alerts", "/alerts/", "bell"),
        Link("Secrets", "/secrets/", "lock", Role.ADMIN),
        Link("Users", "/users/", "user", Role.ADMIN),
        Link("Audit log", "/audit/", "history"),
    ],
    [
        Link("Status", "/status/", "pulse"),
        Link("API reference", "/api/v1/docs", "file"),
        Link("Django admin", "/admin/", "settings"),
    ],
]


@dataclass(frozen=True)
class Frame:
    now: datetime
    zone: str
    current: Link | None
    sections: list[Link]
    more: list[list[Link]]
    ticking: bool
    warnings: list[str]

    @property
    def place(self) -> str:
        return self.zone.rpartition("/")[2].replace("_", " ")


def frame_for(path: str, role: Role, now: datetime) -> Frame:
    section = "/".join(path.split("/")[:2]).rstrip("/") + "/"
    more = [[link for link in group if role >= link.role] for group in MORE]
    found = warnings(now)
    return Frame(
        now=now,
        zone=timezone.get_current_timezone_name(),
        current=next((link for link in chain(SECTIONS, *MORE) if link.path == section), None),
        sections=SECTIONS,
        more=more,
        ticking=NO_SCHEDULER not in found,
        warnings=found,
    )
