"""A token worker's transport, which calls the server."""

import logging
import os
import socket
import time
from base64 import b64encode
from collections.abc import Iterator
from dataclasses import asdict, fields
from itertools import count
from typing import Any, TypeVar

from schedapp.runner.task import Claim, Outcome, OutcomeState, Task
from schedapp.services.worker.remote.connection import Connection, NotThere, TooLarge
from schedapp.services.worker.remote.protocol import IDLE_BEAT_SECONDS
from schedapp.services.worker.remote.waiting import NewsWaiter
from schedapp.services.worker.transport import (
    Adopted,
    Assignment,
    Dismissed,
    Orphan,
    Profile,
    Reply,
    Report,
    Unreachable,
)
from schedapp.spec.problems import InvalidInput
from schedapp.spec.step import StepSpec

log = logging.getLogger(__name__)

_BUSY_BEAT_SECONDS = 5
_TIMEOUT_WHILE_STOPPING = 3  # Seconds. A worker that is cut off must still stop before it is killed.
_PIECE_BYTES = 700_000  # nginx takes 1 MB unless it is told otherwise.
_Message = TypeVar("_Message", Assignment, Task, Profile)


class HttpTransport:
    may_share_home = True

    def __init__(self, server: Connection, profile: Profile, give_up_after: float, waiter: NewsWaiter) -> None:
        self.profile, self._server, self._waiter = profile, server, waiter
        self.give_up_after: float | None = give_up_after
        self.lacks_project = False  # The installation is part of a Django project, and this worker is not.
        self._requests = count(1)
        self._revoked: set[Claim] = set()
        self._predecessors: dict[str, Profile | None] = {}

    def beat_seconds(self, is_idle: bool) -> float:
        """Every exchange renews the deadline, so an idle worker need only show that it is there."""
        return IDLE_BEAT_SECONDS if is_idle else min(_BUSY_BEAT_SECONDS, (self.give_up_after or 0) / 10)

    def has_work(self) -> bool:
        """Never ask the server, since the waiter wakes the worker when there is work."""
        self._raise_if_dismissed()
        return False

    def stops(self, claims: list[Claim]) -> dict[Claim, str]:
        self._raise_if_dismissed()
        return {claim: self._waiter.stops.get(claim, "") for claim in claims if claim not in self._revoked}

    def exchange(self, report: Report) -> Reply:
        common = {"running": report.running, "give_up_after": report.give_up_after, "one_by_one": report.one_by_one}
        *first, last = _in_pieces(report)
        for piece in first:
            self._send(common | piece)
        answer = self._send(common | last | {"free": report.free})
        self._revoked = {(attempt_id, token) for attempt_id, token in answer["revoked"]}
        self._waiter.note_claim(was_fruitful=bool(answer["claimed"]))
        claimed = [self._assignment(each) for each in answer["claimed"]]
        return Reply(claimed, time.monotonic() + answer["start_in"], is_renewed=True)

    def tidy_up(self) -> None:
        pass

    def predecessor(self, name: str) -> Profile | None:
        if name not in self._predecessors:
            found = self._server.call("GET", "process", {"name": name}).json()
            self._predecessors[name] = found and _build(Profile, found)
        return self._predecessors[name]

    def reconcile(self, held: list[Claim] | None, orphans: list[Orphan]) -> Adopted:
        answer = self._post("reconcile", {"held": held, "orphans": [asdict(orphan) for orphan in orphans]})
        adopted = [(self._assignment(each), stored_bytes) for each, stored_bytes in answer["adopted"]]
        return {attempt.claim: (attempt, stored_bytes) for attempt, stored_bytes in adopted}

    def read_code(self, digest: str) -> bytes:
        try:
            return self._server.call("GET", "code", {"digest": digest}).content
        except NotThere as error:
            raise LookupError(str(error)) from None

    def stop_claiming(self) -> None:
        self._waiter.is_draining, self._server.timeout = True, _TIMEOUT_WHILE_STOPPING

    def sign_off(self) -> None:
        try:
            self._post("sign-off", {})
        except (Unreachable, Dismissed):
            log.warning("The server could not be told that this worker has stopped.")

    def _raise_if_dismissed(self) -> None:
        if self._waiter.dismissal:
            raise self._waiter.dismissal

    def _send(self, piece: dict[str, Any]) -> Any:
        """A result that a proxy will never take fails its attempt, or it would hold up all of the worker's others."""
        try:
            return self._post("exchange", piece | {"clock": time.time()})
        except TooLarge as error:
            if not (outcomes := piece.get("outcomes")) or _size_of(outcomes[0][1]) <= _PIECE_BYTES:
                raise
            [(claim, outcome)] = outcomes  # One of that size has a piece to itself.
            failure = Outcome(OutcomeState.FAILED, f"Its output is too large to send: {error}", ended=outcome["ended"])
            return self._post("exchange", piece | {"clock": time.time(), "outcomes": [(claim, asdict(failure))]})

    def _post(self, path: str, body: dict[str, Any]) -> Any:
        own = {"host": socket.gethostname(), "pid": os.getpid(), "request": next(self._requests)}
        return self._server.call("POST", path, body={"caller": asdict(self.profile) | own} | body).json()

    def _assignment(self, sent: dict[str, Any]) -> Assignment:
        attempt_id, token = sent["claim"]
        task = sent["task"] if isinstance(sent["task"], str) else self._task(sent["task"], (attempt_id, token))
        return _build(Assignment, sent | {"claim": (attempt_id, token), "task": task})

    def _task(self, sent: dict[str, Any], claim: Claim) -> Task | str:
        try:
            step = StepSpec.parse(sent["step"])
        except InvalidInput as error:
            return f"Its worker cannot read this step ({error}). {self._server.versions} Upgrade the worker."
        if self.lacks_project and _needs_project(step):
            return (
                "It runs the Django project's code in place, and its worker is not in the project. "
                "Start that worker from a copy of the project, with: manage.py schedapp worker"
            )
        return _build(Task, sent | {"claim": claim, "step": step, "log_start": tuple(sent["log_start"])})


