"""Finds the edits, made one at a time in the pages, the API or the CLI, that a deploy of files is about to undo."""

from collections.abc import Iterator
from itertools import takewhile
from typing import Any

from django.db.models import Q

from schedapp.models import Event
from schedapp.models.event import edit_actions


def changed_keys(before: dict[str, Any] | None, after: dict[str, Any] | None) -> list[str]:
    """Return the keys, as a file has them, in which two states of one thing differ."""
    old, new = (
        {key: value for key, value in state.items() if key not in ("definition", "timing", "revision")}
        | (state.get("definition") or {})
        for state in (before or {}, after or {})
    )
    return [key for key in new | old if old.get(key) != new.get(key)]


def undone_edits(changes: list[Event]) -> Iterator[str]:
    """Yield a sentence for each of these unsaved changes that overwrites what somebody last did by hand."""
    if not changes:
        return
    relevant = Q(trigger=None) | Q(trigger__id__any=[change.trigger_id for change in changes if change.trigger_id])
    by_hand = Event.objects.filter(relevant, by_hand=True).values_list("action", "subject", "job_id", "trigger_id")
    edited = {_identity(*row) for row in by_hand.distinct()}
    for change in changes:
        # A rename is recorded under the new name.
        name = (change.before or {}).get("name", change.subject)
        kind, column, key = identity = _identity(change.action, name, change.job_id, change.trigger_id)
        if identity not in edited:
            continue
        history = Event.objects.filter(action__in=edit_actions(kind), **{column: key})
        real = (event for event in history.order_by("-id").iterator(100) if changed_keys(event.before, event.after))
        if not (edits := list(takewhile(lambda event: event.by_hand, real))):
            continue
        theirs = changed_keys(edits[-1].before, edits[0].after)
        if undone := [key for key in changed_keys(change.before, change.after) if key in theirs and key != "source"]:
            what = "deleting it" if edits[0].after is None else ", ".join(undone)
            when = f"{edits[0].at:%Y-%m-%d %H:%M} UTC"
            yield f"This deploy undoes what {edits[0].actor} did to the {kind} {change.subject} at {when}: {what}."


def _identity(action: str, subject: str, job_id: int | None, trigger_id: int | None) -> tuple[str, str, object]:
    """Return the kind of thing, and the column and value that find its events."""
    kind = action.partition(".")[0]
    if kind == "trigger":
        return kind, "trigger_id", trigger_id
    return (kind, "job_id", job_id) if kind == "job" else (kind, "subject", subject)
