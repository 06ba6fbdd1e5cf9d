import re

import pytest

from schedapp.admin import runs as run_admin
from schedapp.engine.scheduling.pause import start_maintenance
from schedapp.models import Event, Job, Run, Schedule, Trigger
from tests.support.dashboard import PIPELINE, started, words
from tests.support.world import ADMIN, utc

pytestmark = pytest.mark.usefixtures("shown_world")
ROOT = "/admin/schedapp"


def act(client, action, *rows, **more):
    form = {"action": action, "_selected_action": [row.pk for row in rows], **more}
    return client.post(f"{ROOT}/{rows[0]._meta.model_name}/", form, follow=True)


def change_url(row):
    return f"{ROOT}/{row._meta.model_name}/{row.pk}/change/"


def opened(client, row):
    """The form's values, as a browser would send them back."""
    form = client.get(change_url(row)).context["form"]
    return {field.name: str(field.value() or "").replace("\n", "\r\n") for field in form}


def confirm(client, page):
    return client.post(page.request["PATH_INFO"], {**dict(page.context["again"]), "confirmed": "Yes"}, follow=True)


def test_signing_in_is_the_dashboards_and_no_other_table_is_offered(client, pages, db):
    assert client.get("/admin/").url == "/login/?next=/admin/"
    assert client.get("/admin/login/").url.startswith("/login/")
    [app] = pages("admin").get("/admin/").context["app_list"]
    assert [model["object_name"] for model in app["models"]] == ["Job", "Run", "Schedule", "Trigger"]
    for url in ("auth/user/", "auth/group/", "auth/user/1/password/", "password_change/", "autocomplete/"):
        assert pages("admin").get(f"/admin/{url}").status_code == 404


def test_a_pause_first_shows_what_it_would_hit_downstream(world, pages):
    trigger, client = world.schedule(cron="0 * * * *"), pages("operator")
    world.deploy("jobs: [{name: report, shell: x, triggers: [{name: next, after: job}]}]", source="report.yaml")
    question = act(client, "pause", trigger)
    assert "report/next" in words(question) and world.trigger("job").active
    assert "Paused 1 trigger." in words(confirm(client, question))


def test_pausing_across_a_due_time_runs_nothing_until_the_next(world, pages):
    trigger, client = world.schedule(cron="0 * * * *"), pages("operator")
    assert "Mon 2026-06-01 13:00:00 UTC" in words(client.get(f"{ROOT}/trigger/"))
    assert "Paused 1 trigger." in words(act(client, "pause", trigger))
    world.work("2026-06-01 13:30")
    act(client, "resume", world.job())
    world.work()
    world.work("2026-06-01 14:00")
    assert world.history() == ["13:00 skipped", "14:00 succeeded"]
    assert Event.objects.filter(door="admin", actor="operator").count() == 2


def test_the_next_fire_of_jobs_schedules_and_triggers_follows_a_maintenance_pause(world, pages):
    trigger, client = world.schedule(cron="0 * * * *"), pages("viewer")
    start_maintenance(ADMIN, world.now, utc("2026-06-01 15:30"))
    for url in (f"{ROOT}/job/?o=5", f"{ROOT}/schedule/?o=4", f"{ROOT}/trigger/?o=5", change_url(trigger.job)):
        text = words(client.get(url))
        assert "16:00:00 UTC" in text
        assert "13:00:00 UTC" not in text


def test_run_now_cancel_and_clear_report_what_the_engine_refused(world, pages):
    done, client = started(world, PIPELINE), pages("operator")
    world.work(fail=["load"])
    act(client, "run_now", world.job())
    text = words(act(client, "cancel", done, Run.objects.latest("pk")))
    assert "Cancelled 1 run." in text
    assert "has already ended" in text
    act(client, "clear_failed", done)
    assert [attempt.step_name for attempt in world.work()] == ["load", "publish"]
    act(client, "clear", done)
    assert len(world.work()) == 3


def test_deleting_a_schedule_shows_its_triggers_first_and_keeps_history(world, pages):
    world.deploy({"schedules": [{"name": "hourly", "cron": "0 * * * *"}]}, source="shared.yaml")
    world.schedule(schedule="hourly")
    world.work("2026-06-01 13:00")
    client = pages("editor")
    page = act(client, "delete", Schedule.objects.get())
    assert "job/t" in words(page)
    assert Trigger.objects.live().exists()
    confirm(client, page)
    assert not Trigger.objects.live().exists()
    confirm(client, client.get(f"{ROOT}/job/{world.job().pk}/delete/"))
    assert world.job().deleted_at
    assert world.history() == ["13:00 succeeded"]


