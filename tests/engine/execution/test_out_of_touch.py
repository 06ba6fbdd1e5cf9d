"""A running attempt whose worker has gone quiet: how it shows, who hears of it, and giving it up."""

from datetime import timedelta

import pytest

from schedapp.alerts.channels import set_channel
from schedapp.alerts.detect import detect
from schedapp.engine.access import Actor, Role
from schedapp.engine.operations.cancel import cancel_run, give_up_run
from schedapp.models import Alert, Attempt, Event, Process
from schedapp.reports.health.problems import overview
from schedapp.services.scheduler import Scheduler
from schedapp.spec.alerts import ChannelSpec
from schedapp.spec.problems import InvalidInput
from tests.support.dashboard import started, words
from tests.support.workers import report_in
from tests.support.world import ADMIN

SILENT = "Out of touch since 12:00:30 UTC: worker on db-1 is silent, but the job may still be running."
AS_RELEASED = ["failed", "recovered", "late", "long", "missed", "skipped"]


@pytest.fixture
def run(world):
    channel = {"name": "ops", "url": "json://127.0.0.1/", "default": True, "on": AS_RELEASED}
    set_channel(ChannelSpec.parse(channel), ADMIN, world.now)
    run = started(world, {"retries": 1, "retry_delay": 0})
    world.claim()
    Attempt.objects.update(give_up_at=None)
    report_in(world)
    return run


def noticed(world, when, **options):
    detect(world.set(when).now, **options)
    alerts = Alert.objects.order_by("id")
    return [problem.title for problem in overview(world.now, 5).problems], [alert.title for alert in alerts]


def test_it_shows_and_is_told_once_its_lease_has_passed_until_its_worker_is_back(world, run):
    assert noticed(world, "+29s") == ([], [])
    assert noticed(world, "+2s") == noticed(world, "+1m") == (["job is out of touch"],) * 2
    assert world.reason() == Alert.objects.get().body.splitlines()[0] == f"{SILENT} It waits for a worker on db-1."
    report_in(world)
    assert (overview(world.now, 5).problems, world.reason()) == ([], "")


def test_another_run_that_loses_touch_later_is_told_anew_and_once(world, run):
    noticed(world, "+1m")
    world.start()
    world.claim()
    assert noticed(world, "+1m") == noticed(world, "+1m") == (["job is out of touch"] * 2,) * 2


def test_it_names_the_worker_that_adopted_it_and_when_it_will_be_given_up(world, run):
    Attempt.objects.update(worker="first", adopted_by="worker", give_up_at=world.now + timedelta(minutes=15))
    assert world.set("+1m").reason() == f"{SILENT} It will be given up at 12:15 UTC."
    Process.objects.all().delete()
    assert "worker on its machine is silent" in world.reason()


def test_nothing_is_told_of_it_before_its_worker_could_renew(world, run):
    assert noticed(world, "+2h", trust_leases=False)[1] == []
    assert noticed(world, "+30s")[1] == ["job is out of touch", "job is running too long"]


def test_a_scheduler_trusts_leases_only_after_a_whole_one_without_an_outage(world):
    scheduler = Scheduler()

    def trusts_after(seconds):
        for _ in range(0, seconds, 5):
            scheduler.turn(world.set("+5s").now)
        return scheduler.can_trust_leases(world.now)

    assert (trusts_after(0), trusts_after(30), trusts_after(5)) == (False, False, True)
    world.set("+1m")  # It is stuck on a locked database.
    assert (trusts_after(0), trusts_after(30), trusts_after(5)) == (False, False, True)
    scheduler.lose_touch()
    assert (trusts_after(0), trusts_after(30), trusts_after(5)) == (False, False, True)


def test_giving_up_loses_the_attempt_and_lets_its_retry_start(world, run):
    with pytest.raises(InvalidInput, match="nothing to give up"):
        give_up_run(run, ADMIN, world.now)
    give_up_run(run, Actor("ann", Role.OPERATOR, "cli"), world.set("+1m").now)
    lost = ("lost", "Given up by ann while its worker was out of touch.")
    assert list(run.attempts.order_by("number").values_list("state", "reason")) == [lost, ("queued", "")]
    with pytest.raises(InvalidInput, match="nothing to give up"):
        give_up_run(run, ADMIN, world.now)
    assert Event.objects.get(action="run.given_up").after == {"steps": ["main"]}


def test_giving_up_spares_the_steps_that_are_in_touch(world):
    run = started(world, "jobs: [{name: job, steps: [{name: a, shell: x}, {name: b, shell: x}]}]")
    world.claim(1)
    world.set("+1m").claim(1)
    give_up_run(run, ADMIN, world.now)
    assert world.steps() == {"a": "lost", "b": "running"}


def test_a_cancelled_run_says_that_it_cannot_be_stopped_and_ends_when_given_up(world, run):
    cancel_run(run, ADMIN, world.set("+1m").now)
    assert world.reason().startswith(f"Cancelled by admin. It cannot be stopped until its worker is back. {SILENT}")
    give_up_run(run, ADMIN, world.now)
    assert (run.state, run.attempts.count()) == ("cancelled", 1)


@pytest.mark.usefixtures("shown_world")
class TestInterfaces:
    def test_pages(self, world, run, pages):
        operator, url = pages("operator"), f"/runs/{run.pk}/"
        assert "Give it up" not in words(operator.get(url))
        world.set("+1m")
        assert all(SILENT in words(operator.get(path)) for path in (url, "/runs/", "/", "/problems/"))
        assert "Give it up" not in words(pages("viewer").get(url))
        operator.post(f"{url}cancel/")
        assert all(text in words(operator.get(url)) for text in ("cannot be stopped until", "Give it up"))
        assert "operator gave up on it" in words(operator.post(f"{url}give-up/", HTTP_REFERER=url, follow=True))
        assert "nothing to give up" in words(operator.post(f"{url}give-up/", HTTP_REFERER=url, follow=True))

    def test_admin(self, world, run, pages):
        world.set("+1m")
        operator, form = pages("operator"), {"action": "give_up", "_selected_action": run.pk}
        assert "run it twice at once" in words(operator.post("/admin/schedapp/run/", form))
        assert world.steps() == {"main": "running"}
        operator.post("/admin/schedapp/run/", form | {"confirmed": "yes"})
        assert world.steps() == {"main": "queued"}

    def test_api_and_command_line(self, world, run, terminal):
        key = str(run.pk)
        assert "nothing to give up" in terminal("runs", "give-up", key, "--yes", status=2).err
        terminal("problems", "--check")
        world.set("+1m")
        terminal("problems", "--check", status=1)
        shown = terminal.json("runs", "show", key)
        assert (shown["state"], shown["out_of_touch"], shown["attempts"][0]["out_of_touch"]) == ("running", True, True)
        assert "out of touch" in terminal("runs", "list").out
        assert f"schedapp runs give-up {key}" in terminal("runs", "cancel", key).err
        assert "run it twice at once" in terminal("runs", "give-up", key, status=2).err
        assert terminal.json("runs", "give-up", key, "--yes")["state"] == "cancelled"

    def test_a_running_attempts_note_shows_everywhere(self, run, pages, terminal):
        note = "Waiting for what it left in the background: xz (pid 12)."
        Attempt.objects.update(reason=note)
        assert all(note in words(pages().get(path)) for path in (f"/runs/{run.pk}/", "/runs/"))
        shown = terminal.json("runs", "show", str(run.pk))
        assert shown["reason"] == shown["attempts"][0]["reason"] == terminal.json("runs", "list")[0]["reason"] == note
