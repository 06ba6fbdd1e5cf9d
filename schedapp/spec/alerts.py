"""Whom a job tells when something goes wrong."""

from typing import Annotated

from schedapp.spec.base import Name, OneOrMany, Spec


class AlertSpec(Spec):
    channels: Annotated[list[Name], OneOrMany]
