"""Tracebacks with only the job's frames."""

from __future__ import annotations

import os
from traceback import TracebackException

_PACKAGE = __file__.rsplit("/", 3)[0]
_OURS = (_PACKAGE + "/", "<frozen importlib")
_STANDARD = os.path.dirname(os.__file__)  # noqa: PTH120
_PLUMBING = (f"{_STANDARD}/asyncio/", f"{_STANDARD}/importlib/")
_CELERY_TRACER = "/celery/app/trace.py"


def describe(error: BaseException) -> tuple[str, str]:
    """Return the traceback, and the line of it that names the error."""
    report = TracebackException.from_exception(error)
    waiting = [report]
    while waiting:
        each = waiting.pop()
        frames = [frame for frame in each.stack if not frame.filename.startswith(_OURS)]
        while frames and (frames[0].filename.startswith(_PLUMBING) or frames[0].filename.endswith(_CELERY_TRACER)):
            del frames[0]
        each.stack[:] = frames
        waiting += filter(None, [each.__cause__, each.__context__, *(getattr(each, "exceptions", None) or ())])
    lines = list(report.format_exception_only())
    return "".join(report.format()), next((line for line in lines if line[:1] != " "), lines[-1]).strip()
