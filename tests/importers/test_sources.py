"""What all the sources share, and GitHub's workflows."""

import json

import pytest
from django.core.exceptions import PermissionDenied

from schedapp.cli.input.deploy_request import DeployRequest
from schedapp.engine.access import Actor, Role
from schedapp.engine.definitions.text_import import import_text
from schedapp.importers.files import InputFile
from schedapp.importers.options import ImportOptions
from schedapp.importers.sources import SOURCES
from schedapp.models import Job, Team
from schedapp.spec.problems import InvalidInput, Problem
from tests.importers.support import EXAMPLES, fires, notices, read_as
from tests.support.world import ADMIN

SAMPLES = {
    "github-actions": "workflow.yml",
    "kubernetes": "cronjobs.yaml",
    "systemd": "backup.timer",
    "celery-beat": "beat.json",
    "crontab": "crontab",
}


def text_of(kind):
    names = [SAMPLES[kind], *(["backup.service"] if kind == "systemd" else [])]
    return "".join((EXAMPLES / name).read_text() for name in names)


def workflow(*crons):
    return "name: Tidy\non:\n  schedule:\n" + "".join(f"    - cron: '{cron}'\n" for cron in crons)


@pytest.mark.parametrize("kind", SOURCES)
def test_each_is_recognised_however_it_was_saved_and_found_in_a_folder(kind):
    saved = "\ufeff" + text_of(kind).replace("\n", "\r\n")
    assert InputFile.pasted(saved).source.key == kind
    assert read_as(None, saved).jobs == read_as(kind, text_of(kind)).jobs != []
    assert read_as(kind, EXAMPLES).jobs == read_as(kind, EXAMPLES / SAMPLES[kind]).jobs


@pytest.mark.parametrize("kind", SOURCES)
def test_an_external_job_keeps_its_identity_when_it_is_given_its_steps(kind, world):
    def deploy(**options):
        world.deploy({"jobs": read_as(kind, EXAMPLES / SAMPLES[kind], **options).jobs})
        return set(Job.objects.values_list("pk", "triggers__pk", "triggers__deleted_at"))

    watched = deploy(external=True)
    assert not Job.objects.filter(external=False).exists()
    assert deploy() == watched
    assert Job.objects.filter(external=True).exists() == SOURCES[kind].is_always_external


@pytest.mark.parametrize("kind", SOURCES)
def test_the_api_recognises_each_and_adds_it_once(kind, api, world):
    def send(path="import", **keys):
        body = json.dumps({"text": text_of(kind), **keys})
        return api("editor").post(f"/api/v1/{path}", body, content_type="application/json").json()

    added = send(external=True)
    assert added["kind"] == kind and Job.objects.filter(external=True).count() == len(added["jobs"]) > 0
    assert send(external=True)["jobs"] == send()["jobs"] == []
    assert f"import it as {kind}" in str(send("import/systemd" if kind == "crontab" else "import/crontab"))


@pytest.mark.parametrize("kind", ["kubernetes", "systemd"])
def test_a_job_that_runs_here_is_added_once(kind, api, world):
    body = json.dumps({"text": text_of(kind), "paused": True})
    replies = [api("editor").post(f"/api/v1/import/{kind}", body, content_type="application/json") for _ in range(2)]
    assert [len(reply.json()["jobs"]) for reply in replies] == [1, 0]


@pytest.mark.parametrize(
    ("kind", "options"),
    [
        ("github-actions", {"timezone": "UTC"}),
        ("kubernetes", {"user": "a"}),
        ("crontab", {"external": True, "queue": "a"}),
    ],
)
def test_an_option_that_would_have_no_effect_is_refused(kind, options):
    with pytest.raises(InvalidInput, match="no effect"):
        read_as(kind, text_of(kind), **options)


@pytest.mark.parametrize("kind", SOURCES)
def test_a_deploy_names_the_import_command(kind):
    path = EXAMPLES / SAMPLES[kind]
    with pytest.raises(InvalidInput, match=f"schedapp import {kind} {path}"):
        raise DeployRequest([path], None).locate(InvalidInput([Problem("unknown key", file=str(path))]))


