"""Decides whether `schedapp worker` is a token worker, and starts one."""

from django.core.exceptions import ImproperlyConfigured

from schedapp import environment, home, logs
from schedapp.cli.failure import Failure, failing_as
from schedapp.cli.local import in_project
from schedapp.spec.problems import InvalidInput

_ADVICE = "Get one with: schedapp workers add NAME --queue QUEUE"


def is_token_worker() -> bool:
    """A machine that has the database may also have an address and a user's token, for its other commands."""
    if environment.text("SCHEDAPP_TOKEN").startswith(environment.WORKER_TOKEN_PREFIX):
        return True
    if environment.text("SCHEDAPP_URL") and not (in_project() or _has_database()):
        raise InvalidInput(f"this must be a worker's token. {_ADVICE}", "SCHEDAPP_TOKEN")
    return False


def _has_database() -> bool:
    return bool(environment.text("SCHEDAPP_DATABASE_URL")) or (home.home_folder() / "schedapp.db").exists()


def run(queues: list[str], slots: int, interruptible: bool, grace: float | None) -> None:
    from schedapp.services.worker.lifecycle import WorkerOptions
    from schedapp.services.worker.remote.connection import Refused
    from schedapp.services.worker.remote.start import run_token_worker
    from schedapp.services.worker.transport import Dismissed

    token = environment.text("SCHEDAPP_TOKEN")
    if not (token.isascii() and token.isprintable()):
        raise InvalidInput(f"this is not a token. {_ADVICE}", "SCHEDAPP_TOKEN")
    try:
        with failing_as("Cannot start:", OSError, ImproperlyConfigured, Refused):
            address = environment.address("SCHEDAPP_URL", ("http", "https"), "https://jobs.example.com")
            if not (address and address.hostname):
                raise InvalidInput("a worker with a token also needs its server's address", "SCHEDAPP_URL")
            if not in_project():
                environment.warn_of_misspellings()
                logs.configure({"format": environment.choice("SCHEDAPP_LOG_FORMAT", "text", "json")})
            environment.avoid_system_proxies()
            url = address.geturl().rstrip("/").removesuffix("/api/v1")
            run_token_worker(url, token, home.home_folder(), WorkerOptions(queues, slots, interruptible, grace))
    except Dismissed as dismissal:
        raise Failure(str(dismissal)) from None
