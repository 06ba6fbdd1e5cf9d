"""An outsider can change nothing of a team's. The routes come from the URLconf, so a new one is tried too.

Each is sent every request here that could suit it. To show that those are sound, an administrator sends them as well,
and a route where none then changes anything fails the test until it is given one or is listed in `CHANGES_NOTHING`.
"""

import json
import re

import pytest
from django.apps import apps

from schedapp.engine.access import Role
from schedapp.models import Pause, Team, sql
from schedapp.models.privacy.tables import belongs_to
from tests.support.forms import Controls
from tests.teams.addresses import addresses, things
from tests.teams.planted import marks_in, person, plant
from tests.web.test_every_route import content, routes, undone

CHANGES_NOTHING = re.compile(
    r"""\w+\ (/api/v1)?/(users|login|demo|import|retention|status/retention|worker)\b.*  # These are no team's.
    |POST\ (.*/(new|add)/|/api/v1/jobs)  # Nor is what these make, without more than is sent here.
    |POST\ .*/(calendars|pools)/<int:pk>/delete/|DELETE\ /api/v1/(calendars|pools)/.*  # They are in use.
    |POST\ (/teams/(<int:pk>/delete/)?|/api/v1/teams)|DELETE\ /api/v1/teams/<name>  # A new one, and one in use.
    |POST\ /admin/schedapp/run/.+  # History is read-only.
    |.*/(waive/?|scheduled-jobs/<name>)  # See test_boundaries.py.
    """,
    re.VERBOSE,
)
FOR_READING = (Role.NOBODY, Role.VIEWER)
# These need a role across the installation, which the member lacks.
NOT_FOR_MEMBERS = re.compile(r"/(schedules?|calendars|pools|maintenance|teams|tokens)\b")


def state_of(team):
    """Every row that belongs to the team, and what its jobs share with others."""
    shared = {"team": "name = 'data'", "calendar": "name = 'office'", "pool": "name = 'db'", "pause": "true"}
    shared["schedule"] = "name = 'hourly' OR calendars LIKE '%office%'"
    rows = []
    for model in apps.get_app_config("schedapp").get_models():
        condition = shared.get(model._meta.model_name) or belongs_to(model, str(team.pk))
        if condition != "false":
            rows.append(sorted(map(repr, sql.query(f"SELECT * FROM {model._meta.db_table} own WHERE {condition}"))))
    return rows


def requests_to(route, address, world, known, admin):
    """Yield a query string and a body for each way of using the route."""
    runs, skipped = [run.pk for run in known["runs"]], Pause.objects.get(cause="skipped_by_hand").start.isoformat()
    job = {"name": "payroll", "team": "data", "shell": "mine"}
    files = [{"source": "jobs.yaml", "definitions": {"jobs": [job]}}]
    name, until = address.rstrip("/").rpartition("/")[2], "2099-01-01 00:00"
    if route.is_api:
        bodies = {
            "/deploy": [{"files": files, "take_over": True}],
            "/backfills": [{"trigger": "payroll/t", "from": "2026-02-01", "to": "2026-02-01"}],
            "/skipped-fires": [{"trigger": "payroll/t"}],
            "/maintenance": [{"until": "1h"}, {"until": "1h", "label": "kind=pay"}],
            "/triggers/(pause|resume)": [{"job": "payroll"}],
            "/runs/(retry|cancel)": [{"runs": runs}, {"job": "payroll"}],
            "/mark": [{"step": "call", "state": "succeeded"}],
            "/revert": [{"revision": 1}],
            "/workers": [{"name": "mine", "team": "data"}],
            r"/teams/\w+": [{"uses_shared_workers": False}],
            "/(grant|revoke)": [{"user": "outsider", "role": "editor"}, {"user": "member"}],
            "/tokens": [{"user": "outsider", "team": "data"}, {"user": "member", "team": "data"}],
            "/files": [{"existing": "ignore"}],
            r"/jobs/\w+": [job | {"name": name}, job | {"name": name, "team": "ops"}],
            r"/triggers(/\w+)?": [{"name": "t" if route.method == "PUT" else "mine", "cron": "0 1 * * *"}],
            r"/schedules/\w+": [{"cron": "0 1 * * *"}],
            r"/calendars/\w+": [{"weekends": ["mon"]}],
            r"/pools/\w+": [{"slots": 1}, {"name": "renamed", "slots": 2}],
            r"/secrets/\w+": [{"value": "mine", "team": team} for team in (None, "ops", "data")],
            r"/channels/\w+": [{"default": False}, {"team": "ops"}],
        }
        queries = {
            "DELETE .*/skipped-fires": f"?trigger=payroll/t&due={skipped.replace('+', '%2B')}",
            "DELETE .*/flag": "?trigger=payroll/t",
            "DELETE .*/secrets/.*": "?confirmed=true",
            "POST .*/url": "?rotate=true",
        }
        query = next((text for key, text in queries.items() if re.fullmatch(key, f"{route.method} {address}")), "")
        found = [body for key, each in bodies.items() if re.search(f"{key}$", address) for body in each]
        yield from ((query, body) for body in found or [{}])
        return
    common = {"confirmed": "yes", "step": "call", "state": "succeeded", "until": until, "due": skipped, "undo": "1"}
    common |= {"version": world.job("payroll").version, "ignore": "1", "rotate": "1", "grace": "1h"}
    common |= {"name": "mine" if "workers" in address else "zqsecretname", "team": "data", "value": "mine"}
    common |= {"user": "member", "role": "viewer"}
    common |= {"trigger": [each.pk for each in known["triggers"]], "shown": " ".join(map(str, runs))}
    if address.endswith(("/act/", "/answer/")):
        yield from (("", common | {"do": verb}) for verb in ("pause", "resume", "run", "retry", "cancel", "approve"))
    elif model := re.fullmatch(r"/admin/schedapp/(\w+)/", address):
        page, chosen = content(admin.get(address)), [row.pk for row in known[f"{model[1]}s"]]
        for verb in re.findall(r'<option value="(\w+)">\w+ selected', page):
            yield "", {"action": verb, "_selected_action": chosen, "confirmed": "yes"}
    else:
        query = "?from=2026-02-01&to=2026-02-01&reprocess=none" if address.endswith("/backfill/") else ""
        yield query, common
        if (
            route.role != Role.NOBODY
            and (page := admin.get(address + query)).status_code == 200
            and "html" in page["Content-Type"]
        ):
            yield query, as_filled_in(content(page)) | {"confirmed": "yes", "until": until}


