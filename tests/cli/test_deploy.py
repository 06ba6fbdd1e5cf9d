import pytest

from schedapp.models import Bundle, Job

JOB = """
    jobs:
      - name: report
        shell: ./report.sh
        triggers:
          - {name: nightly, cron: "30 2 * * *"}
"""


def names(terminal):
    return {job["name"]: job["source"] for job in terminal.json("jobs", "list")}


def test_a_deploy_says_what_it_did_and_a_dry_run_how_the_fires_move(terminal):
    assert terminal.deploy(JOB).out.startswith("Created job report\nCreated trigger report/nightly: next run 2")
    assert terminal.deploy(JOB).out == "Nothing changed.\n"
    rehearsal = terminal.deploy(JOB.replace("30 2", "45 2"), "--dry-run").out
    assert rehearsal.startswith("Would update trigger report/nightly (cron)")
    assert "~ moved" in rehearsal
    assert terminal.json("triggers", "show", "report")["definition"]["cron"] == "30 2 * * *"
    assert "report is no longer declared, but its triggers keep firing" in terminal.deploy("jobs: []").err


def test_a_dry_run_warns_once_of_each_new_or_changed_schedule(terminal):
    text = """
        calendars: [{name: closed, weekends: true}]
        schedules: [{name: monthly, cron: "0 9 31 * *", calendar: closed}]
        jobs:
          - {name: a, shell: a, triggers: [{name: t, cron: "30 2 * * *", timezone: America/New_York}]}
          - {name: b, shell: b, triggers: [{name: t, cron: "30 2 * * *", timezone: America/New_York}]}
          - {name: c, shell: c, triggers: [{name: t, cron: "@once"}, {name: u, cron: "@once", auto_activate: false}]}
    """
    short, gap, *_ = lines = terminal.deploy(text, "--dry-run").err.splitlines()
    assert short.startswith("Warning (short_month) for schedule monthly: ")
    assert gap.startswith("Warning (dst_gap) for trigger a/t, trigger b/t: ")
    assert gap.endswith("has no 02:30. This runs at 03:00 EDT. To fix: Move it to 03:30.")
    assert not any("c/" in line for line in lines)
    terminal.deploy(text)
    assert terminal.deploy(text.replace("{name: t,", "{missed: skip, name: t,"), "--dry-run").err == ""
    renamed = text.replace("{name: closed,", "{name: shut, renamed_from: closed,").replace(": closed}", ": shut}")
    assert "schedule monthly" in terminal.deploy(renamed.replace("0 9 31", "0 8 31"), "--dry-run").err


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("shell:", "shel:", "jobs.yaml, line 3: jobs[0].shel: unknown key; did you mean 'shell'?"),
        ("30 2 *", "30 25 *", "jobs.yaml, line 5: jobs[0].triggers[0].cron: "),
        ('cron: "30 2 * * *"', "schedule: s", "jobs.yaml, line 5: jobs[0].triggers[0].schedule: there is no schedule"),
        (JOB, "", "jobs.yaml: expected a key such as jobs"),
    ],
)
def test_a_fault_names_file_line_and_field(terminal, old, new, message):
    assert terminal.deploy(JOB.replace(old, new), status=2).err.startswith(message)
    assert not Job.objects.exists()


def test_a_large_catch_up_needs_yes(terminal):
    text = JOB.replace("{name:", "{missed: all, start: 2020-01-01, end: 2020-12-31, name:")
    assert "366 runs at once" in terminal.deploy(text, status=2).err
    assert "366 runs will start at once" in terminal.deploy(text, "--yes").out


def test_in_a_folder_jobs_move_between_files_and_a_deleted_file_is_pruned(terminal):
    terminal.write("all/a.yaml", "jobs: [{name: one, shell: x}, {name: two, shell: x}]")
    terminal.write("all/team/b.json", '{"jobs": [{"name": "three", "shell": "x"}]}')
    terminal.write("all/compose.yml", "services: {}")
    terminal.write("all/.github/ci.yml", "jobs: {test: {runs-on: x}}")
    terminal.write("all/script.py", "raise SystemExit('a deploy must not run this')")
    terminal.deploy("jobs: [{name: apart, shell: x}]")
    assert "Passed over all/compose.yml" in terminal("deploy", "-f", "all").err
    terminal.write("all/a.yaml", "jobs: [{name: one, shell: x}]")
    terminal.write("all/c.yaml", "jobs: [{name: two, shell: x}]")
    (terminal.folder / "all/team/b.json").unlink()
    assert "three is no longer declared" in terminal("deploy", "-f", "all").err
    terminal("deploy", "-f", "all", "--prune")
    assert names(terminal) == {"apart": "jobs.yaml", "one": "a.yaml", "two": "c.yaml"}


def test_a_slip_in_a_top_key_does_not_hide_a_file(terminal):
    terminal.write("all/a.yaml", "job: [{name: one, shell: x}]")
    assert "did you mean 'jobs'" in terminal("deploy", "-f", "all", status=2).err


def test_source_and_take_over(terminal):
    terminal.deploy(JOB, "--source", "team")
    assert "line 2: jobs[0].name: 'report' already exists" in terminal.deploy(JOB, status=2).err
    terminal.deploy(JOB, "--take-over")
    assert names(terminal) == {"report": "jobs.yaml"}


def test_code_is_stored_only_by_a_deploy_that_is_saved(terminal):
    terminal.write("work.py", "def run(): return 1")
    terminal.deploy("jobs: [{name: a, python: work:run}]", "--dry-run")
    assert "line 1" in terminal.deploy("jobs: [{name: a, python: work:run, pool: none}]", status=2).err
    assert not Bundle.objects.exists()
    terminal.deploy("jobs: [{name: a, python: work:run}]")
    assert Job.objects.get().current.steps[0]["code"] == Bundle.objects.get().digest


