"""The server's own log. What jobs print is stored in the database instead."""

import json
import logging
from datetime import UTC, datetime

_REPEAT_SECONDS = 30


class JsonFormatter(logging.Formatter):
    """One object a line."""

    def format(self, record: logging.LogRecord) -> str:
        entry = {
            "time": datetime.fromtimestamp(record.created, UTC).isoformat(),
            "level": record.levelname.lower(),
            "logger": record.name,
            "pid": record.process,
            "message": record.getMessage(),
        }
        return json.dumps(entry | ({"exception": self.formatException(record.exc_info)} if record.exc_info else {}))


class _RepeatFilter(logging.Filter):
    """Drops a message that repeats the last, so that a loop that retries twice a second does not fill the log."""

    last = ("", 0.0)

    def filter(self, record: logging.LogRecord) -> bool:
        if record.getMessage() == self.last[0] and record.created - self.last[1] < _REPEAT_SECONDS:
            return False
        self.last = record.getMessage(), record.created
        return True


def add_handler(logger: str, log_format: str) -> None:
    formatters = {"text": logging.Formatter("%(asctime)s %(levelname)s %(message)s"), "json": JsonFormatter()}
    handler = logging.StreamHandler()
    handler.setFormatter(formatters[log_format])
    handler.addFilter(_RepeatFilter())
    logging.getLogger(logger).addHandler(handler)


def configure(options: dict[str, str]) -> None:
    """Set up the whole log of a standalone installation."""
    if not logging.getLogger().handlers:
        add_handler("", options["format"])
    logging.getLogger("schedapp").setLevel(logging.INFO)
    logging.getLogger("django.request").setLevel(logging.ERROR)
    logging.getLogger("django").handlers.clear()
