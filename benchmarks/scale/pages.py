"""Pages, API routes and commands, on a running installation with a large fleet and a long history."""

import sys
from datetime import UTC, datetime, timedelta
from typing import NamedTuple
from urllib.parse import urlsplit

import httpx

from benchmarks.scale.driving import deploy, show_times, signed_in, timed
from benchmarks.scale.fleet_costs import first_calendar, held_fires
from benchmarks.scale.history import fleet, wait_for_summaries, write_history
from tests.support.forms import Form

REQUESTS = 20
EDIT_EVERY = 5  # Requests. So the p95 includes whatever an edit makes a page work out again.
COMMANDS = ["preview @daily", "runs list", "triggers list", "jobs show job-0", "run job-1", "export"]


class WrongAnswer(Exception):
    pass


class Address(NamedTuple):
    path: str  # `{n}` is a different number in each request, and `{day}` is so many weeks ahead.
    shows: str  # Proof that the answer is the one that was meant, and not an empty list or a complaint.
    name: str = ""
    is_live: bool = False  # Asked for as a page does at a pause in typing.
    form: dict[str, list[str]] | None = None  # Posted, with a new expression each time.

    def fetch(self, client, number):
        day = datetime.now(UTC).date() + timedelta(weeks=number)
        path, headers = self.path.format(n=number, day=day), {"HX-Request": "true"} if self.is_live else {}
        if self.form:
            answer = client.post(path, data=self.form | {"cron": [f"{number} 2 * * *"]}, headers=headers)
        else:
            answer = client.get(path, headers=headers)
        if self.shows.format(n=number) not in answer.text:
            raise WrongAnswer(f"it does not show {self.shows!r}")


def addresses(site, client, runs):
    ids = "SELECT t.id FROM schedapp_trigger t JOIN schedapp_job j ON j.id = t.job_id WHERE j.name = '{}'"
    dense, usual = (site.query(ids.format(job))[0][0] for job in ("job-0", "job-1"))
    today = datetime.now(UTC).replace(hour=0, minute=0, second=0, microsecond=0, tzinfo=None)
    dues = runs // 10
    past = f"from={(today - timedelta(seconds=min(dues, 100_000))).isoformat()}&to={today.date() - timedelta(1)}"
    feed = urlsplit(client.post("/api/v1/feeds", json={"name": "Everything"}).json()["url"]).path
    typed = Form(client, f"/triggers/{usual}/edit/").values | {"do": ["preview"]}
    return [
        Address("/", "job-0"),
        Address("/?range=7d", "job-0"),
        Address("/preview/?cron={n}+2+*+*+*&timezone=America/New_York", "02:{n:02}", "/preview/, whole page"),
        Address("/preview/?cron={n}+3+*+*+*&timezone=Europe/Paris", "03:{n:02}", "/preview/, live", is_live=True),
        Address(f"/triggers/{usual}/edit/", "02:{n:02}", "the editor's live preview", is_live=True, form=typed),
        Address(f"/triggers/{usual}/edit/", "job-1"),
        Address("/triggers/new/", 'name="cron"'),
        Address("/triggers/", "job-0"),
        Address("/triggers/?q=job-9", "job-9"),
        Address(f"/triggers/{dense}/", "Every second"),
        Address("/jobs/", "job-0"),
        Address("/jobs/job-0/", "/runs/"),
        Address("/jobs/job-1/trends/", "Duration by day", "a job's charts", is_live=True),
        Address("/runs/", "job-"),
        Address("/runs/?state=failed", "job-"),
        Address("/runs/?label=team=t3", "3/"),
        Address("/runs/?label=tier=rare", "job-7"),
        Address("/runs/1/", "job-"),
        Address("/search/?q=job-9", "/jobs/job-9/"),
        Address("/calendar/?view=agenda", "times"),
        Address("/calendar/", "Busiest minutes"),
        Address("/calendar/?view=month", 'class="month"'),
        Address("/calendar/?date={day}", "Busiest minutes", "the calendar, a week further each time"),
        Address("/clock-changes/", "clocks go"),
        Address(f"/why/?trigger={usual}&at=yesterday", "job-1"),
        Address(f"/why/?trigger={dense}&at=yesterday", "scheduled times", name="why, of a run every second"),
        Address(f"/triggers/{dense}/backfill/?{past}", f"{min(dues, 100_000):,}", name="a backfill's dry run"),
        Address(feed, "BEGIN:VEVENT", name="the iCalendar feed"),
        Address("/audit/", "job-2"),
        Address("/status/", "default"),
        Address("/schedules/", "Pools"),
        Address("/admin/schedapp/run/", "job-"),
        Address("/admin/schedapp/trigger/", "job-"),
        *(Address(f"/api/v1/{path}", "job-") for path in ("jobs", "triggers", "runs", "agenda")),
        Address("/api/v1/overview", "failing"),
        Address("/api/v1/forecast", "starting"),
        Address("/api/v1/metrics", "schedapp_triggers"),
    ]


def pages(site, options):
    print(f"deploying {options.size:,} jobs: {timed(deploy, site, 'fleet', fleet(options.size)):.1f} s")
    print(f"writing {options.runs:,} runs: {timed(write_history, site, options.size, options.runs):.1f} s")
    site.up()
    print(f"summarising them: {timed(wait_for_summaries, site):.1f} s")
    client, unmeasured = signed_in(site), 0
    for address in addresses(site, client, options.runs):
        try:
            show_times(address.name or address.path, list(_times(client, address)))
        except (WrongAnswer, httpx.HTTPStatusError) as error:
            print(f"{address.name or address.path}: not measured: {error}")
            unmeasured += 1
    for command in COMMANDS:
        show_times(f"schedapp {command}", [timed(site.cli, *command.split()) for _ in range(3)])
    first_calendar(site, client)
    held_fires(site, options.size)
    if unmeasured:
        sys.exit(f"{unmeasured} addresses were not measured")


def _times(client, address):
    for number in range(REQUESTS):
        if number % EDIT_EVERY == 0:
            client.post(f"/api/v1/jobs/job-2/triggers/t/{'resume' if number // EDIT_EVERY % 2 else 'pause'}", json={})
        yield timed(address.fetch, client, number)
