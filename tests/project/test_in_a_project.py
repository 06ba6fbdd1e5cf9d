"""The app in a fresh `startproject`, whose users, language, zone and middleware are all unlike our own."""

import re
from contextlib import closing
from textwrap import dedent
from urllib.parse import urlsplit

import httpx
import pytest
from playwright.sync_api import expect

from tests.project.django_project import DjangoProject
from tests.support.installation import POSTGRES_URL, eventually
from tests.support.people import PASSWORD
from tests.support.servers import new_database

MODELS = """
import uuid

from django.contrib.auth.models import AbstractBaseUser, BaseUserManager, PermissionsMixin
from django.db import models

class Customer(AbstractBaseUser, PermissionsMixin):
    id = models.UUIDField(primary_key=True, default=uuid.uuid4)
    address = models.EmailField(unique=True)
    is_staff = models.BooleanField(default=True)
    USERNAME_FIELD = EMAIL_FIELD = "address"
    objects = BaseUserManager()

class Voucher(models.Model):
    owner = models.ForeignKey(Customer, models.CASCADE, related_name="tokens")
"""
SETTINGS = """
import json, os
import environ

INSTALLED_APPS = ["schedapp", *INSTALLED_APPS, "people"]
AUTH_USER_MODEL = "people.Customer"
MIDDLEWARE += ["django.contrib.auth.middleware.LoginRequiredMiddleware"]
PASSWORD_HASHERS = ["django.contrib.auth.hashers.MD5PasswordHasher"]
TIME_ZONE, LANGUAGE_CODE, USE_THOUSAND_SEPARATOR = "Asia/Tokyo", "de", True
STATIC_ROOT = BASE_DIR / "collected"
if url := os.environ.get("SHOP_DATABASE"):
    DATABASES["default"] = environ.Env.db_url_config(url)
DATABASES["default"]["ATOMIC_REQUESTS"] = True
exec(os.environ.get("SHOP_SETTINGS", ""))
"""
URLS = """
from django.urls import include
urlpatterns += [path("schedules/", include("schedapp.urls"))]
"""
PEOPLE = f"""
from django.contrib.auth.hashers import make_password
from django.contrib.auth.models import Group
from people.models import Customer
for name in ("boss", "clerk", "buyer"):
    password = make_password("{PASSWORD}")
    Customer.objects.create(address=name + "@example.com", password=password, is_superuser=name == "boss")
Customer.objects.get(address="clerk@example.com").groups.add(Group.objects.create(name="admin"))
"""
JOBS = """
jobs:
  - name: greet
    shell: echo "hello from $((6 * 7))"
    triggers: [{name: leap-day, cron: "0 3 29 2 *"}, {name: called, webhook: true}]
"""


class Project(DjangoProject):
    """`settings` is code that is added to the project's own."""

    def __init__(self, folder, settings=""):
        database = new_database(POSTGRES_URL) if POSTGRES_URL else ""
        super().__init__(folder, "shop", SHOP_DATABASE=database, SHOP_SETTINGS=settings)
        self.write("people/models.py", MODELS)
        self.append("shop/settings.py", SETTINGS)
        self.append("shop/urls.py", URLS)

    def manage(self, *arguments, status=0, settings=None):
        return super().manage(*arguments, status=status, env={} if settings is None else {"SHOP_SETTINGS": settings})

    def shell(self, *code, **options):
        self.write("script.py", "\n".join(map(dedent, code)))
        return self.manage("shell", "-v0", "-c", "import script", **options)

    def migrate(self, *aliases):
        self.shell(
            "from django.core.management import call_command",
            "call_command('makemigrations', 'people', verbosity=0)",
            "import importlib; importlib.invalidate_caches()",
            "call_command('migrate', verbosity=0)",
            *[f"call_command('migrate', 'schedapp', database={alias!r}, verbosity=0)" for alias in aliases],
            PEOPLE,
        )


@pytest.fixture(scope="module")
def project(tmp_path_factory):
    with closing(Project(tmp_path_factory.mktemp("project"))) as made:
        made.migrate()
        made.deploy(JOBS)
        yield made


def sign_in(page, project, name):
    page.context.clear_cookies()
    page.goto(f"{project.url}/schedules/")
    page.locator("[name=username]").fill(f"{name}@example.com")
    page.locator("[name=password]").fill(PASSWORD)
    page.locator("[type=submit]").click()
    page.wait_for_url(f"{project.url}/schedules/")


