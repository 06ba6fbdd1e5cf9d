"""Who changed or did what, as each role may see it."""

import json
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import timedelta
from typing import Annotated, Any

from django.db.models import Q, QuerySet
from pydantic import Field

from schedapp.models import Event
from schedapp.models.enums import Door
from schedapp.models.lookup import find_job
from schedapp.models.scope import TeamIds, of_teams
from schedapp.reports.catalog.redact import hidden
from schedapp.spec.base import AnyCase, Moment, Spec, Text
from schedapp.spec.moments import read_moment
from schedapp.timetable.zones import get_zone

Key = Annotated[int, Field(ge=0, lt=2**63)]
Term = Annotated[Text, Field(max_length=1000)]
KINDS = (
    "job",
    "trigger",
    "run",
    "backfill",
    "schedule",
    "calendar",
    "pool",
    "maintenance",
    "feed",
    "channel",
    "worker",
    "retention",
    "database",
    "installation",
)
ADMIN_KINDS = ("user", "token", "secret", "key")
_Path = tuple[str, ...]


class AuditQuery(Spec):
    job: Term = ""  # With its triggers and its runs.
    run: Key | None = None
    actor: Term = ""
    door: Annotated[Door, AnyCase] | None = None
    action: Term = ""  # Whole, as in `trigger.paused`, or just the kind: `trigger`.
    subject: Term = ""  # Any part of it.
    since: Moment | None = None
    until: Moment | None = None


@dataclass(frozen=True)
class Difference:
    """A side is None where the key is absent."""

    key: str
    before: str | None
    after: str | None


def find_events(wanted: AuditQuery, zone: str, managed_teams: TeamIds) -> QuerySet[Event]:
    """Return events, newest first. Times without an offset are in `zone`.

    Anybody but an administrator, whose `managed_teams` is None, sees `ADMIN_KINDS` only of those teams.
    """
    lookups = {
        "job_id": wanted.job and find_job(wanted.job, deleted_too=True).pk,
        "run_id": wanted.run,
        "actor__iexact": wanted.actor,
        "door": wanted.door,
        "subject__icontains": wanted.subject,
        "at__gte": wanted.since and read_moment(wanted.since, "since", get_zone(zone)),
        "at__lt": wanted.until and read_moment(wanted.until, "until", get_zone(zone), is_end=True) + timedelta(0, 1),
    }
    events = Event.objects.filter(**{lookup: value for lookup, value in lookups.items() if value not in (None, "")})
    if wanted.action:
        events = events.filter(Q(action=wanted.action) | Q(action__startswith=f"{wanted.action}."))
    if managed_teams is not None:
        for kind in ADMIN_KINDS:
            events = events.filter(~Q(action__startswith=f"{kind}.") | Q(team_id__in=managed_teams))
    return events.order_by("-id")


def about_teams(events: QuerySet[Event], team_ids: TeamIds) -> QuerySet[Event]:
    return events.filter(of_teams(team_ids, "team_id") | of_teams(team_ids, "job__team"))


def differences(event: Event, *, can_edit: bool) -> list[Difference]:
    """Compare key by key. Roles below editor see that a hidden value changed, but not to what."""
    sides = [_with_shared(side) if event.action == "trigger.updated" else side for side in (event.before, event.after)]
    before, after = map(_flat, sides)
    old, new = (before, after) if can_edit else map(_flat, hidden(sides))
    return [
        Difference(".".join(path).removeprefix("definition."), old.get(path), new.get(path))
        for path in before | after
        if before.get(path) != after.get(path) and (path in old or path in new)
    ]


def _with_shared(state: Any) -> Any:
    """Add the shared schedule and the calendars that a trigger's definition only names."""
    if not (timing := state.get("timing")):
        return state
    schedule = timing["schedule"] if "schedule" in state["definition"] else None
    return state | {"schedule": schedule, "calendars": timing["calendars"]}


def _flat(data: Any) -> dict[_Path, str]:
    # `timing` repeats the definition in the scheduler's own terms.
    return {path: text for path, text in _leaves(data, ()) if path[:1] != ("timing",)}


def _leaves(value: Any, path: _Path) -> Iterator[tuple[_Path, str]]:
    if isinstance(value, list) and any(isinstance(item, dict) for item in value):
        # By name where they have one, so that adding a step does not show every later step as changed.
        named = {str(item.get("name")): item for item in value if isinstance(item, dict) and "name" in item}
        value = named if len(named) == len(value) else dict(enumerate(value))
    if isinstance(value, dict):
        for key, item in value.items():
            yield from _leaves(item, (*path, str(key)))
    elif value is not None:
        yield path, value if isinstance(value, str) and value else json.dumps(value, ensure_ascii=False)