def test_init_writes_files_that_deploy_and_never_overwrites(terminal):
    for arguments in (["job"], ["schedule", "hourly.json"], ["scheduled-job"]):
        terminal("deploy", "-f", terminal("init", *arguments).out.split()[-1])
    assert terminal("schedules", "list").out.split()[:4] == ["ID", "NAME", "TYPE", "PAYLOAD"]
    assert [row["name"] for row in terminal.json("scheduled-jobs", "list")] == ["my-scheduled-job"]
    assert "trigger hello/my-scheduled-job" in terminal("schedules", "delete", "my-schedule", status=2).err
    terminal("scheduled-jobs", "delete", "my-scheduled-job", "--yes")
    assert [trigger["name"] for trigger in terminal.json("triggers", "list")] == ["weekday-mornings"]
    terminal.write("job.yaml", "mine")
    assert "already exists" in terminal("init", "job", status=2).err
    assert (terminal.folder / "job.yaml").read_text() == "mine"


def test_an_export_changes_nothing_here_and_deploys_on_an_empty_installation(terminal, world, tmp_path, installation):
    world.set("2020-01-01").deploy("jobs: [{name: once, shell: x, triggers: {name: t, at: 2020-01-02}}]", source="old")
    world.work("2020-01-02")
    text = """
        pools: {db: 1}
        calendars: {closed: {weekends: true}}
        schedules: {s: {cron: "0 3 * * *", calendar: closed}}
        jobs:
          - {name: "007", python: work:run, pool: db, env_vars: {A: 1.10}, triggers: {name: t, schedule: s}}
    """
    for result in ("first", "second", "third"):
        terminal.write("work.py", f"def run(): print({result!r})")
        terminal.deploy(text)
    terminal("triggers", "create", "007/old", "--every", "1d", "--set", "revision=2")
    terminal("triggers", "pause", "007/t")
    terminal("jobs", "create", "by-hand", "--shell", "echo a\necho b")
    exported = terminal("export").out
    assert terminal.deploy(exported, "--prune", name="export.yaml").out == "Nothing changed.\n"

    (tmp_path / "work.py").unlink()
    installation.cli("deploy", "-f", "export.yaml")
    active = {f"{t['job']}/{t['name']}": t["active"] for t in installation.json("triggers", "list")}
    assert active == {"007/t": False, "007/old": True, "once/t": False}
    assert installation.cli("deploy", "-f", "export.yaml").stdout == "Nothing changed.\n"
    installation.serve("worker")
    assert installation.cli("run", "007/old", "--wait").stdout == "second\n"


@pytest.mark.parametrize(("name", "options"), [("all.yaml", []), ("all.json", ["--json"])])
def test_an_export_deploys_whatever_its_size(terminal, monkeypatch, settings, name, options):
    for job in "ab":
        terminal("jobs", "create", job, "--shell", "x" * 900)
    monkeypatch.setattr("schedapp.spec.files.documents.MAX_FILE_BYTES", 1000)
    monkeypatch.setattr("schedapp.spec.files.limits.MAX_OF_A_KIND", 1)
    settings.DATA_UPLOAD_MAX_MEMORY_SIZE = 1000
    exported = terminal("export", *options).out
    assert terminal.deploy(exported, name=name).out == "Nothing changed.\n"
    assert "at most" in terminal.deploy(exported.replace("x-schedapp", "x-other"), name=name, status=2).err
    monkeypatch.setattr("schedapp.client.http.MAX_REQUEST_BYTES", 1000)
    monkeypatch.setenv("SCHEDAPP_URL", "http://schedapp.invalid")
    assert "Run it on the server" in terminal.deploy(exported, name=name, status=2).err


def test_an_export_is_utf_8_in_any_locale(installation):
    installation.cli("jobs", "create", "café", "--shell", "true")
    installation.env["PYTHONIOENCODING"] = "ascii"
    assert "name: café" in installation.cli("export").stdout


def test_saving_a_shared_definition_can_name_the_version_that_was_shown(terminal):
    terminal("pools", "save", "db", "--set", "slots=1")
    version = terminal.json("pools", "show", "db")["version"]
    terminal("pools", "save", "db", "--set", "slots=2", "--version", version)
    assert "changed db since" in terminal("pools", "save", "db", "--set", "slots=3", "--version", version, status=2).err


def test_a_deploy_points_out_an_output_that_is_not_set_and_a_bare_variable(terminal):
    printed = terminal.deploy("""
        jobs:
          - name: job
            env_vars: {KEY: k}
            steps:
              - {name: get, shell: x}
              - {name: load, needs: get, shell: load $SCHEDAPP_OUTPUT_FETCH $SCHEDAPP_OUTPUT_GET $KEY}
              - {name: post, http: {url: "https://example.com/?$filter=$KEY&k=${KEY}"}}
    """)
    assert printed.err.splitlines() == [
        "job: Step load reads SCHEDAPP_OUTPUT_FETCH, but needs no step of that name, so it is not set.",
        "job: Step post sends $KEY as it is. To send the variable's value, write ${KEY}.",
    ]


def test_a_deploy_points_out_a_template_from_airflow_but_not_another_tools(terminal):
    printed = terminal.deploy("""
        jobs:
          - {name: job, shell: "load {{ ds }} {{ds}} && docker ps --format '{{.ID}} {{ end }}'"}
    """)
    assert printed.err.splitlines() == [
        "job: Step main has Airflow's {{ ds }}, which is not filled in. Write ${SCHEDAPP_INTERVAL_DATE}."
    ]
