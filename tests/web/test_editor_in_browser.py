import re

import pytest
from django.contrib.sessions.models import Session
from playwright.sync_api import expect

from schedapp.models import Job, Trigger
from schedapp.models.clock import current_time
from tests.support.installation import Installation, eventually
from tests.support.people import PASSWORD
from tests.support.world import World

PHONE = {"width": 390, "height": 800}
GAP = re.compile(r"Sun \d+ Mar \d{4} has no 02:30\. This runs at 03:00 EDT\.")


def save(page):
    page.get_by_role("button", name="Save", exact=True).click()
    expect(page.get_by_text(re.compile("^Saved "))).to_be_visible()


@pytest.fixture
def editor(live_server, sign_in):
    page = sign_in(live_server, "editor")

    def visit(path):
        page.goto(live_server.url + path)
        return page

    return visit


@pytest.fixture
def today(transactional_db):
    return World(current_time().isoformat())


def test_from_the_first_start_to_a_growing_log(page, tmp_path):
    site = Installation(tmp_path)
    try:
        log = site.up().log
        page.goto(eventually(lambda: re.search(r"works once: (\S+)", log.read_text()))[1])
        page.get_by_label("Username").fill("admin")
        page.get_by_label("Password").fill(PASSWORD)
        page.get_by_role("button", name="Create administrator").click()
        page.wait_for_url(f"{site.url}/")

        page.goto(f"{site.url}/triggers/new/")
        page.get_by_label("Time zone", exact=True).fill("America/New_York")
        page.get_by_label("Cron expression").clear()
        page.get_by_label("Cron expression").press_sequentially("30 2 * * *")
        expect(page.locator("#preview")).to_contain_text(GAP)

        page.get_by_label("Job name").fill("ticker")
        # It goes on only when the test lets it, so the second line cannot be there from the start.
        command = f"echo first; until [ -e '{tmp_path}/go' ]; do sleep 0.1; done; echo second"
        page.get_by_label("Command", exact=True).fill(command)
        page.get_by_label("Interval", exact=True).check()
        page.get_by_label("Every", exact=True).fill("2s")
        expect(page.locator(".sentence")).to_have_text("Every 2 seconds")
        save(page)

        def run_ids(state):
            return [key for (key,) in site.query(f"SELECT id FROM schedapp_run WHERE state = '{state}'")]

        page.goto(f"{site.url}/runs/{eventually(lambda: run_ids('running'))[0]}/")
        expect(page.locator("#log")).to_contain_text("first")
        expect(page.locator("#log")).not_to_contain_text("second")
        (tmp_path / "go").touch()
        expect(page.locator("#log")).to_contain_text("second")
        eventually(lambda: len(run_ids("succeeded")) > 1)
    finally:
        site.close()


def test_a_warning_is_fixed_in_one_click_and_bad_input_dims_the_last_good_preview(editor, inspect):
    page = editor("/triggers/new/?cron=30+2+*+*+*&timezone=America/New_York")
    expect(page.locator(".card")).to_contain_text(GAP)
    inspect("editor-warning")
    page.get_by_role("button", name="Move it to 03:30").click()
    expect(page.locator(".sentence")).to_have_text("At 03:30 every day")
    expect(page.locator(".card")).to_have_count(0)

    cron = page.get_by_label("Cron expression")
    cron.fill("30 25 * * *")
    expect(page.locator("#problems")).to_contain_text("Cron expression: hour 25 is outside 0-23")
    expect(cron).to_have_attribute("aria-invalid", "true")
    expect(page.locator("#save-preview[inert] .sentence")).to_have_text("At 03:30 every day")
    cron.fill("*/90 * * * *")
    page.get_by_role("button", name="Run exactly every 90 minutes").click()
    expect(page.get_by_label("Every", exact=True)).to_have_value("90m")
    expect(page.locator(".sentence")).to_contain_text("Every 1 hour 30 minutes")


@pytest.mark.once
def test_a_management_command_is_saved_with_its_project(editor):
    page = editor("/triggers/new/")
    page.get_by_label("Job name").fill("sessions")
    page.get_by_label("Django command").check()
    page.get_by_label("Command and arguments").fill("clearsessions")
    page.get_by_role("button", name="Save", exact=True).click()
    expect(page.get_by_text("the project that has this command").first).to_be_visible()
    page.get_by_label("Project's folder").fill("/srv/shop")
    page.get_by_label("Its settings").fill("shop.settings")
    save(page)
    saved = {"manage": "clearsessions", "workdir": "/srv/shop", "django_settings": "shop.settings"}
    assert Job.objects.get().current.definition == saved


