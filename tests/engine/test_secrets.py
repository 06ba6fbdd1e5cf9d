import json
from pathlib import Path

import pytest

from schedapp.alerts.channels import set_channel
from schedapp.engine.access import SYSTEM
from schedapp.engine.execution.outputs import open_handle, upstream_outputs
from schedapp.engine.secrets import keys, rotation
from schedapp.engine.secrets.store import decrypt, reveal, set_secret
from schedapp.models import Channel, Event, Secret
from schedapp.spec.alerts import ChannelSpec
from schedapp.spec.problems import Conflict, InvalidInput
from schedapp.spec.secrets import as_pasted

OLD_KEY, NEW_KEY = "old-" * 15, "new-" * 15
AWKWARD = 'it\'s "pässword" $5 a/b'


@pytest.fixture
def stored(world, settings, tmp_path):
    """A home of its own, with two things encrypted under the old key."""
    settings.SCHEDAPP, settings.SECRET_KEY = settings.SCHEDAPP | {"HOME": tmp_path}, OLD_KEY
    keys.key_file().write_text(OLD_KEY)
    assert keys.open_with_key()
    set_secret("key", "value", SYSTEM, world.now)
    set_channel(ChannelSpec.parse({"name": "ops", "url": "json://127.0.0.1/"}), SYSTEM, world.now)


def is_readable_after_restart(settings):
    settings.SECRET_KEY = keys.key_file().read_text().strip()
    assert keys.open_with_key()
    assert keys.key_file().read_text().strip() == settings.SECRET_KEY
    return (reveal(["key"]), decrypt(Channel.objects.get().encrypted)) == ({"key": "value"}, "json://127.0.0.1/")


def test_a_value_is_stored_encrypted_and_comes_back_through_no_route(api):
    admin = api()
    replies = [admin.put("/api/v1/secrets/key", {"value": AWKWARD}, "application/json"), admin.get("/api/v1/secrets")]
    assert reveal(["key"]) == {"key": AWKWARD}
    assert "ssword" not in str([*Secret.objects.values(), *Event.objects.values(), *(r.text for r in replies)])


@pytest.mark.parametrize("value", ["", " \n", "private\0", "private" * 10_000, "private\ud800"])
def test_a_bad_value_is_refused_without_being_repeated(api, value):
    reply = api().put("/api/v1/secrets/key", json.dumps({"value": value}), "application/json")
    assert (reply.status_code, "private" in reply.text, Secret.objects.count()) == (422, False, 0)


def test_the_list_shows_who_uses_each_and_deleting_one_in_use_needs_a_yes(world, api):
    world.schedule({"secrets": {"A": "key", "B": "absent"}}, cron="0 * * * *")
    set_secret("key", "value", SYSTEM, world.now)
    admin = api()
    listed = [(row["name"], row["is_set"], row["jobs"]) for row in admin.get("/api/v1/secrets").json()["items"]]
    assert listed == [("absent", False, ["job"]), ("key", True, ["job"])]
    assert admin.delete("/api/v1/secrets/key").status_code == 428
    assert admin.delete("/api/v1/secrets/key?confirmed=true").status_code == 200
    assert not Secret.objects.exists()


@pytest.mark.parametrize(
    ("pasted", "kept"),
    [("a b \n", "a b "), ("a\r\n\r\n", "a"), ("a", "a"), ("\na\r  \n", "a"), ("a\r\nb\r\n", "a\nb\n")],
)
def test_one_line_loses_its_line_ending(pasted, kept):
    assert as_pasted(pasted) == kept


def test_rotation_encrypts_everything_again_and_keeps_the_old_key_for_backups(world, stored, settings):
    before = Secret.objects.get().encrypted
    kept = rotation.rotate_key(SYSTEM, world.now)
    assert is_readable_after_restart(settings)
    assert (kept.read_text().strip(), settings.SECRET_KEY != OLD_KEY) == (OLD_KEY, True)
    assert {path.stat().st_mode & 0o777 for path in (kept, keys.key_file())} == {0o600}
    with pytest.raises(LookupError):
        decrypt(before)


