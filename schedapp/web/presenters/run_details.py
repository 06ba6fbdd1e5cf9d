"""The parts of a run's page: items, tabs, stages, settings and output."""

import json
import re
from dataclasses import replace
from datetime import datetime
from typing import Any

from django.core.paginator import Paginator
from django.utils.text import Truncator
from django.utils.timezone import localtime

from schedapp.models import Attempt, Run
from schedapp.models.enums import HeldBy
from schedapp.reports.catalog.redact import hidden
from schedapp.reports.health.waiting import Waits
from schedapp.spec.parameters import as_text
from schedapp.web.links import attempt_url
from schedapp.web.presenters.run import RunView, shown_state
from schedapp.web.presenters.times import zone_label

_MOST_TABS = 12
_ITEMS_A_PAGE = 8
_WEB_ADDRESS = re.compile("https?://", re.IGNORECASE)
_LONGEST_VALUE = 2000
_SECTIONS = {"annotations": "Annotations", "custom_context": "Context", "env_vars": "Environment"}


def item_page(view: RunView, step: str, query: dict[str, Any]) -> dict[str, Any]:
    """Return the context for a fan-out's summary and one page of its items, or nothing for another step."""
    if (items := view.items.get(step)) is None:
        return {}
    if query["state"] in items.counts:
        items = replace(items, state=query["state"])
    page, waits, rows = Paginator(items, _ITEMS_A_PAGE).get_page(query["page"]), Waits(view.now), []
    for each in page:
        text = waits.of_attempt(each) or each.reason or ("" if each.output is None else as_text(each.output))
        rows.append(
            (each, shown_state(each), text, each.started_at and (each.finished_at or view.now) - each.started_at)
        )
    return {"items": items, "page": page, "item_rows": rows, "whole": view.current.get(step)}


def attempt_tabs(attempts: list[Attempt], chosen: Attempt | None) -> list[tuple[Attempt, str, str]]:
    """Choose the attempts that get a tab: the first, the last, and those around the chosen one."""
    if chosen is None:
        return []
    nearest = sorted({*attempts, chosen}, key=lambda attempt: abs(attempt.number - chosen.number))[:_MOST_TABS]
    shown = sorted({attempts[0], *nearest, attempts[-1]}, key=lambda attempt: attempt.number) if attempts else nearest
    return [(attempt, shown_state(attempt), attempt_url(attempt)) for attempt in shown]


def output_text(output: object) -> str:
    """Text is shown as it was printed, without JSON's quotes and backslashes."""
    text = output if isinstance(output, str) and output.strip() else json.dumps(output, indent=2, ensure_ascii=False)
    return _encodable(text)


def item_text(attempt: Attempt) -> str:
    return Truncator(_encodable(json.dumps(attempt.item_value, ensure_ascii=False))).chars(_LONGEST_VALUE)


def _encodable(text: str) -> str:
    """JSON can hold half of a surrogate pair, which no page can."""
    return text.encode(errors="replace").decode()


def web_links(attempt: Attempt) -> list[dict[str, Any]]:
    """Job code chooses these, so any other scheme, such as `javascript:`, is left out."""
    return [link for link in attempt.links or [] if _WEB_ADDRESS.match(link.get("url", ""))]


def stages(view: RunView) -> list[dict[str, Any]]:
    """List the run's stages, each with the time since the one before."""
    run = view.run
    # After an outage, the run's own end is when its result could be stored.
    ends = [attempt.finished_at for attempt in view.current.values() if attempt.finished_at]
    ended = max(ends) if ends and run.started_at and run.finished_at else run.finished_at
    times = {
        "Due": run.scheduled_for,
        "Queued again" if run.requeued_at else "Queued": run.requeued_at or run.queued_at,
        "Started": run.started_at,
        "Marked" if run.was_ended_by_mark else "Finished": ended,
    }
    if run.held == HeldBy.TIME:
        times["Queued"] = None
    found: list[dict[str, Any]] = []
    previous: datetime | None = None
    for name, moment in times.items():
        is_operators_doing = name in ("Queued again", "Marked")  # The time until then was neither work nor a wait.
        after = moment - previous if moment and previous and not is_operators_doing else None
        found.append({"name": name, "after": after, "time": moment and _clock(moment, previous or moment)})
        previous = moment or previous
    return found


def _clock(moment: datetime, previous: datetime) -> str:
    """Write the time, with its date only if that has changed since `previous`."""
    local = localtime(moment)
    day = "" if local.date() == localtime(previous).date() else f"{local.day} {local:%b} "
    return f"{day}{local:%H:%M:%S} {zone_label(local)}"


def settings_sections(run: Run, reveal: bool) -> list[tuple[str, list[tuple[str, str]]]]:
    """List the run's settings as pairs, because a template would take a key called `items` for the method."""
    settings = run.settings if reveal else hidden(run.settings)
    inputs = dict(settings.get("inputs", {}))
    if name := settings.get("time_input"):
        inputs[name] = run.scheduled_for.isoformat()
    arguments = {str(place): value for place, value in enumerate(settings.get("call", {}).get("args", ()), 1)}
    sections = {
        "Arguments": arguments,
        "Inputs": inputs,
        **{title: settings.get(key) for key, title in _SECTIONS.items()},
    }
    return [
        (title, [(key, Truncator(as_text(value)).chars(_LONGEST_VALUE)) for key, value in values.items()])
        for title, values in sections.items()
        if values
    ]
