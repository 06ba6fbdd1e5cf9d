"""Sends every form twice, as on a slow link, and then reloads. It fails while a template has a form that it skips."""

import re
from contextlib import closing
from http.client import HTTPConnection
from pathlib import Path
from urllib.parse import urljoin, urlsplit

import pytest
from django.apps import apps
from django.contrib.auth.models import User
from django.template import engines
from django.template.loaders.filesystem import Loader
from playwright.sync_api import expect

import schedapp
from schedapp.engine.accounts.first_admin import setup_path
from schedapp.engine.accounts.users import find_user
from schedapp.engine.scheduling.files import Seen, record_files
from schedapp.models import Channel, Grant, Pool, Submission, Trigger, Watch
from schedapp.models.installation import Claimant
from tests.support.external import Reporter
from tests.support.people import PASSWORD

TEMPLATES = Path(schedapp.__file__).parent / "templates"
POSTS = re.compile(r"""(?<!-)method=["']?post["']?""", re.IGNORECASE)
# This one exists only when single sign-on is set up, and does nothing but leave for the provider.
NOT_SENT = {"schedapp/accounts/login.html#2"}
NOT_SENT |= {f"schedapp/importing/beat.html#{number}" for number in (1, 2)}  # Only a project has them.


def labelled(source, name):
    """Give each form that posts an attribute that says where it is written."""
    name, numbers = str(name).removeprefix("schedapp/standalone/"), iter(range(1, 100))  # That folder is in DIRS.
    return POSTS.sub(lambda found: f'{found[0]} data-written-in="{name}#{next(numbers)}"', source)


def every_form():
    sources = [labelled(path.read_text(), path.relative_to(TEMPLATES)) for path in TEMPLATES.rglob("*.html")]
    return {"admin/change_list.html#1", *re.findall(r'data-written-in="(.*?)"', "".join(sources))}


def everything_stored():
    models = [User, *(model for model in apps.get_app_config("schedapp").get_models() if model is not Submission)]
    return {model.__name__: list(model.objects.order_by("pk").values()) for model in models}


class ImpatientUser:
    def __init__(self, page, url):
        self.page, self.url, self.sent = page, url, set()

    def open(self, path, **fields):
        assert self.page.goto(urljoin(self.url, path)).ok, path
        for name, value in fields.items():
            self.page.fill(f"[name='{name}']", value)

    def press(self, button):
        """`button` is a CSS selector, or its text. It may be in a closed menu."""
        is_selector = button.startswith(("#", "["))
        found = self.page.locator(button) if is_selector else self.page.locator("button", has_text=button)
        label, asks = found.first.evaluate("""(button) => {
            button.click();
            return [button.form.dataset.writtenIn, document.getElementById("confirm")?.open];
        }""")
        if asks:
            self.page.locator("#confirm [value=yes]").click()
        return label

    def press_for_question(self, button):
        before = everything_stored()
        with self.page.expect_navigation():
            self.sent.add(self.press(button))
        assert everything_stored() == before

    def press_twice(self, button, *, stores=True):
        """The first request reaches the server, but its answer never reaches the browser."""
        page, before, first = self.page, everything_stored(), {}
        jar = page.context.cookies()

        def lose_the_answer(route, request):
            if request.method != "POST" or request.headers.get("hx-boosted") != request.headers.get("hx-request"):
                return route.fallback()
            cookies = "; ".join(f"{cookie['name']}={cookie['value']}" for cookie in jar)
            with closing(HTTPConnection(urlsplit(self.url).netloc, timeout=30)) as server:
                server.request(
                    "POST", request.url.removeprefix(self.url), request.post_data, request.headers | {"cookie": cookies}
                )
                first["location"] = server.getresponse().getheader("Location")
            return route.fulfill(status=204)

        page.route("**/*", lose_the_answer)
        with page.expect_response(lambda response: response.status == 204 and response.request.method == "POST"):
            label = self.press(button)
        page.unroute("**/*")
        done = everything_stored()
        assert first["location"], f"{label} was refused, or did not redirect"
        assert (done != before) == stores, label

        with page.expect_response(lambda response: response.request.redirected_from) as answer:
            self.press(button)
        assert answer.value.url == urljoin(self.url, first["location"]), label
        if answer.value.request.is_navigation_request():
            page.wait_for_function("performance.getEntriesByType('navigation')[0].redirectCount")
            page.wait_for_url(lambda url: url.partition("#")[0] == answer.value.url)
        assert not re.search(r'"banner error"|<li class="error"', answer.value.text()), label
        secret = page.locator("#shown-once").all_inner_texts()
        reloaded = page.reload()
        assert (reloaded.request.method, reloaded.status, reloaded.url) == ("GET", 200, answer.value.url), label
        assert page.locator("#shown-once").all_inner_texts() == secret
        assert everything_stored() == done, label
        self.sent.add(label)
        return "".join(secret)


