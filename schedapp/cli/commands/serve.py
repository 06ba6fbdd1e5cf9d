"""The commands that keep running: `up`, and its parts one by one."""

import logging
import socket
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Annotated

import typer

from schedapp.cli.local import in_project, local_actor, open_to_serve, refuse_in_project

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
DEFAULT_HOST, DEFAULT_PORT, DEFAULT_SLOTS = "127.0.0.1", 8000, 32
_PROJECT_SERVES = "A project serves schedapp's pages with its own, so there is no --host, --port or `web`."


@app.command()
def up(
    host: Host = DEFAULT_HOST,
    port: Port = DEFAULT_PORT,
    slots: Slots = DEFAULT_SLOTS,
    grace: Grace = None,
    demo: Annotated[bool, typer.Option("--demo", help="Load a few example jobs, which really run.")] = False,
    watch: Watch = None,
    queue: Annotated[
        list[str] | None, typer.Option(help="A queue to serve besides default; '*' is any without a worker of its own.")
    ] = None,
) -> None:
    """Migrate, then run the web server, the scheduler and a worker.

    In a Django project, which migrates and serves the pages itself, it runs the last two.
    """
    if (host, port) != (DEFAULT_HOST, DEFAULT_PORT):
        refuse_in_project(_PROJECT_SERVES)
    queues = _queue_names(["default", *(queue or _task_queues())])
    open_to_serve()
    from schedapp.cli.server.services import run_scheduler, run_worker
    from schedapp.cli.server.supervisor import supervise
    from schedapp.cli.server.webserver import announce, listen, serve
    from schedapp.services.warm_up import warm_up
    from schedapp.services.worker.lifecycle import WorkerOptions

    listener = None if in_project() else listen(host, port)
    if demo:
        from schedapp.engine.definitions.demo import load_demo
        from schedapp.models.clock import current_time

        load_demo(local_actor(), current_time())
    parts: dict[str, Callable[[], None]] = {
        "scheduler": run_scheduler,
        "worker": partial(run_worker, WorkerOptions(queues, slots, grace=grace)),
    }
    if watch:
        from schedapp.services.folder_sync import run_watcher

        parts["watcher"] = partial(run_watcher, watch)
    if listener:
        announce(listener)
        others = {name: partial(_without_listener, listener, part) for name, part in parts.items()}
        parts = {"web server": partial(serve, listener), **others}
    warm_up()  # Before the fork, so that the parts share what it builds.
    supervise(parts, stop_timeout=(grace or 0) + 60)


@app.command()
def web(host: Host = DEFAULT_HOST, port: Port = DEFAULT_PORT) -> None:
    """Serve the dashboard and the API."""
    refuse_in_project(_PROJECT_SERVES)
    open_to_serve()
    from schedapp.cli.server.webserver import announce, listen, serve

    listener = listen(host, port)
    announce(listener)
    serve(listener)


@app.command()
def gateway(host: Host = DEFAULT_HOST, port: Port = DEFAULT_PORT + 1) -> None:
    """Serve token workers alone. In a Django project, this spares them polling its web server."""
    open_to_serve()
    from schedapp.cli.server.gateway import application
    from schedapp.cli.server.webserver import listen, serve_application

    listener = listen(host, port)
    log.info("The gateway for token workers is listening on %s, port %d.", *listener.getsockname()[:2])
    serve_application(listener, application)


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
    """Run steps.

    With SCHEDAPP_URL, and a SCHEDAPP_TOKEN from `schedapp workers add`, it needs no database. Otherwise, with
    SCHEDAPP_BROKER_URL set, it is a Celery worker.
    """
    from schedapp.cli.server import token_worker

    if token_worker.is_token_worker():
        token_worker.run(_queue_names(queue or []), slots, interruptible, grace)
        return
    queues = _queue_names(queue or ["default", *_task_queues()])
    open_to_serve()
    from schedapp.cli.server.services import run_worker
    from schedapp.services.worker.lifecycle import WorkerOptions

    log.info("The worker is starting, with %d slots for: %s.", slots, ", ".join(queues))
    run_worker(WorkerOptions(queues, slots, interruptible, grace))


def _without_listener(listener: socket.socket, part: Callable[[], None]) -> None:
    listener.close()  # A worker that is slow to stop would otherwise keep the port from the next start.
    part()


def _task_queues() -> list[str]:
    """Return the queues of the project's Django tasks. A backend whose QUEUES is empty allows any."""
    if not in_project():
        return []
    from django.conf import settings
    from django.utils.module_loading import import_string

    tasks = getattr(settings, "TASKS", None)  # Before Django 6, a project may use that name for anything.
    backends = [each for each in tasks.values() if isinstance(each, dict)] if isinstance(tasks, dict) else []
    ours = [each for each in backends if "BACKEND" in each and hasattr(import_string(each["BACKEND"]), "is_schedapp")]
    return [name for backend in ours for name in backend.get("QUEUES", ["default"]) or ["*"]]


def _queue_names(options: list[str]) -> list[str]:
    from schedapp.spec.base import Name, Spec

    class Options(Spec):
        queue: Name

    names = dict.fromkeys(name.strip() for names in options for name in names.split(","))
    return [name if name == "*" else Options.parse({"queue": name}).queue for name in names]
