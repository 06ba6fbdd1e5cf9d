"""The wheel and the app of examples/shop in a fresh `startproject`, with a real Celery worker, used in a browser."""

import os
import re
import shutil
import sys
from contextlib import closing
from importlib.metadata import version
from urllib.parse import urlsplit

import pytest
from playwright.sync_api import expect

from tests.project.django_project import DjangoProject
from tests.support.newer_python import find_newer_python
from tests.support.servers import free_port
from tests.support.wheel import ROOT, copy_source, run

pytestmark = [pytest.mark.once, pytest.mark.long]

EXAMPLE = ROOT / "examples/shop"
DJANGO_6 = "6.0.11"  # django-celery-beat 2.9 does not install beside 6.1.
UV_PIP = [sys.executable, "-m", "uv", "pip"]
POSTGRES = """
DATABASES["default"] = {{
    "ENGINE": "django.db.backends.postgresql", "HOST": "127.0.0.1", "PORT": {0.port}, "USER": "{0.username}",
    "NAME": "{0.path}".lstrip("/"), "ATOMIC_REQUESTS": True,
}}
"""
STATIC_FILES = """
from django.contrib.staticfiles.urls import staticfiles_urlpatterns
urlpatterns += staticfiles_urlpatterns()
"""


def install(folder, python, django, *packages):
    """Make a virtual environment in which everything is pinned, and return its Python."""
    pins = re.sub(r"(?m)^django==.*", f"django=={django}", (ROOT / "constraints.txt").read_text())
    run(sys.executable, "-m", "uv", "venv", "--python", python, folder)
    (folder / "pins.txt").write_text(pins)
    wanted = ["--constraints", folder / "pins.txt", "--requirements", EXAMPLE / "requirements.txt", *packages]
    run(*UV_PIP, "install", "--python", folder, *wanted)
    installed = run(*UV_PIP, "freeze", "--python", folder).splitlines()
    assert [line.split()[0] for line in installed if line not in pins.split()] == ["schedapp"]
    return folder / "bin/python"


class Shop(DjangoProject):
    def __init__(self, folder, python, broker):
        folder.mkdir()
        # Only the wheel can be imported, and its bytecode is compiled once.
        super().__init__(folder, "config", python, REDIS_URL=broker, PYTHONPATH="", PYTHONDONTWRITEBYTECODE="")
        copy_source(EXAMPLE / "shop", folder / "shop")
        for name in ("jobs.yaml", "config/celery.py", "config/__init__.py"):
            shutil.copy(EXAMPLE / name, folder / name)
        self.append("config/urls.py", "from django.urls import include\n")
        for name in ("config/settings.py", "config/urls.py"):
            self.append(name, (EXAMPLE / name).read_text().split("Everything above is as in a new project.")[1])

    def open(self):
        """Follow the example's README, up to the web server."""
        assert "WARNING" not in self.manage("migrate")
        self.password = self.manage("seed").split()[-1]
        self.cli("deploy", "-f", "jobs.yaml")
        self.serve("up", "--grace", 0)
        self.start_python("-m", "celery", "-A", "config", "worker", "--concurrency", 1, "--loglevel", "INFO")


def test_on_django_5_2_with_sqlite_under_runserver(tmp_path, wheel, redis_server, page):
    python = install(tmp_path / "environment", sys.executable, version("django"), f"{wheel}[tasks]")
    with closing(Shop(tmp_path / "project", python, redis_server.url)) as shop:
        shop.open()
        shop.runserver()
        go_through(shop, page)


def test_on_django_6_with_postgresql_under_uvicorn(tmp_path, wheel, redis_server, postgres, page):
    base = find_newer_python() or pytest.skip("Python 3.12 or later is not installed")
    python = install(tmp_path / "environment", base, DJANGO_6, f"{wheel}[postgres]", "uvicorn")
    with closing(Shop(tmp_path / "project", python, redis_server.url)) as shop:
        shop.append("config/settings.py", POSTGRES.format(urlsplit(postgres.new_database())))
        shop.append("config/urls.py", STATIC_FILES)
        shop.open()
        port = free_port()
        shop.wait_for_pages(shop.start_python("-m", "uvicorn", "config.asgi:application", "--port", port), port)
        go_through(shop, page)


def test_the_examples_own_project_has_no_faults_and_no_missing_migration(tmp_path):
    folder = copy_source(EXAMPLE, tmp_path / "shop")
    env = {name: value for name, value in os.environ.items() if name != "DJANGO_SETTINGS_MODULE"}
    run(sys.executable, "manage.py", "check", "--fail-level", "WARNING", cwd=folder, env=env)
    run(sys.executable, "manage.py", "makemigrations", "--check", "shop", cwd=folder, env=env)


def go_through(shop, page):
    visit = Visit(shop, page)
    visit.sign_in("manager")
    import_from_beat(visit)
    see_a_celery_task_fail(visit)
    pick_a_celery_task(visit)
    run_management_commands(visit)

    visit.sign_in("london")
    be_refused_without_a_role(visit)
    buy_and_subscribe(visit)

    visit.sign_in("manager")
    see_the_django_task(visit)
    see_the_reminders(visit)
    see_the_customers_triggers(visit)
    for process in shop.processes:
        assert process.poll() is None, process.log.read_text()


