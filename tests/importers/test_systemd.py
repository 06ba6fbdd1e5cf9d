import pytest

from schedapp.importers.systemd import units
from schedapp.spec.problems import InvalidInput
from tests.importers.support import EXAMPLES, fires, first_step, notices, read_as

DAILY = "[Timer]\nOnCalendar=daily\n"


def read(given, **options):
    return read_as("systemd", given, **{"timezone": "Europe/London"} | options)


def write(folder, files):
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text)


def test_a_timer_is_read_with_the_service_beside_it():
    found = read(EXAMPLES / "backup.timer")
    clock = {"cron": "15 3 * * MON-FRI", "on_gap": "skip", "timezone": "Europe/London", "jitter": "10m"}
    assert found.jobs == [
        {
            "name": "backup",
            "description": "Back up the shop's files",
            "shell": '[ "${KEEP+set}" ] || export KEEP=7\n/usr/local/bin/backup --keep "${KEEP}" uploads',
            "background": "stop",
            "user": "backup",
            "workdir": "/srv/shop",
            "env_file": "-/etc/default/backup",
            "timeout": "1h",
            "resources": {"memory": "512Mi"},
            "triggers": [{"name": "timer", **clock, "missed": "latest"}],
        }
    ]
    assert notices(found).endswith("backup.service, line 13: not carried over: Nice")


def test_it_passes_over_a_skipped_time_and_never_repeats_an_hour():
    [job] = read("[Timer]\nOnCalendar=*:30\nAccuracySec=1h", external=True).jobs
    assert fires(job, "2027-10-31 00:00", 2) == ["10-31 00:30", "10-31 02:30"]
    assert job["external"] == {"grace": "1h10m"}
    [job] = read("[Timer]\nOnCalendar=01:30", external=True).jobs
    assert fires(job, "2027-03-27 12:00", 1) == ["03-29 00:30"]


def test_a_misspelled_setting_and_times_that_coincide_are_pointed_out():
    told = notices(read(f"{DAILY}OnCalendar=weekly\nPersistant=true", external=True))
    assert "line 2: two of its times can coincide" in told and "line 4: systemd ignores Persistant" in told


def test_drop_ins_overrides_instances_and_masks_apply_as_on_the_machine(tmp_path, monkeypatch):
    monkeypatch.setattr(units, "_SYSTEM_FOLDERS", (tmp_path / "etc", tmp_path / "lib"))
    write(
        tmp_path,
        {
            "lib/db-dump@.timer": DAILY,
            "lib/db-dump@.service": "[Service]\nExecStart=dump %i %I\nUser=a",
            "lib/db-dump@.timer.d/time.conf": "[Timer]\nOnCalendar=05:00",
            "etc/db-dump@.timer.d/time.conf": "[Timer]\nOnCalendar=\nOnCalendar=06:00 UTC",
            "etc/db-.service.d/user.conf": "[Service]\nUser=b",
            "etc/timers.target.wants/db-dump@15-main.timer": DAILY,
            "lib/masked.timer": DAILY,
            "lib/off.timer": DAILY + "Unit=db-dump@x.service",
        },
    )
    (tmp_path / "etc/masked.timer").symlink_to("/dev/null")
    found = read(tmp_path)
    dump, off = found.jobs
    assert (dump["name"], dump["shell"], dump["user"]) == ("db-dump@15-main", "dump 15-main 15/main", "b")
    assert [(each["cron"], each["timezone"], each["missed"]) for each in dump["triggers"]] == [
        ("0 6 * * *", "UTC", "skip")
    ]
    assert (off["shell"], off["triggers"][0]["auto_activate"]) == ("dump x x", False)
    assert "masked.timer is empty or masked" in notices(found) and "this is a template" in notices(found)


def test_escaped_bytes_are_read_as_utf8(tmp_path):
    service = "[Service]\n" + r"ExecStart=copy %I M\303\274nchen \u00e9"
    write(tmp_path, {r"copy@caf\xc3\xa9.timer": DAILY, "copy@.service": service})
    assert [job["shell"] for job in read(tmp_path).jobs] == ["copy 'café' 'München' 'é'"]


