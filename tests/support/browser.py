"""Real Chromium, from PATH or SCHEDAPP_TEST_CHROMIUM."""

import os
import shutil
import threading

import pytest

_QUIET = [
    "--disable-gpu",
    "--disable-quic",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
]


@pytest.fixture(scope="module")
def chromium():
    # The headless shell is the same engine without the browser's own windows, and takes a third of the CPU time.
    preferred = os.environ.get("SCHEDAPP_TEST_CHROMIUM", "chromium-headless-shell")
    names = [preferred, "chromium", "chromium-browser", "google-chrome"]
    program = next(filter(None, map(shutil.which, names)), None)
    if program is None:
        pytest.skip("Chromium is not installed")
    from playwright.sync_api import sync_playwright

    # Playwright runs an event loop in this thread, which makes Django refuse to query.
    with pytest.MonkeyPatch.context() as patch, sync_playwright() as playwright:
        patch.setenv("DJANGO_ALLOW_ASYNC_UNSAFE", "1")
        browser = playwright.chromium.launch(executable_path=program, args=_QUIET)
        yield browser
        browser.close()


@pytest.fixture
def page(chromium):
    """A tab in London. The test fails if a script throws or the content security policy blocks anything."""
    from playwright.sync_api import expect

    expect.set_options(timeout=60_000)
    earlier = set(threading.enumerate())
    context = chromium.new_context(viewport={"width": 1440, "height": 900}, timezone_id="Europe/London")
    context.set_default_timeout(60_000)
    tab, faults = context.new_page(), []
    tab.on("pageerror", lambda error: faults.append(str(error)))
    tab.on("console", lambda message: "Content Security Policy" in message.text and faults.append(message.text))
    yield tab
    context.close()
    for thread in set(threading.enumerate()) - earlier:
        if "process_request_thread" in thread.name:  # A last poll must not meet the database being emptied.
            thread.join(30)
    assert not faults
