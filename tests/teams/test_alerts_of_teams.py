"""A team's alerts go to its own channels, and a channel outside it is told no more than that something happened."""

import pytest

from schedapp.alerts.channels import missing_channels, set_channel
from schedapp.alerts.detect import detect
from schedapp.engine.access import SYSTEM
from schedapp.engine.accounts.teams import create_team
from schedapp.models import Alert
from schedapp.spec.alerts import ChannelSpec


@pytest.fixture
def channel(world):
    def channel(name, **settings):
        set_channel(ChannelSpec.parse({"name": name, "url": "json://127.0.0.1/", **settings}), SYSTEM, world.now)

    for name in ("data", "ops"):
        create_team(name, SYSTEM, world.now, uses_shared_workers=True, confirmed=True)
    channel("everybody", default=True)
    return channel


def fail(world, channel, *jobs):
    world.deploy({"jobs": [{"shell": "true", "labels": {"tier": "1"}} | job for job in jobs]})
    channel("ops-chat", team="ops", labels=["tier"])  # Only now, since a deploy that named it would be refused.
    for job in jobs:
        world.start(job["name"])
    world.finish(world.claim(), "failed", "It met private-text.")
    detect(world.set("+1s").now)
    return [(alert.channel, "private-text" in alert.body) for alert in Alert.objects.order_by("channel")]


@pytest.mark.parametrize(
    ("job", "told"),
    [
        ({"team": "data"}, [("data-chat", True)]),
        (
            {"team": "data", "alerts": {"channels": ["everybody", "data-chat"]}},
            [("data-chat", True), ("everybody", False)],
        ),
        ({"team": "data", "alerts": "ops-chat"}, [("data-chat", True)]),
        ({"alerts": "ops-chat"}, [("everybody", True)]),
        ({}, [("everybody", True)]),
    ],
)
def test_who_is_told_and_how_much(world, channel, job, told):
    channel("data-chat", team="data")
    assert fail(world, channel, {"name": "job"} | job) == told
    assert missing_channels() == ({"ops-chat": ["job"]} if job.get("alerts") == "ops-chat" else {})


def test_a_team_without_a_channel_is_not_left_in_silence(world, channel):
    assert fail(world, channel, {"name": "job", "team": "data"}) == [("everybody", False)]
    alert = Alert.objects.get()
    assert alert.title == "job failed"
    assert alert.body.splitlines()[0] == "Only the team data can see the details."
    assert alert.body.endswith(f"/runs/{world.runs()[0].pk}/")


@pytest.mark.parametrize("has_own", [True, False])
def test_a_summary_gives_causes_only_to_the_teams_channel(world, channel, has_own):
    if has_own:
        channel("data-chat", team="data")
    told = fail(world, channel, *({"name": f"job-{number}", "team": "data"} for number in range(11)))
    assert told == [("data-chat", True) if has_own else ("everybody", False)]
    assert (Alert.objects.get().team_id is not None) == has_own


def test_an_approvals_question_stays_in_the_team(world, channel):
    world.schedule({"team": "data", "steps": [{"name": "ask", "approval": {"message": "private-text"}}]})
    world.start()
    detect(world.now)
    alert = Alert.objects.get()
    assert (alert.title, "private-text" in alert.body) == ("job needs approval", False)
