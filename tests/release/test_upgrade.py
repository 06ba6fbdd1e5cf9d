"""An installation that the release 79bc7b4 made, and was killed in, opens whole and carries on. See record.py."""

import hashlib
import json
import re
from contextlib import closing
from pathlib import Path

import httpx
import pytest

from schedapp import migrations
from tests.release.recorded import PASSWORD, SECRET, put_back
from tests.support.installation import Installation, eventually

RECORDING = Path(__file__).with_name("79bc7b4")


@pytest.fixture
def upgraded(tmp_path):
    """Today's code has not opened it yet."""
    with closing(Installation(tmp_path)) as installation:
        installation.tokens = put_back(RECORDING, installation)
        yield installation


def test_the_released_migration_is_unchanged():
    digest = hashlib.sha256(Path(migrations.__file__).with_name("0001_initial.py").read_bytes()).hexdigest()
    assert digest == "63ddf8a4f25d22b0b21003506122a6d40585175a3e8fa45ccddde3aefe7171d3", "add a new migration instead"


def read_rows(installation, table):
    with closing(installation.connect()) as connection:
        cursor = connection.execute(f"SELECT * FROM {table}")
        rows = [dict(zip([column[0] for column in cursor.description], row, strict=True)) for row in cursor]
    if table == "schedapp_revision":
        for row in rows:  # A migration may spell out the shell that a stored script has always run under.
            del row["plan_digest"]
            for column in ("definition", "steps"):
                row[column] = json.loads(row[column], object_hook=without_default_shell)
    return [row for row in rows if row.get("key") != "source_origins"]  # A test of its own follows its new form.


def without_default_shell(step):
    return {key: value for key, value in step.items() if key != "interpreter" or value not in (None, "/bin/sh")}


def test_migrating_keeps_every_value_of_every_row(upgraded):
    tables = set(re.findall(r'INSERT INTO "((?:schedapp|auth)_\w+)"', (RECORDING / "sqlite/database.sql").read_text()))
    before = {table: read_rows(upgraded, table) for table in tables}
    assert len(before) > 15 and all(before.values())
    upgraded.cli("jobs", "list")
    for channel in before["schedapp_channel"]:  # It hears of failures, and so gains the new kinds of trouble.
        channel["on"] = channel["on"].replace("]", ',"deadline","approval"]')
    for table, rows in before.items():
        after = [{column: row[column] for column in rows[0]} for row in read_rows(upgraded, table)]
        assert [row for row in rows if row not in after] == [], table


@pytest.mark.parametrize(("doubtful", "is_remembered"), [("{}", True), ('{"job theirs":"/elsewhere"}', False)])
def test_a_file_keeps_its_source_unless_that_was_a_guess_and_a_trigger_from_the_pages_gets_its_own(
    upgraded, doubtful, is_remembered
):
    location = f'{{"location":"{upgraded.folder}/jobs.yaml"}}'
    origins = f'{{"jobs.yaml":["jobs.yaml",{location},{doubtful}]}}'
    upgraded.query(f"UPDATE schedapp_setting SET value = '{origins}' WHERE key = 'source_origins'")
    [(key,)] = upgraded.query("SELECT min(id) FROM schedapp_trigger WHERE source = 'jobs.yaml'")
    upgraded.query(f"UPDATE schedapp_event SET door = 'page' WHERE trigger_id = {key}")
    said = upgraded.deploy("jobs: [{name: new, shell: x}]").stderr
    assert ("is no longer declared" in said, "Another jobs.yaml" in said) == (is_remembered, not is_remembered)
    moved = "SELECT t.id FROM schedapp_trigger t JOIN schedapp_job j ON j.id = t.job_id WHERE t.source <> j.source"
    assert upgraded.query(moved) == [(key,)]


