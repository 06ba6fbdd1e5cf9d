"""Each planning feature in Chromium, with the server's clock stopped in a week when London changes its own."""

from datetime import timedelta

import pytest
from playwright.sync_api import expect

from schedapp.engine.scheduling.pause import pause_triggers, start_maintenance
from schedapp.models import Pause
from tests.support.planning import add_scheduler, add_worker
from tests.support.world import ADMIN, utc

JOBS = """
calendars: {england: {holidays: GB-ENG}}
defaults: {timezone: Europe/London}
jobs:
  - {name: ledger-close, shell: "true", labels: {team: finance}, triggers: [{name: nightly, cron: "30 1 * * *"}]}
  - {name: payouts, shell: "true", triggers: [{name: daily, cron: "0 9 * * *", calendar: england, on_excluded: next}]}
  - {name: stock-sync, shell: "true", triggers: [{name: office, cron: "0 7-19/2 * * *"}]}
  - {name: digest, shell: "true", triggers: [{name: morning, cron: "0 9 * * *"}]}
  - {name: backup, shell: "true", triggers: [{name: us, cron: "30 2 * * *", timezone: America/New_York}]}
"""


@pytest.fixture
def visit(live_server, shown_world, sign_in):
    """Runs the jobs for the two days up to `until`, the payouts failing, and opens a page."""

    def visit(path, role="operator", until="2027-03-26 10:20"):
        world, end = shown_world, shown_world.set(until).now
        world.set(end - timedelta(2)).deploy(JOBS)
        while (wakes := world.tick()) <= end:
            world.tick(wakes)
            attempts = world.claim()
            world.set("+150s")
            for attempt in attempts:
                is_payout = world.job("payouts").runs.filter(attempts=attempt.id).exists()
                world.finish(attempt, *(("failed", "The command exited with status 1.") if is_payout else ()))
        add_worker(world.set(end).now, slots=2)
        page = sign_in(live_server, role)
        page.goto(live_server.url + path.format(ledger=world.trigger("ledger-close", "nightly").pk))
        return page

    return visit


def press(page, name):
    page.get_by_role("button", name=name, exact=True).first.click()


def test_the_spring_week_hatches_its_missing_hour_and_a_cell_opens_its_agenda(visit, inspect):
    page = visit("/calendar/")
    expect(page.get_by_role("img", name="The clocks skip this hour")).to_have_count(1)
    expect(page.get_by_role("link", name="Thu 25 Mar 2027 09:00 GMT: 3 runs, 1 failed")).to_be_visible()
    page.get_by_role("link", name="Mon 29 Mar 2027 08:00 BST").focus()
    page.keyboard.press("ArrowRight")
    page.keyboard.press("Enter")
    expect(page.locator("#agenda")).to_contain_text("Easter Monday; moved to Tue 30 Mar")
    expect(page.locator(".week [aria-current]")).to_have_attribute(
        "aria-label", "Mon 29 Mar 2027 09:00 BST: 2 runs due, up to 2 at once"
    )
    inspect("calendar-spring")
    page.get_by_role("link", name="Month").click()
    page.get_by_role("link", name="Thu 25 Mar 2027").click()
    expect(page.locator("#agenda")).to_contain_text("exited with status 1")
    inspect("calendar-month")


def test_a_later_week_forecasts_its_load_and_its_busiest_minute_opens_an_agenda(visit):
    page = visit("/calendar/?date=2027-04-12", "viewer")
    expect(page.locator("#agenda")).to_contain_text("Choose an hour")
    expect(page.get_by_role("img", name="Expected runs at once, with a peak of 3")).to_be_visible()
    # The payouts have never succeeded, so they have no usual duration and overlap the others for one minute a day.
    expect(page.get_by_role("region", name="Forecast").locator("dd")).to_have_text(["3 at once", "2", "7m"])
    page.locator(".busiest a").first.click()
    expect(page.locator("#agenda li a")).to_have_text(["digest/morning", "payouts/daily", "stock-sync/office"])


def test_going_to_a_date_shows_its_outage_its_missed_fires_and_its_pauses(visit, inspect, shown_world, live_server):
    page, world = visit("/calendar/"), shown_world
    add_scheduler("2027-03-24 10:20", "2027-03-26 10:20")
    add_scheduler("2027-03-27 15:59", "2027-03-27 16:00")
    world.work("2027-03-27 16:00")
    add_worker(world.now, slots=1)
    start_maintenance(ADMIN, world.now, utc("2027-03-29 11:00"), start=utc("2027-03-29 07:00"), note="Database upgrade")
    pause_triggers([world.trigger("backup", "us")], ADMIN, world.now, until=utc("2027-03-28 20:00"))
    page.get_by_label("Go to date").fill("2027-03-25")
    press(page, "Show")
    page.get_by_role("link", name="Sat 27 Mar 2027 07:00 GMT: 0 runs, 1 missed; outage").click()
    expect(page.locator("#agenda")).to_contain_text("more than 60 seconds late")
    expect(page.get_by_role("region", name="25 Mar – 31 Mar 2027")).to_contain_text("Database upgrade")
    inspect("calendar-outage")
    page.get_by_role("link", name="Month").click()
    expect(page.locator("#agenda h2")).to_have_text("Thu 25 Mar 2027")
    inspect("calendar-outage-month")
    page.get_by_role("link", name="Expected at once").click()
    expect(page.get_by_role("link", name="Tue 30 Mar 2027")).to_contain_text("3 at once")
    page.goto(f"{live_server.url}/?range=7d")
    expect(page.get_by_role("list", name="Pauses and outages")).to_contain_text("Database upgrade")
    inspect("timeline-outage")


