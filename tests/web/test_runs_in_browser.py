"""The pages about jobs and runs, and the admin, in real Chromium."""

import pytest
from playwright.sync_api import expect

from schedapp.engine.operations.run_now import start_run
from schedapp.models import Run
from tests.support.dashboard import PIPELINE, Printer, started
from tests.support.workers import report_in
from tests.support.world import ADMIN

pytestmark = [pytest.mark.django_db(transaction=True), pytest.mark.usefixtures("shown_world")]


def numbered(first, last):
    return "".join(f"line {n}\n" for n in range(first, last + 1))


def test_an_approval_is_answered_on_a_phone_with_a_note_that_outlives_polls(world, live_server, sign_in, inspect):
    gate = {"name": "sign-off", "needs": "build", "approval": {"message": "Are the totals right?"}, "timeout": "8h"}
    steps = [{"name": "build", "shell": "x"}, gate, {"name": "ship", "shell": "x", "needs": "sign-off"}]
    world.schedule({"steps": steps, "run_timeout": "9h"}, every="1h", deadline="1s")
    world.work("+1h")
    world.set("+1m")
    page = sign_in(live_server, "operator")
    expect(page.get_by_text("job/t missed its deadline")).to_be_visible()
    inspect("overview-approval")
    page.get_by_role("link", name="Answer").click()
    inspect("run-approval")
    page.set_viewport_size({"width": 390, "height": 700})
    page.get_by_label("Note").fill("They add up")
    page.get_by_label("Note").blur()
    page.locator("#run-summary").element_handle().wait_for_element_state("hidden")
    expect(page.get_by_role("button", name="Approve")).to_be_in_viewport()
    page.get_by_role("button", name="Approve").click()
    expect(page.locator("q")).to_have_text("They add up")
    assert world.steps()["ship"] == "queued"


def test_the_log_grows_and_follows_until_the_reader_scrolls_up(world, live_server, sign_in):
    run, page = started(world, PIPELINE), sign_in(live_server, "viewer")
    [attempt] = world.claim()
    write = Printer(world, attempt)
    write(numbered(1, 600) + "half")
    page.goto(f"{live_server.url}/runs/{run.pk}/")
    write(" a line\n" + numbered(602, 620))
    expect(page.locator("#L620")).to_be_in_viewport()
    expect(page.locator(".line:has(#L601) code")).to_have_text("half a line")

    page.locator("#log").press("Home")
    expect(page.get_by_label("Follow")).not_to_be_checked()
    page.get_by_role("button", name="Show earlier lines").click()
    expect(page.locator("#L1")).to_be_attached()
    expect(page.locator("#L101")).to_be_in_viewport()
    write(numbered(621, 630))
    expect(page.locator(".line")).to_have_count(630)
    expect(page.locator("#L630")).not_to_be_in_viewport()

    page.get_by_label("Search the whole log").fill("HALF")
    expect(page.locator(".line")).to_have_count(1)
    assert "q=HALF" in page.url
    page.locator("#L601").click()
    expect(page.locator(".line.target")).to_contain_text("half a line")
    expect(page.locator(".line.target")).to_be_in_viewport()

    page.get_by_label("Follow").check()
    write(numbered(631, 60_000))
    expect(page.locator("#L60000")).to_be_in_viewport()
    expect(page.locator(".line")).to_have_count(500)
    for last in range(60_400, 62_000, 400):
        write(numbered(last - 399, last))
        expect(page.locator(f"#L{last}")).to_be_in_viewport()
    assert page.locator(".line").count() <= 2000
    first = int(page.locator(".line > a").first.text_content())
    page.get_by_role("button", name="Show earlier lines").click()
    expect(page.locator(f"#L{first - 1}")).to_have_count(1)
    expect(page.locator(f"#L{first}")).to_have_count(1)


