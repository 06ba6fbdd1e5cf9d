"""Signs a Chromium tab in, through the real form."""

import pytest

from tests.support.people import PASSWORD


@pytest.fixture
def sign_in(page, request):
    """`sign_in(installation)` once it is up, or `sign_in(live_server, "viewer")`. The user is named after the role."""
    created = set()

    def sign_in(site, role="admin"):
        if not hasattr(site, "cli"):
            request.getfixturevalue("user_with")(role)
        elif (site.home, role) not in created:
            site.cli("users", "create", role, "--role", role, "--password-stdin", input=PASSWORD)
            created.add((site.home, role))
        page.context.clear_cookies(name="schedapp_session")
        page.goto(f"{site.url}/login/")
        page.fill("[name=username]", role)
        page.fill("[name=password]", PASSWORD)
        page.press("[name=password]", "Enter")
        page.wait_for_url(lambda url: "/login/" not in url)
        return page

    return sign_in
