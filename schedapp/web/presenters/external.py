"""What a job's page says of its reports, with the lines to paste where it runs."""

from typing import Any
from urllib.parse import urlsplit

from schedapp.engine.access import Actor
from schedapp.engine.webhooks.addresses import read_address
from schedapp.models import Job, PingAddress, Trigger
from schedapp.reports.catalog.report_lines import report_lines
from schedapp.reports.health.external_problems import RUNS_TWICE, stray_addresses
from schedapp.reports.health.report_offsets import steady_offsets
from schedapp.spec.external import grace_of
from schedapp.spec.problems import Conflict


def reports_panel(job: Job, actor: Actor) -> dict[str, Any]:
    stored, may_edit = PingAddress.objects.filter(job=job).first(), actor.edits(job)
    if not job.external:
        return {"stray": stored and next(iter(stray_addresses(job=job)), None), "runs_twice": RUNS_TWICE}
    address, why_no_address = (
        "",
        "Only editors can see its address." if stored else "It has no address to report to yet.",
    )
    if stored and may_edit:
        try:
            address = read_address(stored, actor)
        except Conflict as error:
            why_no_address = str(error)
    return {
        "stored": stored,
        "may_edit": may_edit,
        "address": address,
        "why_no_address": why_no_address,
        "is_local": urlsplit(address).hostname in ("localhost", "127.0.0.1", "::1"),
        "lines": report_lines(job, address) if address else [],
        "grace": grace_of(job.current.plan.roots[0].external),
        "offsets": steady_offsets(Trigger.objects.live().filter(job=job)),
    }
