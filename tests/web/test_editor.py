import re

import pytest

from schedapp.engine.access import SYSTEM
from schedapp.engine.accounts.teams import create_team, grant
from schedapp.models import Calendar, Event, Job, Trigger
from schedapp.runner.prepare.placeholders import http_arguments
from schedapp.spec.alerts import AlertSpec
from schedapp.spec.base import keys_of
from schedapp.spec.events import EVENT_KEYS
from schedapp.spec.job import JobSpec
from schedapp.spec.step import StepSpec
from schedapp.spec.trigger import TriggerSpec
from schedapp.web.editor.event_fields import event_kinds
from tests.support.world import utc

NEW = "/triggers/new/"
JOB = {"job.name": "job", "job.shell": "true"}
EVERYTHING = r"""
    pools: {db: 2}
    calendars: {uk: {holidays: GB-ENG}}
    schedules: {nightly: {cron: 0 4 * * *}}
    jobs:
      - name: job
        description: "Two\nlines <b>"
        labels: {team: data}
        inputs: {count: 3, text: "3", nested: {a: [1, null]}, padded: " x ", nothing: null, empty: ""}
        env_vars: {KEY: "a\r\nb", QUOTED: '"q"', EQUALS: a=b}
        retries: 2
        cache: true
        alerts: [{channels: [gone], on: [output, failed], remind_every: 1h}, {on: []}]
        steps:
          - {name: fetch, shell: "\necho a\r\necho b\n", sensor: {}, cache: false, pool: db, skip_exit_codes: [3, 4]}
          - name: call
            needs: fetch
            when: all_done
            http: {url: "https://example.com", json: {a: 1}, headers: {X-A: b}}
            window: {from: "14:30:15", to: "24:00", weekdays: [sat, mon]}
          - {name: each, shell: a, for_each: fetch, max_parallel: 3}
          - {name: wait, wait_for: {job: job, offset: 1d}, depends_on_past: false}
          - {name: gate, approval: true}
          - {name: strict, approval: {role: admin, message: 'Sure?'}, timeout: 1h}
        run_timeout: 2h
        triggers:
          - {name: t, cron: 30 2 * * *, timezone: America/New_York, start: "2026-01-01T00:00+02:00", overlap: skip}
          - {name: shared, schedule: nightly, revision: 1, missed: all, interruptible: false, auto_activate: false}
          - {name: month-end, cron: 00 09 * * *, business_day: last, calendar: uk, jitter: 5m}
          - {name: once, at: "2030-01-01 09:00:30", inputs: {count: 4}, deadline: "10:00"}
          - {name: rule, rrule: FREQ=WEEKLY;INTERVAL=2;BYDAY=MO, max_fires: 5}
"""


def edit_url(trigger):
    return f"/triggers/{trigger.pk}/edit/"


def test_one_form_makes_a_job_and_its_trigger(form, world):
    typed = {"cron": "30 2 * * *", "timezone": "america/new_york", "job.retries": "2", "trigger.overlap": "queue"}
    form(NEW).fill(JOB | typed | {"job.inputs": "n = 3\r\n\r\nregion=eu"}).save()
    trigger = {"name": "default", "cron": "30 2 * * *", "timezone": "America/New_York", "overlap": "queue"}
    inputs = {"n": 3, "region": "eu"}
    job = {"name": "job", "shell": "true", "retries": 2, "inputs": inputs, "triggers": [trigger]}
    assert world.job().written() == job


def test_the_form_makes_an_approval_a_time_limit_and_a_deadline(form, world):
    typed = {"job.action": "approval", "job.run_timeout": "2h", "cron": "0 2 * * *", "trigger.deadline": "6:00"}
    form(NEW).fill({"job.name": "job"} | typed).save()
    job = world.job().written()
    assert (job["approval"], job["run_timeout"], job["triggers"][0]["deadline"]) == ({}, "2h", "06:00")
    form("/jobs/job/edit/").fill({"job.approval.role": "editor"}).save()
    form("/jobs/job/edit/").fill({"job.approval.role": ""}).save()
    assert world.job().written()["approval"] == {}


def test_a_job_can_be_made_without_a_trigger(form):
    form(NEW).fill(JOB | {"kind": "none", "cron": "nonsense"}).save()
    assert (Job.objects.count(), Trigger.objects.count()) == (1, 0)


