"""Makes the stored definitions match the declared ones. Start reading at stages.py."""

from schedapp.engine.definitions.deploy.stages import deploy

__all__ = ["deploy"]
