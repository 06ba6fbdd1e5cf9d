"""What is wrong with how alerts are set up."""

from schedapp.models import Channel
from schedapp.models.references import jobs_by_channel


def missing_channels() -> dict[str, list[str]]:
    """Return the channels that jobs name and nobody has made, each with those jobs."""
    known = set(Channel.objects.values_list("name", flat=True))
    return {name: jobs for name, jobs in jobs_by_channel().items() if name not in known}