def test_a_superuser_gives_a_role_and_its_holder_runs_a_job(project, page):
    project.serve("up", "--grace", 0)
    project.runserver()
    sign_in(page, project, "clerk")  # The project's own group `admin` means nothing here.
    expect(page.get_by_text("This needs the viewer role")).to_be_visible()

    sign_in(page, project, "boss")
    page.goto(f"{project.url}/schedules/users/")
    page.get_by_label("User", exact=True).fill("clerk@example.com")
    page.get_by_role("radio", name="Operator").check()
    page.get_by_role("button", name="Give the role").click()
    expect(page.get_by_role("row", name="clerk@example.com")).to_contain_text("Operator")
    expect(page.get_by_text("buyer@example.com")).to_have_count(0)

    sign_in(page, project, "clerk")
    page.goto(f"{project.url}/admin/")
    expect(page.locator("#site-name")).to_have_text("Django-Verwaltung")
    page.locator("#content-main").get_by_role("link", name="Jobs", exact=True).click()
    page.locator("[name=_selected_action]").check()
    page.locator("[name=action]").select_option("run_now")
    page.locator("[name=index]").click()
    page.goto(f"{project.url}/schedules/runs/1/")
    expect(page.locator("#log")).to_contain_text("hello from 42")
    assert page.evaluate("typeof htmx") == "object"
    assert not (project.home / "secret.key").exists()

    # A webhook's sender has no account and no CSRF token.
    path = urlsplit(project.cli("url", "greet/called").stdout.strip()).path
    assert httpx.post(project.url + path, data={"a": "1"}, trust_env=False, timeout=60).json()["run"] == 2
    log = project.processes[-1].log
    eventually(lambda: "POST /schedules/hooks/(hidden) " in log.read_text())
    assert path not in log.read_text()

    # Nor has a job that runs elsewhere.
    project.cli("jobs", "create", "elsewhere", "--set", "external=true")
    path = urlsplit(project.cli("url", "elsewhere").stdout.strip()).path
    assert httpx.post(f"{project.url}{path}/fail", content="log", trust_env=False, timeout=60).text == "OK"
    eventually(lambda: "POST /schedules/ping/(hidden)/fail " in log.read_text())


def test_pages_and_the_api_under_asgi_with_collected_static_files(project):
    settings = (
        "DEBUG, ALLOWED_HOSTS, STATIC_URL = False, ['testserver'], 'https://cdn.example.com/'\n"
        "STORAGES = {'staticfiles': {'BACKEND': 'django.contrib.staticfiles.storage.ManifestStaticFilesStorage'}}"
    )
    code = """
        import re
        from asgiref.sync import async_to_sync
        from django.core.management import call_command
        from django.test import AsyncClient
        from people.models import Customer
        from schedapp.models import Grant

        call_command("collectstatic", verbosity=0)
        boss, buyer = (Customer.objects.get(address__startswith=name) for name in ("boss", "buyer"))
        client = AsyncClient()
        get, post = async_to_sync(client.get), async_to_sync(client.post)
        assert get("/schedules/jobs/").url == "/admin/login/?next=/schedules/jobs/"
        assert get("/schedules/api/v1/jobs").status_code == 401
        for missing in (get("/schedules/api/v1/job"), post("/schedules/api/v1/job")):
            assert missing.status_code == 404 and "The API has no /schedules/api/v1/job;" in missing.json()["detail"]
        for place in ("/nowhere/", "/schedules/login/", "/schedules/setup/"):
            theirs = get(place)
            assert theirs.status_code == 404 and "schedapp" not in theirs.text
        client.force_login(buyer)
        assert "schedapp" not in get("/admin/").text.lower()
        assert get("/admin/schedapp/job/").status_code == 403

        client.force_login(boss)
        assert "Content-Security-Policy" not in get("/admin/")
        assert "delete_selected" not in get("/admin/schedapp/job/").text
        assert "JST" in get("/admin/schedapp/job/1/change/").text
        assert "Go to the overview" in get("/schedules/users/nobody/").text
        for place in "jobs/greet/ jobs/greet/edit/ triggers/1/ calendar/ status/ account/ audit/".split() + [""]:
            ours = get(f"/schedules/{place}")
            assert ours.status_code == 200 and "'self' cdn.example.com;" in ours["Content-Security-Policy"], place
            assert not re.search(r'="-?\\d+,\\d+%?"', ours.text), place
        demoted = post(f"/schedules/users/{boss.pk}/", {"form": "user", "role": "viewer"})
        assert "always an administrator" in demoted.text

        made = post("/schedules/account/", {"form": "token"}, follow=True).text
        token = {"Authorization": "Bearer " + re.search(r"sched_[\\w-]+", made)[0]}
        patch = async_to_sync(client.patch)
        for change, status in [({"active": False}, 422), ({"password": "a" * 30}, 422), ({"role": "editor"}, 200)]:
            reply = patch("/schedules/api/v1/users/buyer@example.com", change, "application/json", headers=token)
            assert reply.status_code == status, reply.text
        buyer.delete()
        assert not Grant.objects.filter(role="editor")
    """
    project.shell(code, settings=settings)


