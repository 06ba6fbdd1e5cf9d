import json
import subprocess
import sys

import pytest

from schedapp.importers.check import check
from schedapp.spec.problems import InvalidInput
from tests.importers.support import EXAMPLES, NOW


def findings(folder, files, pile_up=5):
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text)
    report = check([folder], NOW, timezone="Europe/Berlin", pile_up=pile_up)
    return [(each.place.removeprefix(f"{folder}/"), each.code, each.message) for each in report.findings]


def test_one_time_gets_each_systems_own_outcome(tmp_path):
    files = {
        ".github/workflows/a.yml": "on:\n  schedule:\n    - {cron: 30 2 * * *, timezone: Europe/Berlin}\njobs: {}",
        "cron.d/b": "30 2 * * * root work",
        "c.yaml": "kind: CronJob\nmetadata: {name: c}\nspec:\n  schedule: 30 2 * * *",
        "d.timer": "[Timer]\nOnCalendar=02:30",
        "e.yaml": "jobs:\n- name: e\n  shell: work\n  triggers:\n  - {name: t, schedule: late}",
        "f.yaml": "schedules:\n  late: {cron: 30 2 * * *, timezone: Europe/Berlin, on_repeat: second}",
        "other-ci.yml": "jobs:\n  build: {docker: []}",
        "azure-pipelines.yml": "trigger: none\nschedules:\n- cron: 0 0 * * *",
        "schema.json": '{"properties": {"jobs": {"triggers": {}}}}',
        "notes.txt": "1 2 3 4 5 6\n[Timer]",
        "node_modules/crontab": "broken",
    }
    outcomes = {}
    for place, _, message in findings(tmp_path, files):
        outcomes.setdefault(place, []).append(message.partition(". ")[2])
    shifted, first = "This runs at 03:00 CEST.", "This runs once, at 02:30 CEST."
    assert outcomes == {
        ".github/workflows/a.yml, line 2": [shifted, first],
        "cron.d/b, line 1": [shifted, first],
        "c.yaml, line 4": ["That run is skipped.", "This runs twice, at 02:30 CEST and 02:30 CET."],
        "d.timer, line 2": ["That run is skipped.", first],
        "e.yaml, line 5": [shifted, "This runs once, at 02:30 CET."],
    }


def test_mistakes_are_findings_and_what_only_matters_to_a_move_is_not(tmp_path):
    crontab = "MAILTO=ops\nTOKEN=x\n@reboot a\n#0 9 * * * b\n0 9 * * * date +%F\n61 * * * * c\n*/7 * * * * d"
    files = {
        "crontab": crontab,
        "hourly.timer": "[Timer]\nOnCalendar=hourly\nOnUnitActiveSec=1d\nOnBootSec=1",
        "jobs.yaml": "jobs:\n- name: a\n  shell: b\n  triggers: [{name: t, cron: nonsense}]",
    }
    assert [finding[:2] for finding in findings(tmp_path, files)] == [
        ("crontab, line 5", "trap"),
        ("crontab, line 6", "invalid"),
        ("crontab, line 7", "uneven_step"),
        ("jobs.yaml, line 4", "invalid"),
    ]


def test_a_pile_up_counts_one_systems_jobs_that_nothing_spreads(tmp_path):
    files = {
        "crontab": "0 9 * * * a\n0 9 * * 3 b\n0 */3 * * * c\n* * * * * d\n1 9 * * * e\nRANDOM_DELAY=9\n0 9 * * * f",
        "g.timer": "[Timer]\nOnCalendar=09:00",
    }
    [(place, code, message)] = findings(tmp_path, files, pile_up=3)
    assert (place, code) == ("crontab, line 1", "pile_up")
    assert message.startswith("3 jobs start together in cron on Wed 6 Jan 2027 09:00 CET: a, b and c.")
    assert findings(tmp_path, files, pile_up=4) == []


def test_a_file_of_no_known_kind_is_refused():
    with pytest.raises(InvalidInput, match="this is not a GitHub Actions workflow"):
        check([EXAMPLES / "shop.py"], NOW, timezone=None, pile_up=5)


def test_the_command_needs_no_django_and_its_status_tells_the_result(tmp_path):
    def run(*arguments):
        command = [sys.executable, "-X", "importtime", "-m", "schedapp", "check", "--tz", "UTC", *arguments]
        return subprocess.run(command, input="*/7 * * * * work", capture_output=True, text=True)

    done = run("-", "--json")
    assert (done.returncode, [each["code"] for each in json.loads(done.stdout)]) == (1, ["uneven_step"])
    assert "django" not in done.stderr
    assert run("-", "--ignore", "uneven_step").returncode == 0
    assert run(str(tmp_path)).returncode == 2
