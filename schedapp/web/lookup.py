"""Finds what a page's address names by its id."""

from django.http import Http404

from schedapp.models import Trigger


def trigger_or_404(pk: int | None, *, deleted_too: bool = False) -> Trigger:
    triggers = Trigger.objects.all() if deleted_too else Trigger.objects.live()
    if (trigger := triggers.select_related("job", "schedule", "revision").filter(pk=pk or 0).first()) is None:
        raise Http404("There is no such trigger.")
    return trigger
