"""Waits for descriptors to be readable and for children to exit, and calls whatever was asked for each."""

import os
import selectors
import signal
from collections.abc import Callable
from contextlib import suppress
from resource import struct_rusage
from subprocess import Popen

_OnExit = Callable[[int, struct_rusage], object]


class Events:
    def __init__(self) -> None:
        self._selector = selectors.DefaultSelector()
        self._children: dict[int, tuple[Popen[bytes], _OnExit]] = {}
        self._signalled, signal_end = os.pipe()
        os.set_blocking(signal_end, False)
        signal.set_wakeup_fd(signal_end, warn_on_full_buffer=False)
        signal.signal(signal.SIGCHLD, lambda *_: None)
        self.watch(self._signalled, self._reap)

    def watch(self, descriptor: int, on_readable: Callable[[], object]) -> None:
        self._selector.register(descriptor, selectors.EVENT_READ, on_readable)

    def forget(self, descriptor: int) -> None:
        with suppress(KeyError):
            self._selector.unregister(descriptor)

    def watch_child(self, child: Popen[bytes], on_exit: _OnExit) -> None:
        self._children[child.pid] = child, on_exit

    def wait(self, timeout: float) -> None:
        registered = self._selector.get_map()
        for key, _ in self._selector.select(timeout):
            if registered.get(key.fd) is key:  # An earlier handler may have closed it.
                key.data()

    def _reap(self) -> None:
        os.read(self._signalled, 4096)
        with suppress(ChildProcessError):
            while (ended := os.wait4(-1, os.WNOHANG))[0]:
                if ended[0] in self._children:
                    child, on_exit = self._children.pop(ended[0])
                    child.returncode = os.waitstatus_to_exitcode(ended[1])
                    on_exit(child.returncode, ended[2])
