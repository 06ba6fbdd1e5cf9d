"""`page_paths` spells some of the URLconf a second time, for processes that serve no pages."""

import subprocess
import sys

from django.urls import reverse

from schedapp import page_paths


def test_each_path_is_that_of_the_route_with_its_name():
    arguments = {"job": "nightly.report-2", "trigger": 7, "run": 7, "feed_file": "secret", "webhook": "secret"}
    arguments["ping"] = "secret"
    names = [name for name in vars(page_paths) if not name.startswith("_") and name != "quote"]
    assert set(arguments) < set(names)
    for name in names:
        route, path = f"schedapp:{name.lower().replace('_', '-')}", getattr(page_paths, name)
        if callable(path):
            assert path(arguments[name]) == reverse(route, args=[arguments[name]])
        else:
            assert path == reverse(route)


def test_making_alerts_and_links_imports_no_view():
    script = """if True:
        import sys, django
        django.setup()
        import schedapp.alerts.deliver, schedapp.alerts.detect, schedapp.engine.accounts.feeds
        print([name for name in sys.modules if name.startswith(("schedapp.web.views", "schedapp.admin", "ninja"))])
    """
    assert subprocess.run([sys.executable, "-c", script], capture_output=True, text=True).stdout == "[]\n"
