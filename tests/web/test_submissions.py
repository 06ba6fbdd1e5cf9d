"""A form acts once, and what it shows once survives a reload."""

import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from threading import Event

import pytest
from django.db import connection
from django.test import Client

from schedapp.engine.storage.prune import prune
from schedapp.models import Backfill, Run, Submission, Token
from schedapp.web import submissions
from schedapp.web.views import jobs
from tests.support.people import PASSWORD

RUN, SECRET = "/jobs/job/run/", "s" * 32


@pytest.fixture
def browser(shown_world, pages):
    shown_world.schedule(cron="0 9 * * *")
    client = pages()
    client.cookies["csrftoken"] = SECRET
    return client


def twin_of(client):
    """The same browser, which has not had the answer to what `client` sends next."""
    twin = Client()
    twin.cookies.load({name: cookie.value for name, cookie in client.cookies.items()})
    return twin


@pytest.mark.django_db(transaction=True)
def test_a_repeat_waits_for_the_first_request_and_gets_its_answer(browser, monkeypatch):
    is_waiting, start_run, sleep = Event(), jobs.start_run, time.sleep
    monkeypatch.setattr(jobs, "start_run", lambda *args, **more: is_waiting.wait(20) and start_run(*args, **more))
    monkeypatch.setattr(submissions.time, "sleep", lambda seconds: (is_waiting.set(), sleep(seconds)))

    def send(client):
        with closing(connection):
            return client.post(RUN, {"visit": "1"}).url

    with ThreadPoolExecutor() as pool:
        answers = set(pool.map(send, [twin_of(browser) for _ in range(4)]))
    assert answers == {f"/runs/{Run.objects.get().pk}/"}


@pytest.mark.parametrize("field", ["visit", "csrfmiddlewaretoken"])
def test_only_the_same_values_from_the_same_visit_and_browser_are_a_repeat(browser, field):
    other = twin_of(browser)
    other.cookies["csrftoken"] = "t" * 32
    first = browser.post(RUN, {field: "1"}).url
    assert browser.post(RUN, {field: "1"}).url == first
    browser.post(RUN, {field: "2"})
    browser.post(RUN, {field: "1", "overwrite_cache": "on"})
    other.post(RUN, {field: "1"})
    assert Run.objects.count() == 4


def test_a_refused_form_can_be_sent_again(browser, shown_world):
    assert browser.post("/jobs/later/run/", {"visit": "1"}).status_code == 404
    shown_world.schedule({"name": "later"}, cron="0 9 * * *")
    assert browser.post("/jobs/later/run/", {"visit": "1"}).url == f"/runs/{Run.objects.get().pk}/"


def test_a_form_from_somebody_who_is_not_signed_in_is_not_stored(browser):
    browser.logout()
    assert browser.post(RUN, {"visit": "1"}).url == f"/login/?next={RUN}"
    assert not Submission.objects.exists()


def test_a_message_is_shown_once_whether_or_not_the_first_answer_arrived(browser):
    twin, form = twin_of(browser), {"visit": "1", "until": "2h"}
    browser.post("/maintenance/", form)
    for client in (browser, twin):
        assert client.post("/maintenance/", form, follow=True).text.count("The maintenance pause covers") == 1


def test_a_form_whose_server_died_is_not_acted_on_again_and_is_forgotten_after_a_day(browser, shown_world):
    browser.post(RUN, {"visit": "1"})
    Submission.objects.update(answer="")
    list(prune(shown_world.set("+1m").now))
    assert "has already been sent" in browser.post(RUN, {"visit": "1"}).text
    assert Run.objects.count() == 1
    list(prune(shown_world.set("+1d").now))
    assert not Submission.objects.exists()


def test_signing_in_can_be_repeated_until_the_next_page_replaces_the_csrf_secret(user_with):
    user_with("viewer")
    client = Client(enforce_csrf_checks=True)
    client.cookies["csrftoken"] = SECRET
    form = {"username": "viewer", "password": PASSWORD, "csrfmiddlewaretoken": SECRET}
    assert [client.post("/login/", form).status_code for _ in range(2)] == [302, 302]
    assert client.get("/").status_code == 200
    assert client.post("/login/", form).status_code == 403


def test_a_new_token_is_shown_only_to_its_browser_and_for_ten_minutes(browser, pages, monkeypatch):
    address = browser.post("/account/", {"visit": "1", "form": "token"}).url
    token = browser.get(address).context["new_token"]
    assert token in browser.get(address).text
    assert Token.objects.count() == 1
    stored = str(list(Submission.objects.values()))
    assert token not in address + stored
    assert address not in stored
    assert token not in pages().get(address).text
    later = time.time() + 601
    monkeypatch.setattr(time, "time", lambda: later)
    text = browser.get(address).text
    assert token not in text
    assert "for 10 minutes" in text


def test_starting_a_backfill_whose_range_was_edited_shows_a_new_dry_run(browser, shown_world):
    address = f"/triggers/{shown_world.trigger().pk}/backfill/?from=2026-05-01&to=2026-05-03"
    form = {"fingerprint": browser.get(address).context["fingerprint"], "concurrency": 1, "to": "2026-05-05"}
    text = browser.post(address, form, follow=True).text
    assert "nothing was started" in text
    assert "Start 5 runs" in text
    assert not Backfill.objects.exists()
