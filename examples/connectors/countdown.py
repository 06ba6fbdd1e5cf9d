"""A connector of your own. Its "other system" is only a clock, so it runs anywhere: python countdown.py"""

import time

import schedapp
from schedapp.connectors import (
    AsyncConnector,
    AsyncConnectorExecutorMixin,
    ConnectorRegistry,
    NativeInterface,
    Phase,
    Resource,
    ResourceMeta,
    TaskTemplate,
)


class Deadline(ResourceMeta):
    at: float


class CountdownConnector(AsyncConnector):
    name = "Countdown"
    task_type_name = "countdown"
    metadata_type = Deadline

    async def create(self, task_template, output_prefix, inputs=None, **kwargs):
        return Deadline(time.time() + inputs["seconds"])

    async def get(self, resource_meta, **kwargs):
        left = resource_meta.at - time.time()
        if left > 0:
            return Resource(Phase.RUNNING, f"{left:.0f} s to go.")
        return Resource(Phase.SUCCEEDED, outputs={"word": "lift-off"})

    async def delete(self, resource_meta, **kwargs):
        print("Countdown stopped.")


ConnectorRegistry.register(CountdownConnector())


class Countdown(AsyncConnectorExecutorMixin, TaskTemplate):
    def __init__(self, name, **options):
        super().__init__(name, NativeInterface({"seconds": (float, 1)}, {"word": str}), "countdown", **options)


env = schedapp.TaskEnvironment("launch")
countdown = env.task(Countdown("countdown", poll_every=0.5), timeout=3600)

if __name__ == "__main__":
    print(schedapp.run(countdown))
