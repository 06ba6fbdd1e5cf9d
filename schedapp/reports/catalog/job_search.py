"""Jobs by a few words."""

from django.db.models import Q, QuerySet

from schedapp.models import Job
from schedapp.models.fields import has_label

_MOST_WORDS = 8


def words_of(search: str) -> list[str]:
    """Split a search into words, without the characters that PostgreSQL refuses, which no name holds."""
    return "".join(letter if letter.isprintable() else " " for letter in search[:200]).split()[:_MOST_WORDS]


def matching_jobs(search: str, *, sources_too: bool = False) -> QuerySet[Job]:
    """Every word must be in the name or the description, or be a label as `key=value`."""
    jobs = Job.objects.live()
    for word in words_of(search):
        matches = Q(name__icontains=word) | Q(description__icontains=word)
        if sources_too:
            matches |= Q(source__icontains=word)
        if "=" in word:
            matches |= has_label(word)
        jobs = jobs.filter(matches)
    return jobs
