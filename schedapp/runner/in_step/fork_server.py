"""A Python that has run no job code, and forks a clean process for each attempt in a fraction of a start's time.

Its standard input is a socket. Each byte on that asks for a child, and brings the child's channel, stdout and stderr.
It reports a child's pid with None when it forks, and with the exit code later. A negative pid is a fork's errno.
Before an exit, a pid of 0 comes with the child's pid and peak memory. A runner from before an upgrade ignores that.
"""

import _signal  # type: ignore[import-not-found]  # `signal` and `socket` are slow to import.
import _socket
import gc
import os
import select
import struct
import sys

from schedapp.runner.frames import frame
from schedapp.runner.peak_memory import peak_of

_DESCRIPTORS = struct.Struct("iii")
# It stays to report how its children end, even when the whole service is told to stop.
_HANDLED = (_signal.SIGCHLD, _signal.SIGTERM, _signal.SIGHUP)


def serve_forks() -> int:
    """Return only in a child, with its channel. The server exits once its socket is closed and it has no child."""
    runner = _socket.socket(fileno=os.dup(0))
    nothing = os.open(os.devnull, os.O_RDWR)
    for descriptor in (0, 1, 2):  # Until now, its errors have gone to the first step's log.
        os.dup2(nothing, descriptor)
    signalled, signal_end = os.pipe()
    os.set_blocking(signal_end, False)
    _signal.set_wakeup_fd(signal_end)
    for number in _HANDLED:
        _signal.signal(number, lambda *_: None)
    gc.freeze()  # So that a child's collector copies none of these pages.
    watched, children = [signalled, runner.fileno()], set[int]()
    while children or runner.fileno() in watched:
        if signalled in select.select(watched, [], [])[0]:
            os.read(signalled, 4096)
            _report_exits(runner, children)
        elif not (given := runner.recvmsg(1, _socket.CMSG_SPACE(_DESCRIPTORS.size))[1]):
            watched.remove(runner.fileno())
        else:
            channel, stdout, stderr = _DESCRIPTORS.unpack(given[0][2])
            if (pid := _fork()) == 0:
                runner.close()
                _become_step(stdout, stderr)
                _close(nothing, signalled, signal_end, stdout, stderr)
                return int(channel)
            _close(channel, stdout, stderr)
            if pid > 0:
                children.add(pid)
            runner.sendall(frame((pid, None)))
    sys.exit()


def _fork() -> int:
    try:
        return os.fork()
    except OSError as error:
        return -(error.errno or 1)


def _become_step(stdout: int, stderr: int) -> None:
    _signal.set_wakeup_fd(-1)
    for number in _HANDLED:
        _signal.signal(number, _signal.SIG_DFL)
    os.setsid()
    os.dup2(stdout, 1)
    os.dup2(stderr, 2)


def _report_exits(runner: _socket.socket, children: "set[int]") -> None:
    while children and (ended := os.wait4(-1, os.WNOHANG))[0]:
        children.discard(ended[0])
        pid, status, usage = ended
        runner.sendall(frame((0, (pid, peak_of(usage)))) + frame((pid, os.waitstatus_to_exitcode(status))))


def _close(*descriptors: int) -> None:
    for descriptor in descriptors:
        os.close(descriptor)