def test_a_run_is_started_watched_through_its_steps_and_retried(world, live_server, sign_in):
    world.deploy(PIPELINE.replace("steps:", "inputs: {region: eu}\n    steps:"))
    page = sign_in(live_server, "operator")
    page.goto(f"{live_server.url}/jobs/")
    page.get_by_role("link", name="Run now").click()
    page.get_by_label("region").fill("us")
    page.get_by_role("button", name="Start the run").click()
    expect(page.locator(".state-pill")).to_have_text("Queued")
    world.finish(world.claim())
    [load] = world.claim()
    Printer(world, load)("table is locked\n", "stderr")
    expect(page.locator("#log")).to_contain_text("table is locked")
    world.finish(load, "failed", "It broke.")
    expect(page.locator(".explanation")).to_contain_text("table is locked")
    page.get_by_role("button", name="Retry failed steps").click()
    expect(page.locator("#confirm")).to_contain_text("at revision 1")
    page.locator("#confirm [value=yes]").click()
    expect(page.locator(".tabs [aria-current]")).to_have_text("Attempt 2")

    page.get_by_role("button", name="Cancel run").click()
    with page.expect_response("**/*shown=*"):  # A poll while the question is open must not lose the answer.
        pass
    page.locator("#confirm [value=yes]").click()
    expect(page.locator(".state-pill")).to_have_text("Cancelled")
    assert Run.objects.get().settings["inputs"] == {"region": "us"}


def test_a_cell_loads_its_run_by_mouse_and_keyboard_and_lists_refresh(world, live_server, sign_in):
    failed = started(world, PIPELINE)
    world.work(fail=["load"])
    later = start_run(world.job(), ADMIN, world.set("+1m").now)
    world.work()
    page = sign_in(live_server, "viewer")
    page.goto(f"{live_server.url}/jobs/job/")
    page.get_by_label(f"Run {failed.pk}, load: failed").click()
    expect(page.locator("#selected-run")).to_contain_text("It broke.")
    assert f"run={failed.pk}&step=load" in page.url
    for key in ("ArrowRight", "ArrowDown", "Enter"):
        page.keyboard.press(key)
    expect(page.locator("#selected-run")).to_contain_text(f"#{later.pk}")
    expect(page.locator("#selected-run")).to_contain_text("publish")
    page.locator(".graph g", has_text="extract").hover()
    expect(page.locator(".graph g.lit")).to_have_count(2)

    page.goto(f"{live_server.url}/runs/")
    start_run(world.job(), ADMIN, world.set("+1m").now)
    expect(page.locator("#runs tbody tr")).to_have_count(3)
    page.goto(f"{live_server.url}/jobs/")
    page.get_by_label("Search jobs", exact=True).fill("nothing")
    expect(page.locator("#jobs")).to_contain_text("No job matches")


def test_a_backfill_goes_from_dry_run_to_finished(world, live_server, sign_in):
    trigger, page = world.schedule(cron="0 6 * * *"), sign_in(live_server, "operator")
    page.goto(f"{live_server.url}/triggers/{trigger.pk}/backfill/")
    page.get_by_role("button", name="Show what would run").click()
    page.get_by_role("button", name="Start 8 runs").click()
    expect(page.locator("#backfill")).to_contain_text("0 of 8 done")
    world.work()
    expect(page.locator("#backfill")).to_contain_text("8 of 8 done")


def test_an_admin_action_works_under_the_content_security_policy(world, live_server, sign_in):
    world.schedule(cron="0 6 * * *")
    page = sign_in(live_server, "editor")
    page.goto(f"{live_server.url}/admin/schedapp/trigger/")
    page.locator("#action-toggle").check()
    page.locator("[name=action]").select_option("delete")
    page.locator("[name=index]").click()
    page.get_by_role("button", name="Yes, go ahead").click()
    expect(page.locator(".messagelist")).to_contain_text("Deleted 1 trigger.")


