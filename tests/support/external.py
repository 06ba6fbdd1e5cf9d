"""An external job, and whatever sends its reports."""

from urllib.parse import urlsplit

from django.test import Client

from schedapp.engine.webhooks.addresses import ping_address_for
from schedapp.models import PingAddress
from tests.support.world import ADMIN


class Reporter:
    """It needs `shown_world`, since it reports through the real route."""

    def __init__(self, world, job=None, connected=True, **trigger):
        self.world, job = world, {"name": "job", "external": True, **(job or {})}
        world.deploy(
            {"jobs": [job | {"triggers": [{"name": "t", **trigger}] if trigger else []}]}, source=f"{job['name']}s.yaml"
        )
        stored = world.job(job["name"])
        self.path = urlsplit(ping_address_for(stored, ADMIN, world.now)).path
        if connected:
            PingAddress.objects.filter(job=stored).update(reported_at=world.now)

    def send(self, suffix="", body="", method="POST"):
        return Client(enforce_csrf_checks=True).generic(method, self.path + suffix, body)

    def __call__(self, when=None, suffix="", body=""):
        """Report at a time, by which a scheduler has done what is due."""
        self.world.tick(when)
        reply = self.send(suffix, body)
        assert (reply.status_code, reply.content) == (200, b"OK")

    def daily_at(self, time, days=(2, 3, 4)):
        for day in days:
            self(f"2026-06-{day:02} {time}")