def test_saving_an_untouched_form_changes_nothing(form, world):
    world.deploy(EVERYTHING, folder="/srv")
    before, events = world.job().written(), Event.objects.filter(job=world.job()).count()
    for url in ["/jobs/job/edit/", *map(edit_url, Trigger.objects.all())]:
        page = form(url)
        assert "managed by jobs.yaml" in page.text
        assert not page.errors
        page.save()
    assert world.job().written() == before
    assert Event.objects.filter(job=world.job()).count() == events


def test_an_edit_changes_only_what_was_touched(form, world):
    world.deploy(EVERYTHING, folder="/srv")
    wanted, page = world.job().written(), form("/jobs/job/edit/")
    more = {name: page.values[name][0] + "\r\nMORE=1" for name in ("job.env_vars", "job.inputs")}
    page.fill(more | {"step0.name": "download", "step1.window.from": "15:00"}).save()
    wanted["env_vars"]["MORE"], wanted["inputs"]["MORE"] = "1", 1
    wanted["steps"][0]["name"], wanted["steps"][1]["needs"] = "download", ["download"]
    wanted["steps"][1]["window"]["from"], wanted["steps"][2]["for_each"] = "15:00", "download"
    assert world.job().written() == wanted
    assert world.job().source == "jobs.yaml"


def test_steps_and_alert_rules_are_added_and_removed(form, world):
    world.deploy("pools: {db: 1}\njobs: [{name: job, shell: ./fetch, timeout: 5m}]")
    page = form("/jobs/job/edit/").fill({"job.shell": "./fetch --all"}).press("add steps").press("add steps")
    second = {
        "name": "load",
        "action": "python",
        "python": "etl:load",
        "when": "all_done",
        "pool": "db",
        "priority": "5",
        "window": "yes",
        "window.from": "14:30",
        "window.to": "19:45",
        "window.weekdays": ["", "mon"],
        "sensor": "yes",
        "cache": "yes",
        "cache.max_age": "1d",
        "secrets": "TOKEN=token",
        "depends_on_past": "yes",
    }
    page.fill({f"step1.{name}": text for name, text in second.items()}).press("remove steps 2").press("add alerts")
    page.fill({"alert0.on": ["", "failed"]}).save()
    load = {
        "name": "load",
        "needs": ["main"],
        "python": "etl:load",
        "when": "all_done",
        "pool": "db",
        "priority": 5,
        "window": {"from": "14:30", "to": "19:45", "weekdays": ["mon"]},
        "sensor": {},
        "cache": {"max_age": "1d"},
        "secrets": {"TOKEN": "token"},
        "depends_on_past": True,
    }
    steps = [{"name": "main", "shell": "./fetch --all"}, load]
    assert world.job().current.definition == {"timeout": "5m", "steps": steps, "alerts": [{"on": ["failed"]}]}
    form("/jobs/job/edit/").fill({"step1.window": "", "step1.cache": "no"}).press("remove alerts 0").save()
    del load["window"]
    assert world.job().current.definition == {"timeout": "5m", "steps": [steps[0], load | {"cache": False}]}


def test_changing_what_a_job_runs_drops_what_no_longer_applies(form, world):
    world.deploy("jobs: [{name: job, shell: cat, stdin: text, retries: 1}]")
    form("/jobs/job/edit/").fill({"job.action": "http", "job.http.url": "https://example.com"}).save()
    assert world.job().current.definition == {"http": {"url": "https://example.com"}, "retries": 1}


def test_a_standalone_installation_asks_where_a_commands_project_is_and_lists_nothing(form, world, pages):
    page = form(NEW)
    assert ("job.celery.task" in page.values, "picker.js" in page.html) == (False, False)
    assert pages("editor").get("/step-choices/").status_code == 404
    place = {"workdir": "/srv/shop", "django_settings": "shop.settings", "interpreter": ".venv/bin/python"}
    typed = {f"job.project.{key}": text for key, text in place.items()}
    page.fill({"job.name": "job", "job.action": "manage", "job.manage": "clearsessions"} | typed).save()
    assert world.job().current.definition == {"manage": "clearsessions"} | place


def test_a_long_job_opens_only_the_steps_that_are_asked_for_or_at_fault(form, world):
    steps = [{"name": f"s{n}", "shell": "true", "needs": [f"s{n - 1}"] if n else []} for n in range(500)]
    world.deploy({"jobs": [{"name": "job", "steps": steps}]})
    page = form("/jobs/job/edit/")
    assert "step7.shell" not in page.values
    page.press("open steps 7").fill({"step7.shell": "false"}).press("remove steps 498").press()
    assert "there is no step 's498'" in page.errors["step499.needs"]
    page.fill({"step499.needs": ""}).save()
    assert [step["shell"] for step in world.job().current.steps] == ["true"] * 7 + ["false"] + ["true"] * 491


