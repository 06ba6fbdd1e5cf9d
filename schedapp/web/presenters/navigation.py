"""What surrounds every page: the menus, and whether the installation is healthy."""

from datetime import datetime
from functools import lru_cache
from itertools import chain
from typing import Any, NamedTuple

from django.urls import URLResolver, get_resolver, get_urlconf, reverse
from django.utils import timezone

from schedapp.engine.access import Role
from schedapp.reports.health.status import NO_SCHEDULER, warnings
from schedapp.web.links import dashboard_root
from schedapp.web.middleware.access import Request
from schedapp.web.presenters.teams import has_teams
from schedapp.web.presenters.times import city_of


class Link(NamedTuple):
    title: str
    route: str
    icon: str
    role: Role = Role.NONE  # In any team, or across the installation.
    url: str = ""  # Set by `menus_for`.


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
        Link("Map of jobs", "schedapp:map", "arrow"),
        Link("Clock changes", "schedapp:clock-changes", "globe"),
        Link("Why did it not run?", "schedapp:why", "question"),
        Link("Maintenance", "schedapp:maintenance", "pause"),
        Link("Calendar feeds", "schedapp:feeds", "feed"),
        Link("Import", "schedapp:import", "upload", Role.EDITOR),
    ],
    [
        Link("Alerts", "schedapp:alerts", "bell"),
        Link("Secrets", "schedapp:secrets", "lock"),
        Link("Users", "schedapp:users", "user", Role.ADMIN),
        Link("Teams", "schedapp:teams", "team"),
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


def menus_for(request: Request) -> Menus:
    path, actor = request.path, request.actor
    is_shown = {"schedapp:secrets": actor.is_manager, "schedapp:teams": has_teams(request)}
    hidden = frozenset(route for route in is_shown if not is_shown[route])
    sections, *more = _links(get_resolver(get_urlconf()), dashboard_root(), actor.highest_role, hidden)
    overview, *others = chain(sections, *more)
    # Every path begins with the overview's, so that one must match exactly.
    current = overview if path == overview.url else next((link for link in others if path.startswith(link.url)), None)
    return Menus(sections, more, current)


@lru_cache(maxsize=32)
def _links(resolver: URLResolver, root: str, role: Role, hidden: frozenset[str]) -> list[list[Link]]:
    """`root` is part of the cache's key. A project need not have an admin site, so that link may be left out."""
    return [
        [
            link._replace(url=reverse(link.route))
            for link in group
            if role >= link.role
            and link.route not in hidden
            and link.route.partition(":")[0] in resolver.namespace_dict
        ]
        for group in (_SECTIONS, *_MORE)
    ]


def top_bar(now: datetime) -> dict[str, Any]:
    found, zone = warnings(now), timezone.get_current_timezone_name()
    return {"warnings": found, "ticking": NO_SCHEDULER not in found, "zone": zone, "city": city_of(zone)}
