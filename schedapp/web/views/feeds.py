"""Calendar feeds: the page that manages them, and the files that calendar programs fetch."""

from typing import Any

from django import forms
from django.core.paginator import Paginator
from django.http import HttpResponse, HttpResponseNotFound
from django.shortcuts import render
from django.views.decorators.cache import never_cache
from django.views.decorators.http import require_safe

from schedapp.engine.access import Role
from schedapp.engine.accounts.feeds import create_feed, feed_for, feeds_of, revoke_feed
from schedapp.engine.accounts.teams import chosen_teams
from schedapp.engine.public_address import link_to
from schedapp.reports.upcoming.feed import DAYS, feed_text, scopes_in_words
from schedapp.web.actions import action
from schedapp.web.forms.planning import FeedForm
from schedapp.web.middleware.access import Request, needs
from schedapp.web.presenters.teams import filter_choices
from schedapp.web.shown_once import show_once, shown_once


@needs(Role.VIEWER)
@never_cache
def feeds(request: Request) -> HttpResponse:
    form = FeedForm.for_request(request, initial=request.GET.dict())
    if choices := filter_choices(request):
        form.fields["team"] = forms.ChoiceField(required=False, choices=choices)
    context: dict[str, Any] = {"form": form, "days": DAYS, **shown_once(request)}
    if form.is_valid():
        with form.showing_refusals():
            scope = form.scope(chosen_teams(form.cleaned_data.get("team"), request.actor))
            feed, address = create_feed(form.cleaned_data["name"], scope, request.actor, request.now)
            return show_once(request, made=feed.name, address=address)
    page = Paginator(feeds_of(request.actor), 100).get_page(request.GET.get("page"))
    context |= {"page": page, "feeds": list(zip(page, scopes_in_words(page), strict=True))}
    return render(request, "schedapp/planning/feeds.html", context, status=422 if form.errors else 200)


@action(Role.VIEWER)
def revoke(request: Request, pk: int) -> str:
    return f"The feed {revoke_feed(pk, request.actor, request.now)} is revoked."


@needs(Role.NOBODY)
@require_safe
@never_cache
def feed_file(request: Request, secret: str) -> HttpResponse:
    if (feed := feed_for(secret)) is None:
        return HttpResponseNotFound("There is no such feed.\n", content_type="text/plain")
    return HttpResponse(feed_text(feed, request.now, link_to("")), content_type="text/calendar; charset=utf-8")
