import gc
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings
from hypothesis.internal.conjecture import providers

# Every module in tests/support holds fixtures that any test can use.
pytest_plugins = [f"tests.support.{path.stem}" for path in sorted(Path(__file__).parent.glob("support/[a-z]*.py"))]

settings.register_profile(
    "seeded", derandomize=True, deadline=None, database=None, suppress_health_check=list(HealthCheck)
)
settings.load_profile("seeded")
# Hypothesis also draws the constants of whichever of our modules are loaded, so any edit, and any other test in the
# same process, would change a test's examples. It has no setting for that.
providers._get_local_constants = lambda: providers._local_constants


def pytest_collection_finish():
    """Looking for garbage at Python's usual pace takes a tenth of the tests' time."""
    gc.freeze()
    gc.set_threshold(20_000)


@pytest.hookimpl(trylast=True)
def pytest_collection_modifyitems(items):
    """Files with a browser hold the longest tests, so they go first, and no process ends long after the others."""
    with_browser = {item.path for item in items if "chromium" in item.fixturenames}
    items.sort(key=lambda item: item.path not in with_browser)
