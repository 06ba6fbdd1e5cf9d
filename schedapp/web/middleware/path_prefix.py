"""Serves the site under the path in SCHEDAPP_PUBLIC_URL, whether the proxy passes that prefix on or removes it."""

from django.conf import settings
from django.http import HttpRequest
from django.utils.deprecation import MiddlewareMixin


def without_prefix(path: str, *, proxy_removed_it: bool) -> str:
    """Return the path that the URLconf should match.

    The prefix may also begin a page's own path, as `/jobs` does. Only the proxy knows which of the two is meant, so
    one that removes the prefix says so with the header X-Forwarded-Prefix.
    """
    prefix = settings.FORCE_SCRIPT_NAME
    if prefix and not proxy_removed_it and f"{path}/".startswith(f"{prefix}/"):
        return path.removeprefix(prefix)
    return path


class PathPrefixMiddleware(MiddlewareMixin):
    """Django expects the prefix to be gone already, and puts FORCE_SCRIPT_NAME before every path that it writes."""

    def process_request(self, request: HttpRequest) -> None:
        if prefix := settings.FORCE_SCRIPT_NAME:
            is_removed = "X-Forwarded-Prefix" in request.headers
            request.path_info = without_prefix(request.path_info, proxy_removed_it=is_removed)
            request.path = prefix + request.path_info
