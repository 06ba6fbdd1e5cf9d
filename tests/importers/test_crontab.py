import getpass
import json
import subprocess
import sys
from pathlib import Path

import pytest

from schedapp.importers.commands import name_for
from schedapp.importers.passwords import holds_password
from schedapp.spec.definitions import Definitions
from schedapp.spec.files.documents import Document
from schedapp.spec.problems import InvalidInput
from tests.importers.support import notices, read_as

EXAMPLE = Path(__file__).parents[2] / "examples/importing/crontab"


def read(text, **options):
    return read_as("crontab", text, **{"timezone": "Europe/London", **options})


@pytest.mark.parametrize(
    ("command", "shell", "stdin"),
    [
        (r"date +\%F \; # kept", r"date +%F \; # kept", None),
        (r"cat %one%%two \% three", "cat", "one\n\ntwo % three\n"),
        ("cat%one%", "cat", "one\n"),
        (r"echo \\%one", r"echo \\", "one\n"),
    ],
)
def test_an_escaped_percent_is_a_sign_and_a_bare_one_starts_standard_input(command, shell, stdin):
    found = read(f"* * * * * {command}")
    assert (found.jobs[0]["shell"], found.jobs[0].get("stdin")) == (shell, stdin)
    assert ("line 1: the command ends at its first bare %" in notices(found)) == (stdin is not None)


def test_each_job_keeps_the_variables_set_above_it():
    found = read("@daily a\nA=1\n@daily b\n A = ' 2 ' \n@daily c\nA=\n@daily d")
    assert [job["env_vars"].get("A") for job in found.jobs] == [None, "1", " 2 ", ""]


def test_a_variable_is_kept_literally_with_a_warning():
    found = read("PATH=$HOME/bin\n@daily a")
    assert found.jobs[0]["env_vars"] == {"PATH": "$HOME/bin"}
    assert notices(found).startswith("line 1: PATH is kept literally")


def test_a_job_behaves_as_under_cron():
    [job] = read("SHELL=/bin/bash\n# Tidy up\n17 * * * *\twww-data  ./tidy", system=True, paused=True, queue="web").jobs
    assert (job["name"], job["description"], job["shell"]) == ("tidy-up", "Tidy up", "./tidy")
    assert (job["user"], job["workdir"], job["interpreter"], job["queue"]) == ("www-data", "~", "/bin/bash", "web")
    policies = {"missed": "skip", "overlap": "allow", "auto_activate": False}
    assert job["triggers"] == [{"name": "cron", "cron": "17 * * * *", "timezone": "Europe/London", **policies}]


def test_cron_tz_applies_below_itself_and_a_wrong_one_imports_nothing_at_a_wrong_time():
    found = read("CRON_TZ=asia/tokyo\n@daily a\nCRON_TZ=Tokio\n@daily b\nCRON_TZ=\nTZ=UTC\n@daily c")
    zones = {job["name"]: job["triggers"][0]["timezone"] for job in found.jobs}
    assert zones == {"a": "Asia/Tokyo", "c": "Europe/London"}
    assert "line 1: CRON_TZ" in notices(found)
    assert "line 4: not imported" in notices(found)


def test_mailto_becomes_an_alert_on_output():
    found = read('MAILTO=ops@example.com,root\n@daily a\n@daily -n b\nMAILTO=""\n@daily c')
    alert = {"channels": ["mail"], "to": ["ops@example.com"]}
    assert [job.get("alerts") for job in found.jobs] == [[alert | {"on": [on]}] for on in ("output", "failed")] + [None]
    assert "'root' is not an email address" in notices(found)


@pytest.mark.parametrize(
    ("line", "reason"),
    [
        ("@reboot start", "@reboot is not a time"),
        ("0~30 2 * * * a", "random range"),
        ("61 * * * * a", "minute 61"),
        ("0 0 30 2 * a", "can never fire"),
        ("* * * * *", "five time fields and a command"),
        ("0 0 12 * * ? a", "more than cron's five"),
        ("  --continued-from-above", "all on one line"),
        ("export A=1", "export"),
        ("A-B=1", "variable's name"),
        ("#15 4 * * 7 old", "commented out"),
        ("@daily a\0b", "NUL"),
        ("@daily %only input", "empty"),
    ],
)
def test_what_cannot_be_carried_over_is_named_by_line_also_in_the_yaml(line, reason):
    found = read(f"@daily first\n{line}\n@daily last")
    assert [job["name"] for job in found.jobs] == ["first", "last"]
    assert found.as_yaml().startswith("# line 2: not imported: ")
    assert reason in found.notices[-1].message


