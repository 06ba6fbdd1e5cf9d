"""The web server while the database's write lock is held, or the database is frozen."""

import socket
from contextlib import ExitStack, closing, contextmanager
from urllib.parse import urlsplit

import httpx
import pytest
from django.db import connection

from schedapp.engine.transactions import Lock
from schedapp.models import sql
from tests.support.installation import Installation, eventually
from tests.support.people import PASSWORD
from tests.web.everything import filled, one_of_everything, patterns


def take_write_lock(other, is_postgres):
    other.execute(f"BEGIN; SELECT {Lock.BOTH.value}" if is_postgres else "BEGIN IMMEDIATE")


@contextmanager
def signed_in(installation):
    installation.cli("users", "create", "admin", "--role", "admin", "--password-stdin", input=PASSWORD)
    token = installation.cli("tokens", "create", "admin").stdout.strip()
    installation.up()
    headers = {"Authorization": f"Bearer {token}"}
    # It gives up sooner than a request that waits for SQLite's write lock would.
    with httpx.Client(base_url=installation.url, headers=headers, trust_env=False, timeout=25) as client:
        form = {"username": "admin", "password": PASSWORD}
        client.post("/login/", data=form | {"csrfmiddlewaretoken": client.get("/login/").cookies["csrftoken"]})
        yield client


@contextmanager
def unanswered(client, request_line, count):
    """Send many requests, and wait for none."""
    request = f"{request_line} HTTP/1.1\r\nHost: localhost\r\nAuthorization: {client.headers['Authorization']}\r\n"
    address = urlsplit(str(client.base_url))
    with ExitStack() as stack:
        for _ in range(count):
            last = stack.enter_context(socket.create_connection((address.hostname, address.port), timeout=25))
            last.sendall(f"{request}Content-Length: 2\r\n\r\n{{}}".encode())
        yield last


def test_health_and_reading_do_not_wait_behind_writers(installation):
    installation.deploy("jobs: [{name: job, shell: 'true'}]")
    with signed_in(installation) as client, closing(installation.connect()) as other:
        take_write_lock(other, installation.env["SCHEDAPP_DATABASE_URL"])
        with unanswered(client, "POST /api/v1/jobs/job/runs", 350) as last:
            assert last.recv(100).startswith(b"HTTP/1.1 503")
            for path in ("/", "/runs/", "/api/v1/runs"):
                assert client.get(path).status_code == 200
            assert client.post("/api/v1/preview", json={"cron": "@daily"}).status_code == 200
            redraw = {"do": "preview", "csrfmiddlewaretoken": client.cookies["csrftoken"]}
            assert client.post("/jobs/job/edit/", data=redraw, headers={"HX-Request": "true"}).status_code == 200
            assert installation.json("runs", "list") == []
            eventually(lambda: client.get("/healthz").text == "no scheduler is ticking\n")
            other.execute("ROLLBACK")
            eventually(lambda: client.get("/healthz").status_code == 200)


@pytest.mark.once
def test_health_says_so_when_the_database_is_frozen(tmp_path, postgres):
    url = f"{postgres.new_database()}?connect_timeout=600"  # So an answer cannot come from giving up on connecting.
    with closing(Installation(tmp_path, SCHEDAPP_DATABASE_URL=url)) as installation, signed_in(installation) as client:
        with postgres.frozen(), unanswered(client, "GET /api/v1/runs", 20):
            for _ in range(3):
                reply = client.get("/healthz", timeout=15)  # Less than the limits on a silent connection.
                assert (reply.status_code, reply.text) == (503, "the database does not answer\n")
        eventually(lambda: client.get("/healthz").status_code == 200)


@pytest.mark.django_db(transaction=True)
def test_no_page_or_route_needs_the_write_lock_to_be_read(world, user_with, webhook, pages, api):
    site, browser, program = one_of_everything(world, user_with("viewer"), webhook), pages(), api()
    paths = [filled(pattern, site) for pattern, _ in patterns() if pattern != "/healthz"]  # No scheduler runs here.
    sql.query("SET lock_timeout = 1" if sql.is_postgres() else "PRAGMA busy_timeout=0")
    with closing(connection), closing(connection.get_new_connection(connection.get_connection_params())) as other:
        take_write_lock(other, sql.is_postgres())
        assert program.post("/api/v1/jobs/job/runs", {}, content_type="application/json").status_code == 503
        statuses = {path: (program if path.startswith("/api/") else browser).get(path).status_code for path in paths}
    assert list(statuses.values()).count(200) > 80
    assert [path for path, status in statuses.items() if status >= 500] == []


@pytest.mark.once
def test_a_writer_that_gave_up_leaves_no_cursor_for_another_thread_to_wait_on(sqlite):
    left = sqlite.python(f"""
        import gc, sqlite3
        from django.db import OperationalError
        from schedapp.engine.transactions import write_transaction
        from schedapp.models import sql
        other = sqlite3.connect({str(sqlite.home / "schedapp.db")!r})
        other.execute("BEGIN IMMEDIATE")
        sql.query("PRAGMA busy_timeout=0")
        gc.collect()
        try:
            with write_transaction():
                pass
        except OperationalError:
            print([each for each in gc.get_objects() if isinstance(each, sqlite3.Cursor)])
    """)
    assert left == "[]\n"
