from schedapp.engine.scheduling.pause import skip_fire
from schedapp.models import Calendar, Event, Pool, Schedule, Trigger
from tests.support.world import ADMIN, utc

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
        assert "Saving changes 1" not in page.press("preview").text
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


def deploy_users(world, triggers, **shared):
    triggers = [{"name": f"t{number}", **keys} for number, keys in enumerate(triggers, 1)]
    world.deploy({"jobs": [{"name": "job", "shell": "true", "triggers": triggers}], **shared})


def test_a_calendars_diff_covers_every_trigger_and_sums_up_many(form, world):
    crons = ["0 9 * * MON"] * 3 + ["0 9 * * TUE"] + [f"0 {hour} * * WED" for hour in range(7)]
    deploy_users(world, [{"cron": cron, "calendar": "c"} for cron in crons], calendars={"c": {"weekends": True}})
    page = form(f"/schedules/calendars/{Calendar.objects.get().pk}/")
    shown = page.fill({"own.blackouts": "2026-06-02"}).press("preview").text
    assert "Saving changes 1 trigger job/t4 Removed Tue 2 Jun 2026 09:00 UTC" in shown
    assert "10 others keep their fires" in shown
    shown = page.fill({"own.blackouts": "2026-06-02..2026-06-08"}).press("preview").text
    assert "job/t1, job/t2, job/t3 Removed Mon 8 Jun" in shown
    assert "the 11 triggers have 41 fires in the next 30 days, instead of 52" in shown
    assert "changes no fire" in page.fill({"own.blackouts": "2026-06-05"}).press("preview").text


def test_a_calendars_diff_leaves_out_fires_that_were_not_going_to_happen(form, world):
    limited = {"cron": "0 9 * * *", "max_fires": 2, "calendar": "c"}
    never_activated = {"every": "7d", "auto_activate": False, "calendar": "c"}
    deploy_users(world, [limited, never_activated], calendars={"c": {"weekends": True}})
    world.work("2026-06-02 09:00")
    page = form(f"/schedules/calendars/{Calendar.objects.get().pk}/").fill({"own.blackouts": "2026-06-04"})
    assert "changes no fire" in page.press("preview").text


def test_a_shared_schedule_counts_what_all_its_triggers_start_and_can_be_confirmed(form, world):
    deploy_users(world, [{"schedule": "s"}] * 101, schedules={"s": {"cron": "0 9 * * *"}})
    page = form(f"/schedules/{Schedule.objects.named().get().uuid}/").fill({"cron": "@once"})
    assert "Saving changes 101 triggers Saving starts 101 runs at once" in page.press("preview").text
    assert "Yes, start 101 runs" in page.press().text
    page.fill({"confirmed": "on"}).save()
    assert Schedule.objects.named().get().definition == {"cron": "@once"}


def test_what_becomes_of_any_triggers_skip_is_said_once_before_saving(form, world):
    shared = {"schedules": {"s": {"cron": "0 9 * * *", "calendar": "c"}}, "calendars": {"c": {"weekends": True}}}
    deploy_users(world, [{"schedule": "s"}] * 2, **shared)
    for name, day in (("t1", 2), ("t2", 3)):
        skip_fire(world.trigger(name=name), utc(f"2026-06-0{day} 09:00"), ADMIN, world.now)
    page = form(f"/schedules/{Schedule.objects.named().get().uuid}/").fill({"time": "09:45"})
    assert page.press("preview").text.count("moves with its fire") == 2
    page = form(f"/schedules/calendars/{Calendar.objects.get().pk}/").fill({"own.blackouts": "2026-06-03"})
    assert "The skip of job/t2 on Wed 3 Jun 2026 09:00 UTC is dropped" in page.press("preview").text


def test_drawing_a_draft_again_saves_nothing(form):
    page = form("/schedules/pools/new/").fill({"own.name": "db", "own.slots": "4"}).press("restore")
    assert (page.values["own.slots"], Pool.objects.exists()) == (["4"], False)