def test_the_wrong_kind_of_crontab_is_noticed():
    assert "import a system crontab" in notices(read("@daily root backup"))
    assert "needs a user" in notices(read("@daily /bin/backup --all", system=True))


@pytest.mark.parametrize(
    "command",
    [
        "mysqldump -u app -phunter2 shop",
        "PGPASSWORD=hunter2 pg_dump",
        "curl -u app:hunter2 http://localhost",
        "curl https://app:hunter2@localhost/",
        "curl 'http://localhost/?api_key=hunter2'",
        "sync --password hunter2",
    ],
)
def test_a_password_is_reported_and_repeated_in_no_name_or_warning(command):
    found = read(f"DB_PASS=hunter2\n@daily {command}")
    assert [notice.place for notice in found.notices if "password" in notice.message] == ["line 1", "line 2"]
    assert "hunter2" not in notices(found) + found.jobs[0]["name"]


@pytest.mark.parametrize("command", ["mkdir -p a", "mysql -P3306", 'a --token="$T"', "a --password-file=/etc/p"])
def test_an_ordinary_command_holds_no_password(command):
    assert not holds_password(command)


@pytest.mark.parametrize(
    ("command", "name"),
    [
        ("cd /srv/shop && .venv/bin/python manage.py clearsessions >> log 2>&1", "manage-clearsessions"),
        ("nice -n 10 flock -n /tmp/b.lock /opt/bin/Backup_DB.sh --all", "backup-db"),
        ("test -x /usr/sbin/anacron || { cd / && run-parts --report /etc/cron.daily; }", "run-parts-cron-daily"),
        ("A=1 sudo -u app bash -c 'sync-orders eu'", "sync-orders"),
        ("curl -fsS https://status.example.com/ping/123", "curl-status-example-com"),
        (":", "job"),
    ],
)
def test_a_job_is_named_after_the_program_that_does_the_work(command, name):
    assert name_for(command) == name


def test_names_are_unique_and_boilerplate_is_no_description():
    found = read("# Edit this file.\n# m h  dom mon dow   command\n@daily a\n@daily a\n@daily a-2\n@daily a")
    assert [job["name"] for job in found.jobs] == ["a", "a-2", "a-2-2", "a-3"]
    assert "description" not in found.jobs[0]


def test_a_file_saved_on_windows_gives_the_same_jobs():
    text = EXAMPLE.read_text()
    assert read("\ufeff" + text.replace("\n", " \r\n")).jobs == read(text).jobs


def test_variables_that_multiply_past_the_limit_are_refused():
    with pytest.raises(InvalidInput, match="20 MB"):
        read(f"A={'x' * 1_000_000}\n" + "@daily a\n" * 30)


def test_the_command_needs_no_django_and_its_job_runs_as_cron_would_have(steps):
    text = 'A=1\n@daily echo "$A $PWD $(cat) 5\\%"%typed\n@reboot b\n'
    command = [sys.executable, "-X", "importtime", "-m", "schedapp", "import", "crontab", "-"]
    done = subprocess.run(command, input=text, capture_output=True, text=True, check=True)
    assert "django" not in done.stderr
    assert "standard input, line 3: not imported" in done.stderr
    [job] = Definitions.parse(Document("out.yaml", done.stdout.encode()).data()).jobs
    assert job.user == getpass.getuser()
    assert steps.run(**job.resolved_steps()[0]).value == f"1 {Path('~' + job.user).expanduser()} typed 5%"


def test_the_api_previews_then_only_ever_adds(api, world):
    def send(text, role="editor", **keys):
        body = json.dumps({"text": text, "timezone": "UTC", **keys})
        return api(role).post("/api/v1/import/crontab", body, content_type="application/json")

    world.schedule({"name": "backup"}, cron="@hourly")
    assert send("@daily backup", "operator").status_code == 403
    assert send("@daily backup", timezone="Mars").status_code == 422
    for dry_run in (True, False):
        assert [job["name"] for job in send("A=1\n@daily backup", dry_run=dry_run).json()["jobs"]] == ["backup-2"]
    again = send("A=1\n@daily backup\n@weekly backup").json()
    assert [job["triggers"][0]["cron"] for job in again["jobs"]] == ["@weekly"]
    assert again["notices"][0]["message"] == "it is here already, as the job backup-2"
    assert world.job("backup").current.definition == {"shell": "true"}


def test_a_heading_names_a_job_only_if_nothing_else_does():
    found = read("### BACKUPS ###\n# Nightly dump\n@daily dump\n# --- Mail ---\n@daily send")
    assert [job["name"] for job in found.jobs] == ["nightly-dump", "mail"]
