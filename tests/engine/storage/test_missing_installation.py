"""Only a command that adds something may make a home, a key or a database."""

import shlex
import shutil
from contextlib import closing
from pathlib import Path

import pytest
import typer

from schedapp.cli.main import make_app
from tests.support.installation import Installation

pytestmark = pytest.mark.once

SERVERS = {"up", "web", "scheduler", "worker", "gateway"}
CREATING = {
    "deploy": "-f jobs.yaml",
    "jobs create": "job --shell true",
    "schedules save": "daily --set cron=@daily",
    "calendars save": "office --set weekends=true",
    "pools save": "db --set slots=2",
    "users create": "admin --role admin --password-stdin",
    "users invite": "admin --role admin",
    "teams create": "data",
    "secrets set": "key",
    "alerts set": "ops --url-stdin",
    "feeds create": "all",
    "workers add": "db-1",
    "maintenance start": "--until 1h",
}
WITHOUT_DATABASE = {
    "preview": "@daily",
    "schema": "",
    "init": "job",
    "exec": "true",
    "import crontab": "crontab",
    "import celery-beat": "beat.json",
    "import kubernetes": "cronjobs.yaml",
    "import systemd": "backup.timer --external",
    "import github-actions": "workflow.yml",
    "check": "workflow.yml",
}
# What the other commands need beyond a value for each required parameter.
OPTIONS = {
    "restore": "--in-place --yes",
    "alerts delete": "--yes",
    "runs give-up": "--yes",
    "runs clear": "1",
    "runs cancel": "1",
    "runs retry": "1",
    "triggers create": "--cron @daily",
    "triggers pause": "--all",
    "triggers resume": "--all",
    "teams update": "--own-workers",
    "teams delete": "--yes",
    "users update": "--role viewer",
}


def commands(group=None, prefix=""):
    for name, command in (group or typer.main.get_command(make_app())).commands.items():
        if hasattr(command, "commands"):
            yield from commands(command, f"{prefix}{name} ")
        else:
            yield prefix + name, command


def required_arguments(command):
    for parameter in command.params:
        if parameter.required:
            yield from (option for option in parameter.opts[:1] if option.startswith("-"))
            yield "job/name" if parameter.metavar == "JOB/NAME" else "1"


@pytest.fixture
def nowhere(tmp_path):
    (tmp_path / "tmp").mkdir()
    with closing(Installation(tmp_path, SCHEDAPP_DATABASE_URL="", TMPDIR=str(tmp_path / "tmp"))) as made:
        made.write("jobs.yaml", "jobs: [{name: job, shell: 'true'}]")
        yield made


def test_every_other_command_refuses_a_mistyped_home_and_leaves_nothing(nowhere, monkeypatch):
    others = {
        name: [*name.split(), *required_arguments(command), *OPTIONS.get(name, "").split()]
        for name, command in commands()
        if name not in {*SERVERS, *CREATING, *WITHOUT_DATABASE, "copy-from-sqlite"}
    }
    assert len(others) > 60
    # One process for all, since a refused command has loaded no settings.
    script = f"""
        import sys
        from schedapp.cli.main import main
        for sys.argv[1:] in {list(others.values())}:
            try:
                main()
            except SystemExit as ended:
                assert ended.code == 1, sys.argv
    """
    nowhere.command[1:] = [str(nowhere.write("each.py", script))]
    errors = nowhere.cli().stderr.splitlines()
    assert len(errors) == len(others)
    assert all(f"There is no schedapp database at {nowhere.home}/schedapp.db" in error for error in errors)
    assert not nowhere.home.exists()


def test_commands_that_need_no_database_and_dry_runs_work_and_leave_nothing(nowhere):
    nowhere.write("crontab", "0 9 * * * true\n")
    for sample in ("beat.json", "cronjobs.yaml", "backup.timer", "workflow.yml"):
        shutil.copy(Path(__file__).parents[3] / "examples/importing" / sample, nowhere.folder)
    for name, arguments in WITHOUT_DATABASE.items():
        nowhere.cli(*name.split(), *arguments.split())
    for name in ("deploy", "jobs create", "pools save"):
        assert "Would create" in nowhere.cli(*name.split(), *CREATING[name].split(), "--dry-run").stdout
    nowhere.cli("deploy", "-f", "mistyped.yaml", status=2)
    nowhere.cli(env={"_SCHEDAPP_COMPLETE": "complete_bash", "COMP_WORDS": "schedapp run j", "COMP_CWORD": "2"})
    for command in (["restore", "jobs.yaml"], ["copy-from-sqlite"]):
        assert "There is no secret key" in nowhere.cli(*command, status=1).stderr
        nowhere.cli(*command, status=2, env={"SCHEDAPP_SECRET_KEY": "k" * 60})
    assert not nowhere.home.exists() and not any((nowhere.folder / "tmp").iterdir())


@pytest.mark.parametrize("line", [*map(" ".join, CREATING.items()), "retention --log-days 7"])
@pytest.mark.long
def test_a_command_that_adds_something_can_be_the_first(nowhere, webhook, line):
    nowhere.cli(*shlex.split(line), input=webhook.url)
    assert (nowhere.home / "schedapp.db").stat().st_mode & 0o777 == 0o600


def test_a_lost_key_is_not_replaced_by_a_wrong_one(nowhere):
    nowhere.python("")
    (nowhere.home / "secret.key").unlink()
    assert "There is no secret key" in nowhere.cli("backup", status=1).stderr
    assert not (nowhere.home / "secret.key").exists()


def test_reading_postgres_makes_no_tables_and_needs_no_home(tmp_path, postgres):
    remote = Installation(tmp_path, SCHEDAPP_DATABASE_URL=postgres.new_database(), SCHEDAPP_SECRET_KEY="k" * 60)
    assert "which has none of its tables" in remote.cli("jobs", "list", status=1).stderr
    assert remote.query("SELECT * FROM pg_tables WHERE schemaname = 'public'") == []
    remote.cli("jobs", "create", "job", "--shell", "true", env={"SCHEDAPP_HOME": str(tmp_path / "elsewhere")})
    assert [job["name"] for job in remote.json("jobs", "list")] == ["job"]
    assert not remote.home.exists()
