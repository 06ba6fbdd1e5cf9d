"""Which release of schedapp this is."""

from functools import cache


@cache
def release() -> str:
    from importlib.metadata import version

    return version("schedapp")
