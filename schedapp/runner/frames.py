"""Messages between the worker, the runner and job processes: each is marshalled, after its length in four bytes."""

import marshal

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import IO, Any

Message = dict[str, "Any"]  # Named here so that the runner and job processes need not import `typing`.

_FORMAT = 4  # Every Python that a step may use reads it.


def frame(message: "Any") -> bytes:
    body = marshal.dumps(message, _FORMAT)
    return len(body).to_bytes(4, "big") + body


def read_frame(file: "IO[bytes]") -> "Any":
    """Return the next message, or None if there is no whole one."""
    size = int.from_bytes(file.read(4), "big")
    try:
        return marshal.loads(file.read(size))
    except (EOFError, ValueError, TypeError):
        return None


def take_frames(received: bytearray) -> "list[Any]":
    """Remove the whole messages from the start of the buffer, and return them."""
    messages = []
    while len(received) >= (end := 4 + int.from_bytes(received[:4], "big")):
        body = received[4:end]
        del received[:end]
        messages.append(marshal.loads(body))
    return messages
