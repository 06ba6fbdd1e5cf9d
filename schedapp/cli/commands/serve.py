"""The commands that keep running: `up`, and its parts one by one."""

import logging
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Annotated

import typer

from schedapp.cli.local import local_actor, open_to_serve

app = typer.Typer()
log = logging.getLogger(__name__)

Host = Annotated[str, typer.Option(help="The address to listen on.")]
Port = Annotated[int, typer.Option(min=0, max=65535, help="The port to listen on; 0 picks a free one.")]
Slots = Annotated[int, typer.Option(min=1, max=256, help="How many steps run at once.")]
Grace = Annotated[
    float | None,
    typer.Option(min=0, help="When stopped, wait this many seconds for running jobs and then end them."),
]
Watch = Annotated[
    Path | None,
    typer.Option(exists=True, file_okay=False, resolve_path=True, help="Deploy this folder whenever it changes."),
]
DEFAULT_SLOTS = 32


@app.command()
def up(
    host: Host = "127.0.0.1",
    port: Port = 8000,
    slots: Slots = DEFAULT_SLOTS,
    grace: Grace = None,
    demo: Annotated[bool, typer.Option("--demo", help="Load a few example jobs, which really run.")] = False,
    watch: Watch = None,
    queue: Annotated[
        list[str] | None, typer.Option(help="A queue to serve besides default; '*' is any without a worker of its own.")
    ] = None,
) -> None:
    """Migrate, then run the web server, the scheduler and a worker."""
    queues = _queue_names(["default", *(queue or ())])
    open_to_serve()
    from schedapp.cli.server.services import run_scheduler, run_worker
    from schedapp.cli.server.supervisor import supervise
    from schedapp.cli.server.webserver import announce, listen, serve
    from schedapp.services.warm_up import warm_up
    from schedapp.services.worker.lifecycle import WorkerOptions

    listener = listen(host, port)
    if demo:
        from schedapp.engine.definitions.demo import load_demo
        from schedapp.models.clock import current_time

        load_demo(local_actor(), current_time())
    announce(listener)
    others: dict[str, Callable[[], None]] = {
        "scheduler": run_scheduler,
        "worker": partial(run_worker, WorkerOptions(queues, slots, grace=grace)),
    }
    if watch:
        from schedapp.services.folder_sync import run_watcher

        others["watcher"] = partial(run_watcher, watch)

    def without_listener(part: Callable[[], None]) -> None:
        listener.close()  # Or a worker that is still draining would keep the next start from listening.
        part()

    parts = {name: partial(without_listener, part) for name, part in others.items()}
    warm_up()  # Before the fork, so that the parts share what it builds.
    supervise({"web server": partial(serve, listener), **parts}, stop_timeout=(grace or 0) + 60)


@app.command()
def web(host: Host = "127.0.0.1", port: Port = 8000) -> None:
    """Serve the dashboard and the API."""
    open_to_serve()
    from schedapp.cli.server.webserver import announce, listen, serve

    listener = listen(host, port)
    announce(listener)
    serve(listener)


@app.command()
def scheduler() -> None:
    """Turn due times into runs. Several can run at once."""
    open_to_serve()
    from schedapp.cli.server.services import run_scheduler

    log.info("The scheduler is starting.")
    run_scheduler()


@app.command()
def worker(
    queue: Annotated[list[str] | None, typer.Option(help="A queue to serve; repeat it for several.")] = None,
    slots: Slots = DEFAULT_SLOTS,
    interruptible: Annotated[bool, typer.Option("--interruptible", help="Take only interruptible steps.")] = False,
    grace: Grace = None,
) -> None:
    """Run steps. With SCHEDAPP_BROKER_URL set, this is a Celery worker."""
    queues = _queue_names(queue or ["default"])
    open_to_serve()
    from schedapp.cli.server.services import run_worker
    from schedapp.services.worker.lifecycle import WorkerOptions

    log.info("The worker is starting, with %d slots for: %s.", slots, ", ".join(queues))
    run_worker(WorkerOptions(queues, slots, interruptible, grace))


def _queue_names(options: list[str]) -> list[str]:
    from schedapp.spec.base import Name, Spec

    class Options(Spec):
        queue: Name

    names = dict.fromkeys(name.strip() for names in options for name in names.split(","))
    return [name if name == "*" else Options.parse({"queue": name}).queue for name in names]
