"""Pasting another tool's schedule into the pages."""

import pytest
from playwright.sync_api import expect

from schedapp.models import Job, Schedule, Trigger

EVENT = "DTSTART;TZID=Tokyo Standard Time:20370105T090000\nRRULE:FREQ=WEEKLY\nEXDATE:20370112T000000Z,20370119T000000Z"
KEYS = {
    "rrule": "FREQ=WEEKLY",
    "timezone": "Asia/Tokyo",
    "start": "2037-01-05T09:00:00",
    "except_at": ["2037-01-12", "2037-01-19"],
}


def test_the_preview_page_says_what_it_took_the_text_for(form):
    page = form("/preview/?cron=CRON_TZ%3DAsia/Tokyo+0+6+*+*+*+echo+<b>", "viewer")
    assert "Read as a crontab line with a zone. At 06:00 every day." in page.text
    assert "06:00 JST" in page.text
    assert "<code>echo &lt;b&gt;</code>" in page.html


@pytest.mark.parametrize(("text", "keys"), [("rate(5 minutes)", {"every": "5m"}), (EVENT, KEYS)])
def test_the_editor_saves_only_the_translation(form, text, keys):
    form("/triggers/new/").fill({"job.name": "job", "job.shell": "true", "cron": text}).save()
    trigger = Trigger.objects.get()
    assert trigger.schedule.definition == keys
    form(f"/triggers/{trigger.pk}/edit/").fill({"kind": "every", "every": "@every 1h"}).save()
    assert Trigger.objects.get().schedule.definition == {"every": "1h"} | {
        key: keys[key] for key in ("timezone", "start") if key in keys
    }


def test_the_minute_that_is_shown_for_an_h_is_the_one_saved(form):
    page = form("/triggers/new/").fill({"job.name": "job", "job.shell": "true", "cron": "H H * * *"})
    shown = page.press("preview").text
    page.save()
    assert f'{{cron: "{Trigger.objects.get().schedule.definition["cron"]}"}}' in shown


def test_two_readings_are_not_saved_until_one_is_chosen(form):
    page = form("/triggers/new/").fill({"job.name": "job", "job.shell": "true", "cron": "0 0 9 * * 1"}).press()
    assert "two readings" in page.errors["cron"]
    assert "Or read as Quartz's cron, where 1 is Sunday. At 09:00 on Sundays." in page.text
    assert not Schedule.objects.exists()


def test_a_click_takes_a_reading_and_a_crontab_lines_command(live_server, sign_in):
    page = sign_in(live_server, "editor")
    page.goto(f"{live_server.url}/triggers/new/")
    expression, readings = page.get_by_label("Cron expression"), page.locator("#readings")
    expression.fill("0 0 9 * * 1")
    readings.locator(".reading", has_text="Quartz").get_by_role("button").click()
    expect(expression).to_have_value("0 0 9 ? * SUN")
    expect(readings).to_be_hidden()

    expression.fill("0 9 * * * /usr/bin/backup --all")
    readings.get_by_role("button").click()
    expect(expression).to_have_value("0 9 * * *")
    expect(readings).to_be_hidden()

    expression.clear()
    page.keyboard.insert_text(EVENT)
    readings.get_by_role("button").click()
    expect(page.get_by_label("Except on")).to_be_visible()
    page.get_by_label("Job name").fill("backup")
    page.get_by_role("button", name="Save", exact=True).click()
    expect(page.get_by_text("Saved backup.")).to_be_visible()
    assert Trigger.objects.get().schedule.definition == KEYS
    assert Job.objects.get().current.definition["shell"] == "/usr/bin/backup --all"
