import pytest

from schedapp.engine.access import SYSTEM, Actor, Role
from schedapp.engine.scheduling.pause import pause_triggers
from schedapp.engine.secrets.store import set_secret


@pytest.fixture
def history(world):
    world.schedule({"env_vars": {"REGION": "old-region"}}, cron="0 9 * * *")
    world.set("2026-06-02 23:30").schedule({"env_vars": {"REGION": "new-region"}, "retries": 2}, cron="0 10 * * *")
    pause_triggers([world.trigger()], Actor("on-call", Role.OPERATOR, "page"), world.set("2026-06-04 08:00").now)
    set_secret("key", "value", SYSTEM, world.now)
    return world


def actions(client, **query):
    return [event["action"] for event in client.get("/api/v1/audit", query).json()["items"]]


@pytest.mark.parametrize(
    ("query", "expected"),
    [
        ({"actor": "ON-CALL"}, ["trigger.paused"]),
        ({"door": "page"}, ["trigger.paused"]),
        ({"action": "job"}, ["job.updated", "job.created"]),
        ({"action": "trigger.updated"}, ["trigger.updated"]),
        ({"trigger": "job/t"}, ["trigger.paused", "trigger.updated", "trigger.created"]),
        ({"job": "job", "since": "2026-06-02", "until": "2026-06-02"}, ["trigger.updated", "job.updated"]),
        ({"subject": "B/T", "limit": 1}, ["trigger.paused"]),
        ({"subject": "%"}, []),
    ],
)
def test_filters(history, api, query, expected):
    assert actions(api("viewer"), **query) == expected


def test_a_change_shows_before_and_after_with_hidden_values_only_to_editors(history, api):
    def changes(role):
        [event] = api(role).get("/api/v1/audit?action=job.updated").json()["items"]
        return {change["key"]: (change["before"], change["after"]) for change in event["changes"]}

    shared = {"revision": ("1", "2"), "retries": (None, "2")}
    assert changes("editor") == shared | {"env_vars.REGION": ("old-region", "new-region")}
    assert changes("operator") == shared | {"env_vars.REGION": ("(hidden)", "(hidden)")}


def test_only_administrators_see_users_tokens_and_secrets(history, api):
    private = {"secret.created", "user.created", "token.created"}
    assert private <= set(actions(api("admin")))
    assert not private & set(actions(api("editor")))


def test_the_page_leads_through_every_event_once(world, pages):
    world.deploy({"jobs": [{"name": f"job-{number}", "shell": "true"} for number in range(120)]})
    browser, subjects, before = pages("viewer"), [], ""
    while before is not None:
        shown = browser.get("/audit/", {"before": before}).context
        subjects, before = subjects + [row["event"].subject for row in shown["rows"]], shown["older"]
    assert sorted(subjects) == sorted(f"job-{number}" for number in range(120))


def test_the_fragment_holds_one_triggers_events(history, pages):
    text = pages("viewer").get("/audit/recent/", {"trigger": history.trigger().pk}).text
    assert ("Trigger paused" in text, "Job updated" in text, "<html" in text) == (True, False, False)


@pytest.mark.parametrize("query", [{"since": "03/04/2026"}, {"actor": "a\0"}, {"run": "9" * 30}, {"door": "x"}])
def test_a_bad_filter_is_named(pages, api, query):
    [field] = query
    assert pages("viewer").get("/audit/", query).context["error"].startswith(field)
    assert field in api("viewer").get("/api/v1/audit", query).json()["detail"]


def test_an_address_lists_the_same_entries_in_every_zone(world, pages):
    world.set("2026-06-01 20:00").schedule(cron="0 * * * *")
    client = pages("viewer")
    for zone in ("Asia/Tokyo", "UTC"):
        client.cookies["schedapp_zone"] = zone
        assert f'name="timezone" value="{zone}"' in client.get("/audit/").text
        assert client.get("/audit/?action=job&until=2026-06-01").context["rows"]
        assert not client.get("/audit/?action=job&until=2026-06-01&timezone=Asia/Tokyo").context["rows"]


def test_a_triggers_history_shows_how_its_shared_schedule_and_calendar_changed(world, api, pages):
    jobs = [{"name": "job", "shell": "true", "triggers": [{"name": "t", "schedule": "s"}]}]
    for cron, country in (("0 9 * * *", "US"), ("0 10 * * *", "US"), ("0 10 * * *", "FR")):
        schedules = {"s": {"cron": cron, "calendar": "c"}}
        world.deploy({"calendars": {"c": {"holidays": country}}, "schedules": schedules, "jobs": jobs})
    events = api("viewer").get("/api/v1/audit?action=trigger.updated").json()["items"]
    assert [event["changes"] for event in events] == [
        [{"key": "calendars.c.holidays", "before": '["US"]', "after": '["FR"]'}],
        [{"key": "schedule.cron", "before": "0 9 * * *", "after": "0 10 * * *"}],
    ]
    assert "+ schedule.cron: 0 10 * * *" in pages("viewer").get("/audit/recent/", {"trigger": world.trigger().pk}).text
