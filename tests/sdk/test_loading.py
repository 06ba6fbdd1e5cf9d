import hashlib
import io
import os
import sys
import zipfile
from textwrap import dedent

import pytest

from schedapp.engine.definitions.bundles import check_bundle
from schedapp.reports.catalog.revisions import code_diff
from schedapp.sdk.deploy.loading import attach_code, declares_jobs, read_python
from schedapp.spec.definitions import Definitions
from schedapp.spec.problems import InvalidInput

HEAD = "import schedapp as flyte\nfrom datetime import *\nenv = flyte.TaskEnvironment('e')\n"


@pytest.fixture
def write(tmp_path):
    def write(name, text):
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(dedent(text))
        return tmp_path / name

    return write


def names_in(bundles):
    [archive] = bundles.values()
    return zipfile.ZipFile(io.BytesIO(archive)).namelist()


def test_an_approval_a_time_limit_and_a_deadline_reach_the_definition(write):
    text = """
env = flyte.TaskEnvironment("e", env_vars={"A": "1"}, timeout=60, retries=2)
@env.task
def ship(): pass
gate = flyte.Approval("gate", role="editor", message="Ship it?", timeout=timedelta(hours=4))
nightly = flyte.Trigger.daily(deadline=time(6)), flyte.Trigger.hourly(deadline=timedelta(minutes=30))
env.job("release", gate >> ship, triggers=nightly, run_timeout=timedelta(hours=5))
"""
    [job] = read_python(write("release.py", HEAD + text))[0].jobs
    gate = {"name": "gate", "needs": [], "approval": {"role": "editor", "message": "Ship it?"}, "timeout": "4h"}
    assert job.resolved_steps()[0].items() >= gate.items()
    assert (job.run_timeout, [trigger.deadline for trigger in job.triggers]) == (5 * 3600, ["06:00", "30m"])


def test_every_option_reaches_the_definition(write):
    path = write(
        "reports.py",
        '''
        import os
        from datetime import datetime, timedelta
        import schedapp as flyte
        env = flyte.TaskEnvironment(
            "reports", "python:3.12", flyte.Resources(cpu=(1, 2), memory="1Gi"), "auto", {"A": "1", "B": "1"},
            ["db-url", flyte.Secret("token", as_env_var="T")], "slow", True,
        )
        nightly = flyte.Trigger(
            "nightly", flyte.Cron("0 0 * * *", timezone="Europe/London"), "Words", False,
            {"start_time": flyte.TriggerTime, "x": 1}, {"C": "1"}, False, True, "fast", {"l": "1"}, {"a": "1"},
            {"c": "1"}, missed="all", max_late=timedelta(hours=1),
        )
        @env.task(
            triggers=(nightly,), retries=2, timeout=600, env_vars={"B": "2"}, cache=flyte.Cache("override", "v1", "x")
        )
        def report(start_time: datetime, x: int, n: int = 5, home: str = os.environ["PATH"]) -> str:
            """Sums it up.

            At length."""
        ''',
    )
    [job] = read_python(path)[0].jobs
    assert (job.name, job.description, job.python) == ("reports.report", "Sums it up.", "reports:report")
    assert (job.image, job.resources.cpu, job.queue, job.interruptible) == ("python:3.12", 2, "slow", True)
    assert (job.env_vars, job.secrets) == ({"A": "1", "B": "2"}, {"DB_URL": "db-url", "T": "token"})
    assert (job.retries, job.timeout, job.cache.version, job.cache.ignored_inputs) == (2, 600, "v1", ["x"])
    assert [(each.name, each.type, each.required, each.default) for each in job.parameters] == [
        ("start_time", "datetime", True, None),
        ("x", "int", True, None),
        ("n", "int", False, 5),
        ("home", "str", False, None),  # A computed default is not stored.
    ]
    assert job.triggers[0].model_dump(exclude_defaults=True) == {
        "name": "nightly",
        "cron": "0 0 * * *",
        "timezone": "Europe/London",
        "description": "Words",
        "auto_activate": False,
        "inputs": {"x": 1},
        "trigger_time_input_key": "start_time",
        "env_vars": {"C": "1"},
        "interruptible": False,
        "overwrite_cache": True,
        "queue": "fast",
        "labels": {"l": "1"},
        "annotations": {"a": "1"},
        "custom_context": {"c": "1"},
        "missed": "all",
        "max_late": 3600,
    }


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (
            "@env.task(triggers=flyte.Trigger.daily(inputs={'y': 1}))\ndef f(): ...",
            "trigger daily: inputs.y: there is no",
        ),
        ("@env.task(triggers=flyte.Trigger.daily(inputs={'x': 'a'}))\ndef f(x: int): ...", "expected a whole number"),
        ("@env.task(triggers=flyte.Trigger.daily())\ndef f(x: int): ...", "inputs.x: this input is required"),
        ("@env.task(triggers=flyte.Trigger.daily('x'))\ndef f(x): ...", "annotate the parameter as datetime"),
        ("t = flyte.Trigger('t', flyte.Cron('61 * * * *'))\n@env.task(triggers=t)\ndef f(): ...", "minute 61"),
        ("@env.task(retrys=2)\ndef f(): ...", "e.f: retrys: unknown key; did you mean 'retries'"),
        ("@env.task(triggers=flyte.Cron('@daily'))\ndef f(): ...", "give Trigger"),
        ("@env.task(inputs={'x': object()})\ndef f(x): ...", "type object cannot be stored"),
        ("def f(:", "SyntaxError"),
        ("1 / 0", "ZeroDivisionError"),
        ("import absent", "No module named 'absent'; activate"),
        ("raise SystemExit", "__main__"),
    ],
)
def test_a_fault_is_named_with_its_file_and_line(write, text, message):
    path = write("jobs.py", HEAD + text)
    with pytest.raises(InvalidInput, match=message) as refused:
        read_python(path)
    assert (refused.value.problems[0].file, refused.value.problems[0].line) == (str(path), 4)


