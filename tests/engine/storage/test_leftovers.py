"""What else would pile up: stored code, its unpacked copies, sessions and pauses."""

import hashlib
import io
import os
import zipfile
from datetime import timedelta
from functools import partial

from django.contrib.sessions.models import Session

from schedapp.engine.definitions import bundles
from schedapp.engine.scheduling.pause import pause_triggers, resume_triggers
from schedapp.engine.storage.prune import prune
from schedapp.models import Bundle, Pause
from schedapp.runner import stored_code
from tests.support.world import ADMIN


def stored(version):
    with zipfile.ZipFile(file := io.BytesIO(), "w") as archive:
        archive.writestr("m.py", f"VERSION = {version}")
    digest = hashlib.sha256(file.getvalue()).hexdigest()
    bundles.store_bundles({digest: file.getvalue()})
    return digest


def test_stored_code_stays_while_it_is_current_pinned_in_use_or_recently_replaced(world):
    digests, pinned = [], [{"name": "t", "cron": "@yearly", "revision": 1}]
    for version in range(5):
        digests.append(stored(version))
        world.deploy({"jobs": [{"name": "job", "python": "m:f", "code": digests[-1], "triggers": pinned}]})
        world.set("+500d" if version == 3 else "+1d")
        if version == 1:
            world.start()
    list(prune(world.now))
    assert Bundle.objects.count() == 5
    world.work()
    list(prune(world.now))
    assert set(Bundle.objects.values_list("pk", flat=True)) == {digests[0], *digests[3:]}


def test_unpacking_new_code_clears_away_what_has_long_been_unused(db, tmp_path):
    unused, used, new = map(stored, range(3))
    unpacked = partial(stored_code.unpacked, tmp_path, read_archive=bundles.read_archive)
    for folder in [unpacked(unused), unpacked(used)]:
        os.utime(folder, (0, 0))
    unpacked(used)
    unpacked(new)
    assert {folder.name for folder in (tmp_path / "code").iterdir()} == {used, new}
    assert (unpacked(unused) / "m.py").read_text() == "VERSION = 0"


def test_expired_sessions_and_old_pauses_go(world):
    trigger = world.schedule(cron="@daily")
    for days in (1, 1000):
        Session.objects.create(session_key=str(days), expire_date=world.now + timedelta(days=days))
    pause_triggers([trigger], ADMIN, world.now)
    resume_triggers([trigger], ADMIN, world.set("+2d").now)
    list(prune(world.set("+500d").now))
    assert [session.pk for session in Session.objects.all()] == ["1000"]
    assert not Pause.objects.exists()
