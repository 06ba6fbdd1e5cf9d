"""The weekly digest: when it is sent, and what it says."""

from concurrent.futures import ThreadPoolExecutor

import pytest
from django.db import connection

from schedapp.alerts.channels import find_channel, set_channel
from schedapp.alerts.detect import detect
from schedapp.alerts.digest import digest_for, send_digests
from schedapp.engine.access import SYSTEM
from schedapp.engine.storage.summarise import summarise
from schedapp.models import Alert, Channel, Job, Team
from schedapp.spec.alerts import ChannelSpec
from schedapp.spec.problems import InvalidInput
from tests.support.world import World

URL = "json://127.0.0.1/"
JOBS = """
    jobs:
      - {name: good, shell: "true", labels: {tier: a}, triggers: [{name: t, cron: 0 13 * * *}]}
      - {name: bad, steps: [{name: broken, shell: "true"}], triggers: [{name: t, cron: 0 13 * * *}]}
"""


def channel(world, name="ops", **settings):
    return set_channel(ChannelSpec.parse({"name": name, "url": URL, "on": [], **settings}), SYSTEM, world.now)


def sent(world, when):
    detect(world.set(when).now)
    return list(Alert.objects.filter(occasion="digest").order_by("id").values_list("title", flat=True))


def test_it_is_sent_once_at_its_time_when_the_week_is_counted_and_once_after_an_outage(world):
    world.deploy(JOBS)
    channel(world, digest="wed 9:00 europe/berlin")
    world.work("2026-06-01 13:00", fail=["broken"])
    assert sent(world, "2026-06-03 06:59") == sent(world, "2026-06-03 07:00") == []
    list(summarise(world.now))
    assert sent(world, "+1m") == sent(world, "+1m") == ["Weekly digest: 1 of 2 runs failed"]
    body = Alert.objects.get().body
    assert "- bad: 1 of 1 run" in body
    assert "It broke" not in body
    assert sent(world, "2026-07-02 12:00")[1:] == sent(world, "+1m")[1:] == ["Weekly digest: nothing ran"]


@pytest.mark.django_db(transaction=True)
def test_several_schedulers_send_one():
    world = World()
    channel(world, digest="tuesday")
    as_each_read_it, now = [list(Channel.objects.all()) for _ in range(4)], world.set("+1d").now

    def send(channels):
        send_digests(channels, now)
        connection.close()

    with ThreadPoolExecutor(4) as threads:
        list(threads.map(send, as_each_read_it))
    assert Alert.objects.count() == 1


def test_saving_the_channel_again_neither_loses_nor_repeats_one_and_off_stops_them(world):
    channel(world, digest="tuesday")
    channel(world.set("+1d"), digest="Tuesday 09:00 UTC")
    assert len(sent(world, "+1m")) == 1
    channel(world, digest="off")
    assert len(sent(world, "+7d")) == 1


def test_it_covers_only_the_jobs_of_the_channels_labels_or_team(world):
    world.deploy(JOBS)
    world.work("2026-06-01 13:00", fail=["broken"])
    list(summarise(world.set("+1d").now))
    by_label, of_team = channel(world, labels="tier=a"), channel(world, "theirs", default=True)
    of_team.team = Team.objects.create(name="data")
    Job.objects.filter(name="good").update(team=of_team.team)
    for narrow in (by_label, of_team):
        digest = digest_for(narrow, world.now)
        assert (digest.title, "bad" in digest.body) == ("Weekly digest: 0 of 1 run failed", False)


@pytest.mark.parametrize("written", ["weekly", "Monday 25:00", "Monday 9am", "Monday 09:00 Berlin", "mo"])
def test_a_time_that_is_not_clear_is_refused(world, written):
    with pytest.raises(InvalidInput, match="digest"):
        channel(world, digest=written)


def test_the_page_and_the_cli_set_it_and_show_it(world, pages, terminal):
    address, client = f"/alerts/channels/{channel(world).pk}/", pages()
    client.post(address, {"digest": " Fridays at 17:30  asia/tokyo"})
    assert find_channel("ops").digest == "Friday 17:30 Asia/Tokyo"
    assert "Weekly digest: nothing ran" in client.get(address).text
    assert "next digest is due" in terminal("alerts", "set", "ops", "--digest", "SUN").out
    assert "Sunday 09:00 UTC" in terminal("alerts", "channels").out
    assert "nothing ran" in terminal("alerts", "digest", "ops").out
    assert not Alert.objects.exists()