def test_a_file_that_kills_python_or_hides_a_standard_module_is_refused(write):
    with pytest.raises(InvalidInput, match="status 7"):
        read_python(write("jobs.py", "import os; os._exit(7)"))
    with pytest.raises(InvalidInput, match="rename"):
        read_python(write("calendar.py", HEAD))


def test_the_archive_holds_what_the_code_imports_and_changes_only_with_that(write, tmp_path):
    text = """
        import sys; sys.path.append("../common")
        import shared, schedapp
        env = schedapp.TaskEnvironment("e", include="sql/*.sql")
        @env.task
        def f(): from lib import late
        """
    path = write("app/jobs.py", text)
    for name in ["app/lib/__init__.py", "app/lib/.env", "app/unused.py", "app/deep.py", "app/sql/a.sql"]:
        write(name, "")
    write("common/shared.py", "")
    write("app/lib/late.py", "import deep, json")
    first = read_python(path)
    assert names_in(first[1]) == ["deep.py", "jobs.py", "lib/__init__.py", "lib/late.py", "shared.py", "sql/a.sql"]
    assert "jobs" not in sys.modules
    os.utime(path, (1e9, 1e9))
    write("app/unused.py", "changed = True")
    assert read_python(path) == first
    write("app/deep.py", "changed = True")
    assert read_python(path)[1].keys() != first[1].keys()


def test_joined_tasks_are_the_steps_of_one_job(write):
    text = """
@env.task(triggers=flyte.Trigger.daily("when"))
def a(when: datetime | None): ...
@env.task(retries=1)
def b(a, size: int = 1): ...
@env.task
def c(size: int = 2): ...
@env.task
def d(b, c): ...
"""
    [job] = read_python(write("bare.py", HEAD + text + "a >> b >> d\na >> c >> d"))[0].jobs
    needs = {"a": [], "b": ["a"], "c": ["a"], "d": ["b", "c"]}
    assert (job.name, len(job.triggers), {step.name: step.needs for step in job.steps}) == ("e.a", 1, needs)
    assert [(each.name, each.default) for each in job.parameters] == [("when", None), ("size", None)]
    alone, named = read_python(write("named.py", HEAD + text + "env.job('all', a >> [b, c] >> d, retries=3)"))[0].jobs
    assert (alone.name, named.name, {step.name: step.needs for step in named.steps}) == ("e.a", "e.all", needs)
    assert [step.retries for step in named.steps] == [3, 1, 3, 3]


def test_tasks_made_in_a_loop_inside_a_package_can_be_run(write, steps):
    write("shop/__init__.py", "")
    write("shop/base.py", HEAD)
    text = "from .base import env\nfor r in ['eu-1', 'us']: env.task(lambda r=r: r, name=f'sync-{r}')"
    jobs = read_python(write("shop/jobs.py", text))[0].jobs
    assert {job.name: steps.run(python=job.python).value for job in jobs} == {"e.sync-eu-1": "eu-1", "e.sync-us": "us"}


