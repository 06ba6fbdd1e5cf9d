"""`--postgres` leaves out the tests that it cannot affect, which would only repeat their run on SQLite."""

_DATABASE_FIXTURES = {"db", "transactional_db", "live_server", "template_installation", "project"}


def pytest_configure(config):
    config.addinivalue_line("markers", "once: chooses its own database, or tests something that no database affects")


def pytest_collection_modifyitems(config, items):
    if config.getoption("--postgres"):
        config.hook.pytest_deselected(items=[item for item in items if not _follows_the_option(item)])
        items[:] = filter(_follows_the_option, items)


def _follows_the_option(item):
    on_celery = (
        hasattr(item, "callspec") and "celery" in item.callspec.id.split("-") and "open_site" in item.fixturenames
    )
    # What a browser adds is the same on any database, and test_fleet_in_browser.py covers PostgreSQL.
    if on_celery or "chromium" in item.fixturenames or item.get_closest_marker("once"):
        return False
    uses_fixture = item.get_closest_marker("django_db") or not _DATABASE_FIXTURES.isdisjoint(item.fixturenames)
    return bool(uses_fixture or {"Installation", "DjangoProject"} & vars(item.module).keys())
