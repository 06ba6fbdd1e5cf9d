import json
import re
from html import unescape

from django.db import connection
from django.test.utils import CaptureQueriesContext

from schedapp.engine.scheduling.pause import pause_triggers, skip_fire
from tests.support.world import ADMIN, utc

NEW = "/triggers/new/"


def edit_url(trigger):
    return f"/triggers/{trigger.pk}/edit/"


def fixes(form):
    return [json.loads(unescape(found)) for found in re.findall(r'data-set="([^"]+)"', form.html)]


def test_the_preview_shows_the_diff_and_writes_nothing(form, world):
    page = form(edit_url(world.schedule(cron="0 9 * * *"))).fill({"cron": "0 13 * * *"})
    with CaptureQueriesContext(connection) as queries:
        page.press("preview", {"HX-Request": "true"})
    assert "Added Mon 1 Jun 2026 13:00 UTC Moved Tue 2 Jun 2026 09:00 UTC to Tue 2 Jun 2026 13:00 UTC" in page.text
    assert {query["sql"].split()[0] for query in queries} == {"SELECT"}


def test_the_preview_gives_the_jitter_that_the_scheduler_uses(form, world):
    page = form(edit_url(world.schedule(cron="0 9 * * *"))).fill({"jitter": "1h"})
    shown = page.press("preview").text
    page.save()
    starts = world.trigger().next_fire_at
    assert f"{f'{starts:%H:%M:%S}'.removesuffix(':00')} UTC" in shown


def test_the_preview_says_that_a_paused_trigger_stays_paused(form, world):
    pause_triggers([world.schedule(cron="0 9 * * *")], ADMIN, world.now)
    page = form(edit_url(world.trigger())).fill({"cron": "0 13 * * *"})
    assert "saving leaves it so" in page.press("preview").text
    page.save()
    assert not world.trigger().active


def test_the_preview_shows_when_a_windowed_step_starts_and_that_it_would_not_finish(form, world):
    trigger = world.schedule({"window": {"from": "14:30", "to": "19:45"}}, cron="30 11 * * *")
    world.tick("2026-06-02 11:30")
    world.tick("2026-06-02 14:30")
    attempts = world.claim()
    world.set("+2h").finish(attempts)
    shown = form(edit_url(trigger)).text
    assert "waits for its window and starts Wed 3 Jun 2026 14:30 UTC" in shown
    assert "usually takes" not in shown
    assert "usually takes 2 hours" in form(edit_url(trigger)).fill({"cron": "0 19 * * *"}).press("preview").text
    assert "closes at 16:00 UTC" in form("/jobs/job/edit/").fill({"job.window.to": "16:00"}).press("preview").text


def test_a_window_warning_is_fixed_from_the_trigger_or_from_the_step_that_has_the_window(form, world):
    window = {"from": "14:30", "to": "19:45", "outside": "skip"}
    steps = [{"name": "a", "shell": "true"}, {"name": "b", "shell": "true", "window": window}]
    trigger = world.schedule({"steps": steps}, cron="30 11 * * *")
    assert fixes(form(edit_url(trigger))) == [
        {"cron": "30 14 * * *", "business_day": "", "kind": "daily", "time": "14:30"}
    ]
    assert (
        "Edit the step's window" in form(edit_url(trigger)).fill({"kind": "every", "every": "1d"}).press("preview").text
    )
    page = form("/jobs/job/edit/")
    page.fill(*fixes(page)).save()
    assert world.job().current.steps[1]["window"] == {"from": "14:30", "to": "19:45"}


def test_a_window_that_troubles_only_a_jobs_fifth_trigger_is_shown(form, world):
    triggers = [{"name": f"t{hour}", "cron": f"0 {hour} * * *"} for hour in range(10, 15)]
    window = {"from": "09:00", "to": "13:30", "outside": "skip"}
    world.deploy({"jobs": [{"name": "job", "shell": "true", "window": window, "triggers": triggers}]})
    shown = form("/jobs/job/edit/").text
    assert "14:00 UTC, step main is ready outside its window" in shown
    assert "At 13:00" not in shown


def test_the_preview_of_a_limited_trigger_counts_as_the_scheduler_does(form, world):
    trigger = world.schedule(cron="0 9 * * *", max_fires=2)
    skip_fire(trigger, utc("2026-06-02 09:00"), ADMIN, world.now)
    shown = form(edit_url(trigger)).text
    assert ("Thu 4 Jun 2026" in shown, "Fri 5 Jun 2026" in shown) == (True, False)
    for day in range(2, 9):
        world.work(f"2026-06-0{day} 09:00")
    assert "Its last time was Thu 4 Jun 2026 09:00" in form(edit_url(trigger)).text


def test_a_renamed_trigger_keeps_its_pause_and_cannot_take_anothers_name(form, world):
    triggers = [{"name": name, "cron": "0 9 * * *"} for name in "tu"]
    world.deploy({"jobs": [{"name": "job", "shell": "true", "triggers": triggers}]})
    pause_triggers([trigger := world.trigger()], ADMIN, world.now)
    page = form(edit_url(trigger))
    assert "already has a trigger" in page.fill({"trigger.name": "u"}).press().errors["trigger.name"]
    page.fill({"trigger.name": "mornings"}).save()
    assert (world.trigger(name="mornings").pk, world.trigger(name="mornings").active) == (trigger.pk, False)


def test_steps_are_moved_with_what_was_typed_into_them(form, world):
    world.schedule({"steps": [{"name": name, "shell": name} for name in "abc"]}, cron="0 9 * * *")
    page = form("/jobs/job/edit/").fill({"step2.shell": "new"})
    page.press("raise steps 2").press("lower steps 0").press("raise steps 2")
    assert "order of steps: c, a, b" in page.text
    page.save()
    assert [step["shell"] for step in world.job().current.steps] == ["new", "a", "b"]


def test_a_fix_stays_with_the_lists_that_were_used(form):
    page = form(NEW).fill({"kind": "daily", "time": "02:30", "timezone": "America/New_York"}).press("preview")
    [fix] = fixes(page)
    assert (fix["kind"], fix["time"]) == ("daily", "03:30")


def test_a_quieter_minute_is_suggested_when_others_crowd_this_one(form, world):
    trigger = {"name": "t", "cron": "0 9 * * *"}
    world.deploy({"jobs": [{"name": f"other{n}", "shell": "true", "triggers": [trigger]} for n in range(4)]})
    page = form(NEW).press("quieter")
    assert "up to 4 other runs" in page.text
    assert not fixes(page.fill(fixes(page)[0]).press("quieter"))


def test_a_trigger_that_runs_once_on_saving_is_not_said_never_to_fire(form):
    shown = form(NEW).fill({"cron": "@once"}).press("preview").text
    assert "Saving starts 1 run at once" in shown
    assert "never fires" not in shown