@pytest.mark.parametrize(
    ("name", "text", "words"),
    [
        ("cron", "61 * * * *", "minute 61 is outside"),
        ("cron", "0 0 30 2 *", "can never fire"),
        ("cron", "", "required"),
        ("timezone", "Europe/Londn", "did you mean Europe/London"),
        ("start", "01/02/2027", "is ambiguous"),
        ("region", "Kent", "no region"),
        ("job.name", "", "required"),
        ("job.name", "a\x00b", "NUL"),
        ("job.shell", " ", "required"),
        ("job.timeout", "soon", "not a duration"),
        ("job.env_vars", "A=1\r\nB", "line 2"),
        ("job.env_vars", "1A=1", "1A: "),
        ("trigger.inputs", "a=1\r\na=2", "given twice"),
        ("trigger.name", "a/b", "will not do"),
    ],
)
def test_bad_input_names_its_field_keeps_what_was_typed_and_saves_nothing(form, name, text, words):
    page = form(NEW).fill(JOB | {"job.description": "kept", "holidays": "US", name: text}).press()
    assert page.response.status_code == 422
    assert words in page.errors[name]
    assert (page.values[name], page.values["job.description"]) == ([text], ["kept"])
    assert not Job.objects.exists()
    assert not Calendar.objects.exists()


@pytest.mark.parametrize(("kind", "name"), [("shell", "shell"), ("python", "python"), ("http", "http.url")])
def test_a_step_that_does_not_say_what_it_runs_is_asked_for_that_field(form, kind, name):
    assert form(NEW).fill({"job.name": "job", "job.action": kind}).press().errors == {f"job.{name}": "this is required"}
    page = form(NEW).fill(JOB).press("add steps").fill({"step1.name": "second", "step1.action": kind}).press()
    assert page.errors == {f"step1.{name}": "this is required"}


def test_a_stale_form_is_refused_once_and_keeps_what_was_typed(form, world):
    page = form(edit_url(world.schedule(cron="0 9 * * *"))).fill({"cron": "0 11 * * *"})
    world.schedule(cron="0 10 * * *")
    assert "admin changed job since you opened it" in page.press().text
    assert world.trigger().schedule.definition == {"cron": "0 10 * * *"}
    page.save()
    assert world.trigger().schedule.definition == {"cron": "0 11 * * *"}


def test_a_large_catch_up_is_shown_and_needs_a_yes(form, world):
    page = form(NEW).fill(JOB | {"start": "2026-01-01", "trigger.missed": "all"})
    assert "Saving starts 152 runs at once" in page.press("preview").text
    assert "Yes, start 152 runs" in page.press().text
    assert not Job.objects.exists()
    page.fill({"confirmed": "on"}).save()
    assert world.trigger(name="default").next_due_at == utc("2026-01-01 09:00")


def test_a_trigger_is_added_on_a_shared_schedule_and_a_pinned_revision(form, world):
    world.deploy(EVERYTHING)
    page = form(f"{NEW}?job=job").fill({"kind": "schedule", "schedule": "nightly", "trigger.revision": "1"})
    assert "already has a trigger" in page.fill({"trigger.name": "t"}).press().errors["trigger.name"]
    page.fill({"trigger.name": "added"}).save()
    assert world.trigger(name="added").written() == {"name": "added", "schedule": "nightly", "revision": 1}


@pytest.mark.parametrize(
    ("picks", "first_fire"),
    [
        ({"kind": "daily", "time": "18:30"}, "2026-06-01 18:30"),
        ({"kind": "weekly", "weekdays": ["", "thu", "sat"]}, "2026-06-04 09:00"),
        ({"kind": "monthly", "nth": "last"}, "2026-06-30 09:00"),
        ({"kind": "monthly", "nth": "2", "day": "tue", "months": "1,4,7,10"}, "2026-07-14 09:00"),
        ({"kind": "monthly", "nth": "last", "day": "fri"}, "2026-06-26 09:00"),
        # Monday 31 August 2026 is a bank holiday.
        (
            {
                "kind": "monthly",
                "nth": "last",
                "day": "business",
                "months": "*",
                "holidays": "GB-ENG",
                "start": "2026-08-01",
            },
            "2026-08-28 09:00",
        ),
        ({"kind": "daily", "weekends": "yes", "on_excluded": "next", "start": "2026-06-06"}, "2026-06-08 09:00"),
        ({"kind": "every", "every": "15 minutes"}, "2026-06-01 12:15"),
        ({"kind": "at", "at": "2026-07-01T08:00"}, "2026-07-01 08:00"),
    ],
)
def test_usual_schedules_need_no_expression_and_reopen_as_they_were_picked(form, world, picks, first_fire):
    form(NEW).fill(JOB | picks).save()
    trigger = world.trigger(name="default")
    assert trigger.next_fire_at == utc(first_fire)
    reopened = form(edit_url(trigger))
    for name in picks.keys() - {"every"}:
        assert picks[name] in (reopened.values[name], reopened.values[name][-1]), name
    reopened.save()
    assert world.trigger(name="default").written() == trigger.written()


