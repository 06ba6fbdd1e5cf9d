"""Quick Python steps share a few warm processes; slow ones each get their own."""

import pytest

from schedapp.runner.in_runner.job import Job
from schedapp.runner.in_runner.wait_queue import WaitQueues
from schedapp.runner.task import Launch

GROW_AFTER_SECONDS = Launch((0, 0)).start_cost
MEET = """
    import os, time
    def meet(others):
        open(f'here-{os.getpid()}', 'w').close()
        while sum(name.startswith('here-') for name in os.listdir()) < others: time.sleep(0.01)
        return os.getpid()
"""


def test_steps_that_need_each_other_all_get_a_process(steps):
    steps.write("meet.py", MEET)
    numbers = [steps.start(python="meet:meet", reuse=True, context={"inputs": {"others": 6}}) for _ in range(6)]
    assert len({steps.wait(number).value for number in numbers}) == 6


def test_a_job_that_leaves_its_queue_is_not_served():
    queues, key = WaitQueues(), ("kind",)
    first, second = (Job(Launch((number, 0), reuse_key=key), None, None) for number in (1, 2))
    for job in (first, second):
        queues.join(key, job, 0)
    queues.leave(first)
    assert (queues.take(key), queues.take(key), key in queues) == (second, None, False)


@pytest.mark.parametrize(("seconds_each", "grows"), [(0.0001, False), (0.005, True)])
def test_a_queue_gets_more_children_only_if_its_own_steps_make_it_slow(seconds_each, grows):
    queues, key = WaitQueues(), ("kind",)
    for _ in range(30):
        queues.join(key, Job(Launch((0, 0)), None, None), 0)
    queues.note_pace(key, seconds_each, 5 * GROW_AFTER_SECONDS)
    assert bool(queues.due_to_grow(5 * GROW_AFTER_SECONDS)) == grows
    assert queues.due_to_grow(7 * GROW_AFTER_SECONDS) == [key]
