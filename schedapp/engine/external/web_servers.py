"""For how long reports have had a web server to come to. One that runs apart from the schedulers can be down alone."""

from datetime import datetime

from schedapp.engine.transactions import write_transaction
from schedapp.models import PingAddress, Setting
from schedapp.models.fields import from_micros, to_micros
from schedapp.models.installation import STALE_AFTER

_WEB_SERVERS = "web_servers"  # A setting: by each one's name, since when it has been up and when it was last seen.


def note_web_server(name: str, started_at: datetime, now: datetime) -> None:
    """Store a web server's heartbeat, once some job has an address to report to."""
    if not (PingAddress.objects.exists() or Setting.read(_WEB_SERVERS)):
        return
    with write_transaction(idle_timeout=5):
        servers = Setting.read(_WEB_SERVERS, {})
        alive = _alive(servers, now)
        # After a silence it starts anew.
        up_since = alive[name][0] if name in alive else to_micros(now if servers else started_at)
        Setting.write(_WEB_SERVERS, alive | {name: [up_since, to_micros(now)]})


def reachable_since(now: datetime) -> int | None:
    """Return since when some web server has been up without a break, or None if that cannot be known."""
    if not (servers := Setting.read(_WEB_SERVERS)):
        return None
    if alive := _alive(servers, now):
        return min(up_since for up_since, _ in alive.values())
    # A report that came after they had all gone was taken by a server that sends no heartbeat, such as gunicorn.
    gone_at = from_micros(max(seen_at for _, seen_at in servers.values())) + STALE_AFTER
    return None if PingAddress.objects.filter(reported_at__gt=gone_at).exists() else to_micros(now)


def _alive(servers: dict[str, list[int]], now: datetime) -> dict[str, list[int]]:
    return {name: times for name, times in servers.items() if times[1] > to_micros(now - STALE_AFTER)}