def test_within_a_folder_each_file_declares_its_own_tasks_and_scripts_are_not_run(write):
    write("common.py", HEAD + "@env.task\ndef shared(): ...")
    path = write("more.py", "from common import env\n@env.task\ndef own(): ...")
    assert [job.name for job in read_python(path)[0].jobs] == ["e.shared", "e.own"]
    assert [job.name for job in read_python(path, with_imported=False)[0].jobs] == ["e.own"]
    others = [write("script.py", "print(1 >> 1)"), write("test_more.py", path.read_text())]
    assert [declares_jobs(each) for each in (path, *others)] == [True, False, False]


def test_a_file_is_read_with_the_interpreter_that_it_names(write, foreign_python):
    text = f"import only_theirs\n{HEAD}@env.task(interpreter={foreign_python!r}, triggers=flyte.Trigger.daily())\n"
    [job] = read_python(write("jobs.py", text + "def f(): ..."))[0].jobs
    assert job.interpreter == foreign_python


def test_yaml_steps_get_the_code_that_lies_in_their_folder(write, tmp_path):
    write("devices/sync.py", "import helper\nraise SystemExit('never run by a deploy')")
    write("helper.py", "")
    steps = [{"name": "a", "python": "devices.sync:go"}, {"name": "b", "python": "os:getpid"}]
    definitions = Definitions.parse({"jobs": [{"name": "j", "steps": steps}, {"name": "k", "shell": "true"}]})
    attached, bundles = attach_code(definitions, tmp_path)
    assert names_in(bundles) == ["devices/sync.py", "helper.py"]
    assert [step.get("code") for step in attached.jobs[0].resolved_steps()] == [*bundles, None]
    assert attached.jobs[1] == definitions.jobs[1]


def test_code_past_the_limit_is_refused(write, tmp_path):
    write("big/__init__.py", "")
    write("big/rows.sql", "x" * 20_000_001)
    with pytest.raises(InvalidInput, match=r"rows\.sql.*20 MB"):
        attach_code(Definitions.parse({"jobs": [{"name": "j", "python": "big:go"}]}), tmp_path)


def test_the_server_keeps_only_sound_archives():
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("big.py", b"#" * 20_000_001)
    for archive, message in [(b"text", "not a readable zip"), (buffer.getvalue(), "at most 20 MB")]:
        with pytest.raises(InvalidInput, match=message):
            check_bundle(hashlib.sha256(archive).hexdigest(), archive)
    with pytest.raises(InvalidInput, match="digest"):
        check_bundle("0" * 64, b"text")


@pytest.mark.parametrize(
    ("imports", "annotation"), [("import datetime", "datetime.datetime"), ("if False: import datetime", "datetime")]
)
def test_annotations_that_are_text_are_read_one_by_one(write, imports, annotation):
    head = f"from __future__ import annotations\n{imports}\nimport schedapp\nenv = schedapp.TaskEnvironment('e')\n"
    [job] = read_python(write("jobs.py", f"{head}@env.task\ndef f(when: {annotation} | None, x: Absent): ..."))[0].jobs
    assert [(each.type, each.nullable) for each in job.parameters] == [("datetime", True), ("any", False)]


def test_two_revisions_show_what_changed_in_their_code(write, tmp_path, world):
    write("tasks.py", "import rates")
    for rate in (1, 2):
        write("rates.py", f"RATE = {rate}")
        definitions, bundles = attach_code(
            Definitions.parse({"jobs": [{"name": "job", "python": "tasks:go"}]}), tmp_path
        )
        world.deploy(definitions.written(), bundles=bundles)
    lines = code_diff(*world.job().revisions.order_by("number"))
    assert lines == ["@@ rates.py @@", "@@ -1 +1 @@", "-RATE = 1", "+RATE = 2"]


@pytest.mark.parametrize("option", ["reuse=True", "background='stop'", "image='python:3.12'"])
def test_a_connector_takes_only_those_of_its_environments_options_that_suit_it(write, option):
    path = write(
        "remote.py",
        f"""
        import schedapp
        from schedapp.connectors import HttpJobTask
        env = schedapp.TaskEnvironment("e", retries=2, {option})
        train = env.task(HttpJobTask("train", {{"url": "http://127.0.0.1/jobs"}}))
        """,
    )
    [job] = read_python(path)[0].written()["jobs"]
    assert "retries" in job
    assert option.partition("=")[0] not in job
