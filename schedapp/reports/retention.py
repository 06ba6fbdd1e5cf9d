"""The installation's retention, as set or by default."""

from schedapp.models import Setting
from schedapp.spec.retention import Retention

RETENTION = "retention"


def retention() -> Retention:
    return Retention.parse(Setting.read(RETENTION) or {})