@pytest.mark.parametrize(("cron", "kind"), [("0 9 * * *", "daily"), ("0 9 * * 1-5", "cron"), ("*/5 * * * *", "cron")])
def test_a_cron_opens_in_the_lists_only_if_they_can_say_it(form, world, cron, kind):
    assert form(edit_url(world.schedule(cron=cron))).values["kind"] == [kind]


def test_choosing_another_country_replaces_the_first_and_keeps_other_calendars(form, world):
    world.deploy("calendars: {freeze: {blackouts: 2026-12-20}}")
    form(NEW).fill(JOB | {"holidays": "US", "region": "CA", "weekends": "yes", "calendar": "freeze"}).save()
    url = edit_url(world.trigger(name="default"))
    page = form(url)
    assert [page.values[name][-1] for name in ("holidays", "region", "weekends")] == ["US", "CA", "yes"]
    assert page.values["calendar"] == ["", "freeze"]
    page.fill({"holidays": "DE", "region": ""}).save()
    assert world.trigger(name="default").written()["calendar"] == ["freeze", "DE holidays and weekends"]
    form(url).fill({"holidays": "", "weekends": "no", "calendar": ""}).save()
    assert "calendar" not in world.trigger(name="default").written()


def test_leaving_a_shared_schedule_keeps_its_zone_and_time(form, world):
    world.deploy("schedules: {mornings: {cron: 15 7 * * MON, timezone: America/New_York}}", source="shared")
    form(edit_url(world.schedule(schedule="mornings"))).fill({"kind": "daily"}).save()
    assert world.trigger().written() == {"name": "t", "cron": "15 7 * * *", "timezone": "America/New_York"}


def test_turning_to_an_interval_drops_what_it_has_no_use_for(form, world):
    trigger = world.schedule(cron="0 9 * * *", business_day="last", on_gap="skip", timezone="Europe/Paris")
    form(edit_url(trigger)).fill({"kind": "every", "every": "1h"}).save()
    assert world.trigger().written() == {"name": "t", "every": "1h", "timezone": "Europe/Paris"}


def test_each_added_step_waits_for_the_one_before_it(form, world):
    page = form(NEW).fill(JOB).press("add steps").press("add steps").fill({"step1.name": "load", "step2.name": "check"})
    page.press("add steps").fill({f"step{number}.shell": "true" for number in (1, 2, 3)}).save()
    needs = {step["name"]: step.get("needs") for step in world.job().current.steps}
    assert needs == {"main": None, "load": ["main"], "check": ["load"], "step-4": ["check"]}


def test_what_reads_a_renamed_steps_output_follows_or_is_named(form, world):
    world.deploy("""
        jobs:
          - name: job
            steps:
              - {name: fetch, shell: "true"}
              - {name: fetch-2, shell: "true"}
              - {name: copy, needs: [fetch, fetch-2], shell: cp $SCHEDAPP_FILE_OUTPUT_FETCH $SCHEDAPP_OUTPUT_FETCH_2}
              - {name: post, needs: fetch, http: {url: "https://example.com/${SCHEDAPP_OUTPUT_FETCH}"}}
              - {name: load, needs: fetch, python: etl:load}
    """)
    page = form("/jobs/job/edit/").fill({"step0.name": "get rows"})
    assert "Step load no longer gets an output named fetch." in page.press("preview").text
    assert "Step post" not in page.text
    page.save()
    _, _, copy, post, _ = world.job().current.steps
    assert copy["shell"] == "cp $SCHEDAPP_FILE_OUTPUT_GET_ROWS $SCHEDAPP_OUTPUT_FETCH_2"
    assert post["http"]["url"] == "https://example.com/${SCHEDAPP_OUTPUT_GET_ROWS}"


