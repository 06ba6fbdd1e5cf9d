"""The ping protocol, and how the pages, the API and the commands show external jobs."""

import logging
import subprocess
from urllib.parse import urlsplit

import pytest
import yaml

from schedapp.engine.definitions import edit
from schedapp.engine.heartbeats import beat, new_process
from schedapp.engine.secrets import rotation
from schedapp.engine.webhooks.addresses import ping_address_for
from schedapp.models import Event, LogChunk, PingAddress
from schedapp.reports.catalog.report_lines import report_lines
from schedapp.reports.health.problems import overview
from schedapp.spec.base import MAX_VALUE_BYTES
from tests.importers.support import read_as
from tests.importers.test_kubernetes import cron_job
from tests.support.external import Reporter
from tests.support.world import ADMIN

pytestmark = pytest.mark.usefixtures("shown_world")
NIGHTLY = "0 2 * * *"


def test_the_protocol(world):
    report = Reporter(world)
    for method, suffix, state, exit_code in [
        ("HEAD", "", "succeeded", None),
        ("GET", "/", "succeeded", None),
        ("POST", "/0", "succeeded", 0),
        ("GET", "/255", "failed", 255),
        ("GET", "/fail/?create=1", "failed", None),
        ("GET", "/start", "running", None),
    ]:
        world.set("+1m")
        reply = report.send(suffix, method=method)
        assert (reply.status_code, reply.content) == (200, b"" if method == "HEAD" else b"OK")
        assert (world.runs()[-1].state, world.runs()[-1].attempts.get().exit_code) == (state, exit_code)
    assert (reply["Cache-Control"], reply["Ping-Body-Limit"]) == ("no-store", "1000000")
    slips = ["/256", "/-1", "/strat", "/start/x", "?rid=%00", "?rid=" + "x" * 101]
    assert {report.send(suffix).status_code for suffix in slips} == {400}
    assert (report.send(method="DELETE").status_code, report.send("0").status_code, len(world.runs())) == (405, 404, 6)


def test_any_body_is_a_log_and_stays_text(world, pages):
    report = Reporter(world, connected=False)
    report(suffix="/log", body=b'<i id="x">\xff\x00')
    text = pages("viewer").get(f"/runs/{world.runs()[0].pk}/").text
    assert ('<i id="x">' in text, "&lt;i id=" in text) == (False, True)
    report(body="line\n" * MAX_VALUE_BYTES)
    last = LogChunk.objects.order_by("position").last()
    assert bytes(last.data).endswith(b"first 1 MB of a report.]\n")
    assert (last.position + len(last.data)) // 1000 == 1000
    assert [run.state for run in world.runs()] == ["succeeded"]


def test_only_editors_see_the_address_and_what_ends_it(world, pages, api, terminal, settings, caplog):
    report = Reporter(world, connected=False, cron=NIGHTLY)
    secret, page = report.path.split("/")[-1], pages("editor").get("/jobs/job/").text
    assert all(words in page for words in (secret, "Not yet connected", "0 2 * * * u=", "ExecStopPost"))
    assert "Run now" not in page
    assert api("operator").post("/api/v1/jobs/job/url").status_code == 403
    shown = [pages("operator").get("/jobs/job/").text, terminal("jobs", "show", "job").out, terminal("export").out]
    assert secret not in str([shown, list(Event.objects.values()), list(PingAddress.objects.values())])
    assert ("Not yet connected" in shown[1], "external: true" in shown[2]) == (True, True)
    assert secret in terminal("url", "job", "--for", "unit").out
    report()
    new = terminal("url", "job", "--rotate").out.strip()
    with caplog.at_level(logging.INFO, "django.request"):
        assert report.send("/start").status_code == 404
    assert ("/ping/(hidden)/start" in caplog.text, secret in caplog.text) == (True, False)
    assert api().get("/api/v1/jobs/job").json()["reports"]["last_at"]
    rotation._change_key(settings.SECRET_KEY, "k" * 50, ADMIN, world.now)
    settings.SECRET_KEY, report.path = "k" * 50, urlsplit(new).path
    assert ping_address_for(world.job(), ADMIN, world.now) == new
    edit.delete(world.job(), ADMIN, world.now)
    Reporter(world)
    assert report.send().status_code == 404


def offsets(world):
    return [each.cause for each in overview(world.now, 100).problems if each.kind == "off_schedule"]


@pytest.mark.parametrize(
    ("zone", "time", "sentence", "fix"),
    [
        ("America/New_York", "02:00:03", "4 hours early. Is that machine on UTC?", {"timezone": "UTC"}),
        ("UTC", "06:01", "4 hours late. Is that machine on America/New_York?", {"timezone": "America/New_York"}),
        ("UTC", "02:20", "20 minutes late. If the job takes that long, have it report its start, or", {"grace": "25m"}),
        ("UTC", "01:48", "12 minutes early. Check that machine's clock", None),
    ],
)
def test_a_steady_offset_is_named_and_its_fix_works(world, pages, api, zone, time, sentence, fix):
    report, editor = Reporter(world, cron=NIGHTLY, timezone=zone), pages("editor")
    report.daily_at(time, (2, 3))
    assert offsets(world) == []
    report.daily_at(time, (4,))
    [said] = offsets(world)
    assert said.startswith(f"Reports come {sentence}")
    assert api("viewer").get("/api/v1/jobs/job").json()["reports"]["offsets"][0]["sentence"] == said
    if fix:
        [(key, value)] = fix.items()
        assert f'name="{key}" value="{value}"' in " ".join(editor.get("/jobs/job/").text.split())
        editor.post(f"/triggers/{world.trigger().pk}/correct/", fix)
        assert offsets(world) == []
        world.tick("2026-06-04 07:00")
        report.daily_at(time, (5,))
        run = world.runs()[-1]
        assert (run.kind, 0 < (run.started_at - run.scheduled_for).total_seconds() <= 1200) == ("scheduled", True)