def as_filled_in(page):
    """The page's own fields, with some changed."""
    controls = Controls(any_form=True)
    controls.feed(page)
    changed = {"description": "mine", "slots": "1", "cron": "0 1 * * *", "value": "mine", "labels": "a=b"}
    return {name: changed.get(name.rpartition(".")[2], value) for name, value in controls.values.items()}


def send(who, route, address, body):
    if route.is_api:
        return who.program.generic(route.method, address, json.dumps(body), "application/json")
    return who.browser.post(address, body)


@pytest.mark.once
def test_an_outsider_can_change_nothing_that_an_administrator_can(world, webhook, django_user_model):
    secrets = plant(world, "data", webhook)
    team, known = Team.objects.get(name="data"), things()
    admin = person(django_user_model, "admin", "admin")
    member = person(django_user_model, "member", "none", data="editor")
    outsider = person(django_user_model, "outsider", "editor", ops="editor")
    before, faults, unproven, not_for_members = state_of(team), [], [], []

    def changes(who, route, address, body):
        with undone():
            response = send(who, route, address, body)
            return state_of(team) != before, response

    def as_outsider(route, address, body):
        has_changed, response = changes(outsider, route, address, body)
        leaked = marks_in(content(response), secrets) - marks_in(f"{address} {body}", secrets)
        if has_changed or leaked:
            faults.append(f"{route.method} {address} {body}: {leaked or 'it worked'}")
        return response.status_code

    def first_that_works(route):
        """Try the route on one thing after another, until it suits one."""
        for place, address in enumerate(addresses(route.pattern, known)):
            sound = None
            for query, body in requests_to(route, address, world, known, admin.browser):
                request = route, address + query, body
                if not place and as_outsider(*request) == 200 and route.role in FOR_READING:
                    return None  # It only shows something, whatever it is sent.
                if not sound and changes(admin, *request)[0]:
                    sound = request
                if place and sound:
                    as_outsider(*request)
            if sound:
                return sound
        return None

    for route in routes():
        if route.method == "GET" or not (route.is_api or route.method == "POST") or "logout" in route.pattern:
            continue
        name = f"{route.method} {route.pattern}"
        if sound := first_that_works(route):
            not_for_members += [] if changes(member, *sound)[0] or NOT_FOR_MEMBERS.search(name) else [name]
        elif route.role not in FOR_READING and not CHANGES_NOTHING.fullmatch(name):
            unproven.append(name)
    assert faults == []
    assert unproven == []
    assert not_for_members == []
