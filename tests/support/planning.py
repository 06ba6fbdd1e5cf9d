"""What the planning tests share."""

from schedapp.models import Process


def add_worker(now, slots):
    times = {"started_at": now, "seen_at": now}
    Process.objects.create(name="worker", role="worker", host="host", pid=1, slots=slots, queues=["*"], **times)