def test_the_last_business_day_is_picked_on_a_phone_without_an_expression(editor, page, inspect):
    page.set_viewport_size(PHONE)
    editor("/triggers/new/")
    page.get_by_label("Job name").fill("month-end")
    page.get_by_label("Command", exact=True).fill("true")
    page.get_by_label("Monthly").check()
    page.get_by_label("On the", exact=True).select_option(label="last")
    page.get_by_label("Kind of day").select_option(label="business day")
    page.get_by_text("Holidays and weekends").click()
    page.get_by_label("Leave out the holidays of").select_option(label="United Kingdom: England")
    expect(page.locator("#echo")).to_have_attribute("data-text", re.compile("09:00 on the last business day .*GB-ENG"))
    inspect("editor-monthly")
    save(page)
    schedule = {"cron": "0 9 * * *", "timezone": "Europe/London", "business_day": [-1], "calendar": ["GB-ENG holidays"]}
    assert Trigger.objects.get().schedule.definition == schedule


def test_a_second_step_with_a_window_is_added_and_previewed(editor, today, inspect):
    today.schedule({"shell": "\necho 'é'\n"}, cron="30 11 * * *")
    page = editor("/jobs/job/edit/")
    page.get_by_role("button", name="Add a step").click()
    step = page.get_by_role("group", name="Step 2")
    step.get_by_label("Step name").fill("load")
    step.get_by_label("Command", exact=True).fill("./load")
    step.get_by_text("Retries, environment, window").click()
    step.get_by_text("Window, sensor and past runs").click()
    step.get_by_label("Time window").select_option("yes")
    step.get_by_label("Opens").fill("14:30")
    step.get_by_label("Closes", exact=True).fill("19:45")
    page.get_by_role("button", name="Add an alert rule").click()
    expect(page.get_by_role("group", name="Alert rule 1")).to_be_visible()
    expect(page.locator(".starts")).to_contain_text(re.compile(r"load\s+waits for its window and starts .* 14:30"))
    page.get_by_role("button", name="Move step 2 up").click()
    expect(page.get_by_role("group", name="Step 1").get_by_label("Opens")).to_have_value("14:30")
    inspect("editor-steps")
    save(page)
    load = {"name": "load", "needs": ["main"], "shell": "./load", "window": {"from": "14:30", "to": "19:45"}}
    steps = [load, {"name": "main", "shell": "\necho 'é'\n"}]
    assert Job.objects.get().current.definition == {"steps": steps, "alerts": [{}]}


def test_a_quieter_minute_is_taken_and_its_diff_shown(editor, today, inspect):
    triggers = [{"name": f"t{number}", "cron": "0 9 * * *"} for number in range(4)]
    today.deploy({"jobs": [{"name": "job", "shell": "true", "triggers": triggers}]})
    page = editor(f"/triggers/{today.trigger(name='t0').pk}/edit/")
    page.get_by_role("button", name=re.compile("Use minute")).click()
    expect(page.locator(".diff")).to_contain_text(re.compile(r"Moved .* 09:00 UTC to .* 09:\d\d UTC"))
    inspect("editor-diff")
    save(page)
    assert today.trigger(name="t0").next_due_at.minute > 0


def test_a_shared_preview_becomes_a_trigger(editor, inspect):
    page = editor("/preview/?after=2027-01-14&holidays=US")
    page.get_by_role("button", name="Weekdays").click()
    page.get_by_label("Teammate's zone 1").fill("Asia/Tokyo")
    expect(page).to_have_url(re.compile("MON-FRI.*zone1=Asia/Tokyo"))
    page.reload()
    expect(page.locator("table.fires")).to_contain_text("Thu 18:00 JST")
    expect(page.locator("tr.left-out")).to_contain_text("Martin Luther King Jr. Day")
    inspect("preview-shared")
    page.get_by_role("link", name="Make this a trigger").click()
    expect(page.get_by_label("Cron expression")).to_have_value("0 9 * * MON-FRI")
    expect(page.get_by_label("Leave out the holidays of")).to_have_value("US")


def test_a_calendar_is_made_and_deleted(editor, inspect):
    page = editor("/schedules/")
    page.get_by_role("link", name="New calendar").click()
    page.get_by_label("Name", exact=True).fill("office")
    page.get_by_label("Public holidays of").fill("GB-ENG")
    expect(page.locator("#save-preview")).to_contain_text("Christmas Day")
    inspect("calendar-new")
    save(page)
    inspect("shared-list")
    page.get_by_role("link", name="office").click()
    page.get_by_role("link", name="Delete").click()
    page.get_by_role("button", name="Delete").click()
    expect(page.get_by_text("Deleted office.")).to_be_visible()


