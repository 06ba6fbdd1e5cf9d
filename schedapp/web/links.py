"""Links to the dashboard's pages, wherever it is mounted."""

from collections.abc import Iterable
from datetime import datetime
from urllib.parse import urlencode, urljoin, urlsplit

from django.http import HttpRequest
from django.urls import reverse
from django.utils.http import url_has_allowed_host_and_scheme

from schedapp.conf import app_options
from schedapp.models import Attempt, Run
from schedapp.models.enums import RunKind


def dashboard_root() -> str:
    """Return what goes before any of `page_paths`. Adding it costs far less than a `reverse` for each link."""
    return reverse("schedapp:overview").removesuffix("/")


def page_url(page_path: str) -> str:
    return dashboard_root() + page_path


def absolute_url(request: HttpRequest, url: str) -> str:
    """Add the scheme and host. The public URL's are preferred, since a proxy need not pass on the browser's."""
    if app_options().public_url:
        return urljoin(app_options().public_url, url)
    return request.build_absolute_uri(url)


def first_own_url(urls: Iterable[str], host: str | None = None) -> str:
    """Choose where to redirect to: the first of the URLs that is a page of this dashboard, or else the overview."""
    overview = reverse("schedapp:overview")
    for url in urls:
        if url.isprintable() and url_has_allowed_host_and_scheme(url, host) and urlsplit(url).path.startswith(overview):
            return url
    return overview


def attempt_url(attempt: Attempt) -> str:
    query = urlencode(
        {"step": attempt.step, **({"item": attempt.item} if attempt.item else {}), "attempt": attempt.number}
    )
    return f"{reverse('schedapp:run', args=[attempt.run_id])}?{query}"


def backfill_url(trigger_id: int, first: datetime, last: datetime) -> str:
    """Return the link to a dry run that makes up for these due times."""
    span = {"from": f"{first:%Y-%m-%dT%H:%M:%SZ}", "to": f"{last:%Y-%m-%dT%H:%M:%SZ}"}
    return f"{reverse('schedapp:backfill-new', args=[trigger_id])}?{urlencode(span, safe=':')}"


def backfill_offer(run: Run) -> str:
    """Return the link that makes up for a skip, or nothing if that cannot be done."""
    if run.kind != RunKind.SKIP or run.trigger is None or run.trigger.deleted_at or run.job.external:
        return ""
    return backfill_url(run.trigger.pk, run.scheduled_for, run.interval_end)
