"""Retrying and cancelling many runs, through the pages, the API and the command line."""

import re

import pytest

from schedapp.engine.operations import bulk
from schedapp.engine.operations.cancel import cancel_run
from schedapp.models import Event, Run
from tests.support.dashboard import words
from tests.support.world import ADMIN

JOBS = {
    "jobs": [
        {
            "name": "flaky-load",
            "steps": [{"name": "a", "shell": "true"}, {"name": "b", "shell": "true", "needs": ["a"]}],
        },
        {"name": "one-by-one", "shell": "true", "max_active_runs": 1},
    ]
}


@pytest.fixture
def runs(world, shown_world):
    """Two runs that failed at their second step, one that succeeded, and one that was cancelled."""
    world.deploy(JOBS)
    found = []
    for fail in (["b"], ["b"], []):
        world.set("+1h")
        found.append(world.start("flaky-load").pk)
        world.work(fail=fail)
    cancel_run(cancelled := world.start("flaky-load"), ADMIN, world.now)
    return [*found, cancelled.pk]


def states(ids):
    return [Run.objects.get(pk=key).state for key in ids]


def confirm(client, question):
    fields = dict(re.findall(r'name="(do|shown|next)" value="([^"]*)"', question.text))
    return client.post("/runs/act/", fields, follow=True)


def post(client, action, body):
    return client.post(f"/api/v1/runs/{action}", body, content_type="application/json")


def test_the_page_counts_first_and_then_retries_only_what_it_counted(world, pages, runs):
    client = pages("operator")
    question = client.post("/runs/act/?job=flaky", {"do": "retry", "matching": "on"})
    assert "Retry 2 runs?" in words(question)
    assert "flaky-load 2" in words(question)
    assert states(runs) == ["failed", "failed", "succeeded", "cancelled"]

    later = world.start("flaky-load")
    world.work(fail=["a"])
    done = confirm(client, question)
    assert "Retrying 2 runs." in words(done)
    assert done.redirect_chain[-1][0] == "/runs/?job=flaky"
    assert [attempt.step_name for attempt in world.claim()] == ["b", "b"]
    assert states([later.pk, *runs[2:]]) == ["failed", "succeeded", "cancelled"]
    assert f"2 runs stayed as before. Run {runs[0]} has not failed" in words(confirm(client, question))
    assert Event.objects.filter(action="run.cleared").count() == 2


def test_ticked_runs_that_the_action_does_not_fit_are_left_out(pages, runs):
    client = pages("operator")
    question = client.post("/runs/act/", {"do": "retry", "run": runs[1:]})
    assert "Retry 2 runs?" in words(question)
    assert "in the other 1 that you ticked" in words(question)
    confirm(client, question)
    assert states(runs) == ["failed", "queued", "succeeded", "queued"]
    reply = client.post("/runs/act/", {"do": "cancel", "run": runs[:1]}, follow=True)
    assert "nothing to cancel: none of those runs is queued or running" in words(reply)
    assert pages("viewer").post("/runs/act/", {"do": "cancel", "shown": runs[1]}).status_code == 403
    assert "data-select" not in pages("viewer").get("/runs/").text


def test_cancelling_a_backlog_starts_none_of_it_and_it_can_be_retried(world, api, runs):
    backlog = [world.start("one-by-one").pk for _ in range(4)]
    assert post(api("operator"), "cancel", {"job": "one-by-one"}).json() == {"runs": backlog, "refused": []}
    assert states(backlog) == ["cancelled"] * 4
    assert Run.objects.filter(pk__in=backlog, attempts__isnull=False).count() == 1

    assert post(api("operator"), "retry", {"job": "one-by-one"}).json()["runs"] == []
    assert post(api("operator"), "retry", {"job": "one-by-one", "state": "cancelled"}).json()["runs"] == backlog
    assert len(world.claim()) == 1


def test_the_api_takes_the_lists_filters_and_refuses_a_vague_choice(api, runs, monkeypatch):
    client = api("operator")
    assert [run["id"] for run in client.get("/api/v1/runs?search=FLAKY&last=90m&state=failed").json()["items"]] == [
        runs[1]
    ]
    assert post(client, "retry", {"search": "FLAKY", "last": "90m", "dry_run": True}).json()["runs"] == [runs[1]]
    for body in ({}, {"timezone": "UTC"}, {"all": True, "jobs": "one-by-one"}):
        assert post(client, "retry", body).status_code in (400, 422)
    assert post(client, "retry", {"job": "flaky"}).status_code == 404
    monkeypatch.setattr(bulk, "MOST_RUNS", 1)
    assert "More than 1 runs match" in post(client, "retry", {"all": True}).text
    assert states(runs[:2]) == ["failed", "failed"]


def test_the_command_says_how_many_and_asks(terminal, runs):
    assert "Retry 2 runs? Add --yes" in terminal("runs", "retry", "--search", "flaky", status=2).err
    assert "give RUN, or a filter" in terminal("runs", "cancel", status=2).err
    assert "Retrying 2 runs." in terminal("runs", "retry", "--job", "flaky-load", "--yes").out
    assert f"Run {runs[2]}: It is not a run to retry." in terminal("runs", "retry", runs[2], runs[3], status=1).err
    assert terminal.json("runs", "cancel", "--state", "queued", "--yes")["runs"] == [runs[0], runs[1], runs[3]]
    assert "Cancelled 0 runs." in terminal("runs", "cancel", "--state", "queued").out


@pytest.mark.parametrize("empty", [{"runs": []}, {"job": ""}, {"search": ""}, {"label": []}, {"since": ""}])
def test_an_empty_filter_does_not_widen_the_choice(api, runs, empty):
    assert post(api("operator"), "retry", {"state": "failed"} | empty).status_code == 422
    assert states(runs[:2]) == ["failed", "failed"]


def test_an_option_from_an_unset_variable_is_refused(terminal, runs):
    assert "this is empty" in terminal("runs", "retry", "--job", "", "--state", "failed", "--yes", status=2).err
    assert states(runs[:2]) == ["failed", "failed"]


def test_a_named_run_that_the_filters_leave_out_is_reported(terminal, runs):
    answer = terminal("runs", "retry", runs[0], runs[2], "--state", "failed", "--yes", status=1)
    assert "Retrying 1 run." in answer.out
    assert f"Run {runs[2]}: It is not a run to retry." in answer.err
