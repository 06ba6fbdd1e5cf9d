"""Priority, pools, windows, cancel and live logs behind a deep backlog, on either executor."""

from datetime import UTC, datetime, timedelta

import pytest

from tests.support.installation import eventually
from tests.support.sites import EXECUTORS

BACKLOG = 300


@pytest.mark.parametrize("executor", EXECUTORS)
def test_a_deep_backlog_changes_no_rule(open_site, executor):
    with open_site(executor) as site:
        site.up("--slots", 2)
        blockers = [site.start(shell="echo holding; sleep 1000") for _ in range(2)]
        assert [site.printed(run) for run in blockers] == [["holding"]] * 2

        once = [{"name": f"t{number}", "cron": "@once"} for number in range(BACKLOG)]
        site.deploy({"one": 1}, shell="mkdir alone && echo bulk >> order && rmdir alone", pool="one", triggers=once)
        queued = "SELECT count(*) FROM schedapp_attempt WHERE state = 'queued'"
        eventually(lambda: site.installation.query(queued) == [(BACKLOG,)])
        opens = datetime.now(UTC) + timedelta(hours=5)
        closed = site.start(shell="true", priority=9, window={"from": f"{opens:%H}:00", "to": f"{opens:%H}:30"})
        unwanted = site.start(shell="echo unwanted >> order", priority=9)
        site.start(shell="echo urgent >> order", priority=5)
        site.cancel(unwanted)

        site.cancel(blockers[0])
        eventually(lambda: (site.folder / "order").exists() and (site.folder / "order").read_text())
        site.cancel(blockers[1])
        done = "SELECT count(*) FROM schedapp_run WHERE state = 'succeeded'"
        eventually(lambda: site.installation.query(done) == [(BACKLOG + 1,)], 120)
        assert (site.folder / "order").read_text().split() == ["urgent", *["bulk"] * BACKLOG]
        assert "Waiting for its window" in site.show(closed)["reason"]
