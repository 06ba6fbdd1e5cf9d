"""Alert channels, and what has been sent to them."""

from typing import Any

from django.contrib import messages
from django.core.paginator import Paginator
from django.db.models import Count
from django.http import HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.views.decorators.cache import never_cache

from schedapp.alerts.channels import delete_channel, send_test, set_channel
from schedapp.engine.access import Role
from schedapp.models import Alert, Channel
from schedapp.models.clock import current_time
from schedapp.models.enums import AlertState
from schedapp.reports.health.missing_channels import missing_channels
from schedapp.spec.alerts import TROUBLE, ChannelSpec
from schedapp.spec.problems import InvalidInput
from schedapp.web.actions import action
from schedapp.web.forms.refusals import by_field
from schedapp.web.middleware.access import Request, needs

OCCASION_HINTS = {
    "failed": "A run failed, after its last retry, or its worker is out of touch.",
    "recovered": "A job that was failing succeeded.",
    "late": "A run or a step has been kept waiting for 5 minutes.",
    "long": "A run has taken three times as long as usual, or an hour if the job is new.",
    "missed": "A due time passed without a run.",
    "skipped": "Three fires in a row found the last run still going.",
    "output": "A run printed anything, as with cron's MAILTO. Every such run sends one.",
}


@needs(Role.VIEWER)
def alerts(request: Request) -> HttpResponse:
    waiting = dict(Alert.objects.filter(state="pending").values_list("channel").annotate(Count("id")))
    state = request.GET.get("state", "")
    shown = Alert.objects.filter(state=state) if state in AlertState.values else Alert.objects.all()
    channels = Channel.objects.order_by("name")
    context = {
        "channels": [(channel, waiting.get(channel.name, 0)) for channel in channels],
        "has_default": any(channel.default for channel in channels),
        "missing": sorted(missing_channels().items())[:10],
        "state": state,
        "page": Paginator(shown.order_by("-id"), 50).get_page(request.GET.get("page")),
    }
    return render(request, "schedapp/alerts/list.html", context)


@needs(Role.ADMIN)
@never_cache
def edit_channel(request: Request, pk: int | None = None) -> HttpResponse:
    channel, errors = None if pk is None else get_object_or_404(Channel, pk=pk), {}
    values: dict[str, Any]
    if request.method == "POST":
        values = {
            "name": channel.name if channel else request.POST.get("name", "").strip(),
            "labels": [label.strip() for label in request.POST.get("labels", "").splitlines() if label.strip()],
            "default": "default" in request.POST,
            "on": request.POST.getlist("on"),
        }
        try:
            spec = ChannelSpec.parse(values | {"url": request.POST.get("url", "")})
            if not channel and Channel.objects.filter(name=spec.name).exists():
                raise InvalidInput("there is already a channel with this name", "name")
            set_channel(spec, request.actor, current_time())
            messages.success(request, f"Saved {spec.name}. Send it a test to be sure that it arrives.")
            return redirect("schedapp:alerts")
        except InvalidInput as error:
            errors = by_field(error)
    elif channel:
        values = {key: getattr(channel, key) for key in ("name", "labels", "default", "on")}
    else:
        name = request.GET.get("name", "")
        values = {"name": name, "default": not Channel.objects.exists(), "on": TROUBLE}
    context = {"channel": channel, "values": values, "errors": errors, "occasions": OCCASION_HINTS}
    return render(request, "schedapp/alerts/channel.html", context)


@needs(Role.ADMIN)
@action
def test_channel(request: Request, pk: int) -> str:
    alert = send_test(get_object_or_404(Channel, pk=pk), request.actor, current_time())
    if alert.error:
        raise InvalidInput(f"The test did not reach {alert.channel}: {alert.error}")
    return f"Sent a test to {alert.channel}."


@needs(Role.ADMIN)
@action
def delete(request: Request, pk: int) -> HttpResponse:
    channel = get_object_or_404(Channel, pk=pk)
    delete_channel(channel, request.actor, current_time())
    messages.success(request, f"Deleted {channel}.")
    return redirect("schedapp:alerts")
