"""Links to the dashboard's pages, wherever it is mounted."""

from collections.abc import Iterable
from urllib.parse import urljoin, urlsplit

from django.conf import settings
from django.http import HttpRequest
from django.urls import reverse
from django.utils.http import url_has_allowed_host_and_scheme


def dashboard_root() -> str:
    """Return what goes before any of `page_paths`. Adding it costs far less than a `reverse` for each link."""
    return reverse("schedapp:overview").removesuffix("/")


def page_url(page_path: str) -> str:
    return dashboard_root() + page_path


def absolute_url(request: HttpRequest, url: str) -> str:
    """Add the scheme and host. The public URL's are preferred, since a proxy need not pass on the browser's."""
    if settings.SCHEDAPP_PUBLIC_URL:
        return urljoin(settings.SCHEDAPP_PUBLIC_URL, url)
    return request.build_absolute_uri(url)


def first_own_url(urls: Iterable[str], host: str | None = None) -> str:
    """Choose where to redirect to: the first of the URLs that is a page of this dashboard, or else the overview."""
    overview = reverse("schedapp:overview")
    for url in urls:
        if url.isprintable() and url_has_allowed_host_and_scheme(url, host) and urlsplit(url).path.startswith(overview):
            return url
    return overview
