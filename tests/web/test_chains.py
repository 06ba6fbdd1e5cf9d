"""Triggers without a clock, through the pages, the editor and the command line."""

import re
from datetime import UTC, datetime
from html import unescape

import pytest

from schedapp.models import Backfill, Trigger
from schedapp.services.worker.tasks import prepare_task

JOBS = """
    jobs:
      - {name: extract, shell: "true", triggers: [{name: t, cron: "0 2 * * *"}]}
      - {name: "rates, daily", shell: "true"}
      - {name: job, shell: "true", triggers: [{name: t, after: extract}, {name: eu, inputs: {region: eu}}]}
      - {name: report, shell: "true", triggers: [{name: t, after: {jobs: [job, "rates, daily"], state: any}}]}
"""


@pytest.fixture(autouse=True)
def deployed(world):
    world.set(datetime.now(UTC)).deploy(JOBS)


def test_the_editor_keeps_them_and_changes_their_kind(world, form):
    for trigger in Trigger.objects.all():
        form(f"/triggers/{trigger.pk}/edit/").save()
        assert Trigger.objects.get(pk=trigger.pk).written() == trigger.written()
    world.deploy(JOBS.replace('"0 2 * * *"', '"0 2 * * *", overlap: replace, missed: skip, jitter: 5'))
    editor = form(f"/triggers/{world.trigger('extract').pk}/edit/").fill({"kind": "after", "after_jobs": "report"})
    assert "would start each other" in editor.press("preview").text
    assert "would start each other" in editor.press().errors["after_jobs"]
    editor.fill({"after_jobs": '"rates, daily"', "after_state": "failed"})
    assert "After rates, daily has failed" in editor.press("preview").text
    editor.save()
    assert world.trigger("extract").written() == {"name": "t", "after": {"jobs": ["rates, daily"], "state": "failed"}}
    form(editor.url).fill({"kind": "hand"}).save()
    assert world.trigger("extract").written() == {"name": "t"}
    form(editor.url).fill({"cron": "0 3 * * *"}).save()
    assert world.trigger("extract").written() == {"name": "t", "cron": "0 3 * * *"}


def test_the_editor_suggests_the_other_jobs_to_follow(world, form):
    def suggested(typed):
        editor = form(f"/triggers/{world.trigger().pk}/edit/").fill({"after_jobs": typed})
        return [unescape(value) for value in re.findall(r'<option value="(.*?)">', editor.press("preview").html)]

    assert suggested("") == ["extract", '"rates, daily"', "report"]
    assert suggested("extract, R") == ['extract, "rates, daily"', "extract, report"]
    assert suggested("\0") == []


def test_runs_link_to_each_other_and_a_clear_goes_on_when_asked(world, pages):
    client = pages("admin")
    first = world.start("extract")
    world.work()
    [second] = world.runs()
    assert f'href="/runs/{second.pk}/"' in client.get(f"/runs/{first.pk}/").text
    page = client.get(f"/runs/{second.pk}/").text
    assert (f'href="/runs/{first.pk}/"' in page, "waits for its other jobs" in page) == (True, True)
    client.post(f"/runs/{first.pk}/clear/")
    world.work("+1m")
    assert "has not been passed on to job/t" in client.get(f"/runs/{first.pk}/").text
    client.post(f"/runs/{first.pk}/downstream/")
    client.post(f"/runs/{first.pk}/clear/", {"downstream": ""})
    world.work("+1m")
    assert len(world.runs()) == 3


def test_every_page_copes(world, pages):
    client = pages("admin")
    world.start("extract")
    world.work()
    paths = ["/", "/triggers/?sort=next", "/jobs/", "/jobs/job/", "/jobs/job/edit/", "/runs/?kind=event", "/calendar/"]
    paths += ["/audit/", "/admin/schedapp/trigger/", "/search/?q=job", "/preview/", "/why/"]
    for trigger in Trigger.objects.all():
        key = trigger.pk
        paths += [f"/triggers/{key}/", f"/why/?trigger={key}&at=today", f"/admin/schedapp/trigger/{key}/change/"]
    assert {path: code for path in paths if (code := client.get(path).status_code) != 200} == {}


