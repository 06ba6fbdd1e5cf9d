import pytest
from django.db import connection
from django.test.utils import CaptureQueriesContext

from schedapp.engine.operations.backfill import start_backfill
from schedapp.engine.operations.backfill_plan import plan_backfill
from schedapp.engine.operations.run_now import start_run
from schedapp.engine.scheduling.pause import start_maintenance
from schedapp.models import Backfill, Run, Trigger, sql
from tests.support.dashboard import words
from tests.support.world import ADMIN

pytestmark = pytest.mark.usefixtures("shown_world")


def listed(response):
    return [f"{run.job} {run.scheduled_for:%H:%M} {run.state}" for run, _, _ in response.context["rows"]]


def test_filters_come_from_the_address_and_skips_are_listed_with_an_offer(world, pages):
    trigger = world.schedule({"labels": {"team": "data"}}, cron="0 * * * *")
    world.deploy({"jobs": [{"name": "other", "shell": "true"}]}, source="other.yaml")
    world.work("2026-06-01 13:00", fail=["main"])
    world.work("2026-06-01 16:00")
    start_run(world.job("other"), ADMIN, world.set("2026-06-01 16:30:00.5").now)
    client, own = pages("viewer"), ["job 16:00 succeeded", "job 14:00 missed", "job 13:00 failed"]
    for query, expected in {
        "": ["other 16:30 queued", *own],
        "job=job": own,
        f"trigger={trigger.pk}": own,
        "trigger=job/t": own,
        "job=job/t": own,
        "job=THE": ["other 16:30 queued"],
        "search=o": ["other 16:30 queued", *own],
        "last=1h": ["other 16:30 queued", own[0]],
        "last=3h&from=2026-06-01&to=2026-06-01+15:00": [own[1]],
        "label=team%3Ddata&label=": own,
        "state=Failed": own[2:],
        "kind=manual": ["other 16:30 queued"],
        "from=2026-06-01+14:00&to=2026-06-01+16:00": own[:2],
        "from=2026-06-01+16:01&to=2026-06-01+16:30": ["other 16:30 queued"],
    }.items():
        assert listed(client.get(f"/runs/?{query}")) == expected, query
    text = words(client.get("/runs/"))
    assert "Missed ×2" in text
    assert f"{world.runs()[1].reason} Backfill" in text
    assert "No worker serves the queue default." in text


def test_an_address_lists_the_same_runs_in_every_zone(world, pages):
    world.schedule(cron="0 * * * *")
    for hour in (14, 15, 16):
        world.work(f"2026-06-01 {hour}:00")
    client = pages("viewer")
    for zone, picker in {"Asia/Tokyo": "2026-06-01", "UTC": "2026-06-01T14:59:59"}.items():
        client.cookies["schedapp_zone"] = zone
        assert len(listed(client.get("/runs/?to=2026-06-01"))) == 4
        reply = client.get("/runs/?to=2026-06-01&timezone=Asia/Tokyo")
        assert listed(reply) == ["job 14:00 succeeded", "job 13:00 missed"]
        assert reply.context["pickers"][1]["value"] == picker
        assert f'name="timezone" value="{zone}"' in reply.text


@pytest.mark.parametrize(
    ("query", "message"),
    [
        ("job=jobb", "did you mean 'job'?"),
        ("state=odd", "use one of queued"),
        ("from=1/2/2026", "is ambiguous"),
        ("trigger=99999999999999999999", "no job"),
        ("backfill=x", "a backfill's number"),
        ("last=soon", "duration"),
        ("timezone=Mars", "is not a time zone"),
        ("cursor=x", "not a cursor"),
    ],
)
def test_a_bad_filter_says_what_is_wrong(world, pages, query, message):
    world.schedule(cron="0 * * * *")
    reply = pages("viewer").get(f"/runs/?{query}")
    assert reply.status_code == 400
    assert message in words(reply)


