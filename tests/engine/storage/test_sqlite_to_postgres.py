"""Moving an installation from SQLite to PostgreSQL."""

import json

import pytest

from tests.support.installation import Installation, copy_of, eventually

pytestmark = pytest.mark.once

JOBS = """
jobs:
  - name: report
    shell: printf 'a\\000\\377 é\\n'; echo ${#TOKEN}
    secrets: {TOKEN: token}
    labels: {team: données}
    triggers: [{name: first, cron: "@once"}, {name: leap-day, cron: "30 2 29 2 *", timezone: Europe/London}]
"""
# Every row of every model, as Django reads it.
DUMP = """
    import json
    from django.apps import apps
    show = lambda value: bytes(value).hex() if isinstance(value, (bytes, memoryview)) else str(value)
    print(json.dumps({
        model._meta.db_table: sorted(json.dumps(row, default=show) for row in model._base_manager.values())
        for model in apps.get_models(include_auto_created=True)
    }))
"""


@pytest.fixture(scope="module")
def old(tmp_path_factory, sqlite_template):
    with copy_of(sqlite_template, tmp_path_factory.mktemp("old")) as made:
        made.cli("secrets", "set", "token", input="twelve-chars")
        made.cli("users", "create", "admin", "--role", "admin", "--password-stdin", input="plum-orbit-4-window")
        made.deploy(JOBS)
        yield made


def test_everything_is_carried_over_and_work_goes_on(old, postgres):
    target = {"SCHEDAPP_DATABASE_URL": postgres.new_database()}
    up = old.up()
    eventually(lambda: old.query("SELECT 1 FROM schedapp_run WHERE state = 'succeeded'"))
    assert "still running on the SQLite" in old.cli("copy-from-sqlite", env=target, status=1).stderr
    up.terminate()
    up.wait()
    old.query("UPDATE sqlite_sequence SET seq = 40 WHERE name = 'schedapp_run'")  # As after pruning.
    before = json.loads(old.python(DUMP))

    assert "Copied" in old.cli("copy-from-sqlite", env=target).stdout
    new = Installation(old.folder, **target)
    after = json.loads(new.python(DUMP))
    [added] = set(after["schedapp_event"]) - set(before["schedapp_event"])
    assert "installation.copied" in added
    after["schedapp_event"].remove(added)
    after["schedapp_setting"] = [row for row in after["schedapp_setting"] if "table_id" not in row]
    assert after == before
    assert all(before[table] for table in ("schedapp_logchunk", "schedapp_secret", "schedapp_grant"))
    assert before["schedapp_reference"] and before["schedapp_joblabel"]

    assert "Name an empty database" in new.cli("copy-from-sqlite", status=1).stderr
    try:
        new.serve("worker")
        new.cli("run", "report")
        eventually(lambda: new.query("SELECT output FROM schedapp_attempt WHERE run_id = 41") == [('"12"',)])
    finally:
        new.close()

    assert "moved to PostgreSQL" in old.cli("up", "--port", 0, status=1).stderr
    old.cli("restore", "--in-place", "--yes")
    assert len(old.json("maintenance", "list")) == 1


def test_the_wrong_source_or_target_is_refused(old, postgres):
    target = {"SCHEDAPP_DATABASE_URL": postgres.new_database(), "SCHEDAPP_SECRET_KEY": "another key " * 5}
    assert "Set SCHEDAPP_DATABASE_URL" in old.cli("copy-from-sqlite", status=2).stderr
    assert "no SQLite database at" in old.cli("copy-from-sqlite", "absent.db", env=target, status=2).stderr
    assert "not a database" in old.cli("copy-from-sqlite", "jobs.yaml", env=target, status=1).stderr
    assert "another secret key" in old.cli("copy-from-sqlite", env=target, status=1).stderr
