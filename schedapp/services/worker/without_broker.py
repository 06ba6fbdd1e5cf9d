"""The worker that needs no broker: it waits on its doorbell and polls the database."""

from schedapp.services.worker.lifecycle import WorkerOptions, running_worker


def run_worker(options: WorkerOptions) -> None:
    """Until it is told to stop."""
    with running_worker(options) as (worker, bell, stop):

        def answer() -> None:
            bell.answer()
            worker.wake()

        worker.watch(bell.fileno(), answer)
        while not stop.is_set:
            worker.turn()
