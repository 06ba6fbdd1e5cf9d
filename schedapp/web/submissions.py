"""Makes a form act once, however often it is sent.

A view that changes something must answer with a redirect. That answer is stored, and a repeat is given it again.
Any other answer, such as a refusal or a question, is taken to have changed nothing.
"""

import json
import time
from collections.abc import Callable
from datetime import timedelta

from django.contrib import messages
from django.contrib.messages.storage.base import Message
from django.contrib.messages.storage.cookie import MessageDecoder, MessageEncoder
from django.http import HttpRequest, HttpResponse, HttpResponseRedirect
from django.shortcuts import render
from django.utils.crypto import salted_hmac

from schedapp.engine.accounts.submissions import claim_submission, record_answer, release_submission
from schedapp.engine.secrets.store import cipher
from schedapp.models.account import credential_digest
from schedapp.models.clock import current_time

LONGEST_WAIT = timedelta(seconds=45)
_CSRF_FIELD = "csrfmiddlewaretoken"


def browser_key(request: HttpRequest, subject: str) -> str:
    """Derive a key that needs the browser's CSRF cookie, so that the database and the server's key cannot yield it."""
    return salted_hmac(__name__, f"{request.META.get('CSRF_COOKIE')} {subject}", algorithm="sha256").hexdigest()


def answer_once(request: HttpRequest, view: Callable[[], HttpResponse]) -> HttpResponse:
    """Call the view, unless this form has been sent before. A repeat waits for the first request's answer."""
    if not (key := _submission_key(request)):
        return view()
    while True:
        now = current_time()
        submission, is_first = claim_submission(credential_digest(key), now)
        if is_first:
            break
        if submission.answer:
            return _replay(request, cipher(key).decrypt(submission.answer).decode())
        if now - submission.received_at > LONGEST_WAIT:  # Its server may have died, before or after it acted.
            return render(request, "schedapp/already_sent.html", status=409)
        time.sleep(0.05)
    session_before, response = request.session.session_key, None
    try:
        response = view()
        return response
    finally:
        if isinstance(response, HttpResponseRedirect):
            record_answer(submission, cipher(key).encrypt(_answer(request, response, session_before).encode()).decode())
        else:
            release_submission(submission)


def _submission_key(request: HttpRequest) -> str:
    """Identify the same values, sent to the same address from the same visit to a page."""
    if request.method != "POST" or ("HX-Request" in request.headers and "HX-Boosted" not in request.headers):
        return ""  # The editors post for fragments, which only read.
    fields = dict(request.POST.lists())
    token = fields.pop(_CSRF_FIELD, None)
    # forms.js names the visit. Without it the CSRF token serves, since Django masks it anew for each page.
    visit = fields.pop("visit", token)
    return browser_key(request, json.dumps([visit, request.get_full_path(), fields], sort_keys=True)) if visit else ""


def _answer(request: HttpRequest, response: HttpResponseRedirect, session_before: str | None) -> str:
    """Describe all that the browser is about to get. It drops that if the form is sent again meanwhile."""
    answer: dict[str, object] = {
        "url": response.url,
        "messages": _add_messages(request, []),
        "cookies": [cookie.OutputString() for cookie in response.cookies.values()],
    }
    if request.session.modified and not request.session.is_empty():
        request.session.save()  # Or a repeat could read it before the middleware has saved it.
    if request.session.session_key != session_before:
        answer["session"] = request.session.session_key
    return json.dumps(answer, cls=MessageEncoder)


def _replay(request: HttpRequest, stored: str) -> HttpResponse:
    answer = json.loads(stored, cls=MessageDecoder)
    if "session" in answer:
        request.session = type(request.session)(answer["session"])
        request.session.modified = True
    _add_messages(request, answer["messages"])
    response = HttpResponseRedirect(answer["url"])
    for cookie in answer["cookies"]:
        response.cookies.load(cookie)
    return response


def _add_messages(request: HttpRequest, more: list[Message]) -> list[Message]:
    """Add those that are not already waiting to be shown, and return all that are."""
    waiting = list(messages.get_messages(request))  # Reading them removes them.
    waiting += [message for message in more if message not in waiting]
    for message in waiting:
        messages.add_message(request, message.level, message.message, message.extra_tags or "")
    return waiting