def test_a_hung_clean_up_step_is_stopped_by_a_second_cancel(world, live_server, sign_in):
    steps = [{"name": "work", "shell": "true"}, {"name": "tidy", "needs": ["work"], "when": "always", "shell": "true"}]
    world.deploy({"jobs": [{"name": "job", "steps": steps}]})
    run, page = world.start(), sign_in(live_server, "operator")
    [work] = world.claim()
    page.goto(f"{live_server.url}/runs/{run.pk}/")

    def cancel(button):
        page.get_by_role("button", name=button).click()
        with page.expect_navigation():
            page.locator("#confirm [value=yes]").click()
        return list(run.attempts.filter(finished_at=None).values_list("step", "stop"))

    assert cancel("Cancel run") == [("work", "cancelled")]
    world.finish(work, "cancelled")
    [tidy] = world.claim()
    expect(page.locator(".gantt-row[href$=tidy]").get_by_label("Running")).to_be_visible()
    assert not run.attempts.get(step="tidy").stop
    assert cancel("Cancel clean-up too") == [("tidy", "cancelled")]
    world.finish(tidy, "cancelled")
    expect(page.locator(".state-pill")).to_have_text("Cancelled")


def test_a_coloured_log_a_skip_and_a_dry_run_are_accessible(world, live_server, sign_in, inspect):
    run = started(world, PIPELINE)
    [attempt] = world.claim()
    Printer(world, attempt)("".join(f"\x1b[{code}mcolour\x1b[0m\n" for code in [*range(30, 38), *range(40, 48)]))
    world.finish(attempt, "failed", "It broke.")
    world.deploy(PIPELINE + "    triggers: [{name: t, cron: '0 * * * *', missed: skip}]")
    world.tick("+150m")
    page = sign_in(live_server)
    for name, path in {
        "log": f"/runs/{run.pk}/?line=3",
        "skip": f"/runs/{world.runs()[-1].pk}/",
        "dry-run": f"/triggers/{world.trigger().pk}/backfill/?from=2026-05-01&to=2026-05-01+03:00",
    }.items():
        assert page.goto(live_server.url + path).ok
        inspect(name)


def test_giving_up_a_run_that_is_out_of_touch_asks_first(world, live_server, sign_in, inspect):
    run, page = started(world, PIPELINE), sign_in(live_server, "operator")
    world.claim()
    report_in(world)
    world.set("+2h")
    page.goto(live_server.url)
    inspect("overview-out-of-touch")
    page.get_by_role("link", name="Open the run").first.click()
    expect(page.locator(".run-title .badge")).to_have_text("Out of touch")
    inspect("run-out-of-touch")
    page.get_by_role("button", name="Give it up").click()
    expect(page.get_by_role("dialog")).to_contain_text("a retry would run it twice at once")
    assert world.steps(run) == {"extract": "running"}
    page.get_by_role("dialog").get_by_role("button").last.click()
    expect(page.locator(".state-pill")).to_have_text("Failed")


def test_found_runs_are_ticked_counted_and_retried(world, live_server, sign_in, inspect):
    world.schedule({"name": "flaky-report"}, cron="0 * * * *")
    for _ in range(3):
        world.work("+1h", fail=["main"])
    page = sign_in(live_server, "operator")
    page.goto(f"{live_server.url}/runs/")
    page.get_by_label("Job name").fill("flaky")
    page.get_by_label("Due from").fill("2026-06-01")
    page.get_by_label("Range").select_option("Last 7 days")
    page.wait_for_url("**/runs/?*last=7d*timezone=*")
    page.get_by_label("Select run").first.check()
    inspect("runs-ticked")
    page.get_by_label("All that match the filters").check()
    page.get_by_role("button", name="Retry").click()
    expect(page.get_by_role("heading", name="Retry 3 runs?")).to_be_visible()
    inspect("runs-question")
    page.get_by_role("button", name="Retry 3 runs").click()
    expect(page.get_by_text("Retrying 3 runs.")).to_be_visible()
    expect(page.get_by_label("Due from")).to_have_value("2026-06-01")
    assert len(world.claim()) == 3
