"""One walk through the product that uses most of its dependencies. `make test-lowest` runs it on their lower bounds."""

import re

import httpx
import pytest

from tests.support.installation import Installation, eventually

pytestmark = pytest.mark.once

JOBS = """
    jobs:
      - name: report
        shell: echo "$WORD"; exit 3
        secrets: {WORD: word}
        triggers: {name: daily, cron: 0 9 * * *, timezone: Europe/Berlin}
      - {name: version, python: 'platform:python_version'}
"""


def test_a_job_runs_its_failure_is_mailed_and_a_user_signs_in_to_see_it(tmp_path, oidc_provider, secure_mailbox):
    installation = Installation(tmp_path, SCHEDAPP_OIDC_DEFAULT_ROLE="editor", **oidc_provider.variables)
    oidc_provider.claims = {"email": "on-call@example.com", "email_verified": True, "sub": "1"}
    try:
        installation.up()
        installation.cli("alerts", "set", "mail", "--default", "--url-stdin", input=secure_mailbox.url)
        installation.cli("secrets", "set", "word", input="a private word")
        installation.deploy(JOBS)
        installation.cli("run", "version", "--wait")
        assert "private" not in installation.cli("run", "report", "--wait", status=1).stdout
        assert eventually(lambda: secure_mailbox.messages)[0]["Subject"] == "report failed"

        with httpx.Client(base_url=installation.url, follow_redirects=True, trust_env=False, timeout=60) as browser:
            browser.get("/login/")
            form = {"csrfmiddlewaretoken": browser.cookies["csrftoken"], "next": "/runs/"}
            page = browser.post("/login/oidc/", data=form).raise_for_status().text
            assert "status 3" in page
            assets = re.findall(r'"(/[^"]+\.(?:js|css))"', page)
            assert any("htmx" in asset for asset in assets)
            for path in (*assets, "/", "/calendar/", "/jobs/report/edit/", "/api/v1/openapi.json"):
                browser.get(path).raise_for_status()
    finally:
        installation.close()
