"""Checks a page as it stands. SCHEDAPP_TEST_SCREENSHOTS names a folder for pictures of it."""

import os

import pytest


@pytest.fixture
def inspect(page):
    """No accessibility fault, and no sideways scrolling, in either theme at either width."""
    from axe_playwright_python.sync_playwright import Axe

    def inspect(name):
        for scheme, width in (("light", 390), ("dark", 1440), ("dark", 390), ("light", 1440)):
            page.emulate_media(color_scheme=scheme)
            page.set_viewport_size({"width": width, "height": 800})
            assert page.evaluate("document.documentElement.scrollWidth") <= width, name
            if folder := os.environ.get("SCHEDAPP_TEST_SCREENSHOTS"):
                page.screenshot(path=f"{folder}/{name}-{scheme}-{width}.png", full_page=True)
            if (scheme, width) in (("light", 390), ("dark", 1440)):
                results = Axe().run(page)
                assert not results.violations_count, f"{name}: {results.generate_report()}"

    return inspect