def test_what_systemctl_cat_prints_is_read_and_leads_to_no_file():
    text = f"# {EXAMPLES}/backup.timer\n{DAILY}\n# /etc/systemd/system/backup.timer.d/a.conf\n[Timer]\nOnBootSec=5\n"
    assert "line 3: not imported: its service is not in the input" in notices(read(text))
    found = read(f"{text}# /lib/systemd/system/backup.service\r\n[Service]\r\nExecStart=a \\\r\n# note\r\n  b\r\n")
    assert [(job["name"], job["shell"], job["user"]) for job in found.jobs] == [("backup", "a b", "root")]
    assert notices(found) == "line 7: not imported: OnBootSec counts from a start-up, which is not a time"
    with pytest.raises(InvalidInput, match="several units without their names"):
        read(DAILY * 2)


@pytest.mark.parametrize(("content", "value"), [(None, "unit"), ("A=file", "file")])
def test_the_commands_get_the_arguments_and_variables_that_systemd_gives_them(steps, tmp_path, content, value):
    if content:
        (tmp_path / "env").write_text(content)
    service = rf"""[Service]
Environment=A=unit "B=one two"
EnvironmentFile=-{tmp_path}/env
ExecStartPre=-false
ExecStart=printf %%s| ${{A}} $B ${{B}} x$B $$B * "a \"b\x21" '' \; ; printf >end
"""
    [job] = read(DAILY + service, user="").jobs
    assert steps.run(**first_step(job)).value == f'{value}|one|two|one two|x$B|$B|*|a "b!||;|>end'


def test_every_environment_file_is_read_and_the_last_wins(steps, tmp_path):
    write(tmp_path, {"one": "A=1\nB=1", "two": "B=2"})
    files = "".join(f"EnvironmentFile=-{tmp_path}/{name}\n" for name in ("one", "two", "absent", "*.env"))
    found = read(f"{DAILY}[Service]\nExecStart=echo $A $B\n{files}", user="")
    assert steps.run(**first_step(found.jobs[0])).value == "1 2"
    assert notices(found).startswith("line 8: env_file takes no wildcard")


def test_a_condition_and_a_privileged_command_are_steps_of_their_own():
    [job] = read(f"{DAILY}[Service]\nUser=man\nExecStart=+mkdir a\nExecStart=work\nExecCondition=on_ac_power").jobs
    assert job["steps"] == [
        {"name": "condition", "shell": "on_ac_power || exit 1", "skip_exit_codes": [1]},
        {"name": "as-root", "needs": ["condition"], "shell": "mkdir a", "user": "root"},
        {"name": "main", "needs": ["as-root"], "shell": "work"},
    ]


@pytest.mark.parametrize(
    ("settings", "options", "user", "workdir"),
    [
        ("", {}, "root", "/"),
        ("", {"user": ""}, None, "/"),
        ("DynamicUser=yes", {}, "nobody", "/"),
        ("WorkingDirectory=%h/site", {"user": "www"}, "www", "~/site"),
    ],
)
def test_it_runs_as_whom_it_did(settings, options, user, workdir):
    [job] = read(f"{DAILY}[Service]\nExecStart=work\n{settings}", **options).jobs
    assert (job.get("user"), job["workdir"]) == (user, workdir)


@pytest.mark.parametrize(
    "line",
    [
        "Environment=TOKEN=hidden",
        "Environment=TOKEN=two hidden",
        'Environment="TOKEN=hidden',
        "ExecStartPre=curl -u me:hidden",
        "ExecStartPre=login hidden%Z",
        "SetCredential=key:hidden",
        "hidden value",
    ],
)
def test_a_notice_gives_the_line_and_never_the_value(line):
    text = f"{DAILY}[Service]\nExecStart=work\n{line}"
    assert "line 5" in notices(read(text)) and "hidden" not in notices(read(text))
    assert "hidden" not in read(text, external=True).as_yaml()
