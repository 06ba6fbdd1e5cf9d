"""One job with a trigger for each of ten times `--size` customers, and another with `--size` delayed runs."""

from datetime import UTC, datetime, timedelta

from benchmarks.scale.driving import deploy, show_times, signed_in, timed
from benchmarks.scale.pages import Address
from tests.support.forms import Form

ZONES = ["UTC", "Europe/London", "Europe/Berlin", "America/New_York", "America/Los_Angeles", "Asia/Tokyo"]
CALLS = """
import statistics, time
from datetime import timedelta
import schedapp
from django.db import transaction

client = schedapp.Client()

def show(what, call, times=200):
    took = []
    for n in range(times):
        began = time.perf_counter()
        call(n)
        took.append(time.perf_counter() - began)
    print(f"{what}: median {statistics.median(took) * 1000:.1f} ms")

def add(n):
    client.set_trigger("digest", f"new-{n}", cron="0 8 * * *", timezone="Europe/Paris", inputs={"customer": n})

show("set_trigger", add)
show("delete_trigger", lambda n: client.delete_trigger("digest", f"new-{n}"))
show("set_trigger in a transaction", transaction.atomic(lambda n: add(n + 200)))
"""
DELAYED = 'show("run", lambda n: client.run("remind", at=timedelta(hours=1, minutes=n), key=str(n)), {})'


def customer_triggers(count):
    return [
        {"name": f"customer-{n}", "cron": f"{n % 4 * 15} {n % 23} * * *", "timezone": ZONES[n % 6], "inputs": {"n": n}}
        for n in range(count)
    ]


def customers(site, options):
    jobs = [{"name": "digest", "shell": "true"}, {"name": "remind", "shell": "true"}]
    deploy(site, "jobs", jobs)
    print("With no triggers:", site.python(CALLS), sep="\n", flush=True)
    triggers = customer_triggers(10 * options.size)
    deploy(site, "jobs", [jobs[0] | {"triggers": triggers}, jobs[1]])
    site.query("UPDATE schedapp_trigger SET source = 'from code'")  # As if each had been set from code.
    calls = CALLS.replace("new-", "newer-") + DELAYED.format(options.size)
    print(f"With {len(triggers):,} triggers:", site.python(calls), sep="\n", flush=True)
    print(f"deploying the unchanged jobs: {timed(deploy, site, 'jobs', jobs):.1f} s")
    jobs[0]["shell"] = "date"
    print(f"deploying a change to the job: {timed(deploy, site, 'jobs', jobs):.1f} s")
    site.up()
    client = signed_in(site)
    [(trigger,)] = site.query("SELECT id FROM schedapp_trigger WHERE name = 'customer-7'")
    for address in _addresses(client, trigger):
        times = []
        for number in range(3):  # Each after an edit, which empties the caches that depend on definitions.
            client.put("/api/v1/jobs/digest/triggers/edited", json={"cron": f"{number} 9 * * *"})
            times.append(timed(address.fetch, client, number))
        show_times(address.name or address.path, times)


def _addresses(client, trigger):
    typed = Form(client, f"/triggers/{trigger}/edit/").values | {"do": ["preview"]}
    tomorrow = datetime.now(UTC) + timedelta(days=1)
    return [
        Address("/", "digest"),
        Address("/jobs/", "digest"),
        Address("/jobs/digest/", "customer-0"),
        Address("/jobs/digest/run/", "customer-0"),
        Address("/jobs/digest/edit/", "customer-0"),
        Address("/jobs/remind/", "Delayed runs"),
        Address("/triggers/", "customer-0"),
        Address("/triggers/?sort=next", "customer-"),
        Address("/triggers/?q=customer-77", "customer-77"),
        Address("/triggers/new/?job=digest", 'name="cron"'),
        Address(f"/triggers/{trigger}/", "customer-7"),
        Address(f"/triggers/{trigger}/edit/", "London", "the editor's live preview", is_live=True, form=typed),
        Address("/search/?q=customer-77", "customer-77"),
        Address("/runs/?state=delayed", "remind"),
        Address(f"/calendar/?view=agenda&date={tomorrow:%F}", "/customer-", "tomorrow's agenda"),
        Address("/calendar/", "Busiest minutes"),
        Address("/clock-changes/", "clocks go"),
        Address("/admin/schedapp/job/", "digest"),
        Address("/api/v1/jobs/digest", "triggers_from_code"),
        Address("/api/v1/triggers?job=digest", "new-200"),
    ]
