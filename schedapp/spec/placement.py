"""The limits and the container that a step runs in."""

from schedapp.spec.base import Spec, Text


class ResourcesSpec(Spec):
    cpu: float | None = None
    memory: Text | None = None


Image = Text
Mount = Text