def test_a_workflow_is_always_external_and_keeps_its_zones():
    found = read_as("github-actions", text_of("github-actions"))
    [job] = found.jobs
    assert (job["name"], job["external"]) == ("nightly-tests", {"grace": "1h"})
    assert [(each["cron"], each["timezone"]) for each in job["triggers"]] == [
        ("17 4 * * 1-5", "UTC"),
        ("17 9 * * 6", "America/New_York"),
    ]
    assert notices(found) == "line 7: only its schedule is watched, and not its runs on workflow_dispatch"


def test_a_workflow_gets_no_fire_that_github_would_not_give():
    found = read_as("github-actions", workflow("* * * * *", "@daily", "0 0 L * *", "1 2 3 JUL *"))
    assert [each["cron"] for each in found.jobs[0]["triggers"]] == ["*/5 * * * *", "1 2 3 JUL *"]
    assert [(notice.place, notice.is_left_out) for notice in found.notices] == [
        ("line 4", False),
        ("line 5", True),
        ("line 6", True),
    ]


def beat_dump(name, **crontab):
    task = {"name": name, "task": "shop.tidy", "crontab": 1}
    rows = [("crontabschedule", crontab | {"timezone": "Europe/London"}), ("periodictask", task)]
    return json.dumps([{"model": f"django_celery_beat.{model}", "pk": 1, "fields": fields} for model, fields in rows])


def test_an_external_beat_entry_is_due_an_hour_after_a_skipped_time():
    [job] = read_as("celery-beat", beat_dump("tidy", minute="30", hour="1"), external=True).jobs
    assert fires(job, "2027-03-27 12:00", 2) == ["03-28 01:30", "03-29 00:30"]


def test_an_external_beat_entry_does_not_repeat_an_hour():
    [job] = read_as("celery-beat", beat_dump("tidy", minute="*/30"), external=True).jobs
    assert fires(job, "2027-10-31 00:00", 2) == ["10-31 00:30", "10-31 02:00"]


@pytest.mark.parametrize("name", [None, ""])
def test_a_beat_entry_with_no_name_is_called_after_its_task(name):
    assert [job["name"] for job in read_as("celery-beat", beat_dump(name)).jobs] == ["shop.tidy"]


def test_a_teams_editor_imports_only_into_that_team_and_learns_no_other_teams_command(world):
    own, other = (Team.objects.create(name=name) for name in ("own", "other"))
    actor = Actor("editor", Role.NONE, ADMIN.door, teams={own.pk: Role.EDITOR})

    def add(team, actor):
        options = ImportOptions(team=team, timezone="UTC")
        return import_text("@daily work", options, actor, world.now, dry_run=False)[1]

    add("other", ADMIN)
    for team in (None, "other"):
        with pytest.raises(PermissionDenied):
            add(team, actor)
    assert add("own", actor).notices == []
    assert dict(Job.objects.values_list("name", "team")) == {"work": other.pk, "work-2": own.pk}


@pytest.mark.parametrize(
    "text", ["# old: mysqldump -phidden shop\n0 2 * * * backup", "0 2 * * * KEY='a hidden;hidden' backup"]
)
def test_a_name_and_a_description_hold_no_password(text):
    found = read_as("crontab", text, external=True)
    assert (found.jobs[0]["name"], "hidden" in found.as_yaml()) == ("backup", False)


@pytest.mark.parametrize("mark", [b"", b"\xef\xbb\xbf"])
def test_text_that_is_not_utf8_is_refused_at_its_line(mark):
    with pytest.raises(InvalidInput, match="line 2: this is not text in UTF-8"):
        InputFile("crontab", mark + b"# Backups\n# \xe9t\xe9\n").text()


def test_a_python_is_refused_for_a_dump_which_needs_none(terminal):
    refused = terminal("import", "celery-beat", EXAMPLES / "beat.json", "--python", "python3", status=2)
    assert "--python: this has no effect on a dump" in refused.err
