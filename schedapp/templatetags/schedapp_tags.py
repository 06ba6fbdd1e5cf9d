"""The dashboard's tags and filters: `{% load schedapp_tags %}`."""

from datetime import datetime, timedelta
from functools import cache

from django import template
from django.template import Context, RequestContext
from django.templatetags.static import static
from django.utils import timezone
from django.utils.html import format_html
from django.utils.safestring import SafeString

from schedapp.models.clock import current_time
from schedapp.reports.health.status import warnings
from schedapp.timetable.zones import get_zone
from schedapp.web.links import page_url
from schedapp.web.presenters import times
from schedapp.web.presenters.navigation import Menus, TopBar, menus_for

register = template.Library()
register.filter(page_url)

NOTHING = "\N{EN DASH}"
_STATE_ICONS = {
    "timed_out": "failed",
    "lost": "failed",
    "upstream_failed": "skipped",
    "retrying": "retry",
    "late": "clock",
    "out_of_touch": "warning",
    "waiting": "clock",
    "paused": "pause",
}


def _now(context: Context) -> datetime:
    """Read the clock once for the whole page, since on PostgreSQL each reading is a query."""
    page = context.dicts[0]
    moment = context.get("now") or page.get("now") or current_time()
    assert isinstance(moment, datetime)
    page["now"] = moment
    return moment


@register.simple_tag(takes_context=True)
def navigation(context: RequestContext) -> Menus:
    request = context["request"]
    return menus_for(request.path, request.actor.role)


@register.simple_tag(takes_context=True)
def top_bar(context: Context) -> TopBar:
    now = _now(context)
    return TopBar(now=now, zone=timezone.get_current_timezone_name(), warnings=warnings(now))


@register.simple_tag
def when(moment: datetime | None, style: str = "", zone: str = "") -> str:
    """An absolute time with its zone. For the styles see `times.absolute`."""
    if not moment:
        return NOTHING
    text = times.absolute(moment, style, get_zone(zone) if zone else None)
    return format_html('<time datetime="{}">{}</time>', moment.isoformat(timespec="seconds"), text)


@register.simple_tag(takes_context=True)
def relative(context: Context, moment: datetime | None) -> str:
    """`in 5m` or `2h ago`, kept current by the browser."""
    if not moment:
        return NOTHING
    return format_html(
        '<time datetime="{}" title="{}" data-relative>{}</time>',
        moment.isoformat(timespec="milliseconds"),
        times.absolute(moment, "full"),
        times.relative(moment, _now(context)),
    )


@register.simple_tag(takes_context=True)
def elapsed(context: Context, since: datetime) -> str:
    """A duration that is still growing."""
    text = times.span(max(0, (_now(context) - since).total_seconds()))
    return format_html('<time datetime="{}" data-elapsed>{}</time>', since.isoformat(timespec="milliseconds"), text)


@register.filter
def duration(length: timedelta | float | None) -> str:
    return times.duration(length) if isinstance(length, timedelta | float | int) else NOTHING


@register.filter
def minute(moment: datetime) -> datetime:
    return moment.replace(second=0, microsecond=0)


@register.filter
def pairs(mapping: dict[str, object]) -> list[tuple[str, object]]:
    """`mapping.items` in a template would find a user's key of that name first."""
    return list(mapping.items())


@register.filter
def number(amount: int | None) -> str:
    return f"{amount:,}" if isinstance(amount, int) else NOTHING


@register.simple_tag
def icon(name: str) -> SafeString:
    """Draw a symbol of icons.svg. It is decoration: the words beside it carry the meaning."""
    return _icon(name)


@cache
def _icon(name: str) -> SafeString:
    return format_html(
        '<svg class="icon" aria-hidden="true"><use href="{}#{}"/></svg>', static("schedapp/icons.svg"), name
    )


@register.simple_tag
def state(name: str, text: str = "", bare: bool = False) -> SafeString:
    """A state's mark and its name. With `bare`, only screen readers and the tooltip get the name."""
    words = text or name.replace("_", " ").capitalize()
    mark = _icon(_STATE_ICONS.get(name, str(name)))
    if bare:
        return format_html('<span class="state is-{}" role="img" aria-label="{}" data-tip>{}</span>', name, words, mark)
    return format_html('<span class="state is-{}">{}{}</span>', name, mark, words)
