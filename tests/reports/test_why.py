import json
import re
from pathlib import Path

import pytest

from schedapp.engine.definitions import edit
from schedapp.engine.operations.cancel import cancel_run
from schedapp.engine.scheduling.pause import pause_triggers, resume_triggers, skip_fire, start_maintenance
from schedapp.models import Event, Run, Schedule, Trigger
from schedapp.reports.history.why import explain
from schedapp.reports.history.why.answer import AnswerCode
from schedapp.spec.problems import InvalidInput
from tests.support.world import ADMIN, utc

# The world begins on Monday 1 June 2026 at 12:00 UTC.


def why(world, at):
    found = explain(Trigger.objects.get(), at, world.now)
    return found.code, found.sentence


@pytest.mark.parametrize(
    "at", ["Tuesday", " tue ", "last TUESDAY", "yesterday", "tues 9am", "2026/6/2", "2026-06-02 9:00"]
)
def test_it_ran_however_the_time_is_typed(world, at):
    world.schedule(cron="0 9 * * *")
    world.tick("2026-06-02 09:00")
    attempts = world.claim()
    world.set("+5s").finish(attempts)
    assert why(world.set("2026-06-03 08:00"), at) == ("ran", "The 09:00 UTC run did start and succeeded in 5 seconds.")


@pytest.mark.parametrize("at", ["someday", "25:00", "13pm", "7", "02/06/2026", "last"])
def test_a_time_that_cannot_be_read_is_refused(world, at):
    world.schedule(cron="0 9 * * *")
    with pytest.raises(InvalidInput, match=r"write a day such as Tuesday|is ambiguous"):
        why(world, at)


def test_a_pause_names_who_asked_before_and_after_it_is_recorded(world):
    trigger = world.schedule(cron="0 9 * * *")
    pause_triggers([trigger], ADMIN, world.now)
    sentence = "The 09:00 UTC run was skipped because the trigger was paused by admin on Mon 1 Jun 2026 12:00 UTC."
    assert why(world.set("2026-06-04 10:00"), "wednesday") == ("paused", sentence)
    resume_triggers([trigger], ADMIN, world.now)
    assert why(world, "wednesday") == ("paused", sentence)


def test_one_off_changes_are_explained_ahead_and_afterwards(world):
    trigger = world.schedule(cron="0 9 * * *")
    skip_fire(trigger, utc("2026-06-02 09:00"), ADMIN, world.now)
    start_maintenance(ADMIN, world.now, utc("2026-06-04"), start=utc("2026-06-03"), note="Upgrade")
    assert why(world, "tomorrow") == ("skipped_by_hand", "The 09:00 UTC run will be skipped by admin.")
    assert why(world, "2026-06-05") == ("planned", "The 09:00 UTC run is still to come.")
    world.tick("2026-06-04 01:00")
    assert why(world, "wed")[1] == "The 09:00 UTC run was skipped during a maintenance pause by admin: Upgrade."


def test_an_overlap_names_the_other_run(world):
    trigger = world.schedule(cron="0 * * * *")
    world.tick("2026-06-01 13:00")
    world.claim()
    world.tick("+1h")
    [answer], first = explain(trigger, "14:00", world.now).answers, world.runs()[0].pk
    assert answer.sentence == f"The 14:00 UTC run was skipped because run {first} was still unfinished."
    assert answer.other_run_id == first


def test_an_outage_is_explained_while_it_lasts_and_afterwards(world):
    world.schedule(cron="0 9 * * *", missed="skip")
    assert why(world.set("2026-06-04 10:00"), "wed")[1] == "The 09:00 UTC run has not started: no scheduler is running."
    world.tick()
    assert why(world, "wed") == (
        "missed",
        "The 09:00 UTC run was missed in an outage: no scheduler got to this trigger until Thu 4 Jun 2026 10:00 UTC.",
    )


