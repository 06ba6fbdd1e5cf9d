"""What a job prints: masked, written to the spool, and with the last line of each stream kept."""

from __future__ import annotations

import json
import re
import time

from schedapp.runner.spool import SpoolWriter
from schedapp.runner.task import Outcome, OutcomeState

TYPE_CHECKING = False
if TYPE_CHECKING:
    from schedapp.runner.masking import Masker

# Each stream has a pipe of its own, so the order of lines that arrive within this many seconds cannot be told.
_SIMULTANEOUS_SECONDS = 0.05
# Indented lines may follow the warning, as Python's source line does.
_ENDS_IN_WARNING = re.compile(rb"(?im)^.*warn(ing)?\b.*(\n[ \t].*)*\s*\Z")
_WARNING_BYTES = 1000
_ERROR_BYTES = 4000


def _masker(secrets: list[str]) -> Masker:
    from schedapp.runner.masking import Masker  # Memory that a runner with no secrets need not spend.

    return Masker(secrets)


class Transcript:
    def __init__(self, spool: SpoolWriter, secrets: list[str], output_limit: int) -> None:
        self._spool, self._secrets, self._limit = spool, secrets, output_limit
        self._maskers = {stream: _masker(secrets) for stream in ("stdout", "stderr")} if secrets else {}
        self._tails: dict[str, bytes] = {}
        self._printed_at: dict[str, float] = {}
        self._last_errors = b""

    def add(self, stream: str, data: bytes) -> None:
        if data.strip():
            self._printed_at[stream] = time.monotonic()
        if stream == "stderr":
            self._last_errors = (self._last_errors + data[-_ERROR_BYTES:])[-_ERROR_BYTES:]
        if self._maskers:
            self._extend_tail(f"unmasked {stream}", data)
            data = self._maskers[stream].feed(data)
        self._keep(stream, data)

    def flush(self) -> None:
        for stream, masker in self._maskers.items():
            self._keep(stream, masker.flush())

    def last_line(self, stream: str) -> str:
        """Return the stream's last line, or nothing if it was too long to keep whole."""
        return "" if self.is_last_line_cut(stream) else self._tails.get(stream, b"").decode(errors="replace").strip()

    def last_printed(self) -> str:
        """Return the last line of either stream. Of two that came at once it is stderr's, unless that is a warning."""
        output, error = (self.last_line(stream).rpartition("\r")[2] for stream in ("stdout", "stderr"))
        if not (output and error):
            return output or error
        output_later_by = self._printed_at["stdout"] - self._printed_at["stderr"]
        if abs(output_later_by) < _SIMULTANEOUS_SECONDS:
            return output if _ENDS_IN_WARNING.search(self._last_errors[-_WARNING_BYTES:]) else error
        return output if output_later_by > 0 else error

    def last_errors(self) -> str:
        """Return the last few lines of stderr, unmasked. A cut line is left out, as half a secret would show."""
        is_cut = len(self._last_errors) == _ERROR_BYTES
        return (self._last_errors.partition(b"\n")[2] if is_cut else self._last_errors).decode(errors="replace")

    def is_last_line_cut(self, stream: str) -> bool:
        return len(self._tails.get(stream, b"").rstrip()) > self._limit

    def masked(self, text: str) -> str:
        return self._maskers["stdout"].text(text) if self._maskers else text

    def mask(self, outcome: Outcome, is_shell: bool) -> None:
        """Hide the secrets in an outcome, keeping the unmasked output for the steps that need it."""
        if not (masker := self._maskers.get("stdout")):
            return
        unmasked = outcome.output
        if unmasked and is_shell:  # It was taken from the log, which is masked already.
            unmasked = json.dumps(self.last_line("unmasked stdout"))
        outcome.reason = masker.text(outcome.reason)
        try:
            outcome.output, outcome.links = masker.json(outcome.output), masker.json(outcome.links)
            if unmasked and outcome.output != (plain := json.dumps(json.loads(unmasked))):
                held = [secret for secret in self._secrets if _masker([secret]).json(plain) != plain]
                outcome.unmasked = unmasked, held
        except RecursionError:
            outcome.state = OutcomeState.FAILED
            outcome.reason = "Its output is nested too deeply to be searched for secrets."
            outcome.output = outcome.links = None

    def _keep(self, stream: str, data: bytes) -> None:
        if data:
            self._spool.log(stream, data)
            self._extend_tail(stream, data)

    def _extend_tail(self, name: str, data: bytes) -> None:
        """Keep the last line that is not blank. Of one that is too long, just enough to show that."""
        tail = self._tails.get(name, b"")
        if len(tail) <= self._limit or tail[-1:].isspace() or b"\n" in data:
            text = tail + data
            end = len(text.rstrip())
            start = max(text.rfind(b"\n", 0, end) + 1, end - self._limit - 1)
            self._tails[name] = text[start:end] + (b"\n" if b"\n" in text[end:] else text[end:][: self._limit])
