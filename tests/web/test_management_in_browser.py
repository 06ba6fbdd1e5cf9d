"""Accounts, secrets, alerts and the audit log in real Chromium."""

import re

from schedapp.alerts.deliver import deliver_next
from schedapp.alerts.detect import detect
from schedapp.engine.accounts.first_admin import setup_path
from schedapp.engine.secrets.store import reveal
from schedapp.models.clock import current_time
from tests.support.people import PASSWORD

JOBS = """
    jobs:
      - name: nightly-report
        shell: ./report.sh
        retries: {retries}
        env_vars: {{REGION: {region}}}
        secrets: {{API_KEY: billing-key, DB_PASSWORD: warehouse-password}}
        triggers: [{{name: nightly, cron: "30 2 * * *", timezone: Europe/London}}]
      - {{name: tidy-up, shell: ./tidy.sh, alerts: {{channels: mail, on: output}}}}
"""


def press(page, name):
    page.get_by_role("button", name=name, exact=True).click()


def test_the_first_administrator_invites_somebody_who_then_makes_a_token(live_server, page, sign_in, inspect, client):
    from playwright.sync_api import expect

    page.goto(live_server.url + "/users/")
    expect(page.get_by_text("There is no administrator yet")).to_be_visible()
    page.goto(live_server.url + setup_path())
    page.get_by_label("Username").fill("first-admin")
    page.get_by_label("Password").fill("password")
    press(page, "Create administrator")
    expect(page.get_by_text("This password is too common.")).to_be_visible()
    inspect("setup")
    page.get_by_label("Password").fill(PASSWORD)
    press(page, "Create administrator")
    page.wait_for_url(live_server.url + "/")

    page.goto(live_server.url + "/users/")
    page.get_by_label("Username").fill("on-call")
    page.get_by_label("Operator").check()
    press(page, "Create invitation link")
    link = page.inner_text("#shown-once")
    inspect("users")
    page.get_by_role("link", name="on-call").click()
    page.get_by_label("Editor").check()
    press(page, "Save")
    expect(page.get_by_role("row", name="on-call")).to_contain_text("Editor")

    page.get_by_label("Signed in as first-admin").click()
    press(page, "Sign out")
    page.wait_for_url("**/login/")
    page.goto(link)
    page.get_by_label("Password").fill(PASSWORD)
    press(page, "Save and sign in")
    page.wait_for_url(live_server.url + "/")
    page.goto(live_server.url + "/account/")
    page.get_by_label("Name for a new token").fill("deploys from CI")
    press(page, "Create token")
    bearer = {"Authorization": f"Bearer {page.inner_text('#shown-once')}"}
    inspect("account")
    assert client.get("/api/v1/me", headers=bearer).json() == {"name": "on-call", "role": "editor", "teams": {}}
    press(page, "Revoke deploys from CI")
    page.click("#confirm [value=yes]")
    expect(page.get_by_text("No tokens")).to_be_visible()
    assert client.get("/api/v1/me", headers=bearer).status_code == 401


def test_an_administrator_sets_a_secret_and_a_channel_and_reads_the_log(live_server, sign_in, inspect, world, webhook):
    from playwright.sync_api import expect

    page = sign_in(live_server)
    page.goto(f"{live_server.url}/alerts/")
    inspect("alerts-empty")
    world.set(current_time()).deploy(JOBS.format(retries=2, region="eu"))
    world.deploy(JOBS.format(retries=0, region="us"))

    page.get_by_role("link", name="New channel").click()
    page.get_by_label("Name", exact=True).fill("ops")
    page.get_by_label("Address", exact=True).fill("https://example.com/hook")
    press(page, "Save channel")
    expect(page.get_by_text("start with json://")).to_be_visible()
    inspect("channel")
    page.get_by_label("Address", exact=True).fill(webhook.url)
    page.get_by_label("Jobs with any of these labels").fill("team=data\ncritical")
    press(page, "Save channel")
    press(page, "Send a test to ops")
    expect(page.get_by_text("Sent a test to ops.")).to_be_visible()
    assert webhook.titles() == ["A test from schedapp"]

    world.work(world.trigger("nightly-report", "nightly").next_fire_at, fail=["main"])
    detect(world.now)
    webhook.status = 503
    deliver_next("ops", world.now)
    page.reload()
    page.get_by_text("nightly-report/nightly failed").click()
    expect(page.get_by_text("Retrying")).to_be_visible()
    inspect("alerts")

    page.goto(live_server.url + "/secrets/")
    page.get_by_role("link", name="Set billing-key").click()
    page.get_by_label("Value").fill("first line\nsecond line\n")
    press(page, "Save secret")
    expect(page.get_by_role("link", name="Replace billing-key")).to_be_visible()
    assert reveal(["billing-key"]) == {"billing-key": "first line\nsecond line\n"}

    page.goto(live_server.url + "/audit/")
    page.get_by_label("Kind").select_option("job")
    press(page, "Filter")
    expect(page.locator("ins", has_text="REGION")).to_have_text(re.compile("env_vars.REGION: us"))
    expect(page.get_by_text("Secret created")).to_have_count(0)