class Visit:
    def __init__(self, shop, page):
        self.shop, self.page, self.log = shop, page, page.locator("#log")
        self.token = shop.cli("tokens", "create", "manager@example.com").stdout.strip()
        page.set_default_timeout(90_000)
        expect.set_options(timeout=90_000)

    def go(self, path):
        return self.page.goto(f"{self.shop.url}/schedules/{path}")

    def press(self, name):
        with self.page.expect_navigation():
            self.page.get_by_role("button", name=name, exact=True).click()

    def sees(self, text):
        expect(self.page.locator("body")).to_contain_text(text)

    def sign_in(self, name):
        self.page.context.clear_cookies()
        self.go("")
        expect(self.page).to_have_url(f"{self.shop.url}/sign-in/?next=/schedules/")
        self.page.get_by_label("Email").fill(f"{name}@example.com")
        self.page.get_by_label("Password").fill(self.shop.password)
        self.press("Sign in")

    def api(self, path):
        headers = {"Authorization": f"Bearer {self.token}"}
        return self.page.request.get(f"{self.shop.url}/schedules/api/v1/{path}", headers=headers).json()["items"]

    def run(self, job, query="", ends="succeeded"):
        self.go(f"jobs/{job}/run/{query}")
        self.press("Start the run")
        self.sees_the_run_end(ends)

    def sees_the_run_end(self, state):
        ended = self.page.locator(".state-pill:is(.is-succeeded, .is-failed)")
        expect(ended).to_be_visible()
        assert f"is-{state}" in ended.get_attribute("class"), self.page.locator("main").inner_text()


def import_from_beat(visit):
    visit.go("import/")
    visit.page.get_by_role("link", name="This project's Celery beat").click()
    visit.sees("3 triggers of 2 jobs")
    visit.sees("Asia/Tokyo")
    visit.press("Switch over")
    assert {found["name"]: found["state"] for found in visit.api("triggers")} == dict.fromkeys(
        ["customer-2", "customer-3", "stock", "nightly"], "active"
    )


def see_a_celery_task_fail(visit):
    visit.run("shop.tasks.check_stock", ends="failed")
    for text in ("Checking 2 products", "Traceback", "in check_stock", "RuntimeError: Sold out: Kettle"):
        expect(visit.log).to_contain_text(text)
    with visit.page.expect_download() as download:
        visit.page.get_by_role("link", name="Download").click()
    assert "Sold out: Kettle" in download.value.path().read_text()


def pick_a_celery_task(visit):
    visit.go("triggers/new/")
    visit.page.get_by_label("Job name").fill("sales")
    visit.page.get_by_label("Celery task", exact=True).check()
    visit.page.get_by_role("option", name="shop.tasks.add_up_sales").click()
    visit.press("Save")
    visit.run("sales")
    expect(visit.log).to_contain_text("Sales come to 0.00")


def run_management_commands(visit):
    visit.run("tidy")
    visit.page.get_by_role("link", name="orders").first.click()
    expect(visit.log).to_contain_text("Cancelled 0 unpaid orders older than 7 days")


def be_refused_without_a_role(visit):
    visit.sees("This needs the viewer role")
    assert [visit.go(path).status for path in ("jobs/", "runs/1/", "import/celery-beat/")] == [403] * 3
    visit.press("Sign out")
    expect(visit.page.get_by_role("button", name="Sign in")).to_be_visible()


def buy_and_subscribe(visit):
    visit.sign_in("london")
    visit.page.goto(visit.shop.url)
    visit.press("Buy")
    visit.press("Pay")
    visit.press("Buy")
    visit.sees("Order 2: Teapot")
    for zone, answer in {"Europe/Lisbn": "Europe/Lisbon", "Europe/Lisbon": "Your digest comes at 08:00"}.items():
        visit.page.get_by_label("Time zone").fill(zone)
        visit.press("Subscribe")
        visit.sees(answer)

    visit.sign_in("tokyo")
    visit.page.goto(visit.shop.url)
    visit.press("Unsubscribe")


def see_the_django_task(visit):
    (call,) = visit.api("runs?job=shop.tasks.send_receipt")
    visit.go(f"runs/{call['id']}/")
    visit.sees_the_run_end("succeeded")
    expect(visit.log).to_contain_text("Subject: Receipt for order 1")


def see_the_reminders(visit):
    visit.go("jobs/remind/")
    delayed = visit.page.get_by_role("region", name="Delayed runs").get_by_role("listitem")
    expect(delayed).to_have_count(2)
    delayed.get_by_role("link").first.click()
    visit.sees("It starts at")

    visit.go("jobs/remind/run/")
    visit.page.get_by_label("order").fill("2")
    visit.press("Start the run")
    visit.sees_the_run_end("succeeded")
    expect(visit.log).to_contain_text("Subject: Order 2 is not paid yet")
    visit.sees("reminded london@example.com")


def see_the_customers_triggers(visit):
    (trigger,) = visit.api("triggers?job=shop.tasks.send_digest")
    visit.go(f"triggers/{trigger['id']}/")
    visit.sees("customer-2")
    visit.sees("Europe/Lisbon")
    visit.run("shop.tasks.send_digest", f"?trigger={trigger['id']}")
    expect(visit.log).to_contain_text("Sent the digest to london@example.com")
