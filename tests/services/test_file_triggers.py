"""Triggers that watch files. The folders are real, and the watchers' rounds are made by the test."""

import errno
import os
import threading
import time
from datetime import timedelta
from pathlib import Path
from unittest.mock import patch

import pytest

import schedapp
from schedapp.alerts.channels import set_channel
from schedapp.alerts.detect import detect
from schedapp.engine.definitions import edit
from schedapp.engine.heartbeats import beat, new_process, sign_off
from schedapp.engine.scheduling.files import OutOfDate, Seen, decide_on_existing, record_files
from schedapp.engine.scheduling.pause import pause_triggers, resume_triggers, start_maintenance
from schedapp.engine.storage.restore_guard import BACKUP_MARK, hold_if_restored
from schedapp.models import Alert, SeenFile, Setting, Watch
from schedapp.models.clock import current_time
from schedapp.reports.health.problems import overview
from schedapp.reports.history.why import explain
from schedapp.services.files import watcher as watcher_module
from schedapp.services.files.listing import list_files
from schedapp.services.files.watcher import FileWatcher
from schedapp.spec.alerts import ChannelSpec
from schedapp.spec.problems import InvalidInput
from tests.support.installation import eventually
from tests.support.world import ADMIN


class Scene:
    """Files bear the real time, so the world starts a minute before it, and each round moves it on."""

    def __init__(self, world, folder):
        self.world, self.folder, self.workers = world, folder, {}
        (folder / "in").mkdir()
        world.set(current_time() - timedelta(minutes=1))

    def deploy(self, files="in/*.csv", name="job", job=None, **keys):
        job = {"name": name, **(job or {"shell": "true"}), "triggers": [{"name": "t", "files": files, **keys}]}
        self.world.deploy({"jobs": [job]}, folder=str(self.folder))
        return self.world.trigger(name)

    def worker(self, *queues):
        process = new_process("worker", 1, list(queues) or ["*"])
        self.workers[process.name] = process, FileWatcher(process)
        return process

    def stop(self, process):
        sign_off(self.workers.pop(process.name)[0])

    def write(self, name, text="a"):
        (path := self.folder / name).parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text)
        return path

    def look(self, rounds=2):
        for _ in range(rounds):
            self.world.set("+60s")
            for process, _ in self.workers.values():
                beat(process, self.world.now)
            for _, watcher in self.workers.values():
                began = time.monotonic()
                watcher.look(self.world.now)
                # A watcher dates its runs from the end of its look, and no run is claimed before its time.
                self.world.set(self.world.now + timedelta(seconds=time.monotonic() - began))
        return [os.path.relpath(run.settings["inputs"]["file"], self.folder) for run in self.world.runs()]

    def problems(self):
        found = overview(self.world.now, 9).problems
        return [f"{each.title}. {each.cause}" for each in found if each.kind in ("unwatched", "existing_files")]


@pytest.fixture
def scene(world, tmp_path, monkeypatch):
    monkeypatch.setattr(watcher_module, "_PATIENCE_SECONDS", 30)
    return Scene(world, tmp_path)


def touch_until_ctime_changes(path, change):
    before = path.stat().st_ctime
    eventually(lambda: change() or path.stat().st_ctime != before)


def test_each_new_or_changed_file_gets_one_run_from_two_workers_once_it_is_stable(scene):
    scene.deploy()
    scene.worker(), scene.worker()
    for name in ("in/.hidden.csv", "in/b.txt", "in/deep/c.csv", "in/folder.csv/d"):
        scene.write(name)
    for size in range(1, 4):
        path = scene.write("in/a.csv", "a" * size)
        assert scene.look(1) == []
    assert scene.look(3) == ["in/a.csv"]
    assert scene.world.runs()[0].created_by == "the file in/a.csv"
    touch_until_ctime_changes(path, lambda: path.chmod(0o600))
    assert scene.look() == ["in/a.csv"]
    scene.write("in/a.csv", "changed")
    assert scene.look(3) == ["in/a.csv"] * 2
    assert scene.problems() == []


def test_after_a_restore_files_that_may_have_run_wait_for_a_decision(scene):
    asked_for = scene.write("in/asked-for.csv")
    scene.world.set(current_time())
    trigger = scene.deploy()
    scene.worker(), scene.look(1)
    assert decide_on_existing(trigger, ADMIN, scene.world.now, run=True) == 1
    scene.write("in/since-the-backup.csv")
    Setting.write(BACKUP_MARK, "a time")
    hold_if_restored(current_time())
    assert scene.look(3) == []
    assert "found 2 files already there" in scene.problems()[0]
    scene.write(asked_for, "changed")
    assert scene.look(3) == ["in/asked-for.csv"]