def test_a_backfill_is_shown_first_then_started_followed_and_cancelled(world, pages):
    trigger, client = world.schedule(cron="0 6 * * *", timezone="America/New_York"), pages("operator")
    url = f"/triggers/{trigger.pk}/backfill/?from=2026-03-07&to=2026-05-05"
    dry = client.get(url)
    assert "Sun 8 Mar 06:00 EDT from Sat 7 Mar 06:00 EST No run New run" in words(dry).replace(" 2026", "")
    assert "Start 60 runs" in words(dry)
    assert len(client.get(f"{url}&page=2").context["page"]) == 10
    assert not Backfill.objects.exists()

    form = {"fingerprint": dry.context["fingerprint"], "concurrency": 3}
    assert pages("viewer").post(url, form).status_code == 403
    assert "from 1 to 1,000" in words(client.post(url, form | {"concurrency": 0}))
    page = client.post(url, form).url
    world.tick()
    world.finish(world.claim())
    assert "3 of 60 done · 5%" in words(client.get(page))
    start_maintenance(ADMIN, world.now, None, note="new disks")
    assert "It starts no more runs for now. Maintenance pause by admin: new disks" in words(client.get(page))
    client.post(f"{page}cancel/")
    assert "57 never started" in words(client.get(page))
    assert "every 2s" not in client.get(page).text
    assert page in client.get(f"/triggers/{trigger.pk}/backfill/").text


def test_only_what_was_shown_is_started(world, pages):
    trigger, client = world.schedule(cron="0 6 * * *"), pages("operator")
    url = f"/triggers/{trigger.pk}/backfill/?from=2026-05-01&to=2026-06-30"
    form = {"fingerprint": client.get(url).context["fingerprint"], "concurrency": 1}
    world.schedule(cron="0 7 * * *")
    assert "Things have changed since that dry run" in words(client.post(url, form))
    assert not Backfill.objects.exists()
    form["fingerprint"] = client.get(url).context["fingerprint"]
    world.work("2026-06-02 07:00")
    assert client.post(url, form).status_code == 302, "a live fire since then changes nothing"


@pytest.mark.parametrize(
    ("query", "message"),
    [
        ("from=soon&to=2026-05-01", "is not a date or time"),
        ("from=2026-05-02&to=2026-05-01", "The end is before the start"),
        ("from=2030-01-01&to=2031-01-01", "in the future"),
        ("from=2020-01-01&to=2026-01-01", "the limit is 100,000"),
        ("from=2026-05-01&to=2026-05-01&reprocess=some", "none, failed or all"),
    ],
)
def test_a_bad_range_says_what_is_wrong(world, pages, query, message):
    reply = pages("viewer").get(f"/triggers/{world.schedule(cron='* * * * *').pk}/backfill/?{query}")
    assert reply.status_code == 400
    assert message in words(reply)


def test_no_page_makes_more_queries_for_more_rows(world, pages, monkeypatch):
    client, raw, real_query = pages("admin"), [], sql.query
    monkeypatch.setattr(sql, "query", lambda *arguments: raw.append(1) or real_query(*arguments))

    def grow(size):
        steps = [{"name": f"s{n}", "shell": "true", "needs": [f"s{n - 1}"] * bool(n)} for n in range(size)]
        triggers = [{"name": f"t{n}", "cron": "0 * * * *"} for n in range(size)]
        jobs = [{"name": f"job{n}", "steps": steps, "triggers": triggers[: 1 if n else size]} for n in range(size)]
        world.deploy({"jobs": jobs, "schedules": [{"name": f"s{n}", "cron": "0 1 * * *"} for n in range(size)]})
        trigger = world.trigger("job0", "t0")
        plan = plan_backfill(trigger, f"2026-01-{size:02} 00:00", f"2026-01-{size:02} {size:02}:00", "none", world.now)
        backfill = start_backfill(plan, ADMIN, world.now, size)
        world.work(Trigger.objects.live().first().next_fire_at)
        world.tick("+3h")
        run = Run.objects.filter(state="succeeded").latest("pk")
        return [
            *("/jobs/", "/jobs/job0/", "/jobs/job0/run/", "/runs/", f"/runs/{run.pk}/", f"/backfills/{backfill.pk}/"),
            f"/triggers/{trigger.pk}/backfill/?from=2026-01-01&to=2026-01-{size:02}",
            *(f"/admin/schedapp/{name}/" for name in ("job", "schedule", "trigger", "run")),
        ]

    def queries(url):
        client.get(url)  # Parsed plans are cached for each process.
        raw.clear()
        with CaptureQueriesContext(connection) as captured:
            assert client.get(url).status_code == 200
        return len(captured) + len(raw)

    few = list(map(queries, grow(2)))
    assert list(map(queries, grow(9))) == few


def test_a_dry_run_counts_what_it_leaves_alone_when_nothing_runs_again(world, pages):
    trigger = world.schedule(cron="0 * * * *")
    world.work("2026-06-01 13:00")
    page = pages("viewer").get(f"/triggers/{trigger.pk}/backfill/?from=2026-06-01T11:00&to=2026-06-01T13:00")
    assert "Due times 3 New runs 2 Run again 0 Left alone 1" in words(page)
