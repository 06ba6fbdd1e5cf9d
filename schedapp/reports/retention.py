"""The installation's retention, as set or by default."""

from schedapp.models import Setting
from schedapp.spec.retention import Retention

RETENTION = "retention"


def retention() -> Retention:
    return Retention.parse(Setting.objects.filter(key=RETENTION).values_list("value", flat=True).first() or {})
