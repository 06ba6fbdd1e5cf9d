"""What each table shows to somebody outside the team that a row belongs to.

A table that is not listed here shows them no row. One in `_SHOWN` shows its rows, with their numbers and times, but no
text other than what is listed. So whatever is added to the models is private until somebody decides otherwise.
"""

from typing import Any, NamedTuple

from django.db.models import Field, Model

from schedapp.models.enums import PauseCause, SkipCause
from schedapp.models.fields import JsonField
from schedapp.models.installation import BROKEN_FILES
from schedapp.models.privacy import outlines
from schedapp.runner.reasons import ONLY_SENT

NO_TEAM = 0  # In place of an id, for what belongs to none.
HIDDEN_REASON = "The reason is not shown to you."


class Outlined(NamedTuple):
    """JSON that is cut down as it is fetched. A query's conditions see it whole, so they must never search it."""

    outline: outlines.Outline
    where: str = "true"


def _any_of(values: Any) -> str:
    return ", ".join(f"'{value}'" for value in values)


def _reason(column: str, unless: str = "false") -> str:
    """Whether there is a reason is a matter of state, and so is that a task was only sent."""
    return f"""CASE WHEN {column} = '' OR {unless} THEN {column}
        WHEN substr({column}, 1, {len(ONLY_SENT)}) = '{ONLY_SENT}' THEN '{ONLY_SENT}' ELSE '{HIDDEN_REASON}' END"""


_BY_SCHEDULE = [*PauseCause, SkipCause.LATE, SkipCause.OVERLAP, SkipCause.SUPERSEDED, SkipCause.ENDED]
_BY_SCHEDULE += [SkipCause.NOT_CONNECTED, SkipCause.UNKNOWN]
_DID_NOT_RUN = f"state IN ('skipped', 'missed') AND cause IN ({_any_of(_BY_SCHEDULE)})"

# These hold names, schedules and states, or belong to users and not to teams.
PUBLIC = {
    *("job", "joblabel", "schedule", "calendar", "pool", "pause", "backfill", "follow", "handover"),
    *("dailysummary", "trend", "incident", "deadlinewatch", "askedapproval", "noticed", "process", "celeryworker"),
    "tokenworker",
    *("team", "membership", "grant", "token", "identity", "feed", "submission"),
}
# By model: its public text columns, and what stands in for some of the others. The rest are blank.
_SHOWN: dict[str, tuple[str, dict[str, str | Outlined]]] = {
    "jobrevision": (
        "created_by",
        {
            "definition": Outlined(outlines.job),
            "steps": Outlined(outlines.steps),
            "plan_digest": "'outline ' || id",  # Plans are cached under this, for every reader.
        },
    ),
    "trigger": (
        "name former_names source automation missed overlap labels",
        {
            "definition": Outlined(outlines.trigger),
            "run_settings": Outlined(outlines.run_settings),
            "problem": _reason("problem"),
        },
    ),
    "run": (
        "kind state cause held downstream labels",
        {
            "settings": Outlined(outlines.run_settings),
            "reason": _reason("reason", unless=_DID_NOT_RUN),
            "created_by": "CASE WHEN kind = 'event' THEN 'an event' ELSE created_by END",  # It may name a file.
        },
    ),
    "attempt": (
        "step state lane waits_for awaits worker adopted_by stop",
        {
            "reason": _reason("reason"),
            "exit_code": "NULL",
            "token": "CASE WHEN token IS NOT NULL THEN 0 END",
            "item_value": f"""CASE WHEN item > 0 THEN '"{outlines.HIDDEN}"' END""",
        },
    ),
    "fanout": ("step endings", {"settings": Outlined(outlines.run_settings)}),
    "event": ("actor door action subject", {"before": Outlined(outlines.event), "after": Outlined(outlines.event)}),
    "reference": ("kind", {"name": "CASE WHEN kind IN ('job', 'pool') THEN name ELSE '' END"}),
    "watch": ("worker", {"problem": _reason("problem")}),
    "pendingedit": ("name actor", {}),
    "pingaddress": ("", {}),
    "setting": ("key", {"value": Outlined(outlines.broken_files, where=f"key = '{BROKEN_FILES}'")}),
}
# The columns that lead towards a row's job, the shortest way first, with the model that each is a key of.
_LINKS = {
    "job_id": "job",
    "trigger_id": "trigger",
    "watch_id": "trigger",
    "run_id": "run",
    "attempt_id": "attempt",
    "fan_out_id": "fanout",
    "revision_id": "jobrevision",
}


def stand_ins(model: type[Model]) -> dict[str, str | Outlined] | None:
    """Return what an outsider gets in place of each private column, mostly as SQL; or None if they get no row."""
    if model._meta.model_name not in _SHOWN:
        return None
    public, given = _SHOWN[model._meta.model_name]
    fields = model._meta.concrete_fields
    texts = [each for each in fields if each.get_internal_type() in ("TextField", "CharField", "BinaryField")]
    return {str(each.column): _blank(each) for each in texts if each.column not in public.split()} | given


def _blank(field: "Field[Any, Any]") -> str:
    if field.null:
        return "NULL"
    return "'[]'" if field.default is list else "'{}'" if isinstance(field, JsonField) else "''"


def belongs_to(model: type[Model], teams: str) -> str:
    """Return the condition that a row of the model, called `own`, belongs to one of these teams."""
    if model._meta.model_name == "bundle":  # Jobs of several teams may have the same code.
        reference = model._meta.apps.get_model("schedapp", "reference")
        theirs = f"coalesce({_team_of(reference, 'link')}, {NO_TEAM}) IN ({teams})"
        return f"EXISTS (SELECT 1 FROM schedapp_reference link WHERE kind = 'code' AND name = own.digest AND {theirs})"
    team = _team_of(model, "own")
    return f"coalesce({team}, {NO_TEAM}) IN ({teams})" if team else "false"


def _team_of(model: type[Model], row: str) -> str:
    """A row belongs to its job's present team, or without a job to its own."""
    columns = {field.column for field in model._meta.concrete_fields}
    ways = [f"{row}.team_id"] if "team_id" in columns else []
    if model._meta.model_name != "job" and (link := next((each for each in _LINKS if each in columns), None)):
        parent, above = model._meta.apps.get_model("schedapp", _LINKS[link]), f"{row}_up"
        source = f"{parent._meta.db_table} {above} WHERE {above}.id = {row}.{link}"
        ways.insert(0, f"(SELECT {_team_of(parent, above)} FROM {source})")
    return f"coalesce({', '.join(ways)})" if len(ways) > 1 else "".join(ways)
