"""Puts each message from INFO up in the step's log once, whatever a Django project's LOGGING does with it."""

from __future__ import annotations

import logging
import os
from collections.abc import Iterator
from contextlib import contextmanager


@contextmanager
def log_beside_project() -> Iterator[None]:
    """Wrap Django's set-up. The project's files, mails and other handlers get just what they would have got."""
    root_level, of_project = logging.NOTSET, set[logging.Handler]()
    step_log = logging.StreamHandler()
    step_log.setFormatter(logging.Formatter(logging.BASIC_FORMAT))
    step_log.addFilter(lambda record: record.levelno >= logging.INFO)

    def call_handlers(logger: logging.Logger, record: logging.LogRecord) -> None:
        loggers = list(_ancestry(logger))
        is_for_project = record.levelno >= root_level or any(each.level for each in loggers if each.parent)
        is_printed = False
        for handler in _handlers_of(loggers):
            if record.levelno < handler.level:
                continue
            if _prints(handler):
                is_printed = is_printed or bool(handler.handle(record))
            elif is_for_project or handler not in of_project:
                handler.handle(record)
        if not is_printed:
            step_log.handle(record)

    # Before the settings load, so that an error tracker which wraps this method wraps ours.
    logging.Logger.callHandlers = call_handlers  # type: ignore[method-assign, assignment]
    yield
    for logger in list(logging.root.manager.loggerDict.values()):
        # LOGGING disables those that were made before it, which then reach the step's log and nothing else.
        if isinstance(logger, logging.Logger) and logger.disabled:
            vars(logger).update(disabled=False, handle=step_log.handle)
    if logging.root.level > logging.INFO:
        root_level = logging.root.level
        for each in (logging.root, *logging.root.manager.loggerDict.values()):
            of_project.update(getattr(each, "handlers", ()))
        logging.root.setLevel(logging.INFO)


def _ancestry(logger: logging.Logger | None) -> Iterator[logging.Logger]:
    while logger:
        yield logger
        logger = logger.parent


def _handlers_of(loggers: list[logging.Logger]) -> Iterator[logging.Handler]:
    for logger in loggers:
        yield from logger.handlers
        if not logger.propagate:
            return


def _prints(handler: logging.Handler) -> bool:
    """Return whether it writes to standard output or error: itself, through a queue, or through Rich's console."""
    if listener := getattr(handler, "listener", None):
        return any(map(_prints, listener.handlers))
    try:
        stream = handler.console.file if hasattr(handler, "console") else handler.stream  # type: ignore[attr-defined]
        return any(os.path.sameopenfile(stream.fileno(), descriptor) for descriptor in (1, 2))
    except (AttributeError, OSError, ValueError):
        return False