@pytest.fixture
def user(page, live_server, monkeypatch):
    read, [cache] = Loader.get_contents, engines["django"].engine.template_loaders
    monkeypatch.setattr(Loader, "get_contents", lambda self, at: labelled(read(self, at), at.template_name))
    cache.reset()
    # A hidden tab does not poll. A poll could remove a button between its two presses.
    page.add_init_script("Object.defineProperty(document, 'hidden', {value: true})")
    yield ImpatientUser(page, live_server.url)
    cache.reset()


@pytest.mark.filterwarnings("ignore:.*imghdr")
@pytest.mark.long
def test_every_form_acts_once_when_sent_twice_and_reloaded(user, shown_world, webhook):
    accounts(user)
    definitions(user, shown_world)
    triggers(user, shown_world)
    runs(user, shown_world)
    management(user, webhook)
    external_jobs(user, shown_world)
    teams(user)
    admin(user, shown_world)
    assert every_form() - user.sent == NOT_SENT


def accounts(user):
    user.open(setup_path(), username="admin", password=PASSWORD)
    user.press_twice("[type=submit]")
    user.open("/users/", name="sam")
    assert user.press_twice("Create invitation link")
    user.open(f"/users/{find_user('sam').pk}/")
    user.press_twice("Disable")
    user.press_twice("Enable")
    link = user.press_twice("New invitation link")
    user.page.fill("[name=email]", "sam@example.com")
    user.press_twice("Save")
    user.press_twice("Sign out", stores=False)
    user.open(link, password=PASSWORD)
    user.press_twice("[type=submit]")
    user.open("/account/", current_password=PASSWORD, new_password=f"new {PASSWORD}")
    user.press_twice("Change password")
    assert user.press_twice("Create token") not in str([everything_stored(), list(Submission.objects.values())])
    user.press_twice("Revoke")
    user.press_twice("[name=preset]:not([data-own-zone])", stores=False)
    expect(user.page.get_by_label("Display zone: UTC")).to_be_visible()
    user.open("/admin/")
    user.press_twice("Sign out", stores=False)
    Grant.objects.filter(user__username="sam").delete()
    user.open("/login/", username="sam", password=f"new {PASSWORD}")
    user.page.click("[type=submit]")
    expect(user.page.get_by_text("You are signed in as sam")).to_be_visible()
    user.press_twice("Sign out", stores=False)
    user.open("/login/", username="admin", password=PASSWORD)
    user.press_twice("[type=submit]")


def definitions(user, world):
    user.open("/")
    user.press_twice("[action$='/demo/load/'] button")
    user.press_twice("[action$='/demo/remove/'] button")
    user.open("/triggers/new/", **{"job.name": "typed", "job.shell": "true", "cron": "0 9 * * *"})
    user.press_twice("Save")
    user.open("/jobs/typed/edit/", **{"job.shell": "false"})
    user.press_twice("Save")
    user.open("/jobs/typed/revisions/1/")
    user.press_twice("[action$='/revert/'] button")
    user.press_twice("Delete the job")
    world.deploy({"pools": [{"name": "db", "slots": 2}]}, source="pools.yaml")
    user.open(f"/schedules/pools/{Pool.objects.get(name='db').pk}/delete/")
    user.press_twice("Delete")
    user.open("/import/", text="30 2 * * * echo imported")
    user.press_for_question("Preview")
    user.press_twice("[name=save]")


def triggers(user, world):
    trigger = world.schedule(cron="0 * * * *")
    Trigger.objects.filter(pk=trigger.pk).update(problem="The clock was set back.")
    user.open(f"/triggers/{trigger.pk}/")
    user.press_twice("[action$='/dismiss-flag/'] button")
    user.press_twice("[action$='/skip/'] button")
    user.page.fill("#until", "2026-06-02T12:00")
    user.press_twice("[action$='/pause-until/'] button")
    user.press_twice("[value=resume]")
    user.open("/triggers/")
    user.press_twice(f"#run-{trigger.pk}")
    user.press_twice(f"#switch-{trigger.pk}")
    user.page.check(f"[data-select][value='{trigger.pk}']")
    user.press_twice("#bulk [value=resume]")
    user.open("/maintenance/", until="2h")
    user.press_twice("Pause")
    user.press_twice("End now")
    user.open(f"/triggers/{trigger.pk}/backfill/?from=2026-05-01&to=2026-05-01")
    user.press_twice("Start 24 runs")
    user.press_twice("[form=cancel]")
    user.open(f"/triggers/{world.schedule({'name': 'called'}, webhook=True).pk}/")
    user.press_twice("Create the address")
    user.press_twice("Rotate the address")
    watching = world.schedule({"name": "watching"}, files="*.csv")
    record_files(Watch.objects.get(), {"old.csv": Seen(1, 1, 1, "existing")}, world.now)
    user.open(f"/triggers/{watching.pk}/")
    user.press_twice("Run it")
    leading = world.schedule({"name": "leading"}, cron="0 9 * * *")
    world.schedule({"name": "trailing"}, after="leading")
    user.open(f"/triggers/{leading.pk}/")
    user.press_for_question("Pause")
    user.press_twice("Pause anyway")
    behind = world.schedule({"name": "behind"}, cron="0 9 * * *", start="2026-01-01", missed="all", auto_activate=False)
    user.open(f"/triggers/{behind.pk}/")
    user.press_for_question("Activate")
    user.press_twice("Activate and start the runs")
    user.press_twice("Delete")


