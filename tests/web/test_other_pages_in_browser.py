"""Pages that no other browser test passes through."""

from schedapp.engine.backfill import start_backfill
from schedapp.reports.backfill import plan_backfill
from tests.support.planning import add_worker
from tests.support.world import ADMIN


def test_they_are_accessible_and_fit_a_phone(live_server, shown_world, page, sign_in, inspect):
    world = shown_world
    trigger = world.schedule({"name": "ledger-export"}, cron="0 * * * *")
    world.work("+6h30m")
    skip = world.runs("ledger-export")[0]
    plan = plan_backfill(trigger, "2026-05-31 00:00", "2026-05-31 09:00", "none", world.now)
    backfill = start_backfill(plan, ADMIN, world.now)
    for state in ("succeeded", "succeeded", "failed"):
        world.tick()
        world.finish(world.set("+20s").claim(), state, "Exited with status 1." * (state == "failed"))
    add_worker(world.now, slots=4)

    page.goto(f"{live_server.url}/login/")
    inspect("login")
    sign_in(live_server)
    paths = {"skip": f"/runs/{skip.pk}/", "backfill": f"/backfills/{backfill.pk}/", "status": "/status/"}
    for name, path in (paths | {"import": "/import/"}).items():
        assert page.goto(live_server.url + path).ok
        inspect(name)
