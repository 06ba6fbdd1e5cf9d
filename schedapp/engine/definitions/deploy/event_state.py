"""Keeps what is stored for webhooks and watched files in step with their triggers."""

from datetime import datetime

from schedapp.models import Watch, Webhook
from schedapp.models.watch import new_version
from schedapp.spec.events import FILES, WEBHOOK


def forget_events(former: list[tuple[int, str]]) -> None:
    """Take the id and former automation of triggers that are deleted or changed. No old address may come back."""
    for kind, model in ((WEBHOOK, Webhook), (FILES, Watch)):
        if ids := [key for key, automation in former if automation == kind]:
            model.objects.filter(trigger__id__any=ids).delete()


def start_watching(trigger_ids: list[int], now: datetime) -> None:
    """Call this for triggers with a new pattern. What they have handled under another stays handled."""
    for key in trigger_ids:
        anew = {"since": now, "worker": "", "can_read": False, "problem": "", "version": new_version()}
        Watch.objects.update_or_create(trigger_id=key, defaults=anew)
