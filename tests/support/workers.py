"""What a worker leaves in the database, for tests that play one."""

from datetime import timedelta

from schedapp.models import Attempt, Process


def report_in(world, slots=1):
    """The worker that `World.claim` plays gives a heartbeat on `db-1`, and renews its leases."""
    seen = {"role": "worker", "host": "db-1", "pid": 1, "slots": slots, "started_at": world.now, "seen_at": world.now}
    Process.objects.update_or_create(name="worker", defaults=seen | {"queues": ["default"]})
    renew_leases(world)


def renew_leases(world):
    Attempt.objects.filter(state="running").update(lease_until=world.now + timedelta(seconds=30))
