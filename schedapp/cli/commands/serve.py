"""The commands that keep running: `up`, and its parts one by one."""

from collections.abc import Callable
from functools import partial
from typing import Annotated

import typer

from schedapp.cli.local import open_installation

app = typer.Typer()

Host = Annotated[str, typer.Option(help="The address to listen on.")]
Port = Annotated[int, typer.Option(min=0, max=65535, help="The port to listen on; 0 picks a free one.")]
Slots = Annotated[int, typer.Option(min=1, max=256, help="How many steps run at once.")]
Grace = Annotated[float, typer.Option(min=0, help="Seconds that running jobs get to end when this is stopped.")]
DEFAULT_SLOTS = 16
DEFAULT_GRACE = 10


@app.command()
def up(host: Host = "127.0.0.1", port: Port = 8000, slots: Slots = DEFAULT_SLOTS, grace: Grace = DEFAULT_GRACE) -> None:
    """Migrate, then run the web server, the scheduler and a worker."""
    open_installation()
    from schedapp.cli.supervisor import supervise
    from schedapp.cli.webserver import address_of, listen, serve
    from schedapp.executors.local import run_worker
    from schedapp.executors.scheduler import run_scheduler

    listener = listen(host, port)
    _greet(address_of(listener))
    parts: dict[str, Callable[[], None]] = {
        "web server": partial(serve, listener),
        "scheduler": run_scheduler,
        "worker": partial(run_worker, [], slots, False, grace),
    }
    supervise(parts, patience=grace + 15)


@app.command()
def web(host: Host = "127.0.0.1", port: Port = 8000) -> None:
    """Serve the dashboard and the API."""
    open_installation()
    from schedapp.cli.webserver import address_of, listen, serve

    listener = listen(host, port)
    _greet(address_of(listener))
    serve(listener)


@app.command()
def scheduler() -> None:
    """Turn due times into runs. Several can run at once."""
    open_installation()
    from schedapp.executors.scheduler import run_scheduler

    run_scheduler()


@app.command()
def worker(
    queue: Annotated[list[str] | None, typer.Option(help="A queue to serve; repeat it for several.")] = None,
    slots: Slots = DEFAULT_SLOTS,
    interruptible: Annotated[bool, typer.Option("--interruptible", help="Take only interruptible steps.")] = False,
    grace: Grace = DEFAULT_GRACE,
) -> None:
    """Run steps."""
    open_installation()
    from schedapp.executors.local import run_worker

    queues = [name.strip() for names in queue or ["default"] for name in names.split(",")]
    run_worker(queues, slots, interruptible, grace)


def _greet(address: str) -> None:
    print(f"schedapp is at {address}/", flush=True)