def _needs_project(step: StepSpec) -> bool:
    names_its_own = step.django_settings or step.workdir or step.interpreter
    uses_its_code = step.python or step.manage or (step.connector and step.connector.uses_project_app)
    return bool(uses_its_code and step.runs_in_own_project and not names_its_own)


def _build(kind: type[_Message], sent: dict[str, Any]) -> _Message:
    """Leave out the fields that a later release has added."""
    return kind(**{field.name: sent[field.name] for field in fields(kind) if field.name in sent})


def _in_pieces(report: Report) -> list[dict[str, list[Any]]]:
    """Return the bodies of one or more requests. Logs come first, so that a finished attempt has its whole log."""
    pieces: list[dict[str, list[Any]]] = [{}]
    room = _PIECE_BYTES
    for key, item, size in _parts(report):
        if size > room and pieces[-1]:
            pieces.append({})
            room = _PIECE_BYTES
        pieces[-1].setdefault(key, []).append(item)
        room -= size
    return pieces


def _parts(report: Report) -> Iterator[tuple[str, object, int]]:
    """Yield each with its key in the body, and roughly its size there."""
    for claim, writer in report.logs.items():
        for output in writer.pending:
            data = b64encode(output.data).decode()
            yield "logs", asdict(output) | {"claim": claim, "data": data}, len(data) + 200
    for claim, note in report.notes.items():
        yield "notes", (claim, note), len(note) + 100
    for claim, outcome in report.outcomes.items():
        yield "outcomes", (claim, written := asdict(outcome)), _size_of(written)


def _size_of(outcome: dict[str, Any]) -> int:
    return len(ascii(outcome)) * 2
