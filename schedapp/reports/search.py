"""Jobs by a few words."""

from django.db.models import Q, QuerySet

from schedapp.models import Job
from schedapp.models.fields import has_label

_MOST_WORDS = 8


def words_of(search: str) -> list[str]:
    """Without the characters that PostgreSQL refuses, which no name holds."""
    return "".join(letter if letter.isprintable() else " " for letter in search[:200]).split()[:_MOST_WORDS]


def matching_jobs(search: str) -> QuerySet[Job]:
    """Every word must be in the name or the description, or be a label as `key=value`."""
    jobs = Job.objects.live()
    for word in words_of(search):
        jobs = jobs.filter(has_label(word) if "=" in word else Q(name__icontains=word) | Q(description__icontains=word))
    return jobs