@pytest.mark.parametrize("again", [False, True])
@pytest.mark.parametrize("moment", ["before the commit", "after the commit"])
def test_an_interrupted_rotation_loses_nothing(world, stored, settings, monkeypatch, moment, again):
    def interrupt(*_, **__):
        raise InterruptedError

    def replace(path, target, really=Path.replace):
        return interrupt() if target == keys.key_file() else really(path, target)

    with monkeypatch.context() as patch, pytest.raises(InterruptedError):
        patch.setattr(*((rotation.audit, "record", interrupt) if "before" in moment else (Path, "replace", replace)))
        rotation.rotate_key(SYSTEM, world.now)
    if again:
        with monkeypatch.context() as patch, pytest.raises(InterruptedError):
            patch.setattr(rotation.audit, "record", interrupt)
            rotation.rotate_key(SYSTEM, world.now)
    assert is_readable_after_restart(settings)
    assert (settings.SECRET_KEY == OLD_KEY) == ("before" in moment)


def test_a_process_that_started_with_the_old_key_reads_and_writes_with_the_new(world, stored, settings):
    rotation.rotate_key(SYSTEM, world.now)
    settings.SECRET_KEY = OLD_KEY
    set_secret("key", reveal(["key"])["key"], SYSTEM, world.now)
    assert is_readable_after_restart(settings)


def test_with_the_key_in_the_environment_a_stale_process_stores_nothing(world, stored, settings, monkeypatch):
    monkeypatch.setenv("SCHEDAPP_SECRET_KEY", OLD_KEY)
    for unusable in (None, "short", OLD_KEY):
        with pytest.raises(InvalidInput):
            rotation.rotate_key(SYSTEM, world.now, unusable)
    assert rotation.rotate_key(SYSTEM, world.now, NEW_KEY) is None
    assert reveal(["key"]) == {"key": "value"}
    settings.SECRET_KEY = OLD_KEY
    assert not keys.open_with_key()
    with pytest.raises(Conflict, match="rotated"):
        set_secret("key", "other", SYSTEM, world.now)


def test_a_sealed_output_is_still_handed_on_after_a_rotation(world, stored, settings):
    steps = [{"name": "a", "shell": "x"}, {"name": "b", "shell": "x", "needs": "a"}]
    world.deploy({"jobs": [{"name": "job", "steps": steps}]})
    run = world.start()
    world.finish(world.claim(), output="a ***", unmasked=('"a value"', ["value"]))
    rotation.rotate_key(SYSTEM, world.now)
    assert is_readable_after_restart(settings)
    assert upstream_outputs(run.pk, world.claim()[0].step.needs) == ({"a": "a value"}, ["value"])


def test_a_connector_keeps_its_handle_through_a_rotation_and_a_poll_that_cannot_start(world, stored, settings):
    world.deploy({"jobs": [{"name": "job", "connector": {"type": "remote"}}]})
    world.start()
    world.finish(world.claim(), "waiting", handle='{"meta": "1"}')
    rotation.rotate_key(SYSTEM, world.now)
    assert is_readable_after_restart(settings)
    world.tick()
    world.finish(world.claim(), "failed", "The secret is not set.", never_started=True)
    world.tick("+3s")
    assert open_handle(world.claim()[0].handle) == '{"meta": "1"}'


def test_a_poll_that_spans_a_rotation_does_not_put_back_the_handle_that_it_began_with(world, stored, settings):
    world.deploy({"jobs": [{"name": "job", "connector": {"type": "remote"}}]})
    world.start()
    world.finish(world.claim(), "waiting", handle='{"meta": "1"}')
    world.tick()
    polling = world.claim()
    rotation.rotate_key(SYSTEM, world.now)
    world.finish(polling, "waiting", links="[]")
    assert is_readable_after_restart(settings)
    world.tick()
    assert open_handle(world.claim()[0].handle) == '{"meta": "1"}'
