"""Remembers which forms have been sent, so that every web server can tell a repeat."""

from datetime import datetime, timedelta

from schedapp.models import Submission

KEPT_FOR = timedelta(days=1)


def claim_submission(digest: str, now: datetime) -> tuple[Submission, bool]:
    """Return the submission, and whether this request is the one that must carry it out."""
    return Submission.objects.get_or_create(digest=digest, defaults={"received_at": now})


def record_answer(submission: Submission, answer: str) -> None:
    Submission.objects.filter(pk=submission.pk).update(answer=answer)


def release_submission(submission: Submission) -> None:
    """Let a form that changed nothing be sent again."""
    submission.delete()
