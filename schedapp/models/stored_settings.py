"""The values that are kept in the `Setting` table and that both the engine and the reports read."""

from schedapp.models import Setting
from schedapp.spec.retention import Retention

RETENTION = "retention"
BROKEN_FILES = "broken_files"
REMOVED_UNTIL = "logs_removed_until"  # Logs of attempts that started by then may have been removed to free space.


def retention() -> Retention:
    return Retention.parse(Setting.read(RETENTION) or {})


def broken_files() -> dict[str, list[str]]:
    """Return the problems of each watched file that does not deploy, by its path."""
    return Setting.read(BROKEN_FILES) or {}
