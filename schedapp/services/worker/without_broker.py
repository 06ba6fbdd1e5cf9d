"""The worker that needs no broker: it waits on its wake-up pipe and polls the database."""

from schedapp.services.worker.lifecycle import WorkerOptions, running_worker


def run_worker(options: WorkerOptions) -> None:
    """Work until told to stop."""
    with running_worker(options) as (worker, wakeups, stop):

        def on_wakeup() -> None:
            wakeups.clear()
            worker.wake()

        worker.watch(wakeups.fileno(), on_wakeup)
        while not stop.is_set:
            worker.turn()
