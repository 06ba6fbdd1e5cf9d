"""The worker that needs no broker: it waits on its doorbell and polls the database."""

from schedapp.executors.shift import WorkerOptions, on_shift


def run_worker(options: WorkerOptions) -> None:
    """Until it is told to stop."""
    with on_shift(options) as (worker, bell, stop):

        def answer() -> None:
            bell.answer()
            worker.wake()

        worker.watch(bell.fileno(), answer)
        while not stop.is_set:
            worker.turn()
