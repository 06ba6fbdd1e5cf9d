"""What the planning tests share."""

from datetime import datetime
from uuid import uuid4

import vobject

from schedapp.models import Process


def deploy(world, **triggers):
    """Deploy a job for each keyword, with one trigger `t` of those keys."""
    jobs = [{"name": name, "shell": "true", "triggers": [{"name": "t", **keys}]} for name, keys in triggers.items()]
    world.deploy({"jobs": jobs})


def add_worker(now, slots, queues=("*",), **fields):
    fields |= {"started_at": now, "seen_at": now, "slots": slots, "queues": list(queues)}
    Process.objects.create(name=f"worker-{uuid4()}", role="worker", host="host", pid=1, **fields)


def add_scheduler(started, last_seen):
    times = {"started_at": datetime.fromisoformat(f"{started}Z"), "seen_at": datetime.fromisoformat(f"{last_seen}Z")}
    Process.objects.create(name=f"scheduler-{uuid4()}", role="scheduler", host="host", pid=1, **times)


def read_feed(data):
    """Read it with vobject, which shares no code with the library that writes it."""
    assert max(map(len, data.split(b"\r\n"))) <= 75
    for line in data.split(b"\r\n"):
        line.decode()  # No fold is in the middle of a character.
    return vobject.readOne(data.decode(), validate=True)


def events_in(data):
    return read_feed(data).contents.get("vevent", [])