def test_stable_for_is_kept(scene):
    scene.deploy({"pattern": "in/*", "stable_for": "150s"})
    scene.worker(), scene.write("in/a")
    assert (scene.look(3), scene.look(1)) == ([], ["in/a"])


def test_a_worker_that_is_out_of_date_writes_nothing(scene):
    scene.deploy()
    first, second, files = Watch.objects.get(), Watch.objects.get(), {"in/a.csv": Seen(1, 1, 1, "handled")}
    record_files(first, files, scene.world.now, "/")
    with pytest.raises(OutOfDate):
        record_files(second, files, scene.world.now, "/")
    assert len(scene.world.runs()) == 1


def test_a_fault_halfway_is_shown_and_loses_and_doubles_nothing(scene):
    scene.deploy()
    scene.worker(), scene.write("in/a.csv")
    with patch("schedapp.engine.scheduling.outside_events.propagate", lambda *_: 1 / 0):
        for _ in range(2):
            assert (scene.look(3), "ZeroDivisionError" in str(scene.problems())) == ([], True)
    assert (scene.look(3), scene.problems()) == (["in/a.csv"], [])


def test_a_file_that_is_moved_away_and_comes_again_runs_again_but_a_remounted_one_does_not(scene):
    scene.deploy()
    scene.worker()
    path, away = scene.write("in/a.csv"), scene.folder / "done.csv"
    scene.look()
    path.rename(away)
    scene.look(1)
    touch_until_ctime_changes(away, lambda: away.chmod(0o600))
    away.rename(path)
    assert len(scene.look()) == 2
    path.unlink()
    scene.write("in/a.csv", "between two looks")
    assert len(scene.look()) == 3
    path.parent.rename(scene.folder / "unmounted")
    path.parent.mkdir()
    scene.look()
    (scene.folder / "unmounted").replace(path.parent)
    assert len(scene.look()) == 3
    path.unlink()
    scene.look(1)
    scene.world.set("+31d")
    scene.look(1)
    assert not SeenFile.objects.exists()


def test_an_outage_is_shown_and_its_files_are_found(scene):
    scene.deploy(queue="files")
    scene.worker("default"), scene.write("in/before the first worker.csv")
    assert scene.look() == []
    assert "No worker of the queue files is running" in scene.problems()[0]
    worker = scene.worker("files")
    assert (len(scene.look()), scene.problems()) == (1, [])
    scene.stop(worker)
    os.utime(scene.write("in/newer.csv"), (2000, 2000))
    os.utime(scene.write("in/older.csv"), (1000, 1000))
    assert (len(scene.look()), len(scene.problems())) == (1, 1)
    scene.worker("files")
    assert scene.look()[1:] == ["in/older.csv", "in/newer.csv"]


def test_files_that_were_already_there_are_shown_first(scene, pages, terminal):
    odd = "in/<i id=\"x\">\n$(id) 'é'.csv"
    scene.write(odd), scene.write("in/b.csv"), scene.write("in/c.txt")
    scene.world.set("+2m")
    trigger = scene.deploy(auto_activate=False)
    scene.worker()
    assert (scene.look(), scene.problems()) == ([], [])
    assert "had not been activated" in terminal("triggers", "files", "job/t", "--run", status=2).err
    resume_triggers([trigger], ADMIN, scene.world.now)
    assert (scene.look(), "found 2 files already there" in scene.problems()[0]) == ([], True)
    assert '">\\n$(id)' in terminal("triggers", "files", "job/t").out
    assert "&lt;i id=" in pages("viewer").get(f"/triggers/{trigger.pk}/").text
    assert "2 files already there" in str(
        explain(scene.world.trigger(), f"{scene.world.now:%F %H:%M}", scene.world.now)
    )
    for _ in range(2):
        pages("operator").post(f"/triggers/{trigger.pk}/files/", {"run": "yes"})
    assert (sorted(scene.look(3)), scene.problems()) == ([odd, "in/b.csv"], [])
    for run in scene.world.runs():
        assert '<i id="x">' not in pages("viewer").get(f"/runs/{run.pk}/").text
    terminal("triggers", "update", "job/t", "--files", "in/*")
    scene.look()
    assert terminal.json("triggers", "files", "job/t")["files"] == ["in/c.txt"]
    assert "1 file will be ignored" in terminal("triggers", "files", "job/t", "--ignore").out
    assert (len(scene.look()), scene.problems()) == (2, [])
    assert decide_on_existing(trigger, ADMIN, scene.world.now, run=True) == 0


