"""What is wrong with how alerts are set up."""

from django.db.models import Value
from django.db.models.functions import StrIndex
from django.db.models.lookups import GreaterThan

from schedapp.models import Channel, Job


def missing_channels() -> dict[str, list[str]]:
    """Channels that jobs name and nobody has made, each with those jobs."""
    known = set(Channel.objects.values_list("name", flat=True))
    jobs = Job.objects.live().filter(GreaterThan(StrIndex("revision__definition", Value('"alerts"')), 0))
    missing: dict[str, list[str]] = {}
    for job, definition in jobs.order_by("name").values_list("name", "revision__definition"):
        for name in {name for rule in definition.get("alerts", []) for name in rule.get("channels", [])} - known:
            missing.setdefault(name, []).append(job)
    return missing
