"""Tells a job's channels, once, that a step waits for approval."""

from datetime import UTC, datetime

from django.db.models import Exists, OuterRef

from schedapp import page_paths
from schedapp.alerts.announce import Finding, announce
from schedapp.alerts.messages import Details, origin_of
from schedapp.alerts.routing import Router
from schedapp.engine.transactions import write_transaction
from schedapp.models import AskedApproval, Attempt
from schedapp.models.enums import Occasion
from schedapp.reports.health.waiting import Waits

_BATCH = 500


def tell_of_approvals(router: Router, now: datetime) -> None:
    untold = Attempt.objects.awaiting_approval().filter(
        ~Exists(AskedApproval.objects.filter(attempt_id=OuterRef("pk")))
    )
    while attempt_ids := list(untold.values_list("pk", flat=True)[:_BATCH]):
        waits, findings = Waits(now, UTC), {}
        for attempt in Attempt.objects.filter(pk__any=attempt_ids).select_related("run__job__revision", "run__trigger"):
            run = attempt.run
            how = f"Answer on the page below, or with: schedapp runs approve {run.pk}"
            details = Details(f"{waits.of_step(attempt)}\n{origin_of(run)}\n{how}", page_paths.run(run.pk))
            routes = router.of_run(run, Occasion.APPROVAL)
            findings[attempt.pk] = [Finding(run, Occasion.APPROVAL, route, details=details) for route in routes]
        with write_transaction():
            ours = list(untold.filter(pk__any=attempt_ids).values_list("pk", flat=True))
            AskedApproval.objects.bulk_create(AskedApproval(attempt_id=key) for key in ours)
            announce([found for key in ours for found in findings.get(key, ())], now)


def forget_answered() -> None:
    AskedApproval.objects.exclude(attempt_id__in=Attempt.objects.awaiting_approval().values("pk")).delete()
