import json
import re
from zoneinfo import ZoneInfo

import pytest

from schedapp.engine.operations.run_now import start_run
from schedapp.models import Event
from schedapp.reports.health.waiting import Waits
from tests.support.dashboard import PIPELINE, Printer, started, words
from tests.support.world import ADMIN

pytestmark = pytest.mark.usefixtures("shown_world")


def current(run):
    return dict(run.attempts.filter(current=True).values_list("step", "state"))


def test_a_failure_leads_with_its_cause_its_last_line_and_the_next_retry(world, pages):
    run = started(world, {"retries": 2, "retry_delay": "5m"})
    [attempt] = world.claim()
    Printer(world, attempt)("\x1b[31mdisk is full\x1b[0m\n\n", "stderr")
    world.finish(attempt, "failed", "The command exited with status 3.")
    page = pages("viewer").get(f"/runs/{run.pk}/")
    assert "exited with status 3. Retry 1 of 2 starts at 12:05 UTC. ( in 5m ) disk is full" in words(page)
    assert [state for _, state, _ in page.context["tabs"]] == ["failed", "retrying"]
    assert page.context["attempt"].number == 1, "the waiting retry has no log, so the failed attempt's is shown"


def test_a_queued_run_says_what_it_waits_for(world, pages):
    run = started(world, {"queue": "gpu"})
    assert "No worker serves the queue gpu." in words(pages("viewer").get(f"/runs/{run.pk}/"))


def test_the_side_column_shows_what_went_in_and_came_out_but_hides_variables_below_editor(world, pages):
    trigger = world.schedule(
        {"inputs": {"items": [1, 2]}, "labels": {"items": "many"}},
        cron="0 * * * *",
        env_vars={"PASSWORD": "hunter2"},
        annotations={"runbook": "wiki"},
        trigger_time_input_key="at",
    )
    world.tick("2026-06-01 13:00")
    links = [{"name": "Console", "url": "https://example.com/1"}, {"name": "Trap", "url": "javascript:alert(1)"}]
    world.finish(world.claim(), output={"rows": 7}, links=json.dumps(links))
    url = f"/runs/{trigger.runs.get().pk}/"
    page = pages("operator").get(url)
    for shown in ("items [1, 2]", "at 2026-06-01T13:00:00+00:00", '"rows": 7', "runbook wiki", "items=many", "Console"):
        assert shown in words(page)
    assert "javascript:" not in page.text
    assert "hunter2" not in page.text
    assert "hunter2" in pages("editor").get(url).text
    assert pages("viewer").get(f"/attempts/{page.context['attempt'].pk}/output/").json() == {"rows": 7}


def test_a_cached_step_links_to_the_run_that_made_its_output(world, pages):
    first = started(world, "jobs: [{name: job, python: 'm:f', cache: true}]")
    world.finish(world.claim(), output=1)
    second = start_run(world.job(), ADMIN, world.set("+1m").now)
    assert f"Cached from Run {first.pk}" in words(pages("viewer").get(f"/runs/{second.pk}/"))


def test_retry_names_the_revision_and_runs_only_what_failed_keeping_earlier_attempts(world, pages):
    run, client = started(world, PIPELINE), pages("operator")
    world.work(fail=["load"])
    world.deploy(PIPELINE.replace('"true"', '"date"'))
    assert "again, at revision 2? It last ran at revision 1." in client.get(f"/runs/{run.pk}/").text
    page = client.post(f"/runs/{run.pk}/clear/", {"failed": ""}, follow=True)
    assert "2 steps run again, at revision 2." in words(page)
    assert "Attempt 1 Attempt 2" in words(page)
    assert "operator cleared load, publish" in words(page)
    assert [attempt.step_name for attempt in world.work()] == ["load", "publish"]


@pytest.mark.parametrize(
    ("form", "again"), [({}, ["extract", "load", "publish"]), ({"step": "load"}, ["load", "publish"])]
)
def test_clearing_runs_a_step_and_what_follows(world, pages, form, again):
    run = started(world, PIPELINE)
    world.work()
    pages("operator").post(f"/runs/{run.pk}/clear/", form)
    assert [attempt.step_name for attempt in world.work()] == again


