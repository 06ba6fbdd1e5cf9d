"""Jobs by a few words."""

from django.db.models import Q, QuerySet

from schedapp.models import Job
from schedapp.models.fields import has_label

_MOST_WORDS = 8


def words_of(search: str) -> list[str]:
    """Without the characters that PostgreSQL refuses, which no name holds."""
    return "".join(letter if letter.isprintable() else " " for letter in search[:200]).split()[:_MOST_WORDS]


def matching_jobs(search: str, *, sources_too: bool = False) -> QuerySet[Job]:
    """Every word must be in the name or the description, or be a label as `key=value`."""
    jobs, columns = Job.objects.live(), ["name", "description", *["source"] * sources_too]
    for word in words_of(search):
        in_text = Q(*((f"{column}__icontains", word) for column in columns), _connector="OR")
        jobs = jobs.filter(in_text | has_label(word) if "=" in word else in_text)
    return jobs