def test_adding_a_job_a_schedule_and_a_trigger(world, pages):
    client = pages("editor")
    client.post(f"{ROOT}/job/add/", {"name": "job", "shell": "date", "settings": "retries: 2"})
    client.post(f"{ROOT}/schedule/add/", {"name": "daily", "cron": "0 9 * * *", "timezone": "Europe/Paris"})
    page = client.post(f"{ROOT}/trigger/add/", {"job": "job", "name": "t", "schedule": "daily"}, follow=True)
    assert "Saved t. Next fire: Tue 2026-06-02 07:00:00 UTC." in words(page)
    assert world.job().current.definition == {"shell": "date", "retries": 2}
    assert Event.objects.filter(door="admin").count() == 3
    again = client.post(f"{ROOT}/schedule/add/", {"name": "daily", "every": "1m"})
    assert "name is taken" in again.context["form"].errors["name"][0]


@pytest.mark.parametrize(
    ("form", "field", "message"),
    [
        ({"cron": "61 * * * *"}, "cron", "61"),
        ({"timezone": "Europe/Pariss"}, "timezone", "Europe/Paris"),
        ({"job": "jobb"}, "job", "did you mean 'job'?"),
        ({"name": "t"}, "name", "already has a trigger of this name"),
        ({"settings": "missed: all\r\noverlapp: skip"}, "settings", "line 2: overlapp: unknown key"),
        ({"settings": "a: [1"}, "settings", "not valid YAML"),
        ({"settings": "just text"}, "settings", "write keys and values"),
        ({"settings": "cron: '@daily'"}, "cron", "keep one"),
    ],
)
def test_bad_input_is_named_at_its_field_and_saves_nothing(world, pages, form, field, message):
    world.schedule(cron="0 * * * *")
    page = pages("editor").post(f"{ROOT}/trigger/add/", {"job": "job", "name": "new", "cron": "0 1 * * *"} | form)
    assert message in page.context["form"].errors[field][0]
    assert Trigger.objects.count() == 1


def test_saving_an_untouched_form_changes_nothing(world, pages):
    world.deploy({"schedules": [{"name": "shared", "every": "90m", "start": "2026-01-01"}]}, source="shared.yaml")
    job = {"shell": "a\nb\n", "description": " padded ", "env_vars": {"V": "1.10"}, "inputs": {"d": "2026-01-01"}}
    trigger, client = world.schedule(job, cron="0 9 * * *", missed="skip", labels={"on": "no"}), pages("editor")
    for row in (world.job(), trigger, Schedule.objects.named().get()):
        assert "Nothing changed" in words(client.post(change_url(row), opened(client, row), follow=True))


def test_the_second_of_two_edits_is_a_conflict(world, pages):
    world.deploy({"schedules": [{"name": "shared", "every": "1h"}]}, source="shared.yaml")
    trigger, client = world.schedule(cron="0 9 * * *"), pages("editor")
    for row in (world.job(), trigger, Schedule.objects.named().get()):
        form = opened(client, row)
        assert client.post(change_url(row), form | {"description": "first"}).status_code == 302
        assert "since you opened it" in words(client.post(change_url(row), form | {"description": "second"}))
        assert opened(client, row)["description"] == "first"
    assert world.trigger().next_fire_at == trigger.next_fire_at


def test_a_new_name_renames_and_makes_no_copy(world, pages):
    world.deploy({"schedules": [{"name": "shared", "every": "1h"}]}, source="shared.yaml")
    trigger, client = world.schedule(schedule="shared"), pages("editor")
    for row in (trigger, Schedule.objects.get(), world.job()):
        assert client.post(change_url(row), opened(client, row) | {"name": "new"}).status_code == 302
        assert list(type(row).objects.values_list("pk", "name")) == [(row.pk, "new")]


