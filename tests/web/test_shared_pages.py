from schedapp.models import Calendar, Event, Pool, Schedule, Trigger
from tests.support.world import utc

SHARED = """
    pools: {db: 2}
    calendars: {uk: {holidays: GB-ENG, weekends: true, blackouts: [{from: 2026-12-20, to: 2026-12-31, name: Freeze}]}}
    schedules: {nightly: {cron: 0 4 * * *, calendar: uk, description: After the backup}}
    jobs: [{name: job, shell: "true", pool: db, triggers: [{name: t, schedule: nightly}]}]
"""


def urls():
    return {
        "schedule": f"/schedules/{Schedule.objects.named().get().uuid}/",
        "calendar": f"/schedules/calendars/{Calendar.objects.get().pk}/",
        "pool": f"/schedules/pools/{Pool.objects.get().pk}/",
    }


def test_each_kind_is_created_and_listed(form, pages):
    form("/schedules/new/").fill({"own.name": "mornings", "kind": "weekly"}).save()
    form("/schedules/pools/new/").fill({"own.name": "db", "own.slots": "4"}).save()
    typed = {"own.name": "freeze", "own.blackouts": "2026-12-20 to 2026-12-31 Year end\r\n\r\n2027/1/4"}
    calendar = form("/schedules/calendars/new/").fill(typed)
    assert "Sun 20 Dec 2026 to Thu 31 Dec 2026 Year end" in calendar.press("preview").text
    calendar.save()
    listed = pages("viewer").get("/schedules/").content.decode()
    assert all(words in listed for words in ("At 09:00 on Mondays", "4 steps at a time", "Leaves out 2 blackouts"))


def test_each_form_names_its_triggers_and_changes_nothing_untouched(form, world):
    world.deploy(SHARED)
    for url in urls().values():
        page, events = form(url), Event.objects.count()
        assert "Used by 1 trigger job/t" in page.text
        page.save()
        assert Event.objects.count() == events


def test_editing_a_schedule_or_a_calendar_shows_and_then_moves_its_triggers(form, world):
    world.deploy(SHARED)
    page = form(urls()["schedule"]).fill({"cron": "0 5 * * *"})
    assert "Moved Tue 2 Jun 2026 04:00 UTC to Tue 2 Jun 2026 05:00 UTC" in page.press("preview").text
    page.save()
    page = form(urls()["calendar"]).fill({"own.blackouts": "2026-06-02"})
    assert "Removed Tue 2 Jun 2026 05:00 UTC" in page.press("preview").text
    page.save()
    assert world.trigger().next_fire_at == utc("2026-06-03 05:00")


def test_each_kind_is_renamed_with_its_users_following(form, world):
    world.deploy(SHARED)
    fires, address = world.trigger().next_fire_at, urls()
    for kind, url in address.items():
        page = form(url).fill({"own.name": f"new {kind}"})
        assert "What saving changes" not in page.press("preview").text
        page.save()
        assert "Used by 1 trigger job/t" in form(url).text
    trigger = world.trigger()
    names = trigger.schedule.name, *trigger.schedule.definition["calendar"], trigger.revision.definition["pool"]
    assert (names, trigger.next_fire_at) == (("new schedule", "new calendar", "new pool"), fires)


def test_a_new_one_cannot_replace_another_nor_a_stale_form_a_newer_edit(form, world):
    world.deploy(SHARED)
    assert (
        "taken" in form("/schedules/pools/new/").fill({"own.name": "db", "own.slots": "9"}).press().errors["own.name"]
    )
    stale = form(urls()["pool"]).fill({"own.description": "Reporting"})
    world.deploy(SHARED.replace("db: 2", "db: 3"))
    assert "changed db since you opened it" in stale.press().text
    assert Pool.objects.get().slots == 3


def test_deleting_names_what_goes_and_refuses_what_is_in_use(form, pages, world):
    world.deploy(SHARED)
    client, address = pages("editor"), urls()
    assert b"cannot be deleted while nightly uses it" in client.get(f"{address['calendar']}delete/").content
    assert b"job/t" in client.get(f"{address['schedule']}delete/").content
    for kind in ("pool", "schedule", "calendar"):
        client.post(f"{address[kind]}delete/")
    assert Pool.objects.exists()
    assert not (Trigger.objects.live().exists() or Schedule.objects.named().exists() or Calendar.objects.exists())


def test_a_blackout_is_the_range_that_was_typed_and_reopens_as_it(form, db):
    lines = '2027-01-10 - 2027-02-20 Freeze\r\n4 Jul 2027 "4th of July"'
    form("/schedules/calendars/new/").fill({"own.name": "c", "own.blackouts": lines}).save()
    meant = [
        {"from": "2027-01-10", "to": "2027-02-20", "name": "Freeze"},
        {"from": "2027-07-04", "name": "4th of July"},
    ]
    page = form(f"/schedules/calendars/{Calendar.objects.get().pk}/")
    page.fill({"own.description": "Edited"}).save()
    assert Calendar.objects.get().definition["blackouts"] == meant


def test_a_calendar_says_where_its_holidays_end_and_what_else_it_could_leave_out(form, db):
    text = form("/schedules/calendars/new/").fill({"own.holidays": "JP"}).press("preview").text
    assert "The data for JP runs to the end of 2099. To leave out more days, write JP:bank." in text
