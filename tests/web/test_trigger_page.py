import re
from html import unescape

from schedapp.engine.definitions.deploy.suspensions import suspend_triggers
from schedapp.engine.definitions.folder_sync import WATCHER


def show(client, trigger):
    return client.get(f"/triggers/{trigger.pk}/")


def test_it_shows_the_sentence_the_policies_and_dated_warnings(pages, shown_world):
    trigger = shown_world.schedule(cron="30 2 * * *", timezone="America/New_York", overlap="queue", max_late="5m")
    text = show(pages("viewer"), trigger).text
    for words in ("At 02:30 every day", "Queue the new run", "Give up after 5m", "Sun 14 Mar 2027 has no 02:30"):
        assert words in text
    assert "/skip/" not in text


def test_a_fire_is_skipped_and_restored(pages, shown_world):
    trigger, client = shown_world.schedule(cron="0 * * * *"), pages("operator")
    due = unescape(re.search(r'name="due" value="([^"]+)"', show(client, trigger).text)[1])
    client.post(f"/triggers/{trigger.pk}/skip/", {"due": due})
    skipped = show(client, trigger)
    assert "Skipped by operator." in skipped.text
    assert skipped.context["row"].next_at.hour == 14
    client.post(f"/triggers/{trigger.pk}/skip/", {"due": due, "undo": "1"})
    assert show(client, trigger).context["row"].next_at.hour == 13


def test_a_pause_with_an_end_says_who_and_until_when(pages, shown_world):
    trigger, client = shown_world.schedule(cron="0 * * * *"), pages("operator")
    client.post(f"/triggers/{trigger.pk}/pause-until/", {"until": "2026-06-01T15:30"})
    paused = show(client, trigger)
    assert "It resumes by itself on" in paused.text
    assert paused.context["row"].next_at.hour == 16


def test_environment_values_are_hidden_below_editor(pages, shown_world):
    trigger = shown_world.schedule(cron="0 * * * *", env_vars={"REGION_KEY": "plum-4"})
    assert "REGION_KEY" in show(pages("operator"), trigger).text
    assert "plum-4" not in show(pages("operator"), trigger).text
    assert "plum-4" in show(pages("editor"), trigger).text


def test_a_deleted_trigger_keeps_its_page_and_runs(pages, shown_world):
    trigger = shown_world.schedule(cron="0 * * * *")
    shown_world.work("+1h")
    assert pages("operator").post(f"/triggers/{trigger.pk}/delete/").status_code == 403
    assert "No triggers yet" in pages("editor").post(f"/triggers/{trigger.pk}/delete/", follow=True).text
    text = show(pages(), trigger).text
    assert "This trigger was deleted" in text
    assert f"/runs/{shown_world.runs()[0].pk}/" in text
    assert "Run now" not in text


def test_an_unknown_trigger_is_not_found(pages):
    assert pages().get(f"/triggers/{10**30}/").status_code == 404


def test_a_holiday_is_struck_out_with_its_name(pages, shown_world):
    shown_world.set("2026-12-22").deploy({"calendars": [{"name": "us", "holidays": "US"}]}, source="calendars.yaml")
    trigger = shown_world.schedule(cron="0 9 * * *", calendar="us")
    assert "Excluded: Christmas Day" in show(pages(), trigger).text


def test_a_trigger_whose_named_schedule_has_gone_says_that_it_is_suspended(pages, shown_world):
    job = {"name": "job", "shell": "true", "triggers": [{"name": "t", "schedule": "hourly"}]}
    shown_world.deploy({"schedules": [{"name": "hourly", "cron": "@hourly"}], "jobs": [job]})
    suspend_triggers(["jobs.yaml"], [], WATCHER, shown_world.now)
    client = pages("viewer")
    assert "no file declares the schedule hourly" in show(client, shown_world.trigger()).text
    assert "Held for maintenance" not in client.get("/triggers/").text


def test_a_shared_schedule_links_to_a_page_that_the_reader_may_open(pages, shown_world):
    job = {"shell": "true", "triggers": {"name": "t", "schedule": "hourly"}}
    shown_world.deploy({"schedules": {"hourly": {"every": "1h"}}, "jobs": {"job": job}})
    for role, start in (("viewer", "/preview/"), ("editor", "/schedules/")):
        link = re.search(r'href="([^"]+)">hourly<', show(pages(role), shown_world.trigger("job")).text)[1]
        assert link.startswith(start) and pages(role).get(link).status_code == 200