def test_a_holiday_is_named_under_the_calendar_as_it_then_stood(world):
    def deploy(**calendar):
        trigger = {"name": "t", "cron": "0 9 19 * *", "calendar": "c", "on_excluded": "next"}
        world.deploy({"calendars": {"c": calendar}, "jobs": [{"name": "job", "shell": "true", "triggers": [trigger]}]})

    deploy(holidays="US", weekends=True)
    world.work("2026-06-22 09:00")
    deploy(weekends=True)
    code, sentence = why(world, "friday")
    assert code == "excluded"
    assert "(Juneteenth National Independence Day), and moved to Mon 22 Jun 2026 09:00 UTC" in sentence


@pytest.mark.parametrize("at", ["2027-03-14", "2027-03-14 02:30"])
@pytest.mark.parametrize(
    ("policy", "outcome"),
    [("skip", "nothing was due."), ("shift", "due at 03:00 EDT instead."), ("delay", "due at 03:30 EDT instead.")],
)
def test_a_time_in_the_gap(world, at, policy, outcome):
    world.set("2027-03-13 12:00").schedule(cron="30 2 * * *", timezone="America/New_York", on_gap=policy)
    world.work("2027-03-14 07:00")
    code, sentence = why(world, at)
    assert (code, sentence.endswith(outcome)) == ("dst_gap", True)


def test_a_repeated_time_covers_both_passes(world):
    world.set("2026-10-24 12:00").schedule(cron="30 1 * * *", timezone="Europe/London", on_repeat="second")
    world.work("2026-10-25 01:30")
    assert why(world, "01:30")[1].startswith("The 01:30 GMT run did start")


def test_never_due_quotes_the_schedule_as_it_then_stood(world):
    world.schedule(cron="0 9 * * FRI")
    world.set("2026-06-03 12:00").schedule(cron="0 9 * * *")
    assert why(world, "tuesday") == (
        "not_due",
        "It was not due on Tue 2 Jun 2026: its schedule then was “at 09:00 on Fridays” in UTC.",
    )


def test_a_misremembered_time_brings_up_the_nearest(world):
    world.schedule(cron="0 9 * * *")
    world.work("2026-06-02 09:00")
    assert [answer.code for answer in explain(world.trigger(), "9:15", world.now).answers] == ["not_due", "ran"]


def test_before_creation_before_activation_past_the_limit_and_after_deletion(world):
    trigger = world.schedule(cron="0 9 * * *", auto_activate=False, max_fires=1)
    assert why(world, "tomorrow")[1].endswith("has never been activated.")
    resume_triggers([trigger], ADMIN, world.set("2026-06-03 00:00").now)
    world.work("2026-06-03 09:00")
    assert [why(world, day)[0] for day in ("sunday", "tuesday", "tomorrow")] == [
        "not_created",
        "not_activated",
        "ended",
    ]
    edit.delete(world.trigger(), ADMIN, world.now)
    assert [why(world, day)[0] for day in ("today", "tomorrow")] == ["ran", "deleted"]


def test_pruned_history_is_not_taken_for_a_missed_run(world):
    world.schedule(cron="0 9 * * *")
    world.work("2026-06-02 09:00")
    Run.objects.all().delete()
    Trigger.objects.update(pruned_from=world.now, pruned_until=world.now)
    assert why(world, "today")[0] == "pruned"


def test_a_busy_day_is_summed_up_and_every_second_is_accounted_for(world):
    trigger = world.set("2026-06-01 23:59:59").schedule(every="1s", missed="skip")
    for second in range(40):
        world.work("+1s", fail=["job", "main"] if second == 7 else ())
    pause_triggers([trigger], ADMIN, world.now, until=utc("2026-06-02 12:00"))
    assert why(world.set("2026-06-02 06:00"), "today") == (
        "mixed",
        "Of 86,400 scheduled times on Tue 2 Jun 2026: 43,200 still to come, 43,160 skipped while paused, "
        "39 succeeded and 1 failed.",
    )