def runs(user, world):
    steps = [{"name": "load", "shell": "true"}, {"name": "report", "needs": ["load"], "shell": "true"}]
    world.schedule({"name": "steps", "steps": steps}, cron="0 9 * * *")
    user.open("/jobs/steps/run/")
    user.press_twice("Start the run")
    user.press_twice("[form=cancel]")
    for form in ("clear", "retry", "clear-step", "mark-succeeded"):
        world.work(fail=["load"])
        user.page.reload()
        user.press_twice(f"[form={form}]")
    world.work(fail=["report"])
    user.open("/runs/?job=steps")
    user.page.check("[data-select]")
    user.press_for_question("#bulk [value=retry]")
    user.press_twice("Retry 1 run")
    world.claim(worker=Claimant("silent", give_up_after=900))
    world.tick("+2m")
    user.open(f"/runs/{world.runs('steps')[0].pk}/")
    user.press_twice("[form=give-up]")
    world.schedule({"name": "chain", "depends_on_past": True}, cron="0 * * * *")
    world.tick("2026-06-01 14:00")
    user.open(f"/runs/{world.runs('chain')[-1].pk}/")
    user.press_twice("[form=waive]")
    world.schedule({"name": "gated", "steps": [{"name": "gate", "approval": True}]})
    user.open(f"/runs/{world.start('gated').pk}/", note="Fine")
    user.press_twice("[value=approve]")
    world.schedule({"name": "first"})
    world.schedule({"name": "second"}, after={"jobs": "first", "state": "any"})
    user.open(f"/runs/{world.start('first').pk}/")
    for failing, form in (([], "clear-downstream"), (["main"], "retry-downstream"), ([], "clear"), ([], "downstream")):
        world.work(fail=failing)
        user.page.reload()
        user.press_twice(f"[form={form}]")


def management(user, webhook):
    user.open("/feeds/", name="Nightly")
    assert user.press_twice("[action='/feeds/'] button")
    user.press_twice("Revoke")
    user.open("/secrets/", name="key", value="private")
    user.press_twice("[action='/secrets/'] button")
    user.press_twice("[action='/secrets/delete/'] button")
    user.open("/status/workers/", name="db-1")
    assert user.press_twice("Add worker")
    user.press_twice("Revoke")
    user.open("/status/", log_days="3")
    user.press_twice("Save")
    user.open("/alerts/channels/new/", name="ops", url=webhook.url)
    user.press_twice("#content [type=submit]")
    user.press_twice("[action$='/test/'] button")
    user.open(f"/alerts/channels/{Channel.objects.get().pk}/")
    user.press_twice("Delete")


def external_jobs(user, world):
    Reporter(world, {"name": "elsewhere"}, cron="0 2 * * *", timezone="America/New_York").daily_at("02:00")
    user.open("/jobs/elsewhere/")
    user.press_twice("Use UTC")
    user.press_twice("Rotate the address")


def teams(user):
    user.open("/teams/", name="data")
    user.press_twice("Create team")
    user.page.fill("[name=user]", "sam")
    user.press_twice("Give the role")
    user.press_twice("Allow the shared workers")
    user.press_twice("Remove")
    user.press_twice("Delete")


def admin(user, world):
    user.open("/admin/schedapp/trigger/?q=chain")
    user.page.check("#action-toggle")
    user.page.select_option("[name=action]", "run_now")
    user.press_twice("[name=index]")
    user.open(f"/admin/schedapp/trigger/{world.trigger('chain').pk}/change/", name="renamed")
    user.press_twice("[name=_save]")
    user.open(f"/admin/schedapp/job/{world.job('chain').pk}/delete/")
    user.press_twice("#content [type=submit]")