def test_the_command_line(world, terminal):
    assert "runs after extract has succeeded" in terminal("triggers", "create", "report/x", "--after", "extract").out
    assert "Only when started by hand" in terminal("triggers", "list").out
    backfill = ("backfill", "extract/t", "--from", "2026-01-01", "--to", "2026-01-01")
    assert "report/t: After job and rates, daily have each ended" in terminal(*backfill, "--dry-run").out
    terminal(*backfill, "--downstream")
    world.work("+1m")
    [run] = Backfill.objects.get().runs.all()
    assert f"run {world.runs()[0].pk} of job/t" in terminal("runs", "show", str(run.pk)).out
    assert "With --downstream" in terminal("runs", "clear", str(run.pk), "--dry-run").out
    assert run.attempts.count() == 1
    terminal("runs", "clear", str(run.pk))
    world.work()
    assert "led to" in terminal("runs", "downstream", str(run.pk)).out
    assert len(world.runs()) == 2
    terminal("triggers", "update", "report/x", "--cron", "@daily")
    assert world.trigger("report", "x").has_clock


def test_a_retry_leads_on_down_the_chain_or_says_that_it_does_not(world, pages, terminal):
    run = world.start("extract")
    world.work(fail=["main"])
    page = pages("admin").get(f"/runs/{run.pk}/").text
    assert re.findall(r'class="button primary"\s+form="(.*?)"', page) == ["retry-downstream"]
    assert "schedapp runs downstream RUN" in terminal("runs", "retry", str(run.pk)).err
    world.work("+1h", fail=["main"])
    assert not terminal("runs", "retry", str(run.pk), "--downstream").err


@pytest.mark.parametrize(
    ("trigger", "name", "typed", "value"),
    [
        ({"files": "in/*.csv"}, "file", "/in/a 1.csv", "/in/a 1.csv"),
        ({"webhook": True}, "event", '{"page": 1}', {"page": 1}),
        ({"after": "source"}, "source", '["eu"]', ["eu"]),
    ],
)
def test_run_now_asks_for_what_the_event_would_give(world, pages, trigger, name, typed, value):
    job = {"name": "asks", "shell": "true", "for_each": {"input": "source"}, "triggers": [{"name": "t", **trigger}]}
    world.deploy({"jobs": [job, {"name": "source", "shell": "true"}]})
    client, key = pages("admin"), world.trigger("asks").pk
    path = f"/jobs/asks/run/?trigger={key}"
    assert all(f'href="{path}"' in client.get(page).text for page in ("/triggers/", f"/triggers/{key}/"))
    assert f'name="input-{name}"' in client.get("/jobs/asks/run/").text
    client.post(path, {f"input-{name}": typed})
    assert world.runs("asks")[0].settings["inputs"] == {name: value}


def test_refusals_say_what_would_work(world, terminal):
    assert "first job of its chain" in terminal("backfill", "job/t", "--from", "today", "--to", "today", status=2).err
    assert "make 1 run" in terminal("backfill", "extract", "--from", "Yesterday", "--to", "yesterday", "--dry-run").out
    assert (
        "first after it is Fri 26 Mar 2100 02:00" in terminal("skip", "extract/t", "--at", "2100-03-26", status=2).err
    )


def test_a_task_follows_another_and_can_be_given_that_input_by_hand(world, terminal):
    code = """
        from schedapp import After, TaskEnvironment, Trigger
        env = TaskEnvironment("etl")
        @env.task(triggers=Trigger("few", inputs={"count": 2}))
        def extract(count: int = 9) -> int: return count
        @env.task(triggers=Trigger("t", After(extract)))
        def load(extract: int) -> int: return extract
    """
    terminal.deploy(code, name="etl.py")
    terminal("run", "etl.extract/few")
    world.set("+1m").finish(world.claim(), output=2)
    [attempt] = world.claim()
    assert prepare_task(attempt, world.now).context["outputs"] == {"etl.extract": 2, "extract": 2}
    world.finish(attempt, "failed")
    terminal("runs", "retry", attempt.run.id)
    assert "required" in terminal("run", "etl.load/t", status=2).err
    terminal("run", "etl.load", "--input", "extract=5")