def test_the_projects_logging_celery_and_cache_are_left_alone(project):
    settings = (
        "import celery; app = celery.Celery('shop', broker='memory://'); app.set_default()\n"
        "os.environ['CELERY_RESULT_BACKEND'], ALLOWED_HOSTS = 'cache+memory://', ['testserver']\n"
        "LOGGING = {'version': 1, 'disable_existing_loggers': False, 'root': {'level': 'ERROR'}}\n"
        "MIDDLEWARE.insert(0, 'django.middleware.cache.UpdateCacheMiddleware')\n"
        "MIDDLEWARE.append('django.middleware.cache.FetchFromCacheMiddleware')"
    )
    code = """
        import logging, os, celery
        from django.test import Client
        from people.models import Customer

        client = Client()
        client.force_login(Customer.objects.get(is_superuser=True))
        for place in ("jobs/", "alerts/", "status/"):
            assert client.get(f"/schedules/{place}").status_code == 200
        assert celery.current_app.main == "shop" and celery.current_app.conf.broker_url == "memory://"
        assert os.environ["CELERY_RESULT_BACKEND"] == "cache+memory://"
        assert (logging.root.level, logging.root.handlers) == (logging.ERROR, [])
        assert len(logging.getLogger("django").handlers) == 2
        for name in ("schedapp", "django.request", "apprise"):
            logger = logging.getLogger(name)
            assert (logger.level, logger.propagate, logger.handlers) == (logging.NOTSET, True, []), name
        assert "no-store" in client.get("/schedules/healthz")["Cache-Control"]
    """
    project.shell(code, settings=settings)


def test_the_project_can_undo_its_migrations_and_so_ours(project):
    code = """
        from django.core.management import call_command
        from django.db import connection
        call_command("migrate", verbosity=0)
        call_command("migrate", "people", "zero", verbosity=0)
        print([name for name in connection.introspection.table_names() if name.startswith(("schedapp", "people"))])
    """
    settings = "DATABASES['default'] = {'ENGINE': 'django.db.backends.sqlite3', 'NAME': ':memory:'}"
    assert project.shell(code, settings=settings) == "[]\n"


@pytest.mark.once
def test_the_app_can_be_removed_after_a_fan_out_and_an_event(tmp_path):
    with closing(DjangoProject(tmp_path, "shop")) as project:
        project.append("shop/settings.py", 'INSTALLED_APPS += ["schedapp"]')
        project.manage("migrate")
        project.deploy("""
            jobs:
              - {name: each, shell: "true", for_each: [a, b]}
              - {name: then, shell: "true", triggers: [{name: next, after: each}]}
        """)
        up = project.serve("up")
        project.cli("run", "each", "--wait")
        up.terminate()
        up.wait(60)
        assert len(project.json("runs", "list")) == 2
        assert "Unapplying schedapp.0001_initial... OK" in project.manage("migrate", "schedapp", "zero")


def test_secrets_follow_the_projects_key(tmp_path):
    """On an alias of their own, too."""
    alias = (
        "DATABASES['jobs'] = {'ENGINE': 'django.db.backends.sqlite3', 'NAME': BASE_DIR / 'jobs.db'}\n"
        "SCHEDAPP = {'DATABASE': 'jobs'}\n"
    )

    def key(current, *fallbacks):
        return f"{alias}SECRET_KEY, SECRET_KEY_FALLBACKS = {current!r}, {fallbacks!r}"

    project = Project(tmp_path, key("old"))
    assert "Run: manage.py migrate" in project.cli("jobs", "list", status=1).stderr
    project.migrate("jobs")
    project.cli("secrets", "set", "pin", input="1234")
    assert "SECRET_KEY_FALLBACKS" in project.manage("schedapp", "secrets", "list", status=1, settings=key("new"))
    assert "sched_" in project.manage("schedapp", "tokens", "create", "boss@example.com", settings=key("new", "old"))
    code = """
        from django.db import connections
        from schedapp.engine.secrets.store import reveal
        holding = [found.alias for found in connections.all() if "schedapp_run" in found.introspection.table_names()]
        print(reveal(["pin"]), holding)
    """
    assert project.shell(code, settings=key("new")) == "{'pin': '1234'} ['jobs']\n"


@pytest.mark.parametrize("arguments", [["restore", "backup.db"], ["copy-from-sqlite"]])
def test_commands_that_would_replace_the_projects_tables_are_refused(project, arguments):
    assert "the project's own tables" in project.cli(*arguments, status=2).stderr


def test_system_checks_name_what_will_not_work(project):
    settings = (
        "DATABASES['other'], SCHEDAPP = {'ENGINE': 'django.db.backends.dummy'}, {'DATABASE': 'other'}\n"
        "USE_TZ, NUMBER_GROUPING = False, 3\n"
        "MIDDLEWARE.remove('django.contrib.messages.middleware.MessageMiddleware')"
    )
    found = re.findall(r"\(schedapp\.(\w+)\)", project.manage("check", status=1, settings=settings))
    assert sorted(found) == ["E001", "E004", "E005", "W004"]