@pytest.mark.parametrize("at", ["2027-03-14", "2027-03-14 02:30"])
def test_an_outage_comes_before_a_clock_change_that_only_moved_the_fire(world, at):
    trigger = world.set("2027-03-13 12:00").schedule(cron="30 2 * * *", timezone="America/New_York", missed="skip")
    world.work("2027-03-14 15:00")
    found = explain(trigger, at, world.now)
    assert found.sentence.startswith("The 03:00 EDT run was missed in an outage")
    assert [answer.code for answer in found.answers] == ["missed", "dst_gap"]


def test_a_day_with_an_edit_has_both_schedules_and_the_edit_does_not_end_an_outage(world):
    world.schedule(cron="0 9 * * *")
    trigger = world.set("2026-06-02 11:00").schedule(cron="0 10 * * *")
    world.tick("2026-06-02 15:00")
    found = explain(trigger, "today", world.now)
    assert found.sentence == (
        "The 09:00 UTC run was missed: no scheduler had got to it when the trigger was edited "
        "on Tue 2 Jun 2026 11:00 UTC."
    )
    assert found.schedule == "At 09:00 every day until Tue 2 Jun 2026 11:00 UTC, and then at 10:00 every day"


def test_a_schedule_that_came_too_late_in_the_day_is_not_quoted_as_the_days(world):
    world.schedule(cron="0 9 * * *")
    assert "was not created until Mon 1 Jun 2026 12:00 UTC, and its schedule then was" in why(world, "today")[1]
    world.set("2026-06-02 08:00").schedule(cron="0 7 * * *")
    assert why(world, "today")[1].endswith(
        "“at 09:00 every day” in UTC until Tue 2 Jun 2026 08:00 UTC, and then “at 07:00 every day” in UTC."
    )


def test_an_outage_is_not_given_the_end_of_a_later_one(world):
    world.schedule(cron="0 9 * * *", missed="skip")
    for day in (2, 3, 4):
        world.tick(f"2026-06-0{day} 10:00")
    endings = [why(world, day)[1].partition("trigger ")[2] for day in ("tue", "wed", "thu")]
    assert endings == ["until Tue 2 Jun 2026 10:00 UTC.", "in time.", "until Thu 4 Jun 2026 10:00 UTC."]


def test_a_summary_tells_replaced_runs_from_cancelled_ones(world):
    trigger = world.schedule(every="1m", max_fires=32, overlap="replace")
    world.tick("+1m")
    cancel_run(world.runs()[-1], ADMIN, world.now)
    world.tick("+1m")
    for _ in range(30):
        attempts = world.claim()
        world.tick("+1m")
        world.finish(attempts, "cancelled")
    assert [answer.sentence for answer in explain(trigger, "today", world.now).answers[:2]] == [
        "The 12:01 UTC run was cancelled.",
        "30 runs from 12:02 UTC to 12:31 UTC were replaced by a newer fire.",
    ]


def test_a_zone_that_an_upgrade_has_dropped_still_gets_an_answer(world):
    def dropped(stored):
        return json.loads(json.dumps(stored).replace("Europe/London", "Europe/Gone"))

    world.schedule(cron="0 9 * * *", timezone="Europe/London", missed="skip")
    world.tick("2026-06-02 10:00")
    for model, field in ((Schedule, "definition"), (Event, "after"), (Run, "settings")):
        for key, stored in model.objects.values_list("pk", field):
            model.objects.filter(pk=key).update(**{field: dropped(stored)})
    broken = ("broken", "It was not due on Wed 3 Jun 2026: its stored schedule cannot be read.")
    assert why(world.set("2026-06-04 10:00"), "wed") == broken
    assert why(world, "tue")[0] == "missed"

    world.schedule(cron="0 9 * * *", missed="skip")
    assert why(world, "wed") == broken
    assert why(world, "tue")[0] == "missed"
    assert why(world, "tomorrow")[0] == "planned"


def test_the_manual_lists_every_code():
    table = Path("docs/reference/planning.md").read_text().partition("| `code` |")[2].partition("\n\n")[0]
    listed = re.findall(r"`(\w+)`", " ".join(row.split("|")[1] for row in table.splitlines()[1:]))
    assert sorted(listed) == sorted(AnswerCode)