def test_pauses_deleting_and_a_long_queue(scene, monkeypatch):
    monkeypatch.setattr("schedapp.engine.scheduling.events.MOST_UNFINISHED", 2)
    trigger = scene.deploy()
    scene.worker()
    for name in "abc":
        scene.write(f"in/{name}.csv")
    assert len(scene.look(3)) == 2
    scene.world.work()
    assert len(scene.look(1)) == 3
    pause_triggers([trigger], ADMIN, scene.world.now)
    scene.write("in/d.csv")
    assert (scene.look()[-1], scene.world.runs()[-1].cause) == ("in/d.csv", "paused")
    edit.delete(trigger, ADMIN, scene.world.now)
    scene.write("in/e.csv")
    assert (len(scene.look()), SeenFile.objects.count()) == (4, 0)


def test_what_cannot_be_read_is_named(scene, monkeypatch):
    scene.deploy("missing/*")
    scene.worker(), scene.worker()
    scene.look()
    assert scene.problems() == [
        f"job/t cannot see its files. It cannot read {scene.folder}/missing: No such file or directory."
    ]
    scene.write("missing/good"), scene.write(os.fsdecode(b"missing/caf\xe9"))
    assert (scene.look(), "is not UTF-8" in scene.problems()[0]) == (["missing/good"], True)
    scene.folder /= "on another machine"
    scene.deploy("*")
    scene.look()
    assert "on another machine: No such" in scene.problems()[0]
    scene.folder = scene.folder.parent
    assert "is a folder" in list_files(str(scene.folder), "in").problem
    monkeypatch.setattr("schedapp.services.files.listing.MOST_FILES", 0)
    assert "More than 0 files" in list_files(str(scene.folder), "*/*").problem


def test_a_trigger_that_cannot_see_its_files_is_alerted_as_late(scene):
    def told(when):
        detect(scene.world.set(when).now)
        return [f"{alert.title}: {alert.body}" for alert in Alert.objects.order_by("id")]

    channel = ChannelSpec.parse({"name": "ops", "url": "json://127.0.0.1/", "default": True})
    set_channel(channel, ADMIN, scene.world.now)
    trigger = scene.deploy()
    assert (told("+0s"), told("+299s")) == ([], [])
    [alert] = told("+2s")
    assert alert.startswith("job/t cannot see its files: No worker of the queue default is running.")
    assert (len(told("+5h")), len(told("+1h"))) == (1, 2)
    scene.worker(), scene.look()
    assert len(told("+0s")) == 2
    (scene.folder / "in").rmdir()
    for expected in (2, 2, 3):
        scene.look(3)
        assert len(alerts := told("+0s")) == expected
    assert "It cannot read" in alerts[-1]
    pause_triggers([trigger], ADMIN, scene.world.now)
    assert (len(told("+0s")), len(told("+7h"))) == (3, 3)
    resume_triggers([trigger], ADMIN, scene.world.now)
    start_maintenance(ADMIN, scene.world.now, until=None)
    assert (len(told("+0s")), len(told("+7h"))) == (3, 3)


def test_a_worker_that_is_draining_hands_its_folders_over(scene):
    scene.deploy()
    draining, stop = scene.worker(), threading.Event()
    scene.look()
    watcher = scene.workers[draining.name][1]
    watcher.look = lambda _: None  # It goes on beating.
    stop.set()
    with patch.object(watcher_module, "connections"):
        watcher.run(stop)
    assert "shutting down" in scene.problems()[0]
    scene.worker(), scene.write("in/a.csv")
    assert (scene.look(), scene.problems()) == (["in/a.csv"], [])


@pytest.mark.parametrize(("call", "denied"), [("scandir", "in/x"), ("lstat", "in/x/a.csv"), ("scandir", "in")])
def test_files_do_not_run_again_when_permission_is_given_back(scene, call, denied):
    """The refusal is played, because root can read anything."""
    allowed = getattr(os, call)

    def refusing(path, *rest, **options):
        if str(path) == str(scene.folder / denied):
            raise PermissionError(errno.EACCES, "Permission denied", str(path))
        return allowed(path, *rest, **options)

    scene.deploy("in/**")
    scene.worker()
    path = scene.write("in/x/a.csv")
    scene.look()
    with patch.object(os, call, refusing):
        scene.look()
    assert f"{denied}: Permission denied" in scene.problems()[0]
    touch_until_ctime_changes(path, lambda: path.chmod(0o644))
    assert (scene.look(3), scene.problems()) == (["in/x/a.csv"], [])