def test_marking_a_step_lets_the_rest_go_on_and_cancel_stops_it(world, pages):
    run, client = started(world, PIPELINE), pages("operator")
    world.work(fail=["load"])
    client.post(f"/runs/{run.pk}/mark/", {"step": "load", "state": "succeeded"})
    assert current(run) == {"extract": "succeeded", "load": "succeeded", "publish": "queued"}
    client.post(f"/runs/{run.pk}/cancel/")
    assert current(run)["publish"] == "cancelled"
    assert Event.objects.filter(run_id=run.pk, door="page", actor="operator").count() == 2


def test_a_refused_action_is_a_message_and_a_viewer_gets_no_actions(world, pages):
    run = started(world, PIPELINE)
    world.work()
    url = f"/runs/{run.pk}/"
    page = pages("operator").post(f"{url}mark/", {"step": "lod", "state": "failed"}, HTTP_REFERER=url, follow=True)
    assert "did you mean 'load'?" in words(page)
    assert "Clear all steps" not in words(pages("viewer").get(url))
    assert {pages("viewer").post(f"{url}{verb}/").status_code for verb in ("cancel", "clear", "mark", "waive")} == {403}


def test_a_gap_in_the_past_offers_a_backfill_and_a_waiver(world, pages):
    trigger = world.schedule({"depends_on_past": True}, cron="0 * * * *")
    world.tick("2026-06-01 14:00")
    run, client = world.runs()[-1], pages("operator")
    page = client.get(f"/runs/{run.pk}/")
    assert f"/triggers/{trigger.pk}/backfill/?from=2026-06-01T13:00:00Z&amp;to=2026-06-01T13:00:00Z" in page.text
    assert "Waive it" in words(page)
    client.post(f"/runs/{run.pk}/waive/")
    assert current(run) == {"main": "queued"}


def test_a_skip_has_a_page_with_its_reason_count_and_a_backfill_of_just_those_times(world, pages):
    world.schedule(cron="0 * * * *", missed="skip")
    world.tick("2026-06-01 15:30")
    [skip] = world.runs()
    page = pages("viewer").get(f"/runs/{skip.pk}/")
    assert "3 due times with no run" in words(page)
    assert skip.reason in words(page)
    assert pages("viewer").get(page.context["backfill"]).context["total"] == 3


def test_the_log_moves_to_the_next_step_only_for_a_reader_who_follows_it(world, pages):
    run, client = started(world, PIPELINE), pages("viewer")
    [first] = world.claim()

    def poll(query):
        return client.get(f"/runs/{run.pk}/?shown={first.id}{query}", headers={"HX-Request": "true"}).text

    assert "log-panel" not in poll("&follow=on")
    world.finish(first)
    [second] = world.claim()
    assert f"/attempts/{second.id}/log/" in poll("&follow=on")
    for staying in ("", "&follow=on&q=error", "&follow=on&step=extract"):
        assert "log-panel" not in poll(staying)
    world.finish(second)
    world.work()
    assert "every 1s" not in poll(""), "a finished run is not polled"


def test_the_chart_places_bars_in_time_and_a_late_clear_does_not_squeeze_them(world, pages):
    run = started(world, PIPELINE)
    for seconds, state in ((10, "succeeded"), (30, "failed")):
        claimed = world.claim()
        world.set(f"+{seconds}s").finish(claimed, state)
    assert '<rect class="bar" x="25.00%" width="75.00%"/>' in pages("viewer").get(f"/runs/{run.pk}/").text
    world.set("+3d")
    pages("operator").post(f"/runs/{run.pk}/clear/", {"failed": ""})
    claimed = world.claim()
    world.set("+20s").finish(claimed)
    assert '<rect class="bar" x="0.00%" width="100.00%"/>' in pages("viewer").get(f"/runs/{run.pk}/").text


