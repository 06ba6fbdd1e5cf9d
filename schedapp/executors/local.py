"""The worker that needs no broker: it waits on its doorbell and polls the database."""

from schedapp.executors.shift import end_shift, on_shift
from schedapp.executors.stopping import StopSignal


def run_worker(queues: list[str], slots: int, interruptible: bool, grace: float) -> None:
    """Until Ctrl-C or TERM."""
    with on_shift(queues, slots, interruptible) as (worker, bell):
        stop = StopSignal(bell.ring)

        def answer() -> None:
            bell.answer()
            worker.wake()

        worker.runner.watch(bell.fileno(), answer)
        while not stop.is_set:
            worker.turn()
        end_shift(worker, grace)