def test_a_job_that_begins_with_an_approval_is_watched_where_its_work_runs(scene):
    steps = [{"name": "ask", "approval": True}, {"name": "load", "needs": "ask", "shell": "true", "queue": "files"}]
    scene.deploy(job={"steps": steps})
    scene.worker("files"), scene.write("in/a.csv")
    assert (scene.look(), scene.problems()) == (["in/a.csv"], [])


def test_the_cache_does_not_take_a_changed_file_for_the_same_input(scene):
    scene.write("steps.py", "def load(file): pass")
    scene.deploy(job={"python": "steps:load", "cache": True})
    scene.worker()
    for text in ("a", "changed"):
        scene.write("in/a.csv", text), scene.look()
        assert len(scene.world.work()) == 1


def test_a_folder_that_hangs_holds_up_no_other(scene, monkeypatch):
    released = threading.Event()

    def hanging(folder, pattern):
        assert pattern != "slow/*" or released.wait(60)
        return list_files(folder, pattern)

    monkeypatch.setattr(watcher_module, "list_files", hanging)
    monkeypatch.setattr(watcher_module, "_PATIENCE_SECONDS", 0)
    scene.deploy("slow/*", "slow"), scene.deploy(), scene.worker(), scene.write("in/a.csv"), scene.write("slow/a")
    eventually(lambda: scene.look(1) and "has not answered" in str(scene.problems()))
    released.set()
    eventually(lambda: scene.look(1) and scene.world.runs("slow") and not scene.problems())


def test_patterns(tmp_path):
    folder = tmp_path / "odd [1]*"
    for name in ("a.csv", ".b.csv", "x/c.csv", "x/y/d.csv", "x/y/E.CSV", ".z/f.csv"):
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).touch()
    (folder / "x/loop").symlink_to(folder)
    (folder / "broken.csv").symlink_to("nowhere")
    os.mkfifo(folder / "pipe.csv")
    for pattern, expected in {
        "*.csv": {"a.csv"},
        "./.*": {".b.csv"},
        "**/*.csv": {"a.csv", "x/c.csv", "x/y/d.csv"},
        "x/**": {"x/c.csv", "x/y/d.csv", "x/y/E.CSV"},
        "*/y/[a-d].???": {"x/y/d.csv"},
        "x/c.csv": {"x/c.csv"},
        "x/not yet.csv": set(),
        f"{tmp_path}/*/a.csv": {f"{folder}/a.csv"},
    }.items():
        listing = list_files(str(folder), pattern)
        assert (set(listing.files), listing.problem) == (expected, ""), pattern


def test_the_editor_the_sdk_and_slips(world, form):
    url = f"/triggers/{world.schedule(cron='@daily').pk}/edit/"
    editor = form(url).fill({"kind": "files"})
    assert "required" in editor.press().errors["files_pattern"]
    editor.fill({"files_pattern": "in/*.csv", "files_stable_for": "1m"}).save()
    assert world.trigger().written() == {"name": "t", **schedapp.Files(Path("in/*.csv"), "1m").written()}
    assert Watch.objects.count() == 1
    form(url).fill({"kind": "webhook"}).save()
    assert Watch.objects.count() == 0
    for slip in ("", "in/", "in/*.{csv,tsv}", "$HOME/*", "in\\*.csv", "s3://bucket/*", ["a", "b"], True):
        with pytest.raises(InvalidInput, match="files"):
            world.schedule(files=slip)


@pytest.mark.once
def test_a_real_worker_runs_a_task_that_moves_its_file_away(installation):
    installation.write("in/.keep", "")
    tasks = """
        from datetime import timedelta
        from pathlib import Path
        import schedapp
        env = schedapp.TaskEnvironment("shop")

        @env.task(triggers=schedapp.Trigger("t", schedapp.Files("in/*.csv", timedelta(seconds=1))))
        def load(file: str):
            Path(file).rename(Path(file).parent.parent / Path(file).read_text())
    """
    installation.deploy(tasks, name="tasks.py")
    installation.serve("worker")
    for text in ("first", "second"):
        installation.write("draft", text).rename(installation.folder / "in/-a $b 'c'.csv")
        eventually((installation.folder / text).exists)
    assert installation.query("SELECT count(*) FROM schedapp_run") == [(2,)]