def test_what_was_only_in_text_is_given_its_own_rows_and_columns(upgraded):
    def add_keys(table, column, keys, where):
        upgraded.query(f"UPDATE {table} SET {column} = '{{{keys},' || substr({column}, 2) WHERE {where}")

    [(paused, report)] = upgraded.query("SELECT id, job_id FROM schedapp_trigger WHERE name = 'paused'")
    [(active, schedule)] = upgraded.query("SELECT id, schedule_id FROM schedapp_trigger WHERE name = 'active'")
    rules = '"alerts":[{"channels":["pager"],"on":["late","output"],"late_after":"1m"}]'
    add_keys("schedapp_revision", "definition", rules, f"job_id = {report} AND number = 2")
    labelled = '{"definition":{"labels":{"tier":"gold"}}}'
    upgraded.query(
        f"UPDATE schedapp_event SET after = '{labelled}' WHERE trigger_id = {paused} AND action = 'trigger.created'"
    )
    upgraded.query(f"UPDATE schedapp_schedule SET name = 'yearly' WHERE id = {schedule}")
    for trigger, missing in ((paused, "jobs.yaml"), (active, "schedule yearly")):
        upgraded.query(
            "INSERT INTO schedapp_pause (trigger_id, label, cause, reason, start)"
            f" VALUES ({trigger}, '', 'suspended', 'Suspended: no file declares the {missing} any more.', 1)"
        )
    upgraded.query("UPDATE schedapp_incident SET audience = 'ops > a@example.com'")
    former = f'{{"jobs":{{"{report}":["old"]}},"triggers":{{"{paused}":["a","b"]}}}}'
    upgraded.query(f"INSERT INTO schedapp_setting (key, value) VALUES ('former_names', '{former}')")
    upgraded.cli("jobs", "list")

    def rows(statement):
        return sorted(upgraded.query(statement))

    [(code,)] = rows("SELECT digest FROM schedapp_bundle")
    assert rows(
        "SELECT j.name, v.number, r.kind, r.name FROM schedapp_reference r"
        " JOIN schedapp_revision v ON v.id = r.revision_id JOIN schedapp_job j ON j.id = v.job_id"
    ) == [
        ("awaits-run", 1, "job", "awaits-file"),
        ("report", 1, "pool", "warehouse"),
        ("report", 2, "channel", "pager"),
        ("report", 2, "pool", "warehouse"),
        ("stored-code", 1, "code", code),
        ("uses-secret", 1, "secret", "db-password"),
    ]
    for column in ("has_alert_limits", "alerts_on_output"):
        assert rows(f"SELECT job_id, number FROM schedapp_revision WHERE {column}") == [(report, 2)]
    assert rows("SELECT j.name, key, value FROM schedapp_joblabel JOIN schedapp_job j ON j.id = job_id") == [
        ("broken", "team", "ops"),
        ("report", "tier", "gold"),
    ]
    assert rows("SELECT timezone, search_text FROM schedapp_schedule") == [
        ("Europe/London", "0 6 * * *\nEurope/London\nclosed"),
        ("UTC", "@yearly"),
    ]
    assert rows(
        "SELECT trigger_id, missing_schedule_id, missing_source FROM schedapp_pause WHERE cause = 'suspended'"
    ) == [(paused, None, "jobs.yaml"), (active, schedule, "")]
    assert rows("SELECT channel FROM schedapp_incident") == [("ops",)]
    for table, renamed in (("job", (report, '["old"]')), ("trigger", (paused, '["a","b"]'))):
        assert rows(f"SELECT id, former_names FROM schedapp_{table} WHERE former_names <> '[]'") == [renamed]


def test_pruning_after_the_upgrade_keeps_the_code_that_is_needed_and_no_other(upgraded):
    [(needed,)] = upgraded.query("SELECT digest FROM schedapp_bundle")
    upgraded.query("INSERT INTO schedapp_bundle (digest, archive) SELECT 'unused', archive FROM schedapp_bundle")
    upgraded.cli("jobs", "list")
    upgraded.python("""
        from datetime import UTC, datetime
        from schedapp.engine.storage.prune import prune
        list(prune(datetime.now(UTC)))
    """)
    assert upgraded.query("SELECT digest FROM schedapp_bundle") == [(needed,)]