def test_a_pinned_trigger_is_said_to_miss_an_edit_before_and_after_saving(form, world):
    world.schedule(cron="0 9 * * *", revision=1)
    page, words = form("/jobs/job/edit/").fill({"job.shell": "./new"}), "The trigger t is pinned to revision 1"
    assert words in page.press("preview").text
    assert words in page.client.get(page.save().response.url).content.decode()


def test_the_example_header_sends_the_variable_and_a_bare_one_is_pointed_out(form, world):
    page = form(NEW).fill({"job.name": "job", "job.action": "http", "job.http.url": "https://example.com"})
    example = re.search(r'placeholder="(Authorization=[^"]*)"', page.html)[1]
    page.fill({"job.env_vars": "TOKEN=abc", "job.http.headers": "Authorization=Bearer $TOKEN"})
    assert "sends $TOKEN as it is. To send the variable's value, write ${TOKEN}." in page.press("preview").text
    assert "as it is" not in page.fill({"job.http.headers": example}).press("preview").text
    page.save()
    step = StepSpec.parse(world.job().current.steps[0])
    assert http_arguments(step.http, step.env_vars)["headers"] == {"Authorization": "Bearer abc"}


def test_a_link_fills_in_a_schedule_but_never_a_command(form):
    page = form(f"{NEW}?every=5m&timezone=Asia/Tokyo&job.shell=rm")
    assert [page.values[name] for name in ("kind", "every", "job.shell")] == [["every"], ["5m"], [""]]


def test_a_spoiled_schedule_can_be_mended(form, world):
    trigger = world.schedule(cron="0 9 * * *")
    trigger.schedule.definition = {"cron": "0 0 30 2 *"}
    trigger.schedule.save()
    page = form(edit_url(trigger))
    assert "can never fire" in page.errors["nth"]
    page.fill({"cron": "0 0 28 2 *"}).press("preview").save()
    assert world.trigger().next_fire_at == utc("2027-02-28 00:00")


@pytest.mark.parametrize("url", [NEW, "/jobs/job/edit/", "/schedules/new/", "/schedules/pools/1/delete/"])
def test_only_editors_get_the_forms(pages, world, url):
    world.schedule(cron="0 9 * * *")
    assert pages("operator").get(url).status_code == pages("operator").post(url).status_code == 403


def test_choosing_no_team_is_not_asked_about_again(form, world, user_with):
    grant(create_team("data", SYSTEM, world.now), "editor", SYSTEM, world.now, user=user_with("editor").username)
    world.deploy({"jobs": [{"name": "job", "shell": "a", "team": "data"}]})
    form("/jobs/job/edit/").fill({"job.team": ""}).save()
    assert (world.job().team, world.job().written([]).keys() & {"team"}) == (None, set())


def test_every_key_that_users_write_has_a_control(form, world, user_with):
    grant(create_team("data", SYSTEM, world.now), "editor", SYSTEM, world.now, user=user_with("editor").username)
    world.deploy(EVERYTHING)
    job, trigger = form("/jobs/job/edit/").values, form(f"{NEW}?job=job").values

    def missing(spec, names, prefix):
        return keys_of(spec) - {name.removeprefix(prefix).split(".")[0] for name in names if name.startswith(prefix)}

    assert missing(StepSpec, job, "step0.") == {"folder", "code", "stored_files", "include"}  # These need a deploy.
    assert missing(JobSpec, job, "job.") - keys_of(StepSpec) == {
        "steps",
        "triggers",
        "alerts",
        "renamed_from",
        "parameters",
    }
    assert missing(AlertSpec, job, "alert0.") == set()
    assert missing(TriggerSpec, trigger, "trigger.") - trigger.keys() - set(EVENT_KEYS) == {"renamed_from"}
    assert [key for key in EVENT_KEYS if not event_kinds()[key].fields.keys() <= trigger.keys()] == []


def test_args_and_several_env_files_are_edited(form, world):
    world.deploy({"jobs": [{"name": "job", "shell": "x", "image": "tool", "env_file": "a.env"}]})
    for texts, keys in [
        ({"job.action": "args"}, {"args": [], "env_file": "a.env"}),
        ({"job.args": '["a b"]', "job.env_file": "a.env\n-b.env"}, {"args": ["a b"], "env_file": ["a.env", "-b.env"]}),
    ]:
        form("/jobs/job/edit/").fill(texts).save()
        assert world.job().current.definition == {"image": "tool", **keys}