def test_a_large_catch_up_needs_a_yes(world, pages):
    world.deploy({"jobs": [{"name": "job", "shell": "true"}]})
    form = {"job": "job", "name": "t", "cron": "0 0 * * *", "settings": "start: 2026-01-01\nmissed: all"}
    page = pages("editor").post(f"{ROOT}/trigger/add/", form)
    assert "152 runs at once" in words(page)
    assert not Trigger.objects.exists()
    assert "152 runs start at once" in words(confirm(pages("editor"), page))


def test_roles_decide_and_history_is_read_only(world, pages):
    trigger = world.schedule(cron="0 * * * *")
    world.work("2026-06-01 13:00")
    run, events = Run.objects.get(), lambda: Event.objects.exclude(action__startswith="user").count()
    before = events()
    for action in ("pause", "run_now"):
        act(pages("viewer"), action, trigger)
    act(pages("viewer"), "clear", run)
    act(pages("operator"), "delete", trigger, confirmed="Yes")
    act(pages("admin"), "delete_selected", run, post="yes")
    for url in (change_url(trigger), f"{ROOT}/job/add/", f"{ROOT}/job/{trigger.job_id}/delete/"):
        assert pages("operator").post(url, {"confirmed": "Yes"}).status_code == 403
    for url in (change_url(run), f"{ROOT}/run/add/", f"{ROOT}/run/{run.pk}/delete/"):
        assert pages("admin").post(url, {"post": "yes"}).status_code == 403
    assert (events(), world.history(), Job.objects.live().count()) == (before, ["13:00 succeeded"], 1)


def test_variables_are_hidden_below_editor_and_cannot_be_guessed_through_lookups(world, pages):
    trigger = world.schedule({"env_vars": {"A": "hunter2"}}, cron="0 * * * *", env_vars={"B": "hunter2"})
    world.work("2026-06-01 13:00")
    for row in (world.job(), trigger, Run.objects.get()):
        assert "(hidden)" in pages("operator").get(change_url(row)).text
        assert "hunter2" not in pages("operator").get(change_url(row)).text
        assert "hunter2" in pages("editor").get(change_url(row)).text
    for lookup in ("trigger/?definition__contains=h", "run/?settings__contains=h", "job/?revision__steps__gt=h"):
        assert pages("operator").get(f"{ROOT}/{lookup}").status_code == 400


def test_search_filters_and_sorting(world, pages, monkeypatch):
    world.schedule({"name": "report", "labels": {"team": "data"}}, cron="0 * * * *", timezone="Asia/Tokyo")
    world.schedule({"name": "backup"}, cron="30 * * * *")
    world.work("2026-06-01 12:30", fail=["main"])
    world.work("2026-06-01 13:00")
    client, (failed, succeeded) = pages("viewer"), Run.objects.order_by("pk")

    def found(query):
        return [str(row) for row in client.get(f"{ROOT}/{query}").context["cl"].result_list]

    assert found("job/?q=repo") == found("job/?q=team=data") == ["report"]
    assert found("job/?health=failing") == ["backup"]
    assert found("trigger/?q=tokyo") == ["report/t"]
    assert found("trigger/?health=failing") == ["backup/t"]
    assert found("trigger/?q=report/t") == found("trigger/?q=Asia/Tokyo") == ["report/t"]
    assert found("job/?q=report/t") == ["report"]
    assert len(found("schedule/?q=tokyo")) == len(found("schedule/?q=report/t")) == 1
    assert len(found("trigger/?missed=latest")) == len(found("run/?kind=scheduled")) == 2
    assert found("trigger/?missed=all") == found("run/?kind=manual") == found("run/?older=a+year") == []
    assert found("trigger/?status=paused") == found("run/?state=%00") == found("schedule/?kind=shared") == []
    assert (
        found("run/?state=failed")
        == found("run/?q=back")
        == found(f"run/?q={failed.owner_name}")
        == found(f"run/?q={failed.pk}")
        == [str(failed)]
    )
    for name in ("job", "schedule", "trigger", "run"):
        for order in re.findall(r'href="(\?o=[^"]*)"', client.get(f"{ROOT}/{name}/").text):
            assert len(found(f"{name}/{order}")) == 2
    assert client.get(change_url(world.trigger("report").schedule)).url == change_url(world.trigger("report"))
    monkeypatch.setattr(run_admin, "MOST_AT_ONCE", 1)
    assert found("run/") == [str(succeeded)]
