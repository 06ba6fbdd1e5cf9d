"""Skips the last stage of Python's exit, when that would only free memory.

The stage takes every module apart. In a fork it copies nearly every page, which costs more than all the rest of a
short step. It matters to a job only through finalizers, such as an open file's, and through compiled libraries.
"""

import atexit
import gc
import os
import sys

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Iterable
    from typing import Any

_MODULE = type(sys)
# The standard library's own compiled modules that may have something to write out as they go.
_WRITES_AT_EXIT = frozenset(("_ctypes", "_dbm", "_gdbm", "_sqlite3", "_tkinter"))
_STANDARD = getattr(sys, "stdlib_module_names", ())


class QuickExit:
    """Make it in a fork server. Its `atexit` handler must be the first, so that it runs after the job's."""

    def __init__(self, flush: "Callable[[], bool]") -> None:
        self._flush, self._first_object = flush, None
        if not atexit._ncallbacks() and not _has_compiled_library(sys.modules.values()):
            atexit.register(self._exit_if_nothing_is_left)

    def after(self, work: "Callable[[], None]") -> None:
        """Do a fork's work. If that returns, and so the status is 0, the exit may be quick."""
        first_object: Any = []  # The server has frozen its objects, so the collector lists only those from here on.
        work()
        self._first_object = first_object

    def _exit_if_nothing_is_left(self) -> None:
        if self._first_object is None:
            return
        objects = gc.get_objects()
        is_whole = any(each is self._first_object for each in objects)  # A job that calls `gc.freeze` hides its own.
        has_finalizer = any("__del__" in vars(base) for kind in _types_of(objects) for base in kind.__mro__)
        if is_whole and not has_finalizer and not _has_compiled_library(objects) and self._flush():
            os._exit(0)


def _types_of(objects: "list[object]") -> "Iterable[type]":
    return {id(kind): kind for kind in map(type, objects)}.values()  # A class need not be hashable.


def _has_compiled_library(objects: "Iterable[object]") -> bool:
    for module in (vars(each) for each in objects if type(each) is _MODULE):
        name = str(module.get("__name__"))
        if name in _WRITES_AT_EXIT or (str(module.get("__file__")).endswith(".so") and name not in _STANDARD):
            return True
    return False
