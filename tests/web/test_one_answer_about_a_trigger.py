"""Every page, route and filter says the same about a trigger."""

import re
from datetime import timedelta

import pytest
from django.urls import reverse

from schedapp.engine.scheduling.pause import pause_triggers, skip_fire, start_maintenance, suspend_jobs
from schedapp.models import Trigger
from schedapp.reports.catalog.search import select_triggers
from schedapp.reports.history.why import explain
from tests.support.world import ADMIN, utc


def page_of(client, trigger):
    return client.get(reverse("schedapp:trigger", args=[trigger.pk]))


def test_a_trigger_has_one_status(pages, api, shown_world):
    world, client = shown_world, pages("admin")
    for name in ("active", "paused", "suspended", "maintenance"):
        world.schedule({"name": name, "labels": {"is": name}}, cron="0 9 * * *")
    world.schedule({"name": "not_activated"}, cron="0 9 * * *", auto_activate=False)
    world.schedule({"name": "ended", "labels": {"is": "maintenance"}}, every="1m", max_fires=1)
    world.work("+1m")
    pause_triggers([world.trigger("paused"), world.trigger("ended")], ADMIN, world.now)
    suspend_jobs([world.job("suspended")], "Its file has gone.", ADMIN, world.now)
    start_maintenance(ADMIN, world.now, None, label="is=maintenance")

    rows = client.get(reverse("schedapp:triggers")).context["rows"]
    assert len(rows) == 6
    for row in rows:
        status = row.trigger.job.name
        assert row.status == status
        in_api = api("viewer").get(f"/api/v1/jobs/{status}/triggers/t").json()["state"]
        assert in_api == ("paused" if status == "not_activated" else status)
        in_admin = client.get(reverse("admin:schedapp_trigger_changelist"), {"status": status})
        assert list(in_admin.context["cl"].result_list) == [row.trigger]
        assert f'"field-status">{row.status.label}<' in in_admin.text
    assert list(select_triggers(world.now)["paused"]) == [world.trigger(name) for name in ("not_activated", "paused")]


def test_the_list_is_sorted_by_the_next_run_that_it_shows(pages, shown_world):
    world = shown_world
    skipping, resting, _ = (world.schedule({"name": f"at{hour}"}, cron=f"0 {hour} * * *") for hour in (13, 14, 15))
    world.schedule({"name": "weekly"}, cron="0 0 * * SUN")
    skip_fire(skipping, skipping.next_due_at, ADMIN, world.now)
    pause_triggers([resting], ADMIN, world.now, until=world.now + timedelta(1))
    rows = pages("viewer").get(reverse("schedapp:triggers"), {"sort": "next"}).context["rows"]
    assert [row.trigger.job.name for row in rows] == ["at15", "at13", "at14", "weekly"]
    for order, expected in (("5", ["at15", "at13", "at14", "weekly"]), ("-5", ["weekly", "at14", "at13", "at15"])):
        for model in ("job", "trigger"):
            page = pages("editor").get(reverse(f"admin:schedapp_{model}_changelist"), {"o": order}).context["cl"]
            assert [str(row).removesuffix("/t") for row in page.result_list] == expected


def test_the_whole_rule_is_shown_beneath_its_sentence(pages, shown_world):
    trigger, client = shown_world.schedule(cron="0 9 * * *", business_day="last"), pages("editor")
    for page in (client.get(reverse("schedapp:triggers")), page_of(client, trigger)):
        assert "<code>0 9 * * * · business_day: last</code>" in page.text


@pytest.mark.parametrize(("max_fires", "is_affected"), [(5, False), (100, True)])
def test_a_clock_change_after_the_last_fire_is_no_concern(pages, shown_world, max_fires, is_affected):
    world, client = shown_world.set("2027-01-10"), pages("editor")
    trigger = world.schedule(cron="20 2 * * *", timezone="America/Los_Angeles", max_fires=max_fires)
    assert bool(select_triggers(world.now)["dst"]) == is_affected
    assert ("has no 02:20" in client.get(reverse("schedapp:trigger-edit", args=[trigger.pk])).text) == is_affected
    assert ("has no 02:20" in page_of(client, trigger).text) == is_affected


def test_a_jittered_fire_is_restored_until_it_starts_and_has_one_time_throughout(pages, shown_world):
    world, client, due = shown_world, pages("operator"), utc("2026-06-01 12:02")
    trigger = world.schedule(cron="*/2 * * * *", jitter="110s")
    Trigger.objects.update(jitter=110_000_000, next_fire_at=due + timedelta(seconds=110))
    skip = reverse("schedapp:trigger-skip", args=[trigger.pk])
    world.tick("2026-06-01 12:03")
    assert page_of(client, trigger).context["coming"][0][0] == due
    said = client.post(skip, {"due": due.isoformat()}, follow=True).text
    assert re.search(r"will skip [^,]*12:02 UTC, which jitter delays to [^.]*12:03:50 UTC", said)
    for asked in ("12:02", "12:03:50"):
        answer = explain(world.trigger(), asked, world.now).answers[-1]
        assert answer.sentence == "The 12:02 UTC run will be skipped by operator."
    assert page_of(client, trigger).context["coming"][0][0] == due

    assert "no longer skips" in client.post(skip, {"due": due.isoformat(), "undo": "1"}, follow=True).text
    world.work("2026-06-01 12:03:50")
    assert world.history() == ["12:02 succeeded"]


def test_a_jittered_fire_can_be_named_by_the_start_that_is_listed(shown_world, terminal):
    shown_world.schedule(cron="0 13 * * *", jitter="110s")
    Trigger.objects.update(jitter=110_000_000)
    for undo in ([], ["--undo"]):
        assert terminal.json("skip", "job/t", "--at", "2026-06-01 13:01:50", *undo)["due_at"] == "2026-06-01T13:00:00Z"


def test_a_pause_that_passed_while_no_scheduler_ran_does_not_use_up_max_fires(pages, shown_world):
    world = shown_world
    trigger = world.schedule(cron="0 9 * * *", max_fires=3, missed="all")
    start_maintenance(ADMIN, world.now, utc("2026-06-04 00:00"))
    world.set("2026-06-04 08:00")
    page = page_of(pages("viewer"), trigger)
    assert page.context["row"].status == "active"
    listed = [at.day for at, fire, _ in page.context["coming"] if not fire.pause]
    assert listed == [day for day in range(4, 9) if world.work(f"2026-06-0{day} 09:00")] == [4, 5, 6]
