"""The dashboard's tags and filters: `{% load schedapp_tags %}`."""

from datetime import datetime, timedelta
from functools import cache, lru_cache
from typing import Any
from urllib.parse import quote

from django import template
from django.contrib.messages import DEFAULT_TAGS
from django.contrib.messages.storage.base import Message
from django.template import Context
from django.templatetags.static import static
from django.urls import reverse
from django.utils.html import escape, format_html
from django.utils.http import RFC3986_SUBDELIMS
from django.utils.safestring import SafeString

from schedapp.engine.access import Actor
from schedapp.models import Run
from schedapp.runner.values import size_in_words
from schedapp.timetable.zones import get_zone
from schedapp.web.links import page_url
from schedapp.web.presenters import times
from schedapp.web.presenters.navigation import menus_for, top_bar
from schedapp.web.presenters.teams import has_teams, team_filter

register = template.Library()
register.filter(page_url)
for _question in (Actor.sees, Actor.operates, Actor.edits, Actor.role_over):  # As in `request.actor|edits:job`.
    register.filter(_question)
register.filter("size", size_in_words)
register.simple_tag(menus_for)
register.simple_tag(top_bar)
register.filter(has_teams)
register.inclusion_tag("schedapp/teams/filter.html", takes_context=True)(team_filter)

NOTHING = "\N{EN DASH}"
_STATE_ICONS = {
    "delayed": "planned",
    "expected": "planned",
    "sent": "arrow",
    "unknown": "question",
    "not_connected": "question",
    "timed_out": "failed",
    "lost": "failed",
    "upstream_failed": "skipped",
    "retrying": "retry",
    "late": "clock",
    "out_of_touch": "warning",
    "waiting": "clock",
    "paused": "pause",
}


@register.simple_tag(takes_context=True)
def row_url(context: Context, route: str, key: int | str) -> SafeString:
    """As `url`, for a route whose one argument is an id or a name. It is reversed once for all the rows of a page."""
    page: Any = context.render_context.dicts[0]  # Unlike the rest, this is shared with included templates.
    if route not in page:
        page[route] = escape(reverse(route, args=[0])).rpartition("/0/")
    before, _, after = page[route]
    segment = key if isinstance(key, int) else escape(quote(key, safe=RFC3986_SUBDELIMS + "~:@"))
    return SafeString(f"{before}/{segment}/{after}")


@register.simple_tag
def when(moment: datetime | None, style: str = "", zone: str = "") -> str:
    """An absolute time with its zone. For the styles see `times.absolute`."""
    if not moment:
        return NOTHING
    text = times.absolute(moment, style, get_zone(zone) if zone else None)
    return _time(moment.isoformat(timespec="seconds"), text)


@register.simple_tag(takes_context=True)
def relative(context: Context, moment: datetime | None) -> str:
    """`in 5m` or `2h ago`, kept current by the browser."""
    if not moment:
        return NOTHING
    text, title = times.relative(moment, context["request"].now), times.absolute(moment, "full")
    return _time(moment.isoformat(timespec="milliseconds"), text, f' title="{title}" data-relative')


@register.simple_tag(takes_context=True)
def elapsed(context: Context, since: datetime) -> str:
    """A duration that is still growing."""
    text = times.span(max(0, (context["request"].now - since).total_seconds()))
    return _time(since.isoformat(timespec="milliseconds"), text, " data-elapsed")


def _time(moment: str, text: str, attributes: str = "") -> SafeString:
    """Nothing is escaped: no part of a time is a user's text, and a long list has hundreds of times."""
    return SafeString(f'<time datetime="{moment}"{attributes}>{text}</time>')


@register.simple_tag(takes_context=True)
def time_worked(context: Context, run: Run) -> str:
    """A run's duration, which the browser keeps counting while a step is under way. See `add_work_so_far`."""
    return elapsed(context, run.clock_start) if run.clock_start else duration(run.duration)


@register.filter
def duration(length: timedelta | float | None) -> str:
    return times.duration(length) if isinstance(length, timedelta | float | int) else NOTHING


@register.filter
def minute(moment: datetime) -> datetime:
    return moment.replace(second=0, microsecond=0)


@register.filter
def level_name(message: Message) -> str:
    """Unlike `level_tag`, this does not follow a project's MESSAGE_TAGS."""
    return DEFAULT_TAGS.get(message.level, "info")


@register.filter
def pairs(mapping: dict[str, object]) -> list[tuple[str, object]]:
    """`mapping.items` in a template would find a user's key of that name first."""
    return list(mapping.items())


@register.filter
def number(amount: int | None) -> str:
    return f"{amount:,}" if isinstance(amount, int) else NOTHING


@register.simple_tag
@cache
def icon(name: str) -> SafeString:
    """Draw a symbol of icons.svg. It is decoration: the words beside it carry the meaning."""
    return format_html(
        '<svg class="icon" aria-hidden="true"><use href="{}#{}"/></svg>', static("schedapp/icons.svg"), name
    )


@register.simple_tag(takes_context=True)
def refreshing(context: Context, element_id: str, seconds: int = 5, also: str = "") -> SafeString:
    """Write the attributes that keep an element current, by loading its page again. `also` selects more of it."""
    return format_html(
        'id="{0}" hx-get="{1}" hx-trigger="every {2}s" hx-select="#{0}" hx-swap="outerHTML" hx-sync="this:drop"'
        ' hx-disinherit="*"{3}',
        element_id,
        context["request"].get_full_path(),
        seconds,
        format_html(' hx-select-oob="{}"', also) if also else "",
    )


@register.simple_tag
@lru_cache(maxsize=256)
def state(name: str, text: str = "", bare: bool = False) -> SafeString:
    """A state's mark and its name. With `bare`, only screen readers and the tooltip get the name."""
    words = text or name.replace("_", " ").capitalize()
    mark = icon(_STATE_ICONS.get(name, str(name)))
    if bare:
        return format_html('<span class="state is-{}" role="img" aria-label="{}" data-tip>{}</span>', name, words, mark)
    return format_html('<span class="state is-{}">{}{}</span>', name, mark, words)
