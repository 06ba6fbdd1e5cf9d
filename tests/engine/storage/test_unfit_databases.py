"""A database that cannot store every text is refused, and a value that one refuses is not taken for an outage."""

import secrets
from contextlib import closing

import pytest
from django.db import Error, transaction

from schedapp.engine.isolation import is_outage
from schedapp.models import sql
from tests.support.installation import Installation


@pytest.mark.once
def test_a_database_that_is_not_in_utf8_is_refused_with_the_fix_and_left_empty(postgres, tmp_path):
    with closing(Installation(tmp_path, SCHEDAPP_DATABASE_URL=postgres.url).connect()) as server:
        name = f"odd_{secrets.token_hex(4)}"
        server.execute(f"CREATE DATABASE {name} ENCODING 'SQL_ASCII' LOCALE 'C' TEMPLATE template0")
    site = Installation(tmp_path, SCHEDAPP_DATABASE_URL=f"{postgres.url.rpartition('/')[0]}/{name}")
    refusal = site.cli("up", "--port", 0, status=1).stderr
    assert "Its encoding is SQL_ASCII" in refusal
    assert "createdb --encoding=UTF8" in refusal
    assert site.query("SELECT 1 FROM pg_tables WHERE schemaname = 'public'") == []


def raised_by(statement, *parameters):
    with pytest.raises(Error) as raised, transaction.atomic():
        sql.query(statement, *parameters)
    return raised.value


def test_what_is_wrong_with_a_value_or_a_statement_is_no_outage(db):
    statements = ["SELECT json_extract('{', '$')", "SELECT abs(-9223372036854775807 - 1)", "SELECT 1 RETURNING 1"]
    if sql.is_postgres():
        too_deep = "SELECT repeat('[', 1000000)::json"
        statements = [too_deep, "SELECT 1 / 0", "SELECT max(id) FROM schedapp_run FOR UPDATE"]
    errors = [*map(raised_by, statements), raised_by("SELECT ?", object())]
    assert [error for error in errors if is_outage(error)] == []


def test_a_database_that_has_become_read_only_is_an_outage(db):
    sql.query("SET LOCAL transaction_read_only = on" if sql.is_postgres() else "PRAGMA query_only=ON")
    try:
        assert is_outage(raised_by("DELETE FROM schedapp_setting"))
    finally:
        if not sql.is_postgres():
            sql.query("PRAGMA query_only=OFF")


@pytest.mark.once
def test_a_worker_goes_on_after_the_database_refuses_what_a_job_printed(open_site):
    with open_site("celery", broker=None) as site:
        site.installation.query("""CREATE FUNCTION refuse() RETURNS trigger LANGUAGE plpgsql
            AS 'BEGIN RAISE feature_not_supported; END'""")
        for table, column in (("attempt", "reason"), ("logchunk", "data")):
            site.installation.query(f"""CREATE TRIGGER refuse BEFORE INSERT OR UPDATE ON schedapp_{table} FOR EACH ROW
                WHEN (position('unfit' IN NEW.{column}) > 0) EXECUTE FUNCTION refuse()""")
        site.up()
        assert site.run(shell="echo unfit; exit 1")["state"] == "failed"
        assert site.run(shell="echo fit")["log"] == b"fit\n"
        assert "cannot use the database" not in site.process.log.read_text()
