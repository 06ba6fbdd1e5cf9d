"""The dashboard in real Chromium, on PostgreSQL, with Celery workers that Redis wakes."""

import re

import pytest
from playwright.sync_api import expect

from tests.support.installation import eventually
from tests.support.people import PASSWORD
from tests.support.sites import is_gone


@pytest.fixture(scope="module")
def fleet(open_site):
    with open_site("celery") as site:
        site.up()
        yield site
        with site.broker.client() as redis:
            assert redis.info("commandstats")["cmdstat_lpush"]["calls"]
        assert "Traceback" not in site.process.log.read_text()


@pytest.fixture
def visit(fleet, page):
    page.goto(f"{fleet.installation.url}/login/")
    page.get_by_label("Username").fill("admin")
    page.get_by_label("Password").fill(PASSWORD)
    page.get_by_label("Password").press("Enter")
    page.wait_for_url(lambda url: "/login/" not in url)
    return lambda path: page.goto(fleet.installation.url + path)


def save(page):
    page.get_by_role("button", name="Save", exact=True).click()
    expect(page.get_by_text(re.compile("^Saved "))).to_be_visible()


def test_a_job_from_the_editor_fires_and_its_edit_is_what_runs_next(fleet, page, visit):
    def outputs():
        runs = fleet.api("GET", "runs?job=ticker&state=succeeded")["items"]
        return [fleet.ended(run["id"])["output"] for run in runs[:1]]

    visit("/triggers/new/")
    page.get_by_label("Job name").fill("ticker")
    page.get_by_label("Command", exact=True).fill("echo \u2018first\u2019")
    page.get_by_label("Interval", exact=True).check()
    page.get_by_label("Every", exact=True).fill("1s")
    expect(page.locator(".sentence")).to_have_text("Every second")
    save(page)
    eventually(lambda: outputs() == ["\u2018first\u2019"])

    visit("/jobs/ticker/edit/")
    page.get_by_label("Command", exact=True).fill("echo second")
    save(page)
    eventually(lambda: outputs() == ["second"])
    [trigger] = fleet.api("GET", "triggers?job=ticker")["items"]
    fleet.api("POST", f"jobs/ticker/triggers/{trigger['name']}/pause", {})


def test_a_log_grows_while_it_is_watched_and_cancel_ends_the_process(fleet, page, visit):
    name = fleet.deploy(shell="echo $$; until [ -e go-on ]; do sleep 0.05; done; echo later >&2; exec sleep 1000")
    visit(f"/jobs/{name}/")
    page.get_by_role("link", name="Run now").or_(page.get_by_role("button", name="Run now")).click()
    page.get_by_role("button", name="Start the run").click()
    first = page.locator(".line:has(#L1) code")
    expect(first).to_have_text(re.compile(r"^\d+$"))
    pid = int(first.text_content())
    expect(page.locator("#log")).not_to_contain_text("later")
    (fleet.folder / "go-on").touch()
    expect(page.locator("#log")).to_contain_text("later")

    assert not is_gone(pid)
    page.get_by_role("button", name="Cancel run").click()
    page.locator("#confirm [value=yes]").click()
    expect(page.locator(".state-pill")).to_have_text("Cancelled")
    assert is_gone(pid)


def test_a_backfill_runs_each_day_once_while_its_page_counts(fleet, page, visit):
    shell = "until [ -e backfill ]; do sleep 0.05; done; echo $SCHEDAPP_DATE >> days"
    name = fleet.deploy(shell=shell, triggers=[{"name": "t", "cron": "0 6 * * *"}])
    [trigger] = fleet.api("GET", f"triggers?job={name}")["items"]
    visit(f"/triggers/{trigger['id']}/backfill/?from=2024-05-01&to=2024-05-03")
    page.get_by_role("button", name="Start 3 runs").click()
    expect(page.locator("#backfill")).to_contain_text("0 of 3 done")
    (fleet.folder / "backfill").touch()
    expect(page.locator("#backfill")).to_contain_text("3 of 3 done")
    days = (fleet.folder / "days").read_text().split()
    assert sorted(day for day in days if day < "2025") == ["2024-05-01", "2024-05-02", "2024-05-03"]