def test_an_edit_made_offline_dims_the_preview_until_it_is_refreshed(editor):
    page = editor("/triggers/new/")
    page.context.set_offline(True)
    page.get_by_label("Cron expression").fill("15 7 * * *")
    expect(page.locator("#save-preview[inert] .sentence")).to_have_text("At 09:00 every day")
    page.context.set_offline(False)
    expect(page.locator("#save-preview:not([inert]) .sentence")).to_have_text("At 07:15 every day")


def test_a_draft_outlasts_a_link_and_the_end_of_the_session_until_it_is_saved(editor, inspect):
    page = editor("/triggers/new/")
    name, second = (
        page.get_by_label("Job name"),
        page.get_by_role("group", name="Step 2").get_by_label("Command", exact=True),
    )
    name.fill("typed")
    page.get_by_label("Command", exact=True).fill("./first")
    page.get_by_role("button", name="Add a step").click()
    second.fill("./second")
    page.get_by_role("link", name="Jobs", exact=True).click()
    page.wait_for_url("**/jobs/")
    page.go_back()
    expect(second).to_have_value("./second")
    inspect("editor-draft")

    Session.objects.all().delete()
    page.get_by_label("Cron expression").fill("15 7 * * *")
    page.get_by_label("Username").fill("editor")
    page.get_by_label("Password").fill(PASSWORD)
    page.get_by_role("button", name="Sign in").click()
    expect(page.locator(".sentence")).to_have_text("At 07:15 every day")
    save(page)
    assert [step["shell"] for step in Job.objects.get(name="typed").current.steps] == ["./first", "./second"]
    assert page.evaluate("Object.keys(sessionStorage).filter((key) => key.includes('draft'))") == []


def test_an_old_draft_cannot_undo_a_later_edit_unasked_and_can_be_discarded(editor, today):
    today.schedule({"shell": "./old"}, cron="0 9 * * *")
    page = editor("/jobs/job/edit/")
    page.get_by_label("Description").fill("Mine")
    today.schedule({"shell": "./theirs"}, cron="0 9 * * *")
    page.reload()
    expect(page.get_by_label("Description")).to_have_value("Mine")
    page.get_by_role("button", name="Save", exact=True).click()
    expect(page.get_by_text("changed job since you opened it")).to_be_visible()

    editor("/jobs/job/edit/")  # The warning is gone from the page, so Save must give it again.
    expect(page.get_by_label("Description")).to_have_value("Mine")
    page.get_by_role("button", name="Save", exact=True).click()
    expect(page.get_by_text("changed job since you opened it")).to_be_visible()

    editor("/jobs/job/edit/").get_by_role("link", name="Discard it").click()
    expect(page.get_by_label("Command", exact=True)).to_have_value("./theirs")
    assert page.evaluate("Object.keys(sessionStorage).filter((key) => key.includes('draft'))") == []


def test_signing_out_from_the_admin_forgets_a_draft(editor):
    page = editor("/triggers/new/")
    page.get_by_label("Command", exact=True).fill("./load --password hunter2")
    assert "hunter2" in page.evaluate("JSON.stringify(sessionStorage)")
    editor("/admin/").get_by_role("button", name="Sign out").click()
    page.wait_for_url(lambda url: "/admin/" not in url)
    assert "hunter2" not in page.evaluate("JSON.stringify(sessionStorage)")


def test_switching_kinds_keeps_the_zone_and_hides_no_limit(editor, today):
    today.deploy("schedules: {east: {cron: 0 4 * * *, timezone: America/New_York}}")
    page = editor("/preview/?schedule=east")
    page.get_by_label("Monthly").check()
    expect(page.get_by_label("Time zone", exact=True)).to_have_value("America/New_York")
    page.get_by_label("On the", exact=True).select_option(label="last")
    page.get_by_label("Kind of day").select_option(label="business day")
    expect(page.locator(".sentence")).to_contain_text("last business day")
    page.get_by_label("Cron", exact=True).check()
    expect(page.get_by_label("Only on these business days")).to_be_visible()
    page.get_by_role("button", name="Hourly").click()
    expect(page.locator(".sentence")).to_have_text(re.compile("^Every hour[^,]*(, on the hour)?$"))