def test_a_recurrence_rule_is_previewed_with_its_jitter(live_server, shown_world, sign_in):
    page = sign_in(live_server, "viewer")
    page.goto(f"{live_server.url}/preview/")
    page.get_by_role("radio", name="RRULE").check()
    page.locator("[name=rrule]").fill("FREQ=MONTHLY;BYDAY=-1FR;BYHOUR=17")
    page.get_by_text("Start, end and jitter").click()
    page.locator("[name=jitter]").fill("10m")
    expect(page.locator(".sentence")).to_contain_text("up to 10 minutes later")
    expect(page.locator("table.fires tbody tr").first).to_contain_text("Fri 26 Jun 2026")


def test_the_autumn_week_splits_its_repeated_hour_and_a_fire_is_skipped_from_the_agenda(visit, inspect):
    page = visit("/calendar/", until="2027-10-29 10:20")
    expect(page.get_by_role("link", name="Sun 31 Oct 2027 01:00 GMT: nothing due")).to_be_visible()
    page.get_by_role("link", name="Sun 31 Oct 2027 01:00 BST: 1 run due, up to 1 at once").click()
    expect(page.locator("#agenda")).to_contain_text("ledger-close")
    inspect("calendar-autumn")
    press(page, "Skip")
    expect(page.locator("#agenda")).to_contain_text("Skipped by operator")
    press(page, "Restore")
    expect(page.get_by_text("no longer skips")).to_be_visible()
    page.get_by_role("link", name="Agenda").click()
    inspect("calendar-agenda")
    assert not Pause.objects.exists()


def test_the_overview_warns_of_a_clock_change_and_leads_to_its_report(visit, inspect):
    page = visit("/", "editor")
    expect(page.get_by_role("region", name="Problems")).to_contain_text("Clocks go forward 1 hour in Europe/London")
    page.get_by_role("link", name="See the effects").click()
    expect(page.get_by_role("region", name="Sun 28 Mar 2027")).to_contain_text("This runs at 02:00 BST.")
    inspect("clock-changes")


def test_a_viewer_on_a_phone_knows_only_the_weekday(visit, inspect):
    page = visit("/why/", "viewer", until="2027-03-29 12:00")
    page.set_viewport_size({"width": 390, "height": 800})
    page.get_by_label("Job or trigger").fill("pay")
    expect(page.locator("#found li")).to_have_count(1)
    page.locator("#found a").click()
    expect(page.locator("#verdict")).to_contain_text("Easter Monday")
    page.get_by_role("link", name="Thursday").click()
    expect(page.locator("#verdict")).to_contain_text("the trigger was not created until")
    page.get_by_label("Or another day or time").fill("sunday 9:15")
    press(page, "Ask")
    expect(page.locator(".answers")).to_contain_text("but failed after 2 minutes 30 seconds")
    inspect("why")


def test_skipping_and_pausing_until_a_date(visit, world):
    page = visit("/triggers/{ledger}/")
    press(page, "Skip")
    expect(page.get_by_text("will skip Sat 27 Mar")).to_be_visible()
    page.get_by_label("Pause until").fill("2027-03-30T08:00")
    press(page, "Set")
    expect(page.get_by_text("is paused until Tue 30 Mar")).to_be_visible()
    assert f"{world.trigger('ledger-close', 'nightly').resume_at:%d %H:%M}" == "30 07:00"


def test_a_maintenance_pause_is_begun_and_ended(visit, inspect):
    page = visit("/maintenance/")
    page.get_by_label("Label", exact=True).fill("team=finance")
    page.get_by_label("Until").fill("2h")
    page.get_by_label("Note").fill("<b>Database</b> upgrade")
    press(page, "Pause")
    expect(page.get_by_role("region", name="Maintenance pauses")).to_contain_text("<b>Database</b> upgrade")
    inspect("maintenance")
    press(page, "End now")
    expect(page.get_by_text("None in force or planned")).to_be_visible()


def test_a_feed_is_made_and_revoked(visit, inspect, live_server):
    page = visit("/feeds/?label=team", "viewer")
    page.get_by_label("Name").fill("Finance jobs")
    press(page, "Create feed")
    address = f"{live_server.url}/feeds/{page.locator('#shown-once').inner_text().rpartition('/')[2]}"
    inspect("feeds")
    assert "SUMMARY:ledger-close/nightly" in page.request.get(address).text()
    press(page, "Revoke")
    page.locator("#confirm button[value=yes]").click()
    expect(page.get_by_text("No feeds yet")).to_be_visible()
    assert page.request.get(address).status == 404


def test_an_empty_installation_offers_a_first_step(live_server, sign_in, inspect):
    page = sign_in(live_server)
    for path, heading in (("calendar", "Nothing is scheduled yet"), ("clock-changes", "No clock changes ahead")):
        page.goto(f"{live_server.url}/{path}/")
        expect(page.get_by_role("heading", name=heading)).to_be_visible()
    inspect("empty")