def test_scattered_or_nearly_punctual_reports_and_a_new_schedule_are_no_offset(world):
    report = Reporter(world, cron=NIGHTLY)
    for day, time in enumerate(["01:58", "01:58", "01:58", "04:00", "06:00", "03:00", *["02:00"] * 3], 2):
        report.daily_at(time, (day,))
        assert offsets(world) == []
    Reporter(world, cron="0 4 * * *")
    assert offsets(world) == []


def test_its_fires_are_marked_and_need_no_slot(world, pages, api, terminal):
    Reporter(world, cron="30 1 * * *", timezone="America/New_York")
    here = {"name": "here", "shell": "x", "triggers": [{"name": "t", "cron": "30 5 * * *"}]}
    world.deploy({"jobs": [here]}, source="here.yaml")
    beat(new_process("worker", 1, ["default"]), world.now)
    viewer, program = pages("viewer"), api("viewer")
    for path in ("/", "/calendar/?at=1780376400&span=3600", "/clock-changes/", "/triggers/", "/jobs/"):
        assert viewer.get(path).text.count('"badge">External<') == 1, path
    load = program.get("/api/v1/forecast").json()
    assert (load["peak"], load["external"], load["shortages"]) == (2, 1, [])
    agenda = program.get("/api/v1/agenda").json()["items"]
    assert {entry["job"]: entry["external"] for entry in agenda} == {"job": True, "here": False}
    assert "(America/New_York, external)" in terminal("clock-changes").out


def test_every_kind_of_run_has_its_pages(world, pages):
    report, admin = Reporter(world, connected=False, cron="0 * * * *"), pages()
    world.tick("2026-06-01 13:00")
    report("2026-06-01 15:59", "/start")
    report("+2m", "/fail")
    report("+2m")
    world.tick("2026-06-01 17:00")
    world.tick("+10m")
    world.tick("2026-06-01 19:00")
    assert [run.outcome for run in world.runs()] == [
        "not_connected",
        "failed",
        "succeeded",
        "missed",
        "unknown",
        "queued",
    ]
    paths = [f"/triggers/{world.trigger().pk}/", "/jobs/job/", *(f"/runs/{run.pk}/" for run in world.runs())]
    for path in paths:
        text = admin.get(path).text
        assert [word for word in ("Backfill<", "Run again<", "Retry<", "Run now<") if word in text] == [], path
    assert admin.get(f"/admin/schedapp/job/{world.job().pk}/change/").status_code == 200


def test_the_editor_makes_one_moves_it_and_moves_it_back(world, form):
    typed = {"job.name": "job", "job.action": "external", "job.retries": "2", "trigger.overlap": "allow"}
    form("/triggers/new/").fill(typed | {"cron": NIGHTLY}).save()
    triggers = [{"name": "default", "cron": NIGHTLY}]
    assert world.job().written() == {"name": "job", "external": True, "triggers": triggers}
    form(f"/triggers/{world.trigger(name='default').pk}/edit/").fill({"trigger.deadline": "2h"}).save()
    for texts, definition in [
        ({"job.external.grace": "1h"}, {"external": {"grace": "1h"}}),
        ({"job.external.grace": ""}, {"external": True}),
        ({"job.action": "shell", "job.shell": "x", "job.retries": "1"}, {"shell": "x", "retries": 1}),
        ({"job.action": "external"}, {"external": True}),
    ]:
        form("/jobs/job/edit/").fill(texts).save()
        assert world.job().current.definition == definition


@pytest.mark.parametrize("external", [False, True])
def test_a_job_imports_as_it_did_before_the_lines_were_pasted(world, external):
    Reporter(world, cron="@daily")
    command, timer = "backup --to $(hostname)", "[Timer]\nOnCalendar=daily\n[Service]\nExecStart=backup\n"
    lines = {each.key: each.text.replace("COMMAND", command) for each in report_lines(world.job(), "http://h/ping/U")}
    containers = {"command": ["/bin/sh", "-c", command]}, yaml.safe_load(lines["manifest"])
    for kind, before, after in [
        ("crontab", f"@daily {command}", lines["crontab"]),
        ("systemd", timer, timer + lines["unit"].removeprefix("[Service]")),
        ("kubernetes", *(yaml.safe_dump(cron_job(container)) for container in containers)),
    ]:
        assert read_as(kind, after, external=external).jobs == read_as(kind, before, external=external).jobs != []


@pytest.mark.once
@pytest.mark.parametrize("key", ["crontab", "manifest"])
def test_the_lines_report_the_start_and_the_exit_status(world, tmp_path, key):
    Reporter(world, cron=NIGHTLY)
    lines = {each.key: each.text for each in report_lines(world.job(), "U")}
    assert yaml.safe_load(lines["workflow"])["steps"][1]["if"] == "always()"
    script = lines[key].removeprefix(NIGHTLY).replace(r"\%", "%")
    script = yaml.safe_load(script)["args"][0] if key == "manifest" else script
    curl = tmp_path / "curl"  # It fails, as it does while schedapp is down.
    curl.write_text('#!/bin/sh\nfor last; do :; done; echo "${last%\\?*} $(cat)" >> sent; exit 7\n')
    curl.chmod(0o755)
    command, env = script.replace("COMMAND", "echo it broke >&2; exit 3"), {"PATH": f"{tmp_path}:/usr/bin:/bin"}
    subprocess.run(["sh", "-c", command], cwd=tmp_path, env=env, input=b"", capture_output=True)
    assert (tmp_path / "sent").read_text() == f"U/start \nU/3 {'it broke' if key == 'crontab' else ''}\n"