def test_everything_is_found_and_unfinished_work_carries_on(upgraded, webhook):
    def listed(*command, fields):
        return sorted(tuple(row[field] for field in fields.split()) for row in upgraded.json(*command))

    assert listed("users", "list", fields="name role") == [
        ("admin", "admin"),
        ("invited", "editor"),
        ("viewer", "viewer"),
    ]
    assert listed("secrets", "list", fields="name is_set") == [("db-password", True)]
    assert listed("triggers", "list", fields="name state") == [("active", "active"), ("paused", "paused")]
    assert listed("jobs", "revisions", "report", fields="number") == [(1,), (2,)]
    assert listed("backfills", "list", fields="job state") == [("report", "finished")]
    assert listed("alerts", "list", fields="channel state") == [("ops", "sent")]
    assert {("secret.created", "operator"), ("token.revoked", "operator")} < set(listed("audit", fields="action actor"))
    assert upgraded.json("retention")["log_days"] == 45
    address = upgraded.python("""
        from schedapp.engine.secrets.store import decrypt
        from schedapp.models import Channel
        print(decrypt(Channel.objects.get(name="ops").encrypted))
    """)
    assert re.fullmatch(r"json://127.0.0.1:\d+/private-path\n", address)
    upgraded.cli("alerts", "set", "ops", "--url-stdin", input=webhook.url)  # The recorded port is no longer ours.

    recorded = upgraded.json("runs", "list")
    unfinished = {run["job"]: run["id"] for run in recorded if not run["finished_at"]}
    history = {run["job"]: run["id"] for run in reversed(recorded) if run["finished_at"]}
    assert (len(recorded), len(unfinished)) == (16, 8)
    upgraded.write("arrived.txt", "")
    upgraded.up()
    working, revoked = ({"Authorization": f"Bearer {token}"} for token in upgraded.tokens)
    with httpx.Client(base_url=upgraded.url, trust_env=False, timeout=60) as client:

        def run(key):
            return client.get(f"/api/v1/runs/{key}", headers=working).raise_for_status().json()

        def log(key, attempt=-1):
            return client.get(f"/api/v1/attempts/{run(key)['attempts'][attempt]['id']}/log/raw", headers=working).text

        assert client.get("/api/v1/runs", headers=revoked).status_code == 401
        form = {"username": "admin", "password": PASSWORD}
        client.post("/login/", data=form | {"csrfmiddlewaretoken": client.get("/login/").cookies["csrftoken"]})
        page = client.get(f"/runs/{history['report']}/").text
        assert "report for 2024-03-03" in page and "naïve warning" in page
        assert (run(history["broken"])["state"], log(history["broken"])) == ("failed", "about to fail\n")

        eventually(lambda: all(run(key)["finished_at"] for key in unfinished.values()))
        states = {job: [attempt["state"] for attempt in run(key)["attempts"]] for job, key in unfinished.items()}
        assert states == {job: ["succeeded"] for job in unfinished} | {
            "killed": ["lost", "succeeded"],
            "awaits-retry": ["failed", "succeeded"],
            "awaits-run": ["succeeded", "succeeded"],
        }
        assert [log(unfinished["killed"], attempt) for attempt in (0, 1)] == ["attempt 1\n", "attempt 2\n"]
        for job, printed in {
            "uses-secret": "it is ***\n",
            "stored-code": "doubling 21\n",
            "lenient-script": "first\nlast\n",
            "misleading-shebang": "run by a shell\n",
        }.items():
            assert log(unfinished[job]) == log(history[job]) == printed
        assert run(unfinished["stored-code"])["attempts"][0]["output"] == 42
    assert (upgraded.folder / "secret.txt").read_text() == f"{SECRET}\n"


def test_a_run_that_failed_after_its_trigger_was_deleted_does_not_leave_its_job_failing(upgraded):
    [(deleted, job)] = upgraded.query("SELECT id, job_id FROM schedapp_trigger WHERE name = 'paused'")
    upgraded.query(f"UPDATE schedapp_trigger SET deleted_at = 1, failing = true WHERE id = {deleted}")
    upgraded.query(f"UPDATE schedapp_job SET failing = true WHERE id = {job}")
    upgraded.cli("jobs", "list")
    assert upgraded.query(f"SELECT name FROM schedapp_trigger WHERE failing AND job_id = {job}") == []
    assert upgraded.query(f"SELECT name FROM schedapp_job WHERE failing AND id = {job}") == []
