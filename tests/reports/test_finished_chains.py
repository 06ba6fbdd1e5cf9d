"""Leaving out the chains that have caught up changes no verdict on a deadline."""

import random
from unittest import mock

import pytest

from schedapp.reports.health import deadline_risks, deadlines
from schedapp.reports.health.finished_chains import caught_up
from schedapp.reports.upcoming.chains.links import Links
from tests.support.chains import NIGHTLY, Nights

TWO_SOURCES = """
    jobs:
      - {name: a, steps: [{name: a, shell: "true"}], triggers: [{name: t, cron: "0 */2 * * *"}]}
      - {name: b, steps: [{name: b, shell: "true"}], triggers: [{name: t, cron: "0 */3 * * *", missed: skip}]}
      - {name: c, steps: [{name: c, shell: "true"}], triggers: [{name: t, after: a, deadline: 30m}]}
      - {name: d, steps: [{name: d, shell: "true"}], triggers: [{name: t, after: [b, c], deadline: 4h}]}
"""


def verdicts(now):
    misses = [*deadlines.standing_misses(now), *(risk.miss for risk in deadline_risks.deadline_risks(now))]
    return [(miss.trigger.pk, miss.due.at) for miss in misses]


def test_a_chain_has_caught_up_except_while_its_night_is_under_way(world):
    world.deploy(NIGHTLY)
    nights, report = Nights(world), world.trigger("report").pk
    for now, expected in (("01 23:00", [report]), ("02 02:10", []), ("02 05:10", []), ("02 05:30", [report])):
        nights.play(f"2026-06-{now}")
        assert caught_up(Links(), world.now) == expected


@pytest.mark.parametrize("seed", range(2))
def test_the_verdicts_are_those_of_judging_every_chain(world, seed):
    world.deploy(TWO_SOURCES)
    chance, spared, found = random.Random(seed), 0, 0
    for _ in range(40):
        world.set(f"+{chance.choice([20, 45, 70, 200])}m")
        if chance.random() < 0.7:  # Otherwise no scheduler or worker is running.
            world.work(fail=[step for step in "abcd" if chance.random() < 0.15])
        with (
            mock.patch.object(deadlines, "caught_up", return_value=[]),
            mock.patch.object(deadline_risks, "caught_up", return_value=[]),
        ):
            in_full = verdicts(world.now)
        assert verdicts(world.now) == in_full
        spared, found = spared + len(caught_up(Links(), world.now)), found + len(in_full)
    assert spared > 5 and found > 5
