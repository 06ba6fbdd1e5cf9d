"""A nightly chain, and a worker whose steps take set times."""

from datetime import timedelta

from tests.support.world import utc

NIGHTLY = """
    jobs:
      - {name: extract, shell: "true", triggers: [{name: t, cron: "0 2 * * *"}]}
      - name: load
        steps: [{name: copy, shell: "true"}, {name: index, shell: "true", needs: [copy]}]
        triggers: [{name: t, after: extract}]
      - {name: report, shell: "true", triggers: [{name: t, after: load, deadline: "06:00"}]}
"""
MINUTES = {"extract": 30, "copy": 120, "index": 30, "report": 20}


class Nights:
    def __init__(self, world, minutes=MINUTES):
        """`minutes` are by the name of a step, or else of its job."""
        self.world, self.minutes, self.running = world, minutes, []

    def play(self, until, **minutes):
        world, until, minutes = self.world, utc(until) if isinstance(until, str) else until, self.minutes | minutes
        while True:
            world.finish([attempt for end, attempt in self.running if end <= world.now])
            self.running = [each for each in self.running if each[0] > world.now]
            next_at = world.tick()
            for attempt in world.claim():
                takes = minutes.get(attempt.step_name) or minutes[attempt.job_name]
                self.running.append((world.now + timedelta(minutes=takes), attempt))
            if world.now >= until:
                return
            world.set(min([until, world.tick() or next_at or until, *(end for end, _ in self.running)]))
