"""Checks a page as it stands. SCHEDAPP_TEST_SCREENSHOTS names a folder for pictures of it."""

import os

import pytest

# Preloading would make axe itself add the inline styles that the content security policy forbids.
_RUN_AXE = """async (runOnly) => {
    const found = await axe.run({resultTypes: ["violations"], preload: false, ...(runOnly && {runOnly})});
    return found.violations.flatMap(({id, nodes}) => nodes.map((node) => `${id}: ${node.html.slice(0, 200)}`));
}"""
_BY_THEME_OR_WIDTH = ["color-contrast", "link-in-text-block", "scrollable-region-focusable"]
# A poll would replace what axe is looking at, and a transition would show it colours of both themes.
_HOLD_STILL = """() => {
    document.addEventListener("htmx:beforeSwap", window.holdStill ??= ({detail}) => (detail.shouldSwap = false));
    document.getAnimations().forEach((each) => each instanceof CSSTransition && each.finish());
}"""


@pytest.fixture
def faults_of(page):
    """What axe finds, and any sideways scrolling, on a dark phone and a light desktop."""
    from axe_playwright_python.base import AXE_SCRIPT

    def faults_of(name):
        faults = set()
        page.evaluate(AXE_SCRIPT)
        for scheme, width, rules in (("dark", 390, _BY_THEME_OR_WIDTH), ("light", 1440, None)):
            page.emulate_media(color_scheme=scheme)
            page.set_viewport_size({"width": width, "height": 800})
            page.evaluate("new Promise(requestAnimationFrame)")
            page.evaluate(_HOLD_STILL)
            if folder := os.environ.get("SCHEDAPP_TEST_SCREENSHOTS"):
                page.screenshot(path=f"{folder}/{name}-{scheme}-{width}.png", full_page=True)
            if page.evaluate("document.documentElement.scrollWidth") > width:
                faults.add(f"{name} is wider than {width}")
            faults |= {f"{name}, {scheme}: {fault}" for fault in page.evaluate(_RUN_AXE, rules)}
        page.evaluate("document.removeEventListener('htmx:beforeSwap', holdStill)")
        return sorted(faults)

    return faults_of


@pytest.fixture
def inspect(faults_of):
    def inspect(name):
        faults = faults_of(name)
        assert not faults, "\n".join(faults)

    return inspect