@pytest.mark.parametrize("query", ["step=%00", "attempt=99999999999999999999", "line=-1&stream=x", "shown=²", "q=%00"])
def test_a_mangled_address_still_shows_the_run(world, pages, query):
    run = started(world, PIPELINE)
    assert pages("viewer").get(f"/runs/{run.pk}/?{query}").status_code == 200
    assert pages("viewer").get("/runs/99999999999999999999/").status_code == 404


def deploy_chain(world, *names):
    steps = [{"name": name, "shell": "true", "needs": names[:index][-1:]} for index, name in enumerate(names)]
    world.deploy({"jobs": [{"name": "job", "steps": steps}]}, confirmed=True)


@pytest.mark.parametrize(
    ("names", "again", "new"),
    [("abXde", "Xde", "X"), ("abcXe", "cXe", "X"), ("Xbcde", "Xcde", "X"), ("abde", "de", "")],
)
def test_retrying_after_steps_were_renamed_or_removed_runs_what_the_dialog_said(world, pages, names, again, new):
    deploy_chain(world, *"abcde")
    run, operator = world.start(), pages("operator")
    world.work(fail=["c"])
    deploy_chain(world, *names)
    question = re.search(r'data-confirm="(Run the failed steps[^"]*)"', operator.get(f"/runs/{run.pk}/").text)[1]
    assert re.findall(r"added or renamed since then also run: (\w+)", question) == list(new)
    operator.post(f"/runs/{run.pk}/clear/", {"failed": ""})
    assert sorted(attempt.step_name for attempt in world.work()) == sorted(again)
    assert world.history() == ["12:00 succeeded"]


def test_a_retry_with_nothing_left_to_run_is_refused(world, api):
    deploy_chain(world, *"abc")
    run = world.start()
    world.work(fail=["c"])
    deploy_chain(world, *"ab")
    reply = api().post(f"/api/v1/runs/{run.pk}/clear", {"failed": True}, content_type="application/json")
    assert "The steps that failed are not in revision 2" in reply.text
    assert world.history() == ["12:00 failed"]


@pytest.mark.parametrize(
    ("reason", "last_line"), [("It timed out.", "FATAL: no database"), ("Exited with status 1: FATAL: no database", "")]
)
def test_an_earlier_warning_is_not_shown_as_the_cause(world, pages, reason, last_line):
    run, [attempt] = started(world), world.claim()
    write = Printer(world, attempt)
    write("DeprecationWarning: old\n", "stderr")
    write("FATAL: no database\n")
    world.finish(attempt, "failed", reason)
    [explanation] = pages("viewer").get(f"/runs/{run.pk}/").context["view"].explanations()
    assert explanation.last_line == last_line


def test_a_closed_window_names_its_own_zone_beside_the_readers(world):
    world.schedule({"window": {"from": "15:43", "to": "16:40"}}, cron="0 15 * * *", timezone="Europe/Paris")
    world.tick("2026-06-01 13:00")
    [reason] = Waits(world.now, ZoneInfo("America/New_York")).reasons(world.runs()).values()
    assert reason == "Waiting for its window (15:43 to 16:40 Europe/Paris), which opens at 09:43 EDT."


def test_a_waiting_sensor_says_what_it_checks_and_when_it_gives_up_and_has_one_state(world, pages, api):
    run = started(world, {"shell": "test -f orders.csv", "sensor": {"every": "5m", "timeout": "6h"}})
    world.finish(world.claim(), "failed", "Exited with status 1.")
    assert api().get(f"/api/v1/runs/{run.pk}").json()["state"] == "running"
    for address, state in (
        (f"/runs/{run.pk}/", "Running job #"),
        ("/runs/", "Running job #"),
        ("/jobs/job/", "Running #"),
    ):
        page = words(pages("viewer").get(address))
        assert f"{state}{run.pk}" in page, address
        assert "checks with `test -f orders.csv`" in page and "It gives up at 18:00 UTC, and fails." in page
