"""What a command loads and builds."""

import pkgutil

from typer.main import get_command

from schedapp.api import routes
from schedapp.api.router import router_of
from schedapp.cli.client import in_process
from schedapp.cli.main import make_app


def test_only_the_named_command_is_built_unless_it_is_mistyped():
    def built(*words):
        return list(get_command(make_app("runs", words)).commands["runs"].commands)

    assert built("runs", "list", "--job", "show") == ["list"]
    assert built("runs", "give-up") == ["give-up"]
    assert built("runs", "lst") == built("runs", "--help") == built()


def test_every_route_is_found_in_one_of_the_first_modules_that_are_tried(monkeypatch):
    tried = []
    monkeypatch.setattr(in_process, "router_of", lambda module: tried.append(module) or router_of(module))
    monkeypatch.setattr(in_process, "_resolver", lambda *found: type("Found", (), {"resolve": lambda _: found}))
    for module in pkgutil.iter_modules(routes.__path__):
        for index, route in enumerate(router_of(module.name).routes):
            tried.clear()
            assert in_process._resolve(route.methods[0], route.path[1:]) == (module.name, index)
            assert len(tried) <= 2, f"add a word of {route.path} to PATH_WORDS"


def test_listing_runs_loads_nothing_that_it_has_no_use_for(sqlite):
    def loaded(status=0, **env):
        lines = sqlite.cli("runs", "list", status=status, env=env | {"PYTHONVERBOSE": "1"}).stderr.splitlines()
        return {line.split("'")[1] for line in lines if line.startswith("import '")}

    local, remote = loaded(), loaded(2, SCHEDAPP_URL="no address")
    assert "ninja" in local and not local & {"django.test", "httpx", "schedapp.api.routes.corrections"}
    assert "httpx" in remote and not remote & {"django", "rich", "schedapp.spec.base"}
