"""Marks a job's processes, so that they can be found whatever session, parent or environment they go on to have.

The mark is the soft limit on file locks. Linux has not enforced that limit since 2.4, every descendant inherits it, and
it can be read from outside. Other systems have no such limit, and so no marks.
"""

import os
import resource
import sys

_RLIMIT_LOCKS = 10


def mark_for(claim: "tuple[int, int]") -> int:
    """Return an attempt's mark. Tokens are random and of 62 bits, so no two on a machine are the same."""
    return sum(claim)


def set_mark(mark: int) -> int:
    """Mark this process and those that it starts from now on. Returns the mark that it had."""
    if sys.platform != "linux":
        return mark
    before, hard = resource.getrlimit(_RLIMIT_LOCKS)
    if hard == resource.RLIM_INFINITY:
        resource.setrlimit(_RLIMIT_LOCKS, (mark, hard))
    return before


def mark_of(pid: int) -> "int | None":
    """Return a process's mark. Raise `OSError` if it is gone, or is another user's and this one is not root's."""
    if sys.platform != "linux":
        return None
    try:
        return resource.prlimit(pid, _RLIMIT_LOCKS)[0]
    except PermissionError:
        if os.geteuid() != 0:
            raise
    with open(f"/proc/{pid}/limits", "rb") as limits:  # Slower, but needs no capability, as in a container.
        soft = limits.read().partition(b"Max file locks")[2].split()[:1]
    return int(soft[0]) if soft and soft[0].isdigit() else None
