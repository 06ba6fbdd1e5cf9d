"""Alert channels, and what has been sent to them."""

from django.contrib import messages
from django.core.paginator import Paginator
from django.db.models import Count
from django.http import HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.views.decorators.cache import never_cache

from schedapp.alerts.channels import delete_channel, missing_channels, send_test, set_channel
from schedapp.alerts.digest import digest_for
from schedapp.engine.access import Role
from schedapp.engine.accounts.teams import teams_with_role
from schedapp.models import Alert, Channel
from schedapp.models.enums import AlertState
from schedapp.models.scope import of_teams
from schedapp.spec.problems import InvalidInput
from schedapp.web.actions import action
from schedapp.web.forms.management import ChannelForm
from schedapp.web.middleware.access import Request, needs
from schedapp.web.presenters.teams import narrowed_to


@needs(Role.VIEWER)
def alerts(request: Request) -> HttpResponse:
    waiting = dict(Alert.objects.filter(state=AlertState.PENDING).values_list("channel").annotate(Count("id")))
    state = request.GET.get("state", "")
    actor, team_ids = request.actor, narrowed_to(request)
    shown = Alert.objects.filter(of_teams(team_ids, "team_id"))
    shown = shown.filter(state=state) if state in AlertState.values else shown
    channels = Channel.objects.filter(of_teams(team_ids)).select_related("team").order_by("name")
    context = {
        "channels": [(channel, waiting.get(channel.name, 0)) for channel in channels],
        "has_default": any(channel.default and not (channel.team_id and actor.is_admin) for channel in channels),
        "managed": {channel.name for channel in channels if actor.manages(channel.team_id)},
        "missing": sorted(missing_channels().items())[:10],
        "state": state,
        "page": Paginator(shown.order_by("-id"), 50).get_page(request.GET.get("page")),
    }
    return render(request, "schedapp/alerts/list.html", context)


@needs(Role.EDITOR)
@never_cache
def edit_channel(request: Request, pk: int | None = None) -> HttpResponse:
    channel = None if pk is None else get_object_or_404(Channel, pk=pk)
    actor = request.actor
    has_default = Channel.objects.filter(of_teams(narrowed_to(request) or actor.managed_teams), default=True).exists()
    initial = {"name": request.GET.get("name"), "team": request.GET.get("team"), "default": not has_default}
    form = ChannelForm.for_request(request, channel=channel, initial=initial)
    if channel:
        actor.require_manager(channel.team_id)
    else:
        actor.require_manager_anywhere()
        hint = "A team's channel hears of that team's jobs alone, and only it is told their causes and logs."
        form.offer_teams(teams_with_role(actor, Role.EDITOR), hint, none="No team" if actor.is_admin else "")
    if form.is_valid():
        with form.showing_refusals():
            spec = form.spec()
            if not channel and Channel.objects.filter(name=spec.name).exists():
                raise InvalidInput("there is already a channel with this name", "name")
            set_channel(spec, request.actor, request.now)
            messages.success(request, f"Saved {spec.name}. Send it a test to be sure that it arrives.")
            return redirect("schedapp:alerts")
    digest = channel and channel.digest and digest_for(channel, request.now)
    return render(request, "schedapp/alerts/channel.html", {"channel": channel, "digest": digest, "form": form})


@action(Role.EDITOR)
def test_channel(request: Request, pk: int) -> str:
    alert = send_test(get_object_or_404(Channel, pk=pk), request.actor, request.now)
    if alert.error:
        raise InvalidInput(f"The test did not reach {'all of ' if alert.sent_at else ''}{alert.channel}: {alert.error}")
    return f"Sent a test to {alert.channel}."


@action(Role.EDITOR)
def delete(request: Request, pk: int) -> HttpResponse:
    channel = get_object_or_404(Channel, pk=pk)
    delete_channel(channel, request.actor, request.now)
    messages.success(request, f"Deleted {channel}.")
    return redirect("schedapp:alerts")
